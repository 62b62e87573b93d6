"""Walks forward from a root, to each op at which its chain could end."""

from collections.abc import Callable, Iterator
from itertools import islice

from torch_mlir import ir

from mlir_resize.chains.users import users_of
from mlir_resize.ops import records, table
from mlir_resize.torch_ir.types import LIST, op_name
from resize_core.failure import MatchFailure

MAX_OPS = 48
_MAY_FOLLOW = records.Elementwise | records.View | records.Pad | records.Concat
_MAY_FOLLOW |= records.Softmax | records.Extremum | records.Shuffle | records.BatchNorm


def in_order(first: list[ir.Operation]) -> Iterator[tuple[ir.Operation, list[ir.Operation]]]:
    """The ops from `first` on in their block's order, each with the other ops that still wait.

    Where none waits, the op is the only one so far whose result is used further on.
    """
    waiting = list(first)
    while waiting and all(op.block == first[0].block for op in waiting):
        op = next(a for a in waiting if not any(b.is_before_in_block(a) for b in waiting))
        waiting.remove(op)
        yield op, waiting
        waiting += [each for each in consumers(op) if each not in waiting]


def ends_after(start: ir.Operation, note: Callable[[str], None]) -> Iterator[list[ir.Operation]]:
    """Ever longer lists of ops, of which only the last has users outside."""
    inside, taken = [start], 1
    yield list(inside)
    for op, waiting in islice(in_order([start]), 1, MAX_OPS):
        if (record := _follower(op, note)) is None:
            _note_other_user([*inside[taken:], *waiting], op, note)
            return
        inside.append(op)
        if not waiting and not isinstance(record, records.Softmax):
            taken = len(inside)
            yield list(inside)
        if isinstance(record, records.Concat):
            return


def consumers(op: ir.Operation) -> list[ir.Operation]:
    """A list that has one user, as that of a concatenation does, stands for that user."""
    found = []
    for user in users_of(op):
        beyond = users_of(user) if user.name == LIST else []
        found.append(beyond[0] if len(beyond) == 1 else user)
    return list(dict.fromkeys(found))


def _follower(op: ir.Operation, note: Callable[[str], None]) -> records.Record | None:
    try:
        record = table.read_neighbour(op)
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
