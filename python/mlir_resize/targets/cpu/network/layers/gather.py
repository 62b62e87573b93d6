"""Copies the windows of a convolution side by side, which makes it a matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.value import coerce, float_type, index, vector_type
from mlir_resize.builder.vectors import (
    Buffer,
    every,
)
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.frame.sweep import Span, clear, sweep
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.memory import (
    Interval,
    Plane,
    Strip,
)
from mlir_resize.targets.cpu.network.layer import Layer, Lengths, Turn
from mlir_resize.targets.cpu.shared import Packing
from resize_core.convolutions import ConvolutionAxis
from resize_core.quantities import (
    Quantity,
    ceil_div,
    maximum,
    minimum,
    select,
)


@dataclass(frozen=True)
class WindowAxis:
    """A `ConvolutionAxis` whose numbers are arguments."""

    count: Quantity
    stride: Quantity
    dilation: Quantity
    before: Quantity

    @staticmethod
    def of(axis: ConvolutionAxis) -> "WindowAxis":
        return WindowAxis(axis.count, axis.stride, axis.dilation, axis.pads[0])


@dataclass(frozen=True)
class Windows:
    rows: WindowAxis
    columns: WindowAxis
    band: Interval
    width: Quantity
    """The rows and the width of the result."""

    @staticmethod
    def of(turn: Turn) -> "Windows":
        rows, columns = map(WindowAxis.of, turn.layer.taps)
        return Windows(rows, columns, turn.band, turn.width)


@dataclass(frozen=True, eq=False, kw_only=True)
class Gather(Layer):
    """Lays its pieces side by side, once for each tap."""

    pad: int = 0
    """Each byte of a pixel outside the image."""

    def pack(self, machine: Machine) -> Sequence[Packing]:
        return [Packing.of(np.full(4, self.pad, np.uint8).view(np.float32))]

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        where, first, total = Windows.of(turn), 0, sum(each.count for each in self.pieces)
        for piece in self.pieces:
            ends = turn.plane(piece), Strip(target.block(first), target.pitch)
            rest = piece.count, total, piece.doublings, turn.weights[0]
            turn.call(gather, self.result.words(turn.lanes), *ends, where, *rest)
            first += piece.count


class PlanarGather(Layer):
    """The same from planes to planes, for a stem, whose few channels would not fill a block."""

    def room(self, size: int, pixels: Quantity, length: Lengths, lanes: int) -> Quantity:
        columns = self.taps[1]
        spare = sum(columns.pads) + columns.reach + columns.stride * (2 * lanes + 1)
        return ceil_div(length(self.source.map.extent.width) + spare, lanes) * lanes

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        arguments = turn.plane(self.source), target, Windows.of(turn), self.source.map.channels
        turn.call(gather_planes, (turn.lanes, self.taps[1].stride), *arguments, turn.room)


def inside(first: Quantity, step: Quantity, count: Quantity, length: Quantity) -> Interval:
    """The n below `count` for which `first + n · step` lies in an axis of this length."""
    start, stop = (minimum(ceil_div(maximum(end - first, 0), step), count) for end in (0, length))
    return Interval(start, stop)


def gather(
    lanes: int,
    source: Plane,
    target: Strip,
    windows: Windows,
    blocks: Quantity,
    blocks_per_tap: Quantity,
    doublings: tuple[Quantity, Quantity],
    pad: Buffer,
) -> None:
    """`lanes` is the number of words in a pixel."""
    rows, columns, band, width = windows.rows, windows.columns, windows.band, windows.width
    zeros = coerce(pad.scalar(0), vector_type(lanes, float_type()))
    down, across = map(index, doublings)
    with loop(0, blocks) as block, loop(band.start, band.stop) as y, loop(0, rows.count) as row:
        top = y * rows.stride - rows.before + row * rows.dilation
        is_inside = (top >= 0) & (top < index(source.height) << down)
        inputs = source.row(index(maximum(top, 0)) >> down, lanes).block(block)
        with loop(0, columns.count) as column:
            left = column * columns.dilation - columns.before
            span = inside(
                left, columns.stride, width, select(is_inside, index(source.width) << across, 0)
            )
            output = target.block((row * columns.count + column) * blocks_per_tap + block)
            output = output.at((y - band.start) * width * lanes)
            for start, stop in ((0, span.start), (span.stop, width)):
                with loop(start, stop) as x:
                    output.store(x * lanes, zeros)
            with loop(span.start, span.stop) as x:
                place = index(left + x * columns.stride) >> across
                output.store(x * lanes, inputs.load(place * lanes, lanes))


def gather_planes(
    variant: tuple[int, int],
    source: Plane,
    target: Strip,
    windows: Windows,
    channels: Quantity,
    line: Buffer,
) -> None:
    """The variant is the lanes and the stride. A row overruns into the next, which comes later."""
    (lanes, stride), rows, columns, band = variant, windows.rows, windows.columns, windows.band
    fill, end = partial(clear, line, lanes), columns.before + source.width
    length = windows.width * stride + columns.count * columns.dilation
    with loop(0, channels) as channel, loop(band.start, band.stop) as y, loop(0, rows.count) as row:
        top = y * rows.stride - rows.before + row * rows.dilation

        def copy() -> None:
            fill(0, columns.before)
            inputs = source.row(top, 1).block(channel)
            sweep(
                Span(0, source.width), lanes, inputs.load, line.at(columns.before).store, unroll=1
            )
            fill(end, length)

        branch((top >= 0) & (top < source.height), copy, lambda: fill(0, length))
        with loop(0, columns.count) as column:
            output = target.block((row * columns.count + column) * channels + channel)
            output = output.at((y - band.start) * windows.width)
            with loop(0, windows.width, lanes) as x:
                run = line.load(x * stride + column * columns.dilation, lanes * stride)
                output.store(x, every(run, 0, stride))
