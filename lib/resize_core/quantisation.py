"""A resize between two per-tensor 8-bit encodings, and the fixed-point numbers for it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from resize_core.tables import Array

INT8_VALUES = np.arange(-128, 128)
_MAX_SHIFT = 62
_FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True)
class Encoding:
    """real = (stored − zero_point) · scale"""

    scale: float = 1.0
    zero_point: int = 0
    unsigned: bool = False
    """Whether levels are stored as uint8. The other fields describe them less 128."""
    real: np.dtype[Any] = _FLOAT32
    """The type of the scale, and so of the tensor that is resized."""

    @staticmethod
    def covering(low: float, high: float) -> "Encoding":
        """The encoding that a quantiser would calibrate for this range, in which 0 is exact."""
        low, high = min(low, 0.0), max(high, 0.0)
        scale = float(np.float32((high - low) / 255)) or 1.0
        return Encoding(scale, round(-128 - low / scale))

    @property
    def zero_byte(self) -> int:
        """The zero point among levels that count from 0 to 255."""
        return self.zero_point + 128

    def decode(self, stored: Array) -> Array:
        product = (stored - self.zero_point).astype(np.float32) * np.float32(self.scale)
        with np.errstate(over="ignore"):
            return product.astype(self.real)

    def encode(self, real: Array) -> Array:
        with np.errstate(over="ignore"):
            levels = np.rint(np.nan_to_num(real.astype(np.float32) / np.float32(self.scale)))
        stored: Array = np.clip(levels + self.zero_point, -128, 127).astype(np.int8)
        return stored


@dataclass(frozen=True)
class Requantisation:
    source: Encoding = Encoding()
    target: Encoding = Encoding()

    @property
    def gain(self) -> float:
        return self.source.scale / self.target.scale

    @property
    def mapping(self) -> Array:
        """What becomes of each of `INT8_VALUES`."""
        return self.target.encode(self.source.decode(INT8_VALUES))


def multiplier_and_shift(factor: float) -> tuple[int, int]:
    """factor ≈ multiplier / 2^shift, with a multiplier of 31 bits."""
    mantissa, exponent = math.frexp(factor)
    shift = min(31 - exponent, _MAX_SHIFT)
    return min(round(math.ldexp(mantissa, exponent + shift)), 2**31 - 1), shift


def fixed_point(weights: Array, bits: int) -> Array:
    """Rounds running totals, not single weights, so that each row keeps its sum."""
    totals = np.rint(np.cumsum(weights, axis=1, dtype=np.float64) * 2**bits)
    steps: Array = np.diff(totals, axis=1, prepend=0)
    return steps.astype(np.int32)
