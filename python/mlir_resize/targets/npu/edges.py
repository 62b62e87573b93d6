"""Finds the axis along which an input or an output of rank 4 has its channels.

A model from TensorFlow takes NHWC, and transposes it for its first convolution. So the search
follows an edge through transposes and the like to the nearest op that tells channels from pixels.
"""

from collections import deque
from collections.abc import Iterator

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node
from resize_core.failure import MatchFailure
from resize_core.steps import split_into_steps

_CHANNELS_FIRST = records.Convolution, records.Pool, records.Shuffle

Axes = tuple[int, ...]
"""For each axis of a value, the axis of the edge that it stands for."""
_TO_FIRST: Axes = (0, 3, 1, 2)
_TO_LAST: Axes = (0, 2, 3, 1)


def has_channels_last(start: Edge) -> bool:
    waiting: deque[tuple[Edge, Axes]] = deque([(start, (0, 1, 2, 3))])
    seen = set[Node]()
    while waiting:
        edge, axes = waiting.popleft()
        for node in (edge.maker, *edge.readers):
            if node is None or node in seen or not node.outputs:
                continue
            seen.add(node)
            if (channels := _channel_axis(node)) is not None:
                return axes[channels] == 3
            waiting.extend(_across(node, edge, axes))
    return False


def _channel_axis(node: Node) -> int | None:
    if (record := node.find(records.Resizing)) is None:
        is_by_channel = any(x.shape[1:] == (1, 1) and x.shape[0] != 1 for x in node.inputs)
        return 1 if isinstance(node.record, _CHANNELS_FIRST) or is_by_channel else None
    try:
        resized = {step.dimension for step in split_into_steps(record.resize)}
    except MatchFailure:
        return None
    return 3 if resized == {1, 2} else 1 if resized == {2, 3} else None


def _across(node: Node, edge: Edge, axes: Axes) -> Iterator[tuple[Edge, Axes]]:
    """The node's other inputs and outputs of rank 4, each with its own axes."""
    others = [x for x in (*node.inputs, *node.outputs) if x is not edge and x.rank == 4]
    orders: list[Axes]
    match node.record:
        case records.Transpose(_, order):
            orders = [order]
        case records.Reshape(x) if others:
            # Exporters write the transpose of a single channel as a reshape.
            orders = [_TO_FIRST] * (x.shape[3] == 1) + [_TO_LAST] * (x.shape[1] == 1)
            orders = [
                each for each in orders if tuple(x.shape[n] for n in each) == node.output.shape
            ]
        case _:
            orders = [(0, 1, 2, 3)]
    for order in orders[:1]:
        steps = [order.index(n) for n in range(4)] if edge.maker is node else order
        yield from ((other, tuple(axes[n] for n in steps)) for other in others)
