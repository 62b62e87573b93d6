"""What happens to a resize's result."""

from torch_mlir import ir

from mlir_resize.ops import records, table

ASSERTION = "torch.aten._assert_tensor_metadata"
"""Export writes it before a cast. It only repeats the type, and goes with the op that it names."""


def users_of(op: ir.Operation) -> list[ir.Operation]:
    """The ops that use a result of `op`, looking past casts that only change a known shape."""
    found: dict[ir.Operation, None] = {}
    for user in (use.owner.operation for result in op.results for use in result.uses):
        if user.name == "torch.tensor_static_info_cast":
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
