"""Walks forward from a root, to each node at which its chain could end."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeAlias

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node, Record, Role
from mlir_resize.graph.walks import in_order
from resize_core.failure import MatchFailure

Note: TypeAlias = Callable[[Node | None, str], None]
"""A function that is told why a neighbour stays out of every chain, or a root gets no kernel."""

_MAY_JOIN = Role.NEIGHBOUR, Role.CONVOLUTION, Role.SAMPLER, Role.GRID
_MAY_FOLLOW = records.Elementwise | records.View | records.Pad | records.Concat
_MAY_FOLLOW |= records.Softmax | records.Extremum | records.Shuffle


def may_join(node: Node) -> bool:
    return node.role in _MAY_JOIN and not node.is_claimed


def neighbour(node: Node) -> Record | None:
    """Gives nothing for a node that never joins a chain, and says why another one cannot."""
    if isinstance(record := node.read(Record) if may_join(node) else None, records.Take):
        raise MatchFailure(record.why_no_view)
    return record


def ends_after(start: Node, note: Note) -> Iterator[list[Node]]:
    """Ever longer lists of nodes, of which only the last has readers outside."""
    inside, taken = [start], 1
    yield list(inside)
    for node, waiting in islice(in_order([start]), 1, None):
        if (record := _follower(node, note)) is None:
            left_out = (x for x in (*inside[taken:], *waiting) if _follower(x, lambda *_: None))
            if (first := next(left_out, None)) and not first.find(records.Softmax):
                note(first, f"what it takes has another user, {node.name}")
            return
        inside.append(node)
        if not waiting and not isinstance(record, records.Softmax):
            taken = len(inside)
            yield list(inside)
        if isinstance(record, records.Concat):
            return


def _follower(node: Node, note: Note) -> Record | None:
    try:
        record = neighbour(node)
    except MatchFailure as failure:
        note(node, str(failure))
        return None
    return record if isinstance(record, _MAY_FOLLOW) else None
