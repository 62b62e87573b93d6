"""The kernel of an integer convolution, and the ways to rearrange one without changing its sums."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from resize_core.tables import Array

INT8_SPREAD = 255
"""With a zero point, int8 holds any weights that lie this close together, 0 among them."""


@dataclass(frozen=True)
class Kernel:
    weights: Array
    """Whole numbers, as [outputs, height, width, inputs of one group]."""
    scales: Array
    """The real value of a weight of 1, for each output."""
    bias: Array
    """A real number for each output."""
    groups: int = 1

    @staticmethod
    def depthwise(weights: Array, scale: float, channels: int) -> "Kernel":
        """The same [height, width] weights for every channel."""
        spread = np.broadcast_to(weights[None, :, :, None], (channels, *weights.shape, 1))
        return Kernel(spread, np.full(channels, scale), np.zeros(channels), channels)

    @staticmethod
    def stacked(parts: Sequence["Kernel"]) -> "Kernel":
        """One kernel that gives the outputs of all, which have no groups."""
        fields = zip(*((each.weights, each.scales, each.bias) for each in parts), strict=True)
        weights, scales, bias = map(np.concatenate, fields)
        return Kernel(weights, scales, bias)

    @property
    def outputs(self) -> int:
        return len(self.weights)

    @property
    def spread(self) -> int:
        return int(self.weights.max(initial=0) - self.weights.min(initial=0))

    @property
    def norm(self) -> float:
        """The most by which an output magnifies noise in the inputs."""
        rows = self.weights.reshape(self.outputs, -1)
        return float((np.linalg.norm(rows, axis=1) * self.scales).max())

    def of_outputs(self, outputs: Array | slice, groups: int = 1) -> "Kernel":
        return Kernel(self.weights[outputs], self.scales[outputs], self.bias[outputs], groups)

    def dense(self) -> "Kernel":
        """The kernel without groups, with zeros where an output does not read an input."""
        own = np.eye(self.groups, dtype=np.int32).repeat(self.outputs // self.groups, axis=0)
        weights = own[:, None, None, :, None] * self.weights[:, :, :, None, :]
        return Kernel(weights.reshape(*self.weights.shape[:3], -1), self.scales, self.bias)

    def used(self, dimension: int) -> range:
        """The rows (1) or the columns (2) from the first to the last that has a weight."""
        taps = np.flatnonzero(self.weights.any(axis=(0, 3 - dimension, 3)))
        return range(taps[0], taps[-1] + 1) if len(taps) else range(1)

    def shared_out(self, copies: int) -> "Kernel":
        """The kernel for so many copies of the input, each with its share of every weight."""
        shares = [(self.weights + number) // copies for number in range(copies)]
        return replace(self, weights=np.concatenate(shares, axis=3))

    def with_scales(self, scales: Array) -> "Kernel":
        weights = np.rint(self.weights * (self.scales / scales)[:, None, None, None])
        return replace(self, weights=weights.astype(np.int32), scales=scales)


def whole_weights(real: Array, largest: float, keeps_sum: bool = False) -> tuple[Array, float]:
    """The whole numbers of at most `largest`, and their scale, that are nearest to a few weights.

    The finest scale is not always the best: 1/4 and 3/4 are exact in 128ths, but not in 169ths.
    """
    flat, peak = real.ravel().astype(np.float64), float(np.abs(real).max())
    if not peak:
        return np.zeros(real.shape, np.int32), 1.0
    # Weights that keep their sum need a whole number for that sum. Others need one for their peak.
    unit = abs(flat.sum()) or peak if keeps_sum else peak
    most = max(int(largest * unit / peak), 1)
    factors = np.arange(most, max(most // 2, most - 256), -1) / unit
    exact = factors[:, None] * flat
    if keeps_sum:
        whole = np.diff(np.rint(exact.cumsum(axis=1)), axis=1, prepend=0)
    else:
        whole = np.rint(exact)
    best = (np.abs(whole - exact).sum(axis=1) / factors).argmin()
    return whole[best].astype(np.int32).reshape(real.shape), float(1 / factors[best])
