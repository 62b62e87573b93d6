"""Where a value comes from, such as an input's elements or only lengths, and where it goes."""

from collections.abc import Iterator

from torch_mlir import ir

from mlir_resize.torch_ir.lengths import LENGTH_READERS
from mlir_resize.torch_ir.types import op_name, producer


def makers_of(value: ir.Value) -> Iterator[ir.Operation | None]:
    """The ops on the way to a value, back to those that read a length. `None` is an input."""
    waiting, seen = [value], set()
    while waiting:
        if (op := producer(waiting.pop())) is None or op not in seen:
            yield op
        if op is not None and op not in seen and op_name(op) not in LENGTH_READERS:
            waiting += op.operands
        seen.add(op)


def depends_on_data(value: ir.Value) -> bool:
    """Whether no folding can tell the value. The body of a loop or a branch may read anything."""
    return any(op is None or len(op.regions) for op in makers_of(value))


def readers_of(op: ir.Operation) -> list[ir.Operation]:
    """The ops that depend on this one. A body's last op hands its values to the loop or branch."""
    waiting, seen = [op], dict[ir.Operation, None]()
    while waiting:
        for use in (use for result in waiting.pop().results for use in result.uses):
            user = use.owner.operation
            user = user.parent if user.name == "torch.operator_terminator" else user
            waiting += [user] * (user not in seen)
            seen[user] = None
    return list(seen)
