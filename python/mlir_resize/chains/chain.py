"""The ops that one rewrite replaces, and the eraser that removes them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from torch_mlir import ir

from mlir_resize.chains.users import ASSERTION
from mlir_resize.language.expressions import Shape
from mlir_resize.language.region import Region
from mlir_resize.ops.table import is_claimed

# What lies between the ops of a chain.
GLUE = ("torch.tensor_static_info_cast", "torch.prim.ListConstruct", ASSERTION)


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
        return next((each for each in self.end.results if _users(each)), self.end.results[0])

    @cached_property
    def replaced(self) -> list[ir.Operation]:
        """The ops that go when the chain is emitted. One that has a user outside stays."""
        found = [self.end]

        def goes(op: ir.Operation) -> bool:
            is_idle = op.name in GLUE and all(map(goes, _users(*op.results)))
            return op in found or is_claimed(op) or is_idle

        for op in reversed(dict.fromkeys(self.ops[:-1])):
            found += [op] * all(map(goes, _users(*op.results)))
        return found


def erase_unused(ops: tuple[ir.Operation, ...], erase_op: Callable[[ir.Operation], None]) -> None:
    """Each of `ops` has to come after those that it uses. One that has another user stays."""
    for op in reversed(dict.fromkeys(ops)):
        _erase_if_unused(op, erase_op)


def _users(*values: ir.Value) -> list[ir.Operation]:
    return list(dict.fromkeys(use.owner.operation for value in values for use in value.uses))


def _erase_if_unused(op: ir.Operation, erase_op: Callable[[ir.Operation], None]) -> None:
    if all(_is_idle(user) for user in _users(*op.results)):
        while users := _users(*op.results):
            _erase_if_unused(users[0], erase_op)
        erase_op(op)


def _is_idle(op: ir.Operation) -> bool:
    return op.name in GLUE and all(map(_is_idle, _users(*op.results)))
