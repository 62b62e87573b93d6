"""One call of a trial's model, and whether its results are right."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from resize_tools.tolerance import mismatch

_SHARE, _SMALLEST_ERROR = 1e-4, 1e-6


@dataclass(frozen=True)
class Run:
    inputs: Sequence[np.ndarray]
    expected: Sequence[np.ndarray] | None
    """It is `None` where the framework raises at an index outside its axis."""
    name: str = ""
    other_opinions: Callable = tuple
    """Gives the results of the oracles that may be followed too. Only a mismatch asks for them."""
    by_element: bool = False
    """Whether each element is judged by its own size, since the largest would excuse the rest."""
    count: int | None = None
    """How many of the results are judged, if not all."""

    def problem_with(self, results, printed_to=0):
        if self.expected is None:
            return f"{self.name}: no error"
        if not (problems := self._problems(results, self.expected, printed_to)):
            return None
        nearest = self.expected
        for opinion in self.other_opinions():
            nearest = list(map(_nearer, results, nearest, opinion))
        return self._problems(results, nearest, printed_to) and f"{self.name}: {problems}"

    def _problems(self, results, expected, printed_to):
        pairs = list(zip(results, expected, strict=True))[: self.count]
        problems = [mismatch(a, b, self._allowed_error(b) + printed_to) for a, b in pairs]
        return list(filter(None, problems))

    def _allowed_error(self, expected):
        """Two roundings of a narrow float, or what f32 loses in a long sum. Integers are exact."""
        if expected.dtype.kind in "iub":
            return 0
        sizes = abs(np.nan_to_num(expected.astype(np.float64), posinf=0, neginf=0))
        share = max(2 * float(ml_dtypes.finfo(expected.dtype).eps), _SHARE)
        return share * sizes + _SMALLEST_ERROR if self.by_element else share * sizes.max(initial=0)


def _nearer(got, first, second):
    """For each element, the opinion that is nearer to `got`."""
    if not got.shape == first.shape == second.shape:
        return first

    def distance(x):
        with np.errstate(invalid="ignore"):
            apart = np.nan_to_num(abs(got.astype(np.float64) - x.astype(np.float64)), nan=np.inf)
        return np.where((got == x) | ((got != got) & (x != x)), -1, apart)

    with np.errstate(over="ignore"):
        second = second.astype(first.dtype)
    return np.where(distance(second) < distance(first), second, first)
