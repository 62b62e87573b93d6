"""The layers that have been read so far, and what each value of the model is among them."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from torch_mlir import ir

from mlir_resize.frontends.operands import Operands
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.network import layers
from mlir_resize.targets.cpu.network.layers import Extent, Layer, Map, Piece, blocks_of
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, uncast
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MAX_ELEMENTS, MatchFailure
from resize_core.quantities import Condition, Quantity, equal, is_int
from resize_core.spec import RunTimeCheck, checks_of


@dataclass(frozen=True)
class View:
    """A value that is not stored as such: pieces of maps side by side, perhaps with a pad."""

    pieces: tuple[Piece, ...]
    extent: Extent
    pads: tuple[tuple[int, int], ...] = ((0, 0), (0, 0))
    fill: float = 0.0
    checks: tuple[RunTimeCheck, ...] = ()

    @staticmethod
    def of(whole: Map) -> "View":
        return View((Piece.of(whole),), whole.extent)

    @property
    def blocks(self) -> tuple[int, ...]:
        return tuple(count for piece in self.pieces for count in piece.blocks)

    @property
    def is_padded(self) -> bool:
        return any(map(any, self.pads))


@dataclass
class Node:
    layer: Layer
    anchor: ir.Operation
    """The op at whose place all that the layer reads is there."""
    checks: tuple[RunTimeCheck, ...] = ()
    ops: tuple[ir.Operation, ...] = ()
    """The ops that the layer stands for."""
    value: ir.Value | None = None
    form: str = ""


@dataclass
class Graph:
    lanes: int
    nodes: list[Node] = field(default_factory=list)
    views: dict[ir.Value, View] = field(default_factory=dict)
    view_ops: list[ir.Operation] = field(default_factory=list)
    tensors: dict[Map, ir.Value] = field(default_factory=dict)
    """The planar maps that come from outside."""
    operands: Operands = field(default_factory=Operands)
    _lengths: dict[Hashable, Quantity] = field(default_factory=dict)
    _checks: dict[Hashable, RunTimeCheck] = field(default_factory=dict)
    _imported: dict[ir.Value, View] = field(default_factory=dict)

    def view(self, value: ir.Value) -> View | None:
        return self.views.get(uncast(value))

    def is_regular(self, view: View) -> bool:
        """Whether only the last block has spare lanes, as in the result of a layer."""
        return view.blocks == blocks_of(sum(view.blocks), self.lanes)

    def planar(self, value: ir.Value) -> View:
        value = most_refined(value)
        shape, type_ = self.operands.shape(value), TensorType.of(value)
        if not (shape and type_ and type_.element == "f32" and len(shape) == 4):
            raise MatchFailure("it takes no batch of images in f32")
        batch, channels, height, width = shape
        if not is_int(channels) or any(is_int(each) and not each for each in shape):
            raise MatchFailure("its input is empty, or has a dynamic number of channels")
        is_picture = channels <= costs.MOST_PICTURE_CHANNELS
        guess = costs.TYPICAL_PICTURE if is_picture else costs.TYPICAL_LENGTHS[2]
        typical = height if is_int(height) else guess, width if is_int(width) else guess
        whole = Map(Extent(batch, height, width, typical), blocks_of(channels, self.lanes), True)
        self.tensors[whole] = value
        checks = (self.at_least(each, 1, "its input is empty") for each in (height, width))
        return replace(View.of(whole), checks=sum(checks, ()))

    def blocked(self, value: ir.Value, anchor: ir.Operation, regular: bool = True) -> View:
        """The value as pieces without a pad. One that has none is transposed into blocks."""
        view = self.view(value)
        if view and not view.is_padded and (self.is_regular(view) or not regular):
            return view
        if uncast(value) not in self._imported:
            view = self.planar(value)
            layer = layers.Transposition(view.pieces, Map(view.extent, view.blocks))
            self.nodes.append(Node(layer, anchor, view.checks))
            self._imported[uncast(value)] = View.of(layer.result)
        return self._imported[uncast(value)]

    def piece(self, view: View, anchor: ir.Operation) -> Piece:
        """The view as one plain piece, into which it is gathered if need be."""
        if len(view.pieces) == 1 and not any(view.pieces[0].doublings):
            return view.pieces[0]
        layer = layers.Gather(view.pieces, Map(view.extent, view.blocks))
        self.nodes.append(Node(layer, anchor, view.checks))
        return Piece.of(layer.result)

    def convolved(
        self, extent: Extent, taps: tuple[ConvolutionAxis, ...]
    ) -> tuple[Extent, tuple[RunTimeCheck, ...]]:
        """Equal lengths are one object, so that most need no check at run time."""
        lengths, checks = [], list[RunTimeCheck]()
        for length, axis in zip((extent.height, extent.width), taps, strict=True):
            if axis.shortest > 1:
                checks += self.at_least(length, axis.shortest, "its input is too short")
            key = id(length), axis.reach - sum(axis.pads), axis.stride
            if is_int(length) or key[1:] == (1, 1):
                lengths.append(axis.out_length(length) if is_int(length) else length)
            else:
                lengths.append(self._lengths.setdefault(key, axis.out_length(length)))
        rows, columns = (
            a.out_length(max(n, a.shortest)) for a, n in zip(taps, extent.typical, strict=True)
        )
        if rows * columns > MAX_ELEMENTS:
            raise MatchFailure("its result is too large")
        return Extent(extent.batch, lengths[0], lengths[1], (rows, columns)), tuple(checks)

    def doubled(self, extent: Extent, doublings: tuple[int, int]) -> Extent:
        height, width = (
            n * 2**count
            if is_int(n) or not count
            else self._lengths.setdefault((id(n), count), n * 2**count)
            for n, count in zip((extent.height, extent.width), doublings, strict=True)
        )
        typical = extent.typical[0] << doublings[0], extent.typical[1] << doublings[1]
        return Extent(extent.batch, height, width, typical)

    def at_least(self, length: Quantity, least: int, message: str) -> tuple[RunTimeCheck, ...]:
        return self._check((id(length), least), length >= least, "a convolution", message)

    def alike(
        self, a: Extent, b: Extent, op: ir.Operation, only_the_batch: bool = False
    ) -> tuple[RunTimeCheck, ...]:
        pairs = [(a.batch, b.batch), (a.height, b.height), (a.width, b.width)]
        message = op_name(op), "its operands differ in shape"
        checks = (
            self._check(frozenset((id(x), id(y))), equal(x, y), *message)
            for x, y in pairs[: 1 if only_the_batch else 3]
        )
        return sum(checks, ())

    def _check(self, key: Hashable, holds: Condition, *message: str) -> tuple[RunTimeCheck, ...]:
        return tuple(self._checks.setdefault(key, each) for each in checks_of(holds, *message))
