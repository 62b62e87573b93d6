"""What a value of the model is while it becomes int8. No float tensor is ever emitted.

Most float values are functions of one int8 tensor, and are held as their 256 possible numbers. So
any chain of quantisers and activations is one table, or none. The others wait for the quantiser
behind them to tell their encoding.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import int_type, integer
from mlir_resize.targets.npu import mappings
from mlir_resize.targets.npu.layout import Stored
from mlir_resize.targets.tosa import ops
from resize_core.quantisation import INT8_VALUES, Encoding
from resize_core.tables import Array

SIGNED, UNSIGNED = Encoding(1.0, 0), Encoding(1.0, -128)
"""The encodings of a model's own int8 and uint8 tensors."""


def _encoding_for(values: Array, grid: Encoding) -> tuple[Encoding, bool]:
    """An encoding for these reals, and whether it holds them exactly."""
    for each in (grid, SIGNED, UNSIGNED):
        if (each.decode(each.encode(values).astype(int)) == values).all():
            return each, True
    finite = values[np.isfinite(values)]
    return Encoding.covering(float(finite.min(initial=0)), float(finite.max(initial=0))), False


@dataclass(frozen=True)
class Constant:
    values: Array
    scales: Array | None = None
    """The scale of each element, if a quantiser gave them."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    @property
    def encoding(self) -> Encoding:
        scale = 1.0 if self.scales is None else float(self.scales.max())
        lowest = round(float(self.values.min(initial=0)) / scale)
        return _encoding_for(self.values, Encoding(scale, min(-128 - lowest, 127)))[0]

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
    def encoding(self) -> Encoding:
        return _encoding_for(self.values, self.grid)[0]

    @property
    def is_exact(self) -> bool:
        """Whether `encoding` loses nothing."""
        return _encoding_for(self.values, self.grid)[1]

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
    encoding: Encoding | None = None
    """An encoding that holds the result, if the operands tell one. A convolution's do not."""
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
    """A value is needed as int8, and nothing tells its encoding."""

    def __init__(self, value: Pending) -> None:
        self.value = value


def encoding_of(x: Real) -> Encoding:
    if isinstance(x, Pending) and x.encoding is None:
        raise LeftInFloats(x)
    assert x.encoding is not None
    return x.encoding


def levels_of(x: Real) -> Levels:
    return x if isinstance(x, Levels) else Levels.of(x.at(encoding_of(x)), encoding_of(x))
