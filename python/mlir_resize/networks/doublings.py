"""Tells the nearest resizes that only repeat pixels, which a layer can then read in place."""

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
    if not all(check.holds for check in resize.checks):
        raise MatchFailure("it does not take every input")
    found = {}
    for dimension, axis in resize.resized_axes.items():
        table = build_table(axis)
        found[dimension] = count = max(table.out_length // table.in_length, 1).bit_length() - 1
        repeated = np.arange(table.in_length << count) >> count
        if count > _MAX_DOUBLINGS or not (
            table.is_selection and np.array_equal(table.first, repeated)
        ):
            raise MatchFailure("it does more than repeat pixels")
    return found.get(2, 0), found.get(3, 0)
