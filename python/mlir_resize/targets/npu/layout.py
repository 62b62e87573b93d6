"""A tensor whose axes lie in another order than the model's, so that channels can stay last."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from mlir_resize.builder.tensors import Tensor
from mlir_resize.targets.npu import copies
from mlir_resize.targets.npu.chips import MAX_RANK
from mlir_resize.targets.tosa import ops
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, known
from resize_core.tables import Array


@dataclass(frozen=True, eq=False)
class Stored:
    tensor: Tensor
    """The elements in the order that `order` gives, under any shape."""
    shape: tuple[int, ...]
    """The shape as the model has it."""
    order: tuple[int, ...]
    """The model's axes, from the outermost in memory to the innermost."""
    of_channels: Callable[[Array], Tensor] | None = None
    """Computes some channels of a convolution anew, which is cheaper than picking them."""
    tables: list[tuple[Array, "Stored"]] = field(default_factory=list)
    """The look-ups that have been made of this tensor, each with its result."""

    def holding(self, tensor: Tensor) -> "Stored":
        return Stored(tensor, self.shape, self.order)

    def arranged(self, order: Sequence[int]) -> Tensor:
        """The tensor with the model's axes in this order. Axes of length 1 move for nothing."""
        if len(order) > MAX_RANK:
            raise MatchFailure(f"TOSA has no rank above {MAX_RANK}; merge some axes")
        now, wanted = ([a for a in each if self.shape[a] > 1] for each in (self.order, order))
        x = self.tensor
        if now != wanted:
            x = ops.reshaped(x, [self.shape[axis] for axis in now])
            x = copies.transposed(x, [now.index(axis) for axis in wanted])
        return ops.reshaped(x, [self.shape[axis] for axis in order])

    def transposed(self, order: Sequence[int]) -> "Stored":
        shape = tuple(self.shape[axis] for axis in order)
        return Stored(self.tensor, shape, tuple(map(order.index, self.order)))

    def reshaped(self, shape: tuple[int, ...]) -> "Stored":
        """Nothing moves if the axes that merge are neighbours in memory too."""
        if shape == self.shape:
            return self
        now = [axis for axis in self.order if self.shape[axis] > 1]
        groups = sorted(_regrouped(self.shape, shape), key=lambda group: now.index(group[0][0]))
        if [axis for old, _ in groups for axis in old] != now:
            return Stored(self.arranged(range(len(self.shape))), shape, tuple(range(len(shape))))
        units = [axis for axis, length in enumerate(shape) if length == 1]
        return Stored(self.tensor, shape, (*units, *(axis for _, new in groups for axis in new)))

    def along(self, axis: int, change: Callable[[Tensor, int], Tensor]) -> "Stored":
        """`change` gets the tensor and the place of the axis in it, and may change that length."""
        dimension = self.order.index(axis)
        result = change(self.arranged(self.order), dimension)
        return Stored(result, with_lengths(self.shape, {axis: result.shape[dimension]}), self.order)


def with_lengths(shape: Sequence[int], lengths: Mapping[int, Quantity]) -> tuple[int, ...]:
    return tuple(known(lengths.get(axis, n)) for axis, n in enumerate(shape))


def _regrouped(old: Sequence[int], new: Sequence[int]) -> list[tuple[list[int], list[int]]]:
    """Pairs each shortest run of old axes with the new axes that hold the same elements."""
    ends = [[math.prod(shape[: axis + 1]) for axis in range(len(shape))] for shape in (old, new)]
    cuts = sorted({1, *ends[0]} & {1, *ends[1]})

    def between(side: int, low: int, high: int) -> list[int]:
        lengths = (old, new)[side]
        return [a for a, end in enumerate(ends[side]) if low < end <= high and lengths[a] > 1]

    return [(between(0, *pair), between(1, *pair)) for pair in pairwise(cuts)]


def channels_last(rank: int, channels: int = 1) -> tuple[int, ...]:
    return tuple(sorted(range(rank), key=lambda axis: axis == channels))


@dataclass(frozen=True)
class Image:
    """A view of a tensor as the [batch, height, width, channels] that the chips compute on."""

    tensor: Tensor
    dimensions: dict[int, int]
    """For each axis that was asked for, whether it is the height (1) or the width (2)."""
    shape: tuple[int, ...]
    order: tuple[int, ...]

    @staticmethod
    def over(x: Stored, axes: Sequence[int], as_width: bool = False) -> "Image":
        """Makes two neighbouring axes the height and the width, or a single one either."""
        rank = len(x.shape)
        order = tuple(range(rank)) if 1 in axes else channels_last(rank)
        lengths, first = [x.shape[axis] for axis in order], order.index(axes[0])
        outer, inner = math.prod(lengths[:first]), lengths[first + len(axes) :]
        own = [x.shape[axis] for axis in axes]
        if len(axes) == 2:
            shape, dimensions = (outer, *own, math.prod(inner)), [1, 2]
        elif len(inner) > 1 and not as_width:
            shape, dimensions = (outer, *own, math.prod(inner[:-1]), inner[-1]), [1]
        else:
            shape, dimensions = (1, outer, *own, math.prod(inner)), [2]
        tensor = ops.reshaped(x.arranged(order), shape)
        return Image(tensor, dict(zip(axes, dimensions, strict=True)), x.shape, order)

    @staticmethod
    def with_channels(x: Stored, axis: int) -> "Image":
        """Makes one axis the channels, for an op that takes each pixel alone."""
        order = (*(each for each in x.order if each != axis), axis)
        *outer, width, channels = [1, *(x.shape[each] for each in order)]
        tensor = ops.reshaped(x.arranged(order), (1, math.prod(outer), width, channels))
        return Image(tensor, {}, x.shape, order)

    def restored(self, result: Tensor, channels: int | None = None) -> Stored:
        """The model's tensor for an image that was computed from this one."""
        lengths = {a: result.shape[d] for a, d in self.dimensions.items()}
        lengths |= {self.order[-1]: channels} if channels else {}
        return Stored(result, with_lengths(self.shape, lengths), self.order)
