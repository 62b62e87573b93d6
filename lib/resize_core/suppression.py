"""When one box suppresses another, with the arithmetic of onnxruntime, step by step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from resize_core.quantities import Condition, Quantity, maximum, minimum, select


@dataclass(frozen=True)
class Overlap:
    form: Literal["corners", "ordered corners", "centre"]
    """A box is two opposite corners, its lower and then its upper one, or its centre and sides."""
    threshold: Quantity
    """A box goes if its intersection with a better one is over this share of their union."""
    most: Quantity
    """The most boxes that are kept for each class."""
    least_score: Quantity | None = None
    """Only a box with a higher score than this takes part."""

    def bounds(self, box: Sequence[Quantity]) -> list[Quantity]:
        """The two lower bounds, the two upper ones and the area. A NaN ends up in the area."""
        lows, highs = list(box[:2]), list(box[2:])
        for axis, (a, b) in enumerate(zip(box[:2], box[2:], strict=True)):
            if self.form == "centre":
                lows[axis], highs[axis] = a - b / 2, a + b / 2
            elif self.form == "corners":
                lows[axis], highs[axis] = select(a >= b, b, a), select(a >= b, a, b)
        return [*lows, *highs, (highs[0] - lows[0]) * (highs[1] - lows[1])]

    def suppresses(self, a: Sequence[Quantity], b: Sequence[Quantity]) -> Condition:
        """Both are what `bounds` gives."""
        height, width = (minimum(a[n + 2], b[n + 2]) - maximum(a[n], b[n]) for n in (0, 1))
        common = height * width
        return (height > 0) & (width > 0) & (common / (a[4] + b[4] - common) > self.threshold)
