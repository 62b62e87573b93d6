"""Finds the ops that use a result, past the glue that export leaves between them."""

from collections.abc import Iterator

from torch_mlir import ir

from mlir_resize.ops import records, table
from mlir_resize.torch_ir.types import ASSERTION, CAST, GLUE


def carriers(*values: ir.Value) -> Iterator[ir.Value]:
    """The values, and the casts and lists that hold them."""
    for value in values:
        yield value
        for user in (use.owner for use in value.uses):
            yield from carriers(*user.results) if user.name in GLUE else ()


def readers(*values: ir.Value) -> list[ir.Operation]:
    """The ops for which the values have to stay."""
    users = (use.owner.operation for value in carriers(*values) for use in value.uses)
    return [op for op in users if op.name not in GLUE]


def users_of(op: ir.Operation) -> list[ir.Operation]:
    """The ops that use a result of `op`, looking past casts that only change a known shape."""
    found: dict[ir.Operation, None] = {}
    for user in (use.owner.operation for result in op.results for use in result.uses):
        if user.name == CAST:
            found |= dict.fromkeys(users_of(user))
        elif user.name != ASSERTION:
            found[user] = None
    return list(found)


def only_user(op: ir.Operation) -> ir.Operation | None:
    users = users_of(op)
    return users[0] if len(users) == 1 else None


def feeds_elementwise_op(op: ir.Operation) -> bool:
    record = table.find(only_user(op), records.Elementwise)
    term = record.term if record else None
    return isinstance(term, records.Call) and term.name in ("add", "sub", "mul", "div")
