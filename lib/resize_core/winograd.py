"""Winograd's minimal filters F(m, 3) as matrices (Lavin and Gray, 2016).

    outputs = collect · ((weigh · weights) × (spread · inputs))

Each of the m + 2 products is a polynomial's value at one point, and the last is that at infinity.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.polynomial import polyfromroots

from resize_core.tables import Array

# Points of either sign share their sums. These round several times less than ±1 and ±2 do.
_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
TILES = tuple(_POINTS)
"""The numbers of outputs for which there is a filter."""


@dataclass(frozen=True)
class MinimalFilter:
    spread: Array
    weigh: Array
    collect: Array


@cache
def minimal_filter(outputs: int) -> MinimalFilter:
    points = np.array(_POINTS[outputs], float)
    others = [np.delete(points, number) for number in range(len(points))]
    spread = [*(np.append(polyfromroots(each), 0) for each in others), polyfromroots(points)]
    divisors = [np.prod(point - each) for point, each in zip(points, others, strict=True)]

    def powers(count: int) -> Array:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    weigh = powers(3) / np.array([*divisors, 1])[:, None]
    return MinimalFilter(np.array(spread), weigh, powers(outputs).T)
