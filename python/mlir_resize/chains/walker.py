"""The backward walker, which reads a value as an expression over tensors in memory.

It pulls the value back through the ops of the chain, and on into those that only feed them. What
cannot be read there stays outside. Before a sampler it goes further: through splits, stacks and
broadcasts, and through ops that have other users. A point is worked out once and serves many
channels, so doing that again costs less than storing it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeAlias

from torch_mlir import ir

from mlir_resize.chains import elementwise, rules
from mlir_resize.chains.forward import MAX_OPS
from mlir_resize.chains.traced import Side, Traced
from mlir_resize.chains.users import users_of
from mlir_resize.chains.views import Shaped
from mlir_resize.frontends.operands import Operands
from mlir_resize.language.expressions import View
from mlir_resize.ops import records, table
from mlir_resize.ops.operand import element_of
from mlir_resize.torch_ir.types import most_refined, op_name, producer, uncast
from resize_core.failure import MatchFailure

Note: TypeAlias = Callable[[str], None]
"""Is told why a neighbour stays out of every chain."""
OpTest: TypeAlias = Callable[[ir.Operation], bool]
RootReader: TypeAlias = Callable[["Walker", ir.Operation], Traced | None]
"""Reads the ops of one kind of root, and gives `None` for any other."""

_MAX_ROOTS, _MAX_OPS_BY_POINT = 6, 32


@dataclass(frozen=True)
class FusionScope:
    """What a chain may take in."""

    quantisers: bool
    neighbours: bool
    into_kernels: bool
    is_root: OpTest
    readers: Sequence[RootReader]
    takes: OpTest
    """Whether another root may join."""
    reads_before: bool = True
    once: Callable[[Callable[[ir.Operation], Any], ir.Operation], Any] = field(
        default_factory=lambda: cache(lambda read, op: read(op))
    )
    """Calls a function of an op only once, however many chains hold that op."""


@dataclass(frozen=True)
class Walker:
    inside: Sequence[ir.Operation]
    """The ops that the chain has to hold."""
    scope: FusionScope
    note: Note
    side: Side = Side.RESULT
    depth: int = 0
    sources: list[ir.Value] = field(default_factory=list)
    operands: Operands = field(default_factory=Operands)
    _done: dict[ir.Operation | ir.Value, Traced] = field(default_factory=dict)

    def on(self, side: Side) -> "Walker":
        """The walker for another side of a root. Each operand of a sampler is read afresh."""
        return replace(self, side=side, depth=0, _done={} if side.is_by_point else self._done)

    def pull(self, value: ir.Value) -> Traced:
        if self.side.is_by_point:
            if value not in self._done:
                self._done[value] = self._through(value) or self.in_memory(value)
            return self._done[value]
        if self.is_inside(value):
            return self.on(Side.RESULT).read(uncast(value).owner.operation)
        return self._through(value) or self.in_memory(value)

    def read(self, op: ir.Operation, result: ir.Value | None = None) -> Traced:
        """`result` says which one is wanted of an op that has several, as a split has."""
        if op in self._done:
            return self._done[op]
        found = next(filter(None, (read(self, op) for read in self.scope.readers)), None)
        found = found or rules.applied(self, op, result or op.results[0])
        if not self.side.is_by_point:
            self._done[op] = found
        return found

    def is_inside(self, value: ir.Value) -> bool:
        op = producer(uncast(value))
        return op is not None and op in self.inside

    def is_near(self, op: ir.Operation) -> bool:
        return self.scope.reads_before and op.block == self.inside[0].block

    def view(self, value: ir.Value, any_width: bool = False) -> View:
        value = most_refined(value)
        element, shape = element_of(value), self.operands.shape(value)
        if shape is None or (not any_width and (element.bits > 32 or element.name == "ui32")):
            raise MatchFailure(f"a kernel cannot read {value.type}")
        if value not in self.sources:
            self.sources.append(value)
        return View.whole(element, self.sources.index(value), tuple(shape))

    def in_memory(self, value: ir.Value) -> Traced:
        return Traced(Shaped(view := self.view(value), view.shape))

    def _through(self, value: ir.Value) -> Traced | None:
        """Reads the op that makes `value`, if that op may join the chain."""
        op = producer(value := uncast(value))
        try:
            if op is None or not self._admits(op):
                return None
            found = replace(self, depth=self.depth + 1).read(op, value)
            is_view = self.side is Side.SOURCE and table.find(op, records.Elementwise) is None
            return found if is_view else replace(found, x=found.x.merged())
        except MatchFailure as failure:
            # A reshape that stays outside costs nothing.
            if not self.side.is_by_point and table.find(op, records.Reshape) is None:
                self.note(f"{op_name(op)}: {failure}")
            return None

    def _admits(self, op: ir.Operation) -> bool:
        if self.side is Side.RESULT:
            return self._ends_a_root(op)
        if not (self.is_near(op) and table.is_neighbour(op)):
            return False
        if self.side.is_by_point:
            return len(self._done) + self.depth + 1 < _MAX_OPS_BY_POINT
        if len(self._done) > MAX_OPS:
            return False
        if not isinstance(record := table.read_neighbour(op), records.Elementwise):
            # A view may join even if it has other users.
            return isinstance(record, records.View)
        if len(users_of(op)) > 1:
            raise MatchFailure("its result has another user")
        if _follows_a_matrix_product(op):
            raise MatchFailure("IREE fuses it into the matrix product before it")
        return True

    def _ends_a_root(self, op: ir.Operation, depth: int = 0) -> bool:
        """Whether the other operand of an op behind a root comes from a root that may join."""
        if len(users_of(op)) != 1 or op.block != self.inside[0].block or depth > 4:
            return False
        if self.scope.is_root(op):
            has_room = sum(map(self.scope.is_root, self._done)) < _MAX_ROOTS
            return self.scope.takes(op) and has_room and not table.is_claimed(op)
        return any(self._ends_a_root(each, depth + 1) for each in _elementwise_makers(op))


def _elementwise_makers(op: ir.Operation) -> list[ir.Operation]:
    """The ops that make the operands of `op`, if it is elementwise."""
    record = table.find(op, records.Elementwise)
    operands = elementwise.operands_of(record.term) if record else ()
    return [maker for each in operands if (maker := producer(uncast(each))) is not None]


def _follows_a_matrix_product(op: ir.Operation, depth: int = 0) -> bool:
    if table.is_claimed(op):
        return False
    if table.is_product(op):
        return True
    makers = _elementwise_makers(op) if depth < 6 else []
    return any(_follows_a_matrix_product(each, depth + 1) for each in makers)
