"""Picks the algorithm of a convolution and the shape of its microkernel, by estimated time."""

import math

from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.machine import Machine
from resize_core.convolutions import ConvolutionAxis
from resize_core.quantities import ceil_div
from resize_core.winograd import TILES

LARGEST_TILES = {"auto": 2, "direct": 1, "winograd-4x4": 4}
"""For each `form` that is about convolutions, the largest tile of Winograd's that it allows.

F(2×2) builds each output from its own window alone. F(4×4) adds inputs from outside the window and
cancels them again, which spreads a NaN and leaves noise where the result should be exactly 0.
"""


def sums_for(blocks: int, machine: Machine) -> tuple[int, int]:
    """The pixels and the output blocks of the microkernel. A wider one needs fewer loads."""
    shapes = costs.NETWORK_SUMS[machine.registers]

    def cycles(vectors: int) -> float:
        return ceil_div(blocks, vectors) * (max(vectors, 1.25) + 0.1)

    vectors = min((each for each in shapes if each <= blocks), key=cycles)
    return shapes[vectors], vectors


def winograd_tile(
    taps: tuple[ConvolutionAxis, ...],
    channels: tuple[int, int],
    size: tuple[int, int],
    lanes: int,
    largest: int,
) -> int | None:
    """The tile of the fastest minimal filter, or nothing if the direct form is faster."""
    if any((each.count, each.stride, each.dilation) != (3, 1, 1) for each in taps):
        return None
    inputs, (in_blocks, out_blocks) = channels[0], (ceil_div(each, lanes) for each in channels)
    product = inputs * out_blocks / costs.FMAS_PER_CYCLE
    fetch = inputs * out_blocks * lanes * costs.STREAMED_WEIGHT

    def cycles(tile: int | None) -> float:
        if tile is None:
            return 9 * (size[0] * size[1] * (product + in_blocks * costs.COPY) + fetch)
        tiles = ceil_div(size[0], tile) * ceil_div(size[1], tile)
        transforms = in_blocks * costs.SPREAD + out_blocks * costs.COLLECT
        return (tile + 2) ** 2 * (tiles * (product + transforms) + fetch)

    tiles = TILES if 9 * math.prod(channels) <= costs.MOST_QUADRUPLED_WEIGHTS else TILES[:1]
    return min([None, *(each for each in tiles if each <= largest)], key=cycles)
