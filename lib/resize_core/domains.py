"""Extends sines and powers to all numbers from the part on which IREE and TOSA get them right."""

import math
from typing import Any

from resize_core.quantities import equal, floor, select

# 2π as a sum. The first two parts have at most 12 bits, so f32 holds their products with 12 more.
_HIGH, _MIDDLE = 201 / 2**5, 4059 / 2**21
_LOW = math.tau - _HIGH - _MIDDLE


def within_a_turn(angle: Any) -> Any:
    """An f32 angle of up to 1e8, less its whole turns. This is Cody and Waite's reduction."""
    turns = floor(angle * (1 / math.tau) + 0.5)
    many = floor(turns * 2**-12 + 0.5) * 2**12
    for part in (_HIGH, _MIDDLE):
        angle = angle - many * part - (turns - many) * part
    return angle - turns * _LOW


def with_sign_of(x: Any, size: Any) -> Any:
    """An odd function of `x`, from its value at |x|."""
    return select(x < 0, size * -1, size)


def signed_power(x: Any, y: Any, size: Any, sign: Any = None) -> Any:
    """x to the power y. `size` is exp(y · log |x|), which is NaN for 0⁰ and for 1 to infinity.

    `sign` is ±1 as x is, from a target that can tell the sign of a zero.
    """
    size = select(equal(abs(x), 1) | equal(y, 0), 1, size)
    with_sign = select(equal(y - floor(y * 0.5) * 2, 1), size * -1, size)
    is_real = equal(y, floor(y)) | equal(x, -math.inf) | equal(x, 0)
    return select((x if sign is None else sign) < 0, select(is_real, with_sign, math.nan), size)
