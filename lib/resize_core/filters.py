"""How a coordinate becomes taps: a filter weighs inputs by distance, a rounding picks one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from resize_core.arithmetic import Quantity, cast, ceil, floor, maximum, select


@dataclass(frozen=True)
class Filter:
    name: str
    radius: int
    weight: Callable[[Quantity], Quantity] = field(compare=False)
    """The weight at a distance, which is never negative."""

    @property
    def overshoots(self) -> bool:
        """Whether it has negative lobes, so that results can leave the input's range."""
        return self.radius > 1


LINEAR = Filter("linear", 1, lambda distance: maximum(1 - distance, 0))


def cubic(a: float) -> Filter:
    """Keys' cubic convolution, factored so that it is exactly 0 at distances 1 and 2."""

    def weight(distance: Quantity) -> Quantity:
        near = (distance - 1) * (((a + 2) * distance - 1) * distance - 1)
        far = a * (distance - 1) * (distance - 2) * (distance - 2)
        return select(distance < 1, near, select(distance < 2, far, 0))

    return Filter(f"cubic(a={a:g})", 2, weight)


def _sin_pi(x: Quantity) -> Quantity:
    """sin(πx) as a series, exact to f64. IREE's CPU runtime has no sine in that precision."""
    turns = floor(x + 0.5)
    angle = (x - turns) * math.pi
    square, series = angle * angle, 1
    for n in range(20, 0, -2):
        series = 1 - series * square * (1 / (n * (n + 1)))
    return angle * series * (1 - 2 * (turns - 2 * floor(turns * 0.5)))


def _lanczos3(distance: Quantity) -> Quantity:
    # Below this the weight is 1 in either precision, and at 0 it would be 0 / 0.
    x = maximum(distance, 1e-9)
    return select(x < 3, _sin_pi(x) * _sin_pi(x / 3) * (3 / math.pi**2) / (x * x), 0)


LANCZOS3 = Filter("lanczos3", 3, _lanczos3)


@dataclass(frozen=True)
class Rounding:
    """Picks `floor(x + bias)`, or the pixel after it where the fraction is past `up_above`."""

    name: str
    bias: Quantity = 0
    up_above: Quantity | None = None

    def pick(self, x: Quantity) -> Quantity:
        # PyTorch floors a float32 even when the coordinate is a double.
        x = cast(x + self.bias, np.float32)
        below = floor(x)
        return below if self.up_above is None else select(x - below > self.up_above, ceil(x), below)


# onnxruntime counts a fraction within 1e-6 of a half as a tie. The thresholds are the float32
# values at which that test turns.
_BELOW_TIE, _LAST_TIE = 0.5 - 34 * 2**-25, 0.5 + 16 * 2**-24
# A threshold that no fraction passes.
_NEVER = np.float32(1)

FLOOR = Rounding("nearest(floor)")
CEIL = Rounding("nearest(ceil)", up_above=0)
ROUND_PREFER_FLOOR = Rounding("nearest(round_prefer_floor)", up_above=_LAST_TIE)
ROUND_PREFER_CEIL = Rounding("nearest(round_prefer_ceil)", up_above=_BELOW_TIE)


def ceil_when(shrinking: Quantity) -> Rounding:
    """ONNX before opset 11: 5 × 0.6 reads 0, 2, 4, but an enlargement floors."""
    threshold = select(shrinking, np.float32(0), _NEVER)
    return Rounding("nearest(ceil if shrinking)", up_above=threshold)
