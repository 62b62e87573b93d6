"""Tells the nearest resizes that only repeat pixels, which a layer can then read in place."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.ops import records, table
from mlir_resize.ops.convolutions import is_fixed
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.machine import LANES
from mlir_resize.torch_ir.types import producer, uncast
from resize_core import quantities
from resize_core.failure import MatchFailure
from resize_core.quantities import Deferred, is_int, substitute
from resize_core.spec import Resize
from resize_core.tables import build_table

_MAX_DOUBLINGS = 5
# Coordinates are a line, and f32 is exact for such ratios. So a few lengths speak for all.
_TRIED_LENGTHS = (1, 2, 3, 7, 1001)
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "quotient": operator.floordiv,
    "less": operator.lt,
    "at_most": operator.le,
    "equal": operator.eq,
    "and": operator.and_,
    "or": operator.or_,
    "abs": abs,
    "min": quantities.minimum,
    "max": quantities.maximum,
    **{name: getattr(quantities, name) for name in ("cast", "select", "floor", "ceil", "fma")},
}


def is_read_in_place(resize: ir.Operation, layer: ir.Operation) -> bool:
    """Whether a resize lies inside a network, before a convolution that has Winograd's form there.

    That form saves as much as moving the convolution before the resize would.
    """
    record = table.find(layer, records.Convolution)
    if not (record and all(each.count == 3 for each in record.taps) and is_fixed(record.weights)):
        return False
    if not _only_repeats(resize):
        return False
    waiting, seen, count = [resize.operands[0]], set(), 0
    while waiting and count < costs.FEWEST_CONNECTED - 1:
        op = producer(uncast(waiting.pop()))
        if op and op not in seen and _continues_a_network(op):
            seen.add(op)
            count += bool(table.find(op, records.Convolution))
            waiting += op.operands
    return count == costs.FEWEST_CONNECTED - 1 and 2 * record.out_channels >= max(LANES)


def _continues_a_network(op: ir.Operation) -> bool:
    if frontends.is_resize(op):
        return _only_repeats(op)
    if layer := table.find(op, records.Convolution):
        is_plain = layer.groups == 1 or layer.groups == layer.in_channels == layer.out_channels
        return is_plain and not layer.taps[0].transposed and is_fixed(layer.weights)
    match table.read_if_known(op):
        case records.Split() | records.Pool(_, True):
            return True
    return table.is_neighbour(op) or any("list" in str(each.type) for each in op.results)


def _only_repeats(resize: ir.Operation) -> bool:
    try:
        doublings_of(frontends.read(resize))
    except MatchFailure:
        return False
    return True


def doublings_of(resize: Resize) -> tuple[int, int]:
    """How often the resize doubles the height, and the width."""
    is_plain = len(resize.axes) == 4 and set(resize.resized_axes) <= {2, 3}
    if (
        not is_plain
        or resize.cropped_axes
        or any(x.transposed for x in resize.resized_axes.values())
    ):
        raise MatchFailure("it is no plain resize of images")
    lengths = _TRIED_LENGTHS[: 1 if all(map(is_int, resize.in_shape[2:])) else None]
    first, *others = (_doublings(_for_length(resize, length)) for length in lengths)
    if any(each != first for each in others):
        raise MatchFailure("its ratio depends on its input")
    return first


def _for_length(resize: Resize, length: int) -> Resize:
    given = {id(each): length + axis // 3 for axis, each in enumerate(resize.in_shape)}

    def value(x: Any) -> Any:
        if not isinstance(x, Deferred):
            return x
        if id(x) not in given and x.name not in _OPERATIONS:
            raise MatchFailure("it depends on more than the lengths of its input")
        return given[id(x)] if id(x) in given else _OPERATIONS[x.name](*map(value, x.operands))

    return substitute(resize, value)


def _doublings(resize: Resize) -> tuple[int, int]:
    if resize.is_empty or not all(check.holds for check in resize.checks):
        raise MatchFailure("it does not take every input")
    found = {}
    for dimension, axis in resize.resized_axes.items():
        taps = build_table(axis)
        found[dimension] = count = max(taps.out_length // taps.in_length, 1).bit_length() - 1
        repeated = np.arange(taps.in_length << count) >> count
        if count > _MAX_DOUBLINGS or not (
            taps.is_selection and np.array_equal(taps.first, repeated)
        ):
            raise MatchFailure("it does more than repeat pixels")
    return found.get(2, 0), found.get(3, 0)
