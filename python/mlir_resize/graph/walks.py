"""Walks forward from a node, in the order in which the function has its ops."""

from collections.abc import Iterator, Sequence
from itertools import islice

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node

MAX_NODES = 48
"""No walk goes further than this."""


def in_order(first: Sequence[Node]) -> Iterator[tuple[Node, list[Node]]]:
    """The nodes from `first` on, each with the other nodes that read an earlier one.

    Where there are none, the node is the only one so far whose result is read further on.
    """
    waiting = list(first)
    for _ in range(MAX_NODES):
        if not waiting or any(each.block != first[0].block for each in waiting):
            return
        waiting.remove(node := min(waiting, key=lambda each: each.place))
        yield node, waiting
        waiting += [each for each in node.readers if each not in waiting]


def leads_to(node: Node, kind: type) -> bool:
    """Whether the whole result goes, through nothing but elementwise ops and views, into `kind`."""
    for each, waiting in islice(in_order([node]), 1, None):
        if each.find(kind):
            return not waiting
        if not isinstance(each.record, records.Elementwise | records.View | records.Softmax):
            return False
    return False
