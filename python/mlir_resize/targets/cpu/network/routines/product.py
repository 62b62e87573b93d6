"""The matrix product, in which a network spends most of its time."""

from collections.abc import Callable
from dataclasses import dataclass

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.value import Value, coerce
from mlir_resize.builder.vectors import Buffer, multiply_add
from mlir_resize.targets.cpu.network.layers import Formula
from mlir_resize.targets.cpu.network.routines.memory import Operands, Range, Strip, in_tiles
from resize_core.quantities import Quantity, cast, minimum


@dataclass(frozen=True)
class Microkernel:
    lanes: int
    pixels: int
    vectors: int
    """It keeps sums for so many pixels by so many blocks of output channels, which are a group."""
    reads_planes: bool
    formula: Formula


@dataclass(frozen=True)
class Matrix:
    weights: Buffer
    """For each group its bias, and then its weights by input block, input channel and output."""
    group_size: Quantity
    channels: Buffer
    """The number of channels in each input block."""
    inputs: Quantity
    outputs: Quantity
    """The numbers of blocks. The last group overlaps its neighbour, and so ends with the last."""


def accumulate(sums: list[list[Variable]], factors: list[Value], x: Callable[[int], Value]) -> None:
    """One step of a microkernel: each row of sums gains `factors` times its own scalar of `x`."""
    for row, totals in enumerate(sums):
        spread = coerce(x(row), factors[0].type)
        for factor, total in zip(factors, totals, strict=True):
            total.value = multiply_add(factor, spread, total.value)


def multiply(
    kernel: Microkernel,
    source: Strip,
    target: Strip,
    count: Quantity,
    matrix: Matrix,
    groups: Range,
    operands: Operands,
) -> None:
    lanes, width = kernel.lanes, kernel.vectors * kernel.lanes
    per_pixel, per_channel = (1, source.pitch) if kernel.reads_planes else (lanes, 1)
    with loop(groups.start, groups.stop) as group:
        first_block = minimum(group * kernel.vectors, matrix.outputs - kernel.vectors)
        own = matrix.weights.at(group * matrix.group_size)

        def tile(first: Quantity, pixels: int) -> None:
            bias = [own.load(n * lanes, lanes) for n in range(kernel.vectors)]
            sums = [[Variable(each) for each in bias] for _ in range(pixels)]
            carried = [each for row in sums for each in row]
            with loop(0, matrix.inputs, carrying=carried) as block:
                inputs = source.block(block).at(first * per_pixel)
                weights = own.at(width + block * (lanes * width))
                if pixels > 1 and not kernel.reads_planes:
                    # The blocks are more streams than the hardware follows.
                    inputs.prefetch(pixels * lanes, pixels * lanes, to_write=False)
                channels = cast(matrix.channels.scalar(block), int)
                with loop(0, channels, carrying=carried) as channel:
                    here, row = inputs.at(channel * per_channel), weights.at(channel * width)
                    factors = [row.load(n * lanes, lanes) for n in range(kernel.vectors)]
                    accumulate(sums, factors, lambda pixel: here.scalar(pixel * per_pixel))
            offsets = [first * lanes + pixel * lanes for pixel in range(pixels)]
            for n in range(kernel.vectors):
                finish = operands.finisher(kernel.formula, first_block + n, lanes)
                output = target.block(first_block + n)
                for offset, totals in zip(offsets, sums, strict=True):
                    output.store(offset, finish(totals[n].value, offset))

        in_tiles(count, kernel.pixels, tile)
