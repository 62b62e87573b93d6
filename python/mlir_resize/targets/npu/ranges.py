"""The range of a value that no quantiser has seen, derived from the ranges of its operands.

A chip has no floats, so such a value is stored as int8 all the same. Its encoding has to hold all
that it can be: the mean of a map between 0 and 6 lies between 0 and 6 too, however small the
quantiser behind the mean found it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from resize_core.quantisation import Encoding
from resize_core.tables import Array

SIGNED, UNSIGNED = Encoding(1.0, 0), Encoding(1.0, -128)
"""The encodings of a model's own int8 and uint8 tensors."""
ROUNDING_NOISE = 1 / math.sqrt(12)
"""The root mean square of a rounding error, in steps."""


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    encoding: Encoding
    is_exact: bool = False
    """Whether every value is one of the encoding's levels."""
    is_loose: bool = False
    """Whether it is a worst case, as that of a product is, which real values may stay far from."""

    @staticmethod
    def covering(low: float, high: float, is_loose: bool = False) -> "Range | None":
        if not high - low < float(np.finfo(np.float32).max):
            return None
        return Range(low, high, Encoding.covering(low, high), is_loose=is_loose)

    @staticmethod
    def of(values: Array, grid: Encoding) -> "Range | None":
        """The range of these numbers, in `grid` or in whole numbers if that loses nothing."""
        low, high = float(values.min()), float(values.max())
        for each in (grid, SIGNED, UNSIGNED):
            if (each.decode(each.encode(values).astype(int)) == values).all():
                return Range(low, high, each, is_exact=True)
        return Range.covering(low, high)

    @staticmethod
    def of_encoding(encoding: Encoding) -> "Range":
        low, high = encoding.decode(np.array([-128, 127])).tolist()
        return Range(low, high, encoding, is_exact=True)

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    @property
    def rounding(self) -> float:
        """The noise that storing the value in `encoding` adds."""
        return 0 if self.is_exact else ROUNDING_NOISE * self.encoding.scale


def united(parts: Sequence[Range | None]) -> Range | None:
    """The range of a value that is any one of several."""
    known = [each for each in parts if each]
    if len(known) < len(parts):
        return None
    low, high = min(each.low for each in known), max(each.high for each in known)
    is_loose = any(each.is_loose for each in known)
    if all(each.is_exact and each.encoding == known[0].encoding for each in known):
        return Range(low, high, known[0].encoding, True, is_loose)
    return _in_one_of([each.encoding for each in known], Range.covering(low, high, is_loose))


def _in_one_of(encodings: Sequence[Encoding], x: Range | None) -> Range | None:
    """An operand's own encoding saves a rounding, if it holds the range and is not much coarser."""
    for each in encodings:
        low, high = each.decode(np.array([-128.5, 127.5]))
        if x and low <= x.low and x.high <= high and each.scale < 2 * x.encoding.scale:
            return replace(x, encoding=each)
    return x


def averaged(x: Range | None, overshoot: float = 0) -> Range | None:
    """The range of a weighted mean, whose negative weights add up to `overshoot`.

    It includes 0, which is what a pad counts as.
    """
    if x is None:
        return None
    excess = (x.high - x.low) * overshoot
    wider = Range.covering(min(x.low - excess, 0), max(x.high + excess, 0), x.is_loose)
    return _in_one_of([x.encoding], wider)


def combined(function: Callable[..., Array], a: Range, b: Range) -> Range | None:
    """The range of a sum, a difference or a product, which are largest at the corners."""
    corners = [float(function(*pair)) for pair in product((a.low, a.high), (b.low, b.high))]
    return Range.covering(min(corners), max(corners), is_loose=True)
