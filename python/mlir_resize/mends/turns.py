"""Takes the whole turns off an angle of any size, with the floats of that angle's own type.

A huge float is a whole number times a power of two. So only the fraction of that power over 2π
matters, and a few selections pick it, as three floats.
"""

import math
from fractions import Fraction
from functools import cache

import numpy as np

from mlir_resize.builder.value import Value, coerce
from resize_core.quantities import floor, fma, select

_BITS_OF_PI, _PARTS = 1300, 3


@cache
def _turn() -> Fraction:
    """2π by Machin's formula, to more bits than the largest f64 has."""

    def arctangent_of_one_over(n: int) -> int:
        terms = range(_BITS_OF_PI // 4)
        return sum((-1) ** k * (2**_BITS_OF_PI // (n ** (2 * k + 1) * (2 * k + 1))) for k in terms)

    return Fraction(
        32 * arctangent_of_one_over(5) - 8 * arctangent_of_one_over(239), 2**_BITS_OF_PI
    )


def _parts_of(number: Fraction, precision: type) -> list[float]:
    parts: list[float] = []
    for _ in range(_PARTS):
        parts.append(float(precision(float(number - sum(map(Fraction, parts))))))
    return parts


def within_a_few_turns(x: Value) -> Value:
    info = np.finfo(np.float32 if x.type.width == 32 else np.float64)
    digits, precision = info.nmant + 1, info.dtype.type
    factors = [coerce(each, x.type) for each in (1.0, *_parts_of(1 / _turn(), precision))]
    for power in range(digits, info.maxexp - digits + 1, digits):
        is_a_multiple = abs(x) >= 2.0 ** (power + digits - 1)
        own = 2.0**-power, *_parts_of(2**power / _turn() % 1, precision)
        factors = [select(is_a_multiple, *pair) for pair in zip(own, factors, strict=True)]
    whole, turns = x * factors[0], coerce(0, x.type)
    for part in factors[1:]:
        # The fused step keeps the low half of the product's bits, which hold the fraction.
        rest = fma(whole, part, floor(whole * part) * -1)
        turns += rest - floor(rest + 0.5)
    return turns * (2 * math.pi)
