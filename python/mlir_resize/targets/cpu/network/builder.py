"""The layers that have been planned so far, and where each edge of the graph lies among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.graph.walks import RoundTrip, round_trip_to
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.epilogues import (
    DECODING,
    NARROWING,
    Epilogue,
    EpilogueReader,
    Reach,
    Recipe,
    Start,
)
from mlir_resize.targets.cpu.levels import BYTES, DOTS
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.network.extents import Extents
from mlir_resize.targets.cpu.network.layer import Layer
from mlir_resize.targets.cpu.network.layers.arithmetic import Arithmetic
from mlir_resize.targets.cpu.network.layers.channels_last import ChannelsLast
from mlir_resize.targets.cpu.network.layers.gather import Gather
from mlir_resize.targets.cpu.network.layers.transposition import Transposition
from mlir_resize.targets.cpu.network.maps import Extent, Map, Piece, Placement, blocks_of
from resize_core.failure import MatchFailure
from resize_core.quantisation import Encoding
from resize_core.quantities import all_of, equal, is_int, is_known
from resize_core.spec import RunTimeCheck, checks_of

LARGEST_TILES = {"auto": 2, "direct": 1, "winograd-4x4": 4} | {each.name: 2 for each in DOTS}
"""For each `form` that is about convolutions, the largest tile of Winograd's that it allows.

F(2×2) builds each output from its own window alone. F(4×4) adds inputs from outside the window and
cancels them again, which spreads a NaN and leaves noise where the result should be exactly 0.
"""


@dataclass(frozen=True)
class Member:
    """A layer, with what it stands for in the graph."""

    layer: Layer
    anchor: Node
    """The node at whose place all that the layer reads is there."""
    checks: tuple[RunTimeCheck, ...] = ()
    nodes: tuple[Node, ...] = ()
    edge: Edge | None = None


def of_integers(edge: Edge) -> Encoding:
    """The encoding by which bytes stand for the integers of an edge of 8 bits."""
    return Encoding(1.0, -128 * (edge.element == "ui8"), edge.element == "ui8")


@dataclass
class Network:
    machine: Machine
    form: str
    members: list[Member] = field(default_factory=list)
    placements: dict[Edge, Placement] = field(default_factory=dict)
    views: list[Node] = field(default_factory=list)
    """The nodes that only name blocks of other maps."""
    exportable: set[Edge] = field(default_factory=set)
    """The results of those that should leave the network themselves, if they are read outside."""
    tensors: dict[Map, Edge] = field(default_factory=dict)
    """The foreign maps that come from outside."""
    reasons: dict[Node, str] = field(default_factory=dict)
    """Why each node that no layer has taken stays outside."""
    taken: set[Node] = field(default_factory=set)
    waiting: dict[Node, Callable[[], None]] = field(default_factory=dict)
    """A layer is added at the last node of its epilogue, whose operands may come after its own."""
    extents: Extents = field(default_factory=Extents)
    _imported: dict[Edge, Placement] = field(default_factory=dict)

    @property
    def lanes(self) -> int:
        return self.machine.lanes()

    @property
    def largest_tile(self) -> int:
        return LARGEST_TILES[self.form]

    def encoding_of(self, edge: Edge) -> Encoding | None:
        """This is set if a recipe can read the edge as the bytes in which it lies."""
        x = self.placements.get(edge)
        return x.encoding if x and self.is_regular(x) else None

    def is_regular(self, x: Placement) -> bool:
        """Whether only the last block has spare lanes, as in the result of a layer."""
        return x.blocks == blocks_of(sum(x.blocks), self.lanes)

    # The next seven methods are the layouts in which a layer can ask for its input.

    def inside(self, edge: Edge) -> Placement:
        """Any pieces, as long as the edge is in the network already."""
        if edge not in self.placements:
            raise MatchFailure("it takes nothing from a network")
        return self.placements[edge]

    def regular(self, edge: Edge) -> Placement:
        if not self.is_regular(x := self.inside(edge)):
            raise MatchFailure("its input has spare lanes between its channels")
        return x

    def planar(self, edge: Edge) -> Placement:
        if edge.element != "f32" or edge.rank != 4:
            raise MatchFailure("it takes no batch of images in f32")
        batch, channels, height, width = edge.lengths
        if not is_int(channels) or 0 in edge.shape:
            raise MatchFailure("its input is empty, or has a dynamic number of channels")
        is_picture = channels <= costs.MOST_PICTURE_CHANNELS
        guess = costs.TYPICAL_PICTURE if is_picture else costs.TYPICAL_LENGTHS[2]
        typical = height if is_int(height) else guess, width if is_int(width) else guess
        whole = Map(Extent(batch, height, width, typical), blocks_of(channels, self.lanes), True)
        self.tensors[whole] = edge
        checks = (self.extents.at_least(x, 1, "its input is empty") for x in (height, width))
        return replace(Placement.of(whole), checks=sum(checks, ()))

    def blocked(self, edge: Edge, anchor: Node) -> Placement:
        """Regular blocks, into which the edge is transposed if it has none."""
        if edge in self.placements and self.is_regular(self.placements[edge]):
            return self.placements[edge]
        if edge not in self.placements and (trip := round_trip_to(edge)):
            return self._with_quantisers(trip, anchor)
        if edge not in self._imported:
            x = self._from_tokens(edge) or self.planar(edge)
            kind = Transposition if x.pieces[0].map.is_planar else ChannelsLast
            layer = kind(x.pieces, Map(x.extent, x.blocks))
            self._imported[edge] = self.add(Member(layer, anchor, x.checks))
        return self._imported[edge]

    def piece(self, x: Placement, anchor: Node) -> Piece:
        """One plain piece, into which the pieces are gathered if need be, and decoded."""
        x = x if x.encoding else self.reals(x, anchor)
        if len(x.pieces) > 1 or any(x.pieces[0].doublings):
            layer = Gather(x.pieces, Map(x.extent, x.blocks, depth=x.pieces[0].map.depth))
            x = self.add(Member(layer, anchor, x.checks)).encoded(x.encoding)
        return self.reals(x, anchor).pieces[0]

    def reals(self, x: Placement, anchor: Node) -> Placement:
        """Each reader decodes for itself, so that the reals exist only in its band."""

        def decoded(piece: Piece, encoding: Encoding) -> Piece:
            source = replace(piece, doublings=(0, 0))
            made = self._step(source, DECODING, (encoding.zero_byte, encoding.scale), anchor)
            return replace(made, doublings=piece.doublings)

        return replace(
            x, pieces=tuple(decoded(n, n.encoding) if n.encoding else n for n in x.pieces)
        )

    def narrowed(self, x: Placement, encoding: Encoding, anchor: Node) -> Placement:
        """Bytes, for reals that are known to be whole levels."""
        made = self._step(self.piece(x, anchor), NARROWING, (encoding.zero_byte,), anchor)
        return Placement((made,), x.extent, x.checks).encoded(encoding)

    def _from_tokens(self, edge: Edge) -> Placement | None:
        """The tensor with its channels last, if the edge is only that transposed."""
        view, x = edge.find(records.Reshape), self.planar(edge)
        turn, (batch, channels, height, width) = (
            (view.input if view else edge).find(records.Transpose),
            edge.lengths,
        )
        if (
            not turn
            or turn.order != ((0, 2, 1) if view else (0, 3, 1, 2))
            or turn.input in self.placements
        ):
            return None
        shape = (batch, height * width, channels) if view else (batch, height, width, channels)
        holds = all_of(*map(equal, turn.input.lengths, shape))
        if is_known(holds) and not holds:
            return None
        whole = replace(x.pieces[0].map, is_planar=False, has_channels_last=True)
        self.tensors[whole] = turn.input
        checks = checks_of(holds, "a reshape", "it does not make rows of its tokens")
        return replace(Placement.of(whole), checks=x.checks + checks)

    def _step(self, x: Piece, recipe: Recipe, numbers: Sequence[float], anchor: Node) -> Piece:
        result = Map(x.map.extent, x.blocks, depth=BYTES if recipe.narrows else 1)
        constants = tuple(np.full(result.channels, each, np.float32) for each in numbers)
        layer = Arithmetic((x,), result, recipe=recipe, constants=constants)
        return self.add(Member(layer, anchor)).pieces[0]

    def _with_quantisers(self, trip: RoundTrip, anchor: Node) -> Placement:
        """Brings in the reals from before two quantisers, which then only name the bytes."""
        real, quantise = trip.input, trip.quantise
        x = self.blocked(real, anchor)
        x = x.encoded(None) if self.encoding_of(real) else x
        epilogue = self.epilogue(real, x.extent, sum(x.blocks), [quantise], is_weighted=False)
        if not epilogue.recipe.narrows:
            raise MatchFailure("the quantiser of its input cannot join")
        layer = Arithmetic((self.piece(x, anchor),), Map(x.extent, x.blocks, depth=BYTES))
        made = self.add(
            Member(replace(layer, recipe=epilogue.recipe, constants=epilogue.constants), anchor)
        )
        self.name(quantise, made.encoded(of_integers(quantise.output)))
        self.name(trip.restore, made := made.encoded(trip.target))
        return made

    def export(self, edge: Edge, anchor: Node) -> None:
        x = self.placements[edge]
        layer = Transposition((self.piece(x, anchor),), Map(x.extent, x.blocks, is_planar=True))
        self.add(Member(layer, anchor, x.checks, edge=edge))

    def add(self, member: Member) -> Placement:
        self.members.append(member)
        is_quantised = member.edge and member.layer.recipe.narrows
        encoding = of_integers(member.edge) if member.edge and is_quantised else None
        made = Placement.of(member.layer.result, encoding)
        if member.edge and not member.layer.is_export:
            self.placements[member.edge] = made
        return made

    def name(self, node: Node, *placements: Placement) -> bool:
        """Takes a node whose results are pieces of maps that exist already."""
        self.placements |= dict(zip(node.outputs, placements, strict=True))
        self.views.append(node)
        self.taken.add(node)
        return True

    def epilogue(
        self,
        own: Edge,
        extent: Extent,
        channels: int,
        first: list[Node],
        is_weighted: bool,
        sums: Start | None = None,
    ) -> Epilogue:
        is_a_pixel = all(is_int(each) and each == 1 for each in (extent.height, extent.width))
        reach = Reach(gates=not is_a_pixel, folds=is_weighted, encoding_of=self.encoding_of)
        return EpilogueReader(own, channels, reach, sums).read(first, self.taken)

    def end(self, member: Member, x: Placement, epilogue: Epilogue) -> None:
        """Adds a layer that reads `x`, and ends in this epilogue."""
        nodes, extent = (*member.nodes, *epilogue.nodes), member.layer.result.extent
        last, recipe = nodes[-1], epilogue.recipe

        def add() -> None:
            others, checks = [self.blocked(each, last) for each in epilogue.tensors], member.checks
            for other, is_gate in zip(others, recipe.gates, strict=True):
                checks += other.checks + self.extents.alike(
                    extent, other.extent, last.name, is_gate
                )
            others = [
                other.encoded(None) if recipe.depth(n) == BYTES else other
                for n, other in enumerate(others, 1)
            ]
            operands = tuple(self.piece(each, last) for each in others)
            layer = replace(member.layer, pieces=(self.piece(x, last),), operands=operands)
            result = replace(layer.result, depth=BYTES if recipe.narrows else 1)
            layer = replace(layer, result=result, recipe=recipe, constants=epilogue.constants)
            self.add(Member(layer, last, checks, nodes, epilogue.result))

        self.taken.update(epilogue.nodes)
        self.waiting[last] = add
