"""Depthwise convolutions and max pools, which slide a window over each block alone."""

import math
from dataclasses import dataclass

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.value import Value, index
from mlir_resize.builder.vectors import Buffer, filled, multiply_add
from mlir_resize.language.functions import FUNCTIONS
from mlir_resize.targets.cpu.network.layers import Formula
from mlir_resize.targets.cpu.network.routines.memory import (
    Operands,
    Plane,
    Range,
    Strip,
    in_tiles,
    mask_of,
)
from resize_core.convolutions import ConvolutionAxis
from resize_core.quantities import Quantity, ceil_div, clamp, maximum, minimum, select


@dataclass(frozen=True)
class Slider:
    lanes: int
    pixels: int
    columns: ConvolutionAxis
    takes_maximum: bool
    formula: Formula


@dataclass(frozen=True)
class Taps:
    """A `ConvolutionAxis` whose numbers are arguments."""

    count: Quantity
    stride: Quantity
    dilation: Quantity
    before: Quantity

    @staticmethod
    def of(axis: ConvolutionAxis) -> "Taps":
        return Taps(axis.count, axis.stride, axis.dilation, axis.pads[0])


def inside(first: Quantity, step: Quantity, count: Quantity, length: Quantity) -> Range:
    """The n below `count` for which `first + n · step` lies in an axis of this length."""
    start, stop = (minimum(ceil_div(maximum(end - first, 0), step), count) for end in (0, length))
    return Range(start, stop)


def slide(
    slider: Slider,
    source: Plane,
    target: Strip,
    width: Quantity,
    band: Range,
    blocks: Quantity,
    rows: Taps,
    weights: Buffer,
    operands: Operands,
) -> None:
    """`weights` has, for each block, its bias and then its taps."""
    lanes, columns = slider.lanes, slider.columns
    (before, after), pad = columns.pads, filled(-math.inf if slider.takes_maximum else 0, lanes)
    line = source.width * lanes
    with loop(0, blocks) as block, loop(band.start, band.stop) as y:
        own = weights.at(block * (rows.count * columns.count + 1) * lanes)
        top, plane = y * rows.stride - rows.before, source.strip.block(block)
        taps = inside(top, rows.dilation, rows.count, source.height)
        first_row = maximum(top + taps.start * rows.dilation, 0) % source.ring
        output, start = target.block(block), (y - band.start) * width * lanes

        def tile(first: Quantity, pixels: int) -> None:
            left = first * columns.stride - before
            reach = (pixels - 1) * columns.stride + columns.reach
            # Only the outermost columns of a tile can lie in the pad.
            edges = {
                n: (
                    clamp(left + n, 0, source.width - 1) * lanes,
                    _is_inside(left + n, source, lanes),
                )
                for n in range(reach)
                if n < before or n >= reach - after
            }
            bias = pad if slider.takes_maximum else own.load(0, lanes)
            sums, row = [Variable(bias) for _ in range(pixels)], Variable(index(first_row))
            with loop(taps.start, taps.stop, carrying=[*sums, row]) as tap:
                inputs, factors = (
                    plane.at(row.value * line),
                    own.at((tap * columns.count + 1) * lanes),
                )
                middle, loaded = inputs.at(left * lanes), {}
                for n in range(reach):
                    if not (readers := _readers(n, pixels, columns)):
                        continue
                    if n in edges:
                        x = select(edges[n][1], inputs.load(edges[n][0], lanes), pad)
                    else:
                        x = middle.load(n * lanes, lanes)
                    for pixel, column in readers:
                        total = sums[pixel]
                        if slider.takes_maximum:
                            total.value = FUNCTIONS["max"](total.value, x)
                            continue
                        if column not in loaded:
                            loaded[column] = factors.load(column * lanes, lanes)
                        total.value = multiply_add(x, loaded[column], total.value)
                later = row.value + rows.dilation
                row.value = select(later >= source.ring, later - source.ring, later)
            finish, offset = operands.finisher(slider.formula, block, lanes), start + first * lanes
            for pixel, total in enumerate(sums):
                output.store(at := offset + pixel * lanes, finish(total.value, at))

        in_tiles(width, slider.pixels, tile)


def _is_inside(x: Quantity, source: Plane, lanes: int) -> Value:
    return mask_of((x >= 0) & (x < source.width), lanes)


def _readers(place: int, pixels: int, columns: ConvolutionAxis) -> list[tuple[int, int]]:
    """The pixels of a tile that read one of its input columns, each with its tap."""
    found = (
        (divmod(place - n * columns.dilation, columns.stride), n) for n in range(columns.count)
    )
    return [(pixel, n) for (pixel, rest), n in found if not rest and 0 <= pixel < pixels]
