"""What a convolution computes, whichever framework it came from."""

from dataclasses import dataclass, replace
from typing import Any

from resize_core.failure import MatchFailure
from resize_core.quantities import Q, Quantity


@dataclass(frozen=True)
class ConvolutionAxis:
    """A convolution along one axis."""

    count: int
    dilation: int = 1
    pads: tuple[int, int] = (0, 0)
    """Zeros around the input or, if it is transposed, what is cut off the output. There the second
    is negative where output padding adds more than is cut."""
    stride: int = 1
    transposed: bool = False

    @property
    def is_pointwise(self) -> bool:
        return self.count == self.stride == 1 and not any(self.pads)

    @property
    def reach(self) -> int:
        """The number of inputs from the first tap to the last, both included."""
        return self.dilation * (self.count - 1) + 1

    def out_length(self, length: Q) -> Q:
        """The length of the output, for an input that is long enough to leave one."""
        given: Any = length
        if self.transposed:
            given = given * self.stride + (self.reach - self.stride - sum(self.pads))
        else:
            given = (given + (sum(self.pads) - self.reach + self.stride)) // self.stride
        result: Q = given
        return result

    @property
    def shortest(self) -> int:
        """The least length of an input that leaves an output."""
        if self.transposed:
            return max(1, -((self.reach - 1 - sum(self.pads)) // self.stride) + 1)
        return max(1, self.reach - sum(self.pads))


@dataclass(frozen=True)
class PixelShuffle:
    """Spreads channels over blocks of pixels."""

    block: int = 1
    channels_first: bool = True
    """A block's pixels are neighbouring channels, as in PyTorch and in ONNX's mode CRD."""


@dataclass(frozen=True)
class Convolution:
    """A convolution with the pixel shuffle and crop behind it, over batch, channels and space."""

    in_shape: tuple[Quantity, ...]
    out_shape: tuple[Quantity, ...]
    taps: tuple[ConvolutionAxis, ...]
    groups: int
    inputs: int
    outputs: int
    """The channels of one group: those that go in, and those that leave the shuffle."""
    firsts: tuple[Quantity, ...]
    """Where the result starts in the uncropped output, on each spatial axis."""
    shuffle: PixelShuffle = PixelShuffle()

    def shuffled(self, shuffle: PixelShuffle) -> "Convolution":
        block, pixels = shuffle.block, shuffle.block ** len(self.taps)
        if self.groups > 1 or self.shuffle.block > 1 or self.outputs % pixels:
            raise MatchFailure("the convolution is grouped, or has a shuffle already")
        batch, _, *lengths = self.out_shape
        return replace(
            self,
            out_shape=(batch, self.outputs // pixels, *(n * block for n in lengths)),
            outputs=self.outputs // pixels,
            firsts=tuple(first * block for first in self.firsts),
            shuffle=shuffle,
        )

    def cropped(self, axis: int, start: Quantity, length: Quantity) -> "Convolution":
        if axis < 2:
            raise MatchFailure("it crops the batch or the channels of a convolution")
        firsts, shape = list(self.firsts), list(self.out_shape)
        firsts[axis - 2], shape[axis] = firsts[axis - 2] + start, length
        return replace(self, out_shape=tuple(shape), firsts=tuple(firsts))
