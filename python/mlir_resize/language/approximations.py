"""exp and erf on vectors of f32, in a third of the instructions that MLIR's own take.

The coefficients are minimax fits of the relative error. With f32's rounding, exp is within 3e-7 of
its value and erf within 4e-7. A NaN passes through both.
"""

import math
from collections.abc import Sequence

from mlir_resize.builder.value import Value, coerce, float_type, int_type
from mlir_resize.builder.vectors import bitcast, multiply_add
from resize_core.quantities import Quantity, select

# This is for |r| ≤ ln 2 / 2.
_EXP = 1.0, 0.999999707, 0.499991483, 0.166676376, 0.0418980991, 0.00829028369
# The first part has so few bits that its product with a whole exponent is exact.
_LN_2 = 355 / 512, math.log(2) - 355 / 512
# Adding this leaves a whole number in the lowest bits, with the bias of an exponent, less 1.
_ROUNDER = 1.5 * 2**23 + 126
# erf(x) / x is the ratio of these two polynomials in x². It has passed 1 at the bound.
_ERF_ABOVE = 1.12837915, 0.189667656, 0.0526681948, 0.00373838238, 0.000285063123, 2.06646827e-06
_ERF_BELOW = 1.0, 0.501421365, 0.113819304, 0.0149143496, 0.00115738518, 3.82700174e-05
_ERF_BOUND = 4.5


def at_least(x: Value, low: Quantity) -> Value:
    """A NaN in `x` stays."""
    return select(x < low, low, x)


def at_most(x: Value, high: Quantity) -> Value:
    return select(x > high, high, x)


def exp(x: Value) -> Value:
    return exp_of_small(at_most(x, 89.0))


def exp_of_small(x: Value) -> Value:
    """For x ≤ 89. It is 2ⁿ⁻¹ · 2 eʳ, since f32 lacks 2¹²⁸. Below 2e-38 it gives 0."""
    x = at_least(x, -87.4)
    rounded = multiply_add(x, 1 / math.log(2), coerce(_ROUNDER, x.type))
    exponent = rounded - _ROUNDER
    for part in _LN_2:
        x = multiply_add(exponent, -part, x)
    power = bitcast(bitcast(rounded, int_type(32)) << 23, float_type())
    return _polynomial(x, [2 * each for each in _EXP]) * power


def erf(x: Value) -> Value:
    x = at_most(at_least(x, -_ERF_BOUND), _ERF_BOUND)
    ratio = x * _polynomial(square := x * x, _ERF_ABOVE) / _polynomial(square, _ERF_BELOW)
    return at_most(at_least(ratio, -1.0), 1.0)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = coerce(coefficients[-1], x.type)
    for each in coefficients[-2::-1]:
        total = multiply_add(total, x, coerce(each, x.type))
    return total
