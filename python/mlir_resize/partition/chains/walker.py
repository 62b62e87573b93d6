"""The backward walker, which reads a value as an expression over tensors in memory.

It pulls the value back through the ops of the chain, and on into those that only feed them. What
cannot be read there stays outside. Before a sampler it goes further: through splits, stacks and
broadcasts, and through ops that have other users. A point is worked out once and serves many
channels, so doing that again costs less than storing it.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node, Role, element_of
from mlir_resize.graph.walks import MAX_NODES
from mlir_resize.language.expressions import View
from mlir_resize.partition.chains import rules
from mlir_resize.partition.chains.forward import Note, may_join, neighbour
from mlir_resize.partition.chains.traced import Side, Traced
from mlir_resize.partition.chains.views import Shaped
from mlir_resize.read.table import is_product
from mlir_resize.torch_ir.operands import Operands
from resize_core.failure import MatchFailure

RootReader: TypeAlias = Callable[["Walker", Node], Traced | None]
"""A function that reads the nodes of one kind of root, and gives `None` for any other."""

_MAX_ROOTS, _MAX_NODES_BY_POINT = 6, 32


@dataclass(frozen=True)
class FusionScope:
    """What a chain may take in."""

    quantisers: bool
    neighbours: bool
    into_kernels: bool
    readers: Sequence[RootReader]
    takes: Collection[Role]
    """The roles of the other roots that may join."""
    reads_before: bool = True


@dataclass(frozen=True)
class Walker:
    inside: Sequence[Node]
    """The nodes that the chain has to hold."""
    scope: FusionScope
    note: Note
    side: Side = Side.RESULT
    depth: int = 0
    sources: list[Edge] = field(default_factory=list)
    operands: Operands = field(default_factory=Operands)
    _done: dict[Node | Edge, Traced] = field(default_factory=dict)

    def on(self, side: Side) -> "Walker":
        """The walker for another side of a root. Each operand of a sampler is read afresh."""
        return replace(self, side=side, depth=0, _done={} if side.is_by_point else self._done)

    def pull(self, edge: Edge) -> Traced:
        if self.side.is_by_point:
            if edge not in self._done:
                self._done[edge] = self._through(edge) or self.in_memory(edge)
            return self._done[edge]
        if edge.maker and self.is_inside(edge):
            return self.on(Side.RESULT).read(edge.maker)
        return self._through(edge) or self.in_memory(edge)

    def read(self, node: Node, result: Edge | None = None) -> Traced:
        """`result` says which one is wanted of a node that has several, as a split has."""
        if node in self._done:
            return self._done[node]
        found = next(filter(None, (read(self, node) for read in self.scope.readers)), None)
        found = found or rules.applied(self, node, result or node.output)
        if not self.side.is_by_point:
            self._done[node] = found
        return found

    def is_inside(self, edge: Edge) -> bool:
        return edge.maker in self.inside

    def is_near(self, node: Node) -> bool:
        return self.scope.reads_before and node.block == self.inside[0].block

    def view(self, edge: Edge, any_width: bool = False) -> View:
        element = element_of(edge)
        if not edge.has_rank or (not any_width and (element.bits > 32 or element.name == "ui32")):
            raise MatchFailure(f"a kernel cannot read {edge.value.type}")
        if edge not in self.sources:
            self.sources.append(edge)
        return View.whole(element, self.sources.index(edge), edge.lengths)

    def in_memory(self, edge: Edge) -> Traced:
        return Traced(Shaped(view := self.view(edge), view.shape))

    def _through(self, edge: Edge) -> Traced | None:
        """Reads the node that makes `edge`, if that node may join the chain."""
        if (node := edge.maker) is None:
            return None
        try:
            if not self._admits(node):
                return None
            found = replace(self, depth=self.depth + 1).read(node, edge)
            is_view = self.side is Side.SOURCE and not node.find(records.Elementwise)
            return found if is_view else replace(found, x=found.x.merged())
        except MatchFailure as failure:
            # A reshape that stays outside costs nothing.
            if not self.side.is_by_point and not node.find(records.Reshape):
                self.note(node, str(failure))
            return None

    def _admits(self, node: Node) -> bool:
        if self.side is Side.RESULT:
            return self._ends_a_root(node)
        if not (self.is_near(node) and may_join(node)):
            return False
        if self.side.is_by_point:
            return len(self._done) + self.depth + 1 < _MAX_NODES_BY_POINT
        if len(self._done) > MAX_NODES:
            return False
        if not isinstance(record := neighbour(node), records.Elementwise):
            # A view may join even if it has other readers.
            return isinstance(record, records.View)
        if not node.only_reader:
            raise MatchFailure("its result has another user")
        if _follows_a_matrix_product(node):
            raise MatchFailure("IREE fuses it into the matrix product before it")
        return True

    def _ends_a_root(self, node: Node, depth: int = 0) -> bool:
        """Whether the other operand of an op behind a root comes from a root that may join."""
        if not node.only_reader or node.block != self.inside[0].block or depth > 4:
            return False
        if node.is_root:
            has_room = sum(isinstance(x, Node) and x.is_root for x in self._done) < _MAX_ROOTS
            return node.role in self.scope.takes and has_room and not node.is_claimed
        return any(self._ends_a_root(each, depth + 1) for each in _elementwise_makers(node))


def _elementwise_makers(node: Node) -> list[Node]:
    """The nodes that make the operands of `node`, if it is elementwise."""
    record = node.find(records.Elementwise)
    return [x.maker for x in records.operands_of(record.term) if x.maker] if record else []


def _follows_a_matrix_product(node: Node, depth: int = 0) -> bool:
    if is_product(node.op):
        return not node.is_claimed
    makers = _elementwise_makers(node) if depth < 6 else []
    return any(_follows_a_matrix_product(each, depth + 1) for each in makers)
