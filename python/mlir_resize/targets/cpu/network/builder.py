"""The layers that have been planned so far, and where each edge of the graph lies among them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.epilogues import Epilogue, EpilogueReader
from mlir_resize.targets.cpu.network.extents import Extents
from mlir_resize.targets.cpu.network.layer import Layer
from mlir_resize.targets.cpu.network.layers.gather import Gather
from mlir_resize.targets.cpu.network.layers.transposition import Transposition
from mlir_resize.targets.cpu.network.maps import Extent, Map, Piece, Placement, blocks_of
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.spec import RunTimeCheck

LARGEST_TILES = {"auto": 2, "direct": 1, "winograd-4x4": 4}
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


@dataclass
class Network:
    lanes: int
    largest_tile: int
    members: list[Member] = field(default_factory=list)
    placements: dict[Edge, Placement] = field(default_factory=dict)
    views: list[Node] = field(default_factory=list)
    """The nodes that only name blocks of other maps."""
    tensors: dict[Map, Edge] = field(default_factory=dict)
    """The planar maps that come from outside."""
    reasons: dict[Node, str] = field(default_factory=dict)
    """Why each node that no layer has taken stays outside."""
    taken: set[Node] = field(default_factory=set)
    waiting: dict[Node, Callable[[], None]] = field(default_factory=dict)
    """A layer is added at the last node of its epilogue, whose operands may come after its own."""
    extents: Extents = field(default_factory=Extents)
    _imported: dict[Edge, Placement] = field(default_factory=dict)

    def is_regular(self, x: Placement) -> bool:
        """Whether only the last block has spare lanes, as in the result of a layer."""
        return x.blocks == blocks_of(sum(x.blocks), self.lanes)

    # The next five methods are the layouts in which a layer can ask for its input.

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
        if edge not in self._imported:
            layer = Transposition((x := self.planar(edge)).pieces, Map(x.extent, x.blocks))
            self._imported[edge] = self.add(Member(layer, anchor, x.checks))
        return self._imported[edge]

    def piece(self, x: Placement, anchor: Node) -> Piece:
        """One plain piece, into which the pieces are gathered if need be."""
        if len(x.pieces) > 1 or any(x.pieces[0].doublings):
            x = self.add(Member(Gather(x.pieces, Map(x.extent, x.blocks)), anchor, x.checks))
        return x.pieces[0]

    def add(self, member: Member) -> Placement:
        self.members.append(member)
        made = Placement.of(member.layer.result)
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
        self, own: Edge, extent: Extent, channels: int, first: list[Node], is_weighted: bool
    ) -> Epilogue:
        is_a_pixel = all(is_int(each) and each == 1 for each in (extent.height, extent.width))
        return EpilogueReader(own, channels, is_weighted, is_a_pixel).read(first, self.taken)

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
            operands = tuple(self.piece(each, last) for each in others)
            layer = replace(member.layer, pieces=(self.piece(x, last),), operands=operands)
            layer = replace(layer, recipe=recipe, constants=epilogue.constants)
            self.add(Member(layer, last, checks, nodes, epilogue.result))

        self.taken.update(epilogue.nodes)
        self.waiting[last] = add
