"""Output lengths from scale factors, to the last bit of each framework's arithmetic."""

from fractions import Fraction

import numpy as np

from resize_core.failure import MAX_LENGTH
from resize_core.quantities import (
    Quantity,
    cast,
    equal,
    floor,
    is_known,
    known_real,
    minimum,
    select,
)

# Past the limit on lengths, yet safe to convert to a 32-bit integer.
_HUGE = 2.0**30


def to_length(real: Quantity) -> Quantity:
    return cast(floor(minimum(real, 2.0**62 if is_known(real) else _HUGE)), int)


def scaled_in_float32(length: Quantity, scale: Quantity) -> Quantity:
    """onnxruntime's rule, by which 10 × 0.7f is 7."""
    return to_length(cast(length, np.float32) * scale)


def scaled_in_float64(length: Quantity, scale: Quantity) -> Quantity:
    """PyTorch's rule, by which 100 × 0.29 is 28."""
    if is_known(length) or not is_known(scale):
        return to_length(cast(length, np.float64) * scale)
    return scaled_in_integers(length, known_real(scale))


def scaled_in_integers(length: Quantity, scale: float) -> Quantity:
    """`floor(length · scale)` as a double would give it, for compilers that demote f64.

    The scale stands for a nearby fraction, and both give one floor unless the fraction makes a
    whole number. A scale below the fraction then loses one, unless the product rounds back up.
    """
    exact = Fraction(min(scale, 2.0 * MAX_LENGTH))
    fraction = exact.limit_denominator(MAX_LENGTH)
    product = length * fraction.numerator
    whole = product // fraction.denominator
    if exact >= fraction:
        return whole
    # The shortfall relative to the product, in units of 2^-53.
    shortfall = (1 - exact / fraction) * 2**53
    if shortfall <= Fraction(1, 2):
        return whole
    power_below: Quantity = 1
    for bits in (16, 8, 4, 2, 1):
        larger = power_below * 2**bits
        power_below = select(larger < whole, larger, power_below)
    half_spacing = select(whole > 1, power_below * 2**30, 2**29)
    falls_short = whole * int(min(shortfall, Fraction(2)) * 2**30) > half_spacing
    return whole - select(equal(product % fraction.denominator, 0) & falls_short, 1, 0)
