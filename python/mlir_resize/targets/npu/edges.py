"""Finds the axis along which an input or an output of rank 4 has its channels.

A model from TensorFlow takes NHWC, and transposes it for its first convolution. So the search
follows an edge through transposes and the like to the nearest op that tells channels from pixels.
"""

from collections import deque
from collections.abc import Iterator

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.ops import records, table
from mlir_resize.torch_ir.types import TensorType, producer
from resize_core.failure import MatchFailure
from resize_core.steps import split_into_steps

_CHANNELS_FIRST = records.Convolution, records.Pool, records.BatchNorm, records.Shuffle

Axes = tuple[int, ...]
"""For each axis of a value, the axis of the edge that it stands for."""
_TO_FIRST: Axes = (0, 3, 1, 2)
_TO_LAST: Axes = (0, 2, 3, 1)


def has_channels_last(edge: ir.Value) -> bool:
    waiting: deque[tuple[ir.Value, Axes]] = deque([(edge, (0, 1, 2, 3))])
    seen = set[ir.Operation]()
    while waiting:
        value, axes = waiting.popleft()
        for op in (producer(value), *(use.owner.operation for use in value.uses)):
            if op is None or op in seen or not op.results:
                continue
            seen.add(op)
            if (channels := _channel_axis(op)) is not None:
                return axes[channels] == 3
            waiting.extend(_across(op, value, axes))
    return False


def _channel_axis(op: ir.Operation) -> int | None:
    if not frontends.is_resize(op):
        return 1 if isinstance(table.read_if_known(op), _CHANNELS_FIRST) else None
    try:
        resized = {step.dimension for step in split_into_steps(frontends.read(op))}
    except MatchFailure:
        return None
    return 3 if resized == {1, 2} else 1 if resized == {2, 3} else None


def _shape(value: ir.Value) -> tuple[int | None, ...]:
    return ((tensor := TensorType.of(value)) and tensor.shape) or ()


def _across(op: ir.Operation, value: ir.Value, axes: Axes) -> Iterator[tuple[ir.Value, Axes]]:
    """The op's other operands and results of rank 4, each with its own axes."""
    others = [x for x in (*op.operands, *op.results) if x != value and len(_shape(x)) == 4]
    orders: list[Axes]
    match table.read_if_known(op):
        case records.Transpose(_, order):
            orders = [order]
        case records.Reshape(x) if others:
            # Exporters write the transpose of a single channel as a reshape.
            given, made = _shape(x), _shape(op.results[0])
            orders = [_TO_FIRST] * (given[3] == 1) + [_TO_LAST] * (given[1] == 1)
            orders = [each for each in orders if tuple(given[n] for n in each) == made]
        case _:
            orders = [(0, 1, 2, 3)]
    for order in orders[:1]:
        steps = [order.index(n) for n in range(4)] if value in op.results else order
        yield from ((other, tuple(axes[n] for n in steps)) for other in others)
