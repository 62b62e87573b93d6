"""What a value of the model is while it becomes int8. No float tensor is ever emitted.

Most float values are functions of one int8 tensor, and are held as their 256 possible numbers. So
any chain of quantisers and activations is one table, or none. The others wait for the quantiser
behind them to tell their encoding.

Where an op needs a value that no quantiser has seen, we round it ourselves, to an encoding that
holds its range. Each value carries the noise of such roundings, and the next quantiser refuses it
if that is over one of its own steps.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import int_type, integer
from mlir_resize.targets.npu import mappings
from mlir_resize.targets.npu.layout import Stored
from mlir_resize.targets.npu.ranges import Range
from mlir_resize.targets.tosa import ops
from resize_core.quantisation import INT8_VALUES, Encoding
from resize_core.tables import Array


@dataclass(frozen=True)
class Constant:
    values: Array
    scales: Array | None = None
    """The scale of each element, if a quantiser gave them."""
    noise = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    @property
    def range(self) -> Range | None:
        if not np.isfinite(self.values).all():
            return None
        scale = 1.0 if self.scales is None else float(self.scales.max())
        lowest = round(float(self.values.min(initial=0)) / scale)
        return Range.of(self.values, Encoding(scale, min(-128 - lowest, 127)))

    def at(self, encoding: Encoding) -> Stored:
        tensor = ops.const(encoding.encode(self.values).reshape(self.shape or 1))
        return Stored(tensor, self.shape, tuple(range(len(self.shape))))


@dataclass(frozen=True, eq=False)
class Levels:
    """A function of each element of one int8 tensor."""

    base: Stored
    values: Array
    """The value at each level of `base` along the first axis. The others broadcast to `shape`."""
    grid: Encoding
    steps: Array
    """The encoding of the latest quantiser on the way from `base`, and its int8 at each level."""
    blur: float = 0
    """The noise in `base`, in its own steps."""
    is_loose: bool = False
    """Whether `base` has a loose range."""

    @staticmethod
    def of(base: Stored, encoding: Encoding) -> "Levels":
        values = encoding.decode(INT8_VALUES).reshape(-1, *[1] * len(base.shape))
        return Levels(base, values, encoding, INT8_VALUES.astype(np.int8))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.base.shape

    @property
    def is_uniform(self) -> bool:
        """Whether the function is the same in every channel."""
        return self.values.size == len(INT8_VALUES)

    @cached_property
    def range(self) -> Range | None:
        found = Range.of(self.values, self.grid)
        return found and replace(found, is_loose=self.is_loose)

    @property
    def noise(self) -> float:
        """The function magnifies the noise of `base` by at most its steepest step."""
        with np.errstate(invalid="ignore"):
            rises = np.abs(np.diff(self.values.astype(float), axis=0))
        return self.blur and self.blur * float(np.nanmax(rises, initial=0))

    def table(self, encoding: Encoding) -> Array:
        return encoding.encode(self.values).ravel()

    def at(self, encoding: Encoding) -> Stored:
        if self.is_uniform:
            return mappings.mapped(self.base, self.table(encoding))
        return mappings.mapped_by_channel(self.base, self.steps, self.grid, self.values, encoding)


@dataclass(frozen=True, eq=False)
class Pending:
    """The result of an op that is emitted once its encoding is known."""

    shape: tuple[int, ...]
    at: Callable[[Encoding], Stored]
    range: Range | None = None
    """What the operands tell of the result. Those of a convolution tell next to nothing."""
    noise: float = 0
    """The root mean square of the error that our own roundings of its operands leave in it."""
    form: str | None = None
    """What the op becomes, for `--explain`."""


@dataclass(frozen=True)
class Labels:
    """The i32 result of an argmax. It waits for its final order, so that no i32 is transposed."""

    scores: Stored
    """Its last axis is the one that is compared."""
    shape: tuple[int, ...]

    def arranged(self, order: Sequence[int]) -> Tensor:
        count = self.scores.shape[-1]
        scores = self.scores.reshaped((*self.shape, count)).arranged((*order, len(order)))
        lengths = [1] + [self.shape[axis] for axis in order]
        image = ops.reshaped(scores, (1, math.prod(lengths[:-1]), lengths[-1], count))
        last = integer(3, int_type(32))
        labels = ops.op("argmax", [image], image.shape[:3], int_type(32), axis=last)
        return ops.reshaped(labels, [self.shape[axis] for axis in order])


Real: TypeAlias = Constant | Levels | Pending
Held: TypeAlias = Real | Labels


class LeftInFloats(Exception):
    """A value has no int8 form that is good enough, since no quantiser has seen it."""

    def __init__(self, value: Real) -> None:
        self.value = value


def range_of(x: Real) -> Range:
    if x.range is None:
        raise LeftInFloats(x)
    return x.range


def noise_once_stored(x: Real) -> float:
    return math.hypot(x.noise, range_of(x).rounding)


def levels_of(x: Real) -> Levels:
    return x if isinstance(x, Levels) else stored(x)


def stored(x: Real) -> Levels:
    """The value as a tensor of its own, in the encoding of its range."""
    encoding = (own := range_of(x)).encoding
    levels = Levels.of(x.at(encoding), encoding)
    blur = noise_once_stored(x) / encoding.scale
    return replace(levels, blur=blur, is_loose=own.is_loose)
