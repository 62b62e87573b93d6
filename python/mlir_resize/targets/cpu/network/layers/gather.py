"""Copies the windows of a convolution side by side, which makes it a matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.value import coerce, float_type, index, vector_type
from mlir_resize.builder.vectors import (
    Buffer,
    every,
)
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.frame.sweep import Span, sweep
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
        return [padding(self.pad)]

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        where, first, total = Windows.of(turn), 0, sum(each.count for each in self.pieces)
        for piece in self.pieces:
            ends = turn.plane(piece), Strip(target.block(first), target.pitch)
            rest = piece.count, total, piece.doublings, turn.weights[0]
            turn.call(gather, (turn.lanes, self.result.depth), *ends, where, *rest)
            first += piece.count


class PlanarGather(Gather):
    """The same from planes to planes, for a stem, whose few channels would not fill a block."""

    def room(self, size: int, pixels: Quantity, length: Lengths, lanes: int) -> Quantity:
        columns = self.taps[1]
        spare = sum(columns.pads) + columns.reach + columns.stride * (2 * lanes + 1)
        return ceil_div(length(self.source.map.extent.width) + spare, lanes) * lanes

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        arguments = turn.plane(self.source), target, Windows.of(turn), self.source.map.channels
        variant = turn.lanes, self.taps[1].stride
        turn.call(gather_planes, variant, *arguments, turn.room, turn.weights[0])


def padding(byte: int) -> Packing:
    """The word that stands for a pixel outside the image."""
    return Packing.of(np.full(4, byte, np.uint8).view(np.float32))


def inside(first: Quantity, step: Quantity, count: Quantity, length: Quantity) -> Interval:
    """The n below `count` for which `first + n · step` lies in an axis of this length."""
    start, stop = (minimum(ceil_div(maximum(end - first, 0), step), count) for end in (0, length))
    return Interval(start, stop)


def gather(
    variant: tuple[int, int],
    source: Plane,
    target: Strip,
    windows: Windows,
    blocks: Quantity,
    blocks_per_tap: Quantity,
    doublings: tuple[Quantity, Quantity],
    pad: Buffer,
) -> None:
    """The variant is the lanes, and the pixels in one vector."""
    rows, columns, band, width = windows.rows, windows.columns, windows.band, windows.width
    lanes, depth = variant
    words, (down, across) = lanes // depth, map(index, doublings)
    zeros = coerce(pad.scalar(0), vector_type(words, float_type()))
    with loop(0, blocks) as block, loop(band.start, band.stop) as y, loop(0, rows.count) as row:
        top = y * rows.stride - rows.before + row * rows.dilation
        is_inside = (top >= 0) & (top < index(source.height) << down)
        inputs = source.row(index(maximum(top, 0)) >> down, words).block(block)
        with loop(0, columns.count) as column:
            left = column * columns.dilation - columns.before
            span = inside(
                left, columns.stride, width, select(is_inside, index(source.width) << across, 0)
            )
            output = target.block((row * columns.count + column) * blocks_per_tap + block)
            output, rest = output.at((y - band.start) * width * words), span.start
            for start, stop in ((0, span.start), (span.stop, width)):
                with loop(start, stop) as x:
                    output.store(x * words, zeros)
            if depth > 1:
                # Where the pixels are neighbours in the source too, whole vectors are copied.
                is_run = (columns.stride + across < 2) & (span.stop - span.start >= depth)
                rest = select(is_run, span.stop, span.start)
                with loop(span.start, rest, depth) as x:
                    first = minimum(x, span.stop - depth)
                    output.store(first * words, inputs.load((left + first) * words, lanes))
            with loop(rest, span.stop) as x:
                place = index(left + x * columns.stride) >> across
                output.store(x * words, inputs.load(place * words, words))


def gather_planes(
    variant: tuple[int, int],
    source: Plane,
    target: Strip,
    windows: Windows,
    channels: Quantity,
    line: Buffer,
    pad: Buffer,
) -> None:
    """The variant is the lanes and the stride. A row overruns into the next, which comes later."""
    (lanes, stride), rows, columns, band = variant, windows.rows, windows.columns, windows.band
    end, outside = (
        columns.before + source.width,
        coerce(pad.scalar(0), vector_type(lanes, float_type())),
    )
    length = windows.width * stride + columns.count * columns.dilation

    def fill(start: Quantity, stop: Quantity) -> None:
        with loop(start, stop, lanes) as offset:
            line.store(offset, outside)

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
