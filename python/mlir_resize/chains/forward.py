"""Walks forward from a root, to each op at which its chain could end."""

from collections.abc import Callable, Iterator

from torch_mlir import ir

from mlir_resize.chains.users import users_of
from mlir_resize.ops import records, table
from mlir_resize.torch_ir.types import op_name
from resize_core.failure import MatchFailure

MAX_OPS = 48
_LIST = "torch.prim.ListConstruct"
_MAY_FOLLOW = records.Elementwise | records.View | records.Pad | records.Concat
_MAY_FOLLOW |= records.Softmax | records.Extremum | records.Shuffle | records.BatchNorm


def ends_after(start: ir.Operation, note: Callable[[str], None]) -> Iterator[list[ir.Operation]]:
    """Ever longer lists of ops, of which only the last has users outside."""
    inside, waiting, taken = [start], consumers(start), 1
    yield list(inside)
    while waiting and len(inside) < MAX_OPS and all(op.block == start.block for op in waiting):
        op = next(a for a in waiting if not any(b.is_before_in_block(a) for b in waiting if b != a))
        waiting.remove(op)
        if (record := _follower(op, note)) is None:
            _note_other_user([*inside[taken:], *waiting], op, note)
            return
        inside.append(op)
        if not waiting and not isinstance(record, records.Softmax):
            taken = len(inside)
            yield list(inside)
        if isinstance(record, records.Concat):
            return
        waiting += [each for each in consumers(op) if each not in waiting]


def consumers(op: ir.Operation) -> list[ir.Operation]:
    """A list that has one user, as that of a concatenation does, stands for that user."""
    found = []
    for user in users_of(op):
        beyond = users_of(user) if user.name == _LIST else []
        found.append(beyond[0] if len(beyond) == 1 else user)
    return list(dict.fromkeys(found))


def _follower(op: ir.Operation, note: Callable[[str], None]) -> records.Record | None:
    if not table.is_listed(op):
        return None
    try:
        record = table.read(op)
    except MatchFailure as failure:
        note(f"{op_name(op)}: {failure}")
        return None
    return record if isinstance(record, _MAY_FOLLOW) else None


def _note_other_user(
    left_out: list[ir.Operation], other: ir.Operation, note: Callable[[str], None]
) -> None:
    for op in left_out:
        if (record := _follower(op, lambda _: None)) is not None:
            if not isinstance(record, records.Softmax):
                note(f"{op_name(op)}: what it takes has another user, {op_name(other)}")
            return
