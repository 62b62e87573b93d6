"""The ops that one rewrite replaces, and the eraser that removes them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from torch_mlir import ir

from mlir_resize.chains.users import readers
from mlir_resize.language.expressions import Shape
from mlir_resize.language.region import Region
from mlir_resize.ops.table import is_claimed


@dataclass(frozen=True)
class Chain:
    region: Region
    shape: Shape
    """The shape of the chain's result."""
    sources: tuple[ir.Value, ...]
    """The tensors that the region reads."""
    ops: tuple[ir.Operation, ...]
    """Each comes after those that it uses. The last one gives the region's result."""
    is_portable: bool = False
    """Whether the chain is a sampler as it was read, for the form that any target has."""

    @property
    def end(self) -> ir.Operation:
        return self.ops[-1]

    @property
    def result(self) -> ir.Value:
        """The last op's result. A max has values and indices, and this is the one that is used."""
        return next((each for each in self.end.results if list(each.uses)), self.end.results[0])

    @cached_property
    def replaced(self) -> list[ir.Operation]:
        """The ops that go when the chain is emitted. One that has a user outside stays."""
        found = [self.end]
        for op in reversed(dict.fromkeys(self.ops[:-1])):
            found += [op] * all(each in found or is_claimed(each) for each in readers(*op.results))
        return found


def erase_unused(ops: tuple[ir.Operation, ...], erase_op: Callable[[ir.Operation], None]) -> None:
    """Each of `ops` has to come after those that it uses. One that has another user stays."""

    def erase_with_glue(op: ir.Operation) -> None:
        while use := next((use for each in op.results for use in each.uses), None):
            erase_with_glue(use.owner.operation)
        erase_op(op)

    for op in reversed(dict.fromkeys(ops)):
        if not readers(*op.results):
            erase_with_glue(op)
