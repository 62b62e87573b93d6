"""Filters: each is the weight of an input, as a function of its distance from the sample."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from resize_core.quantities import Q, Quantity, floor, maximum, select


@dataclass(frozen=True)
class Filter:
    name: str
    radius: int
    weight: Callable[[Quantity], Quantity] = field(compare=False)
    """The weight at a distance, which is never negative."""
    has_exact_zeros: bool = True
    """Whether every framework gets exactly 0 at whole distances, as with a polynomial."""

    @property
    def overshoots(self) -> bool:
        """Whether it has negative lobes, so that results can leave the input's range."""
        return self.radius > 1


LINEAR = Filter("linear", 1, lambda distance: maximum(1 - distance, 0))


def cubic(a: float) -> Filter:
    """Keys' cubic convolution (1981), factored so that it is exactly 0 at distances 1 and 2."""

    def weight(distance: Quantity) -> Quantity:
        near = (distance - 1) * (((a + 2) * distance - 1) * distance - 1)
        far = a * (distance - 1) * (distance - 2) * (distance - 2)
        return select(distance < 1, near, select(distance < 2, far, 0))

    return Filter(f"cubic(a={a:g})", 2, weight)


def sin_pi(x: Q) -> Q:
    """sin(πx) as a series, exact to f64. IREE's CPU runtime has no sine in that precision."""
    turns = floor(x + 0.5)
    angle: Any = (x - turns) * math.pi
    square = angle * angle
    series: Any = 1
    for n in range(20, 0, -2):
        series = 1 - series * square * (1 / (n * (n + 1)))
    sine: Q = angle * series * (1 - 2 * (turns - 2 * floor(turns * 0.5)))
    return sine


def _lanczos3(distance: Quantity) -> Quantity:
    # Below this the weight is 1 in either precision, and at 0 it would be 0 / 0.
    x = maximum(distance, 1e-9)
    return select(x < 3, sin_pi(x) * sin_pi(x / 3) * (3 / math.pi**2) / (x * x), 0)


LANCZOS3 = Filter("lanczos3", 3, _lanczos3, has_exact_zeros=False)
