"""Short walks from a node or an edge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node
from resize_core.quantisation import Encoding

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


@dataclass(frozen=True)
class RoundTrip:
    """From reals in f32 to 8 bits with one scale, and back."""

    input: Edge
    quantise: Node
    restore: Node
    source: Encoding
    target: Encoding
    bounds: tuple[int, int] | None


def round_trip_to(edge: Edge) -> RoundTrip | None:
    last = edge.find(records.Quantiser)
    first = last.input.find(records.Quantiser) if last and last.restores else None
    if not (first and last and edge.maker and last.input.maker) or edge.is_fixed:
        return None
    source, target = last.input.encoding, edge.encoding
    if not (source and target and edge.element == first.input.element == "f32"):
        return None
    return RoundTrip(first.input, last.input.maker, edge.maker, source, target, first.bounds)
