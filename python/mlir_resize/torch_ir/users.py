"""Finds the ops that use a value, past the glue that export leaves between them."""

from collections.abc import Callable, Iterator, Sequence

from torch_mlir import ir

from mlir_resize.torch_ir.types import GLUE


def _carriers(*values: ir.Value) -> Iterator[ir.Value]:
    """The values, and the casts and lists that hold them."""
    for value in values:
        yield value
        for user in (use.owner for use in value.uses):
            yield from _carriers(*user.results) if user.name in GLUE else ()


def readers(*values: ir.Value) -> list[ir.Operation]:
    """The ops for which the values have to stay."""
    users = (use.owner.operation for value in _carriers(*values) for use in value.uses)
    return [op for op in users if op.name not in GLUE]


def erase_unused(
    ops: Sequence[ir.Operation], erase: Callable[[ir.Operation], None] = lambda op: op.erase()
) -> list[ir.Operation]:
    """Each of `ops` has to come after those that it uses. Gives those that have another user."""

    def erase_with_glue(op: ir.Operation) -> None:
        while use := next((use for each in op.results for use in each.uses), None):
            erase_with_glue(use.owner.operation)
        erase(op)

    left = []
    for op in reversed(dict.fromkeys(ops)):
        if readers(*op.results):
            left.append(op)
        else:
            erase_with_glue(op)
    return left
