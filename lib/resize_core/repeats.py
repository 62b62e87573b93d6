"""Tells the nearest resizes that only repeat pixels, which a convolution can read in place."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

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


def doublings_of(resize: Resize) -> tuple[int, ...]:
    """How often the resize doubles each spatial axis, by repeating every pixel."""
    is_gradient = any(each.transposed for each in resize.resized_axes.values())
    if min(resize.resized_axes, default=2) < 2 or resize.cropped_axes or is_gradient:
        raise MatchFailure("it is no plain resize of images")
    lengths = _TRIED_LENGTHS[: 1 if all(map(is_int, resize.in_shape[2:])) else None]
    first, *others = (_doublings(_for_length(resize, length)) for length in lengths)
    if any(each != first for each in others):
        raise MatchFailure("its ratio depends on its input")
    return first


def _for_length(resize: Resize, length: int) -> Resize:
    """Each axis gets its own length, so that a size which follows another axis is found out."""
    rank = len(resize.axes)
    given = {id(n): length + (axis - 2) % rank for axis, n in enumerate(resize.in_shape)}

    def value(x: Any) -> Any:
        if not isinstance(x, Deferred):
            return x
        if id(x) not in given and x.name not in _OPERATIONS:
            raise MatchFailure("it depends on more than the lengths of its input")
        return given[id(x)] if id(x) in given else _OPERATIONS[x.name](*map(value, x.operands))

    return substitute(resize, value)


def _doublings(resize: Resize) -> tuple[int, ...]:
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
    return tuple(found.get(axis, 0) for axis in range(2, len(resize.axes)))
