"""Finds the way from resizes to a convolution, and checks that the algebra holds along it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mlir_resize.graph import records
from mlir_resize.graph.nodes import RESIZES, Edge, Node, Role
from mlir_resize.graph.records import operands_of
from mlir_resize.read.resizes import channels, shifted_sum
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.repeats import doublings_of
from resize_core.spec import Resize
from resize_core.steps import split_into_steps

_MAX_BETWEEN, _MAX_FACTOR = 12, 8
_MAY_LIE_BETWEEN = records.Elementwise | records.Quantiser | records.Concat
_MAY_LIE_BETWEEN |= records.Transpose | records.Pad

Affines = tuple[tuple[Node, Edge], ...]
"""Nodes that scale and shift each channel, in order, each with the edge that it scales."""


@dataclass(frozen=True)
class Mixer:
    """An op that mixes channels: a convolution at stride 1, or a linear layer."""

    node: Node
    record: records.Convolution | records.Linear
    in_channels: int
    out_channels: int
    axis: int
    """The axis of the channels."""
    taps: tuple[ConvolutionAxis, ...] = ()

    @property
    def is_pointwise(self) -> bool:
        return all(each.is_pointwise for each in self.taps)


@dataclass(frozen=True)
class Branch:
    """Some of a convolution's input channels."""

    edge: Edge
    resize: Node | None = None
    """The enlargement that makes `edge`, if the convolution can move in front of it."""
    affines: Affines = ()


@dataclass(frozen=True)
class Route:
    mixer: Mixer
    branches: tuple[Branch, ...]
    affines: Affines = ()
    """The scalings and shifts between the joined branches and the mixer."""
    order: tuple[int, ...] | None = None
    """The order of a transpose in front of the mixer, if there is one."""
    joint: Node | None = None
    """The transpose or the concatenation."""
    shrinks: bool = False
    """Whether the one branch is a resize that follows the mixer."""

    @property
    def resizes(self) -> list[Node]:
        return [each.resize for each in self.branches if each.resize]

    @property
    def nodes(self) -> list[Node]:
        affines = (*self.affines, *(x for each in self.branches for x in each.affines))
        nodes = *self.resizes, *(node for node, _ in affines), self.joint, self.mixer.node
        return sorted(filter(None, nodes), key=lambda node: node.place)


def resize_of(node: Node) -> Resize:
    return node.read(records.Resizing).resize


def growth(node: Node) -> float:
    return math.prod(step.growth for step in split_into_steps(resize_of(node)))


def factors_of(node: Node) -> list[int] | None:
    """If a resize only repeats pixels, this gives how often along each spatial axis."""
    try:
        return [2**count for count in doublings_of(resize_of(node))]
    except MatchFailure:
        return None


def repeats(node: Node, taps: Sequence[ConvolutionAxis]) -> list[int] | None:
    """The factors of a repeat of dynamic lengths, if one transposed convolution does both ops."""
    if all(map(is_int, resize_of(node).out_shape[2:])) or not (factors := factors_of(node)):
        return None
    for each, factor in zip(taps, factors, strict=True):
        # A gap between the taps would become a zero weight, which would spread a NaN.
        if (each.count > 1 and each.dilation > factor) or max(each.pads) >= each.reach:
            return None
    return factors if max(factors) <= _MAX_FACTOR else None


def layer_near(resize: Node) -> Node | None:
    """The convolution that it would be worth moving, if nothing stood in the way."""
    if (record := resize.find(records.Resizing)) is None:
        return None
    before, after, frontier = record.input.maker, None, [resize]
    before = before if before and _mixes(before) else None
    for _ in range(_MAX_BETWEEN):
        readers = [x for node in frontier for x in node.readers if x.block == resize.block]
        if after := next(filter(_mixes, readers), None):
            break
        frontier = list(dict.fromkeys(x for x in readers if isinstance(x.record, _MAY_LIE_BETWEEN)))
    try:
        return (before or after) and (before if growth(resize) < 1 else after)
    except MatchFailure:
        return None


def _mixes(node: Node) -> bool:
    """A convolution that cannot be read counts too, so that its outcome says why it stays."""
    is_linear = node.role is Role.NEIGHBOUR and isinstance(node.record, records.Linear)
    return is_linear or node.role is Role.CONVOLUTION


def _mixer(node: Node, rank: int) -> Mixer:
    if linear := node.find(records.Linear):
        if len(shape := linear.weights.static_shape) != 2 or 0 in shape:
            raise MatchFailure("its weights are no matrix")
        inputs, outputs = shape[::-1] if linear.outputs_first else shape
        return Mixer(node, linear, inputs, outputs, rank - 1)
    if len((record := node.read(records.Convolution)).taps) + 2 != rank:
        raise MatchFailure("it is no convolution of the resize's rank")
    if any(each.stride > 1 or each.transposed for each in record.taps):
        raise MatchFailure("it has a stride, or is transposed")
    if record.groups != 1:
        raise MatchFailure("it is grouped or depthwise, and has too few multiplications to save")
    return Mixer(node, record, record.in_channels, record.out_channels, 1, record.taps)


def find(resize: Node, layer: Node) -> Route:
    mixer = _mixer(layer, rank := len(resize_of(resize).axes))
    if growth(resize) < 1:
        _check(resize, mixer.axis)
        if not mixer.is_pointwise or len(layer.readers) > 1:
            raise MatchFailure("it is wider than 1×1, or its result has another user")
        return Route(mixer, (Branch(resize.output, resize),), shrinks=True)

    edge, affines = _before_affines(mixer.record.input, rank, mixer.axis)
    if mixer.taps and (concat := edge.find(records.Concat)):
        if concat.axis != mixer.axis:
            raise MatchFailure("the concatenation is not of channels")
        _check_only_reader(edge)
        branches = tuple(_branch(each, rank, mixer.axis, resize) for each in concat.parts)
        route = Route(mixer, branches, affines, joint=edge.maker)
    elif mixer.is_pointwise and (transpose := edge.find(records.Transpose)):
        _check_only_reader(edge)
        branch = _branch(transpose.input, rank, transpose.order[mixer.axis], resize)
        route = Route(mixer, (branch,), affines, transpose.order, edge.maker)
    else:
        route = Route(mixer, (_branch(edge, rank, mixer.axis, resize),), affines)
    if resize not in route.resizes:
        blocker = resize.readers[0] if route.branches[1:] or edge.maker is None else edge.maker
        raise MatchFailure(f"{blocker.name} stands in between, and does not commute with it")
    return route


def _branch(edge: Edge, rank: int, axis: int, subject: Node) -> Branch:
    """`subject` is the resize for which the route is sought.

    If that one cannot move, this raises the reason. Any other resize that cannot just stays.
    """
    node = None
    try:
        source, affines = _before_affines(edge, rank, axis)
        if (node := source.maker) and node.role in RESIZES and node.block == subject.block:
            _check_only_reader(source)
            _check(node, axis)
            return Branch(edge, node, affines) if growth(node) > 1 else Branch(edge)
    except MatchFailure:
        if node is subject:
            raise
    return Branch(edge)


def _before_affines(edge: Edge, rank: int, axis: int) -> tuple[Edge, Affines]:
    affines: Affines = ()
    while (node := edge.maker) and len(affines) < _MAX_BETWEEN:
        x = _scaled_by(node, rank, axis)
        if not (x and x.element == "f32" and x.rank == rank and x.shape[axis] is not None):
            break
        if edge.has_rank and edge.shape[axis] not in (None, x.shape[axis]):
            break
        _check_only_reader(edge)
        edge, affines = x, ((node, x), *affines)
    return edge, affines


def _check_only_reader(edge: Edge) -> None:
    reader = edge.readers[0]
    if edge.readers[1:] or (
        reader.inputs.count(edge) > 1 and isinstance(reader.record, records.Concat)
    ):
        raise MatchFailure("the enlarged tensor has another user, and would be made anyway")


def _check(node: Node, axis: int) -> None:
    if (resize := resize_of(node)).element.name != "f32":
        raise MatchFailure(f"{resize.element.name} would be rounded in other places")
    channels.check_may_change(node.op, resize, axis)
    if resize.is_empty:
        raise MatchFailure("the resize is empty")
    if resize.cropped_axes or any(each.transposed for each in resize.resized_axes.values()):
        raise MatchFailure("an extrapolated crop or a gradient does not keep a constant")
    if node.name == shifted_sum.NAME:
        raise MatchFailure("the resize holds another convolution already")
    if any(step.table and step.table.has_empty_rows for step in split_into_steps(resize)):
        raise MatchFailure("some outputs of the resize have no taps")


def _scaled_by(node: Node, rank: int, axis: int) -> Edge | None:
    """If the node computes a · x + b, where a and b vary only along `axis`, this gives x."""
    if (record := node.find(records.Elementwise)) is None:
        return None

    def is_per_channel(edge: Edge) -> bool:
        if not edge.is_tensor or (edge.is_weak and edge.number is not None):
            return True
        if not edge.has_rank or edge.rank > rank or edge.element != "f32":
            return False
        lengths = enumerate(edge.shape, rank - edge.rank)
        return all(n == 1 or (d == axis and n is not None) for d, n in lengths)

    varying = [each for each in operands_of(record.term) if not is_per_channel(each)]
    is_arithmetic = isinstance(record.term, records.Call) and len(varying) == 1
    return varying[0] if is_arithmetic and _is_affine(record.term, varying[0]) else None


def _is_affine(term: records.Term, x: Edge) -> bool:
    """`x` occurs once in the whole term."""
    if not isinstance(term, records.Call):
        return x in operands_of(term)
    if term.name not in ("add", "sub", "mul", "div"):
        return False
    return any(_is_affine(each, x) for each in term.operands[: 1 if term.name == "div" else 2])
