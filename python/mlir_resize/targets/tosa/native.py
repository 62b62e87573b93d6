"""One `tosa.resize`, where its parameters are legal and give back the real tables.

It samples output `o` at `(o · d + offset) / n`, and nearest rounds that half up. Every other
rounding is a different offset.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Type
from mlir_resize.targets.plan import StaticSteps
from mlir_resize.targets.tosa import ops
from resize_core.elements import Element
from resize_core.failure import MatchFailure
from resize_core.fidelity import Fidelity
from resize_core.periods import candidate_ratios
from resize_core.quantities import known_real
from resize_core.steps import StaticStep
from resize_core.tables import Table, merge_taps

_MAX_NUMERATOR = 2048
_MAX_ENLARGEMENT = 256
_MAX_LENGTH = 16383


@dataclass(frozen=True)
class Scaling:
    """The parameters of one axis."""

    in_length: int = 1
    out_length: int = 1
    n: int = 1
    d: int = 1
    offset: int = 0

    @property
    def border(self) -> int:
        return (self.out_length - 1) * self.d + self.offset - (self.in_length - 1) * self.n

    @property
    def broken_limit(self) -> str | None:
        n = self.n
        limits = {
            f"lengths of at most {_MAX_LENGTH}": max(self.in_length, self.out_length)
            <= _MAX_LENGTH,
            f"a numerator of at most {_MAX_NUMERATOR}": n <= _MAX_NUMERATOR,
            "a scale above 1/16": 0 < self.d < 16 * n,
            f"a scale of at most {_MAX_ENLARGEMENT}": n <= _MAX_ENLARGEMENT * self.d,
            "an offset in [-n, 16n)": -n <= self.offset < 16 * n,
            "a border in [-16n, n)": -16 * n <= self.border < n,
        }
        return next((limit for limit, holds in limits.items() if not holds), None)

    def implied_table(self, nearest: bool) -> Table:
        below, remainder = np.divmod(np.arange(self.out_length) * self.d + self.offset, self.n)
        upper = 2 * remainder >= self.n if nearest else remainder / self.n
        indices = (below[:, None] + (0, 1)).clip(0, self.in_length - 1)
        weights = np.stack([1.0 - upper, upper], axis=1)
        return Table.trimmed(self.in_length, *merge_taps(self.in_length, indices, weights))


@dataclass(frozen=True)
class NativeResize:
    dimension: int
    """The height's. The width follows it, unless only one axis is resized."""
    scalings: tuple[Scaling, ...]
    nearest: bool

    @property
    def denominator(self) -> int:
        """Integer bilinear leaves its sums multiplied by this."""
        return math.prod(scaling.n for scaling in self.scalings)

    def apply(
        self, x: Tensor, element: Type, finish: Callable[[Tensor], Tensor] = lambda x: x
    ) -> Tensor:
        """`finish` works on the channels-last result, where an NPU can fuse it."""
        # A missing axis has length 1, so that no zero weight meets a neighbour's Inf.
        height, width = (*self.scalings, Scaling())[:2]
        outer, inner = x.shape[: self.dimension], x.shape[self.dimension + len(self.scalings) :]
        # NPUs take one image at a time, so leading channels move last rather than into the batch.
        moves = not inner and math.prod(outer[1:]) > 1
        batch = outer[0] if moves else math.prod(outer)
        channels = math.prod(outer[1:] if moves else inner)
        lengths = height.in_length, width.in_length
        if moves:
            image = ops.transposed(ops.reshaped(x, (batch, channels, *lengths)), (0, 2, 3, 1))
        else:
            image = ops.reshaped(x, (batch, *lengths, channels))
        parameters = (
            (height.n, height.d, width.n, width.d),
            (height.offset, width.offset),
            (height.border, width.border),
        )
        result = finish(
            ops.op(
                "resize",
                [image, *map(ops.const_shape, parameters)],
                (batch, height.out_length, width.out_length, channels),
                element,
                mode=ops.enum("resize_mode", "NEAREST_NEIGHBOR" if self.nearest else "BILINEAR"),
            )
        )
        result = ops.transposed(result, (0, 3, 1, 2)) if moves else result
        return ops.reshaped(result, (*outer, *(s.out_length for s in self.scalings), *inner))


def plan(steps: StaticSteps, element: Element) -> NativeResize:
    steps = tuple(sorted(steps, key=lambda step: step.dimension))
    if steps[-1].dimension - steps[0].dimension > 1:
        axes = ", ".join(str(step.dimension) for step in steps)
        raise MatchFailure(f"tosa.resize takes two neighbouring axes, but {axes} are resized")
    nearest = all(step.is_selection for step in steps)
    if nearest and element.bits > 8 and not element.is_float:
        raise MatchFailure(f"tosa.resize has no {element.name} in the base profiles")
    scalings = tuple(_scaling(step, element, nearest) for step in steps)
    return NativeResize(steps[0].dimension, scalings, nearest)


def _scaling(step: StaticStep, element: Element, nearest: bool) -> Scaling:
    table = step.table
    axis = f"axis {step.dimension} ({table.in_length} to {table.out_length})"
    if step.axis.transposed or table.taps > 3:
        kind = "a gradient" if step.axis.transposed else step.sampling
        raise MatchFailure(f"tosa.resize is nearest or bilinear, but {axis} is {kind}")
    reason = f"no tosa.resize gives the same {'pixels' if nearest else 'weights'} on {axis}"
    fidelity = Fidelity.of(step, element)
    for scaling in _candidates(step, table, nearest):
        if not fidelity.strays(scaling.implied_table(nearest)).any():
            if scaling.broken_limit is None:
                return scaling
            reason = (
                f"tosa.resize needs {scaling.broken_limit}, but {axis} has scale "
                f"{scaling.n}/{scaling.d}, offset {scaling.offset} and border {scaling.border}"
            )
    raise MatchFailure(reason)


def _candidates(step: StaticStep, table: Table, nearest: bool) -> Iterator[Scaling]:
    origin = known_real(step.sampling.coordinates(step.axis.first_output))
    for ratio in candidate_ratios(step, _MAX_NUMERATOR):
        # Doubling makes half pixels whole. Ethos-U55 takes only that form, centred, so it is first.
        n, d = 2 * ratio.denominator, 2 * max(ratio.numerator, 1)
        start = round(origin * n) if abs(origin) <= table.in_length else 0
        roundings = (0, -1, -2, -n // 2, n // 2 - 1, n // 2 - 2) if nearest else (0,)
        for offset in dict.fromkeys([(d - n) // 2, *(start + shift for shift in roundings)]):
            yield Scaling(table.in_length, table.out_length, n, d, offset)
            if n > _MAX_NUMERATOR and offset % 2 == 0:
                yield Scaling(table.in_length, table.out_length, n // 2, d // 2, offset // 2)
