"""Samples a block of channels at one point, and transposes on the way in and on the way out."""

from collections.abc import Callable, Sequence

from mlir_resize.builder.control import Variable, branch, loop
from mlir_resize.builder.value import Value, float_type
from mlir_resize.builder.vectors import Buffer, filled, multiply_add, shuffle
from mlir_resize.language import functions
from mlir_resize.targets.cpu.frame.sweep import Load, copy_transposed
from mlir_resize.targets.cpu.sampler.schedule import Channels
from mlir_resize.targets.cpu.sampler.table import TapTable
from mlir_resize.targets.sampling import masked
from resize_core.elements import Element
from resize_core.quantities import Quantity, minimum

Pixel = Callable[[Quantity], Sequence[Value]]
"""The vectors of a block of channels, in f32, by the offset of their pixel."""


def pixels_in(buffer: Buffer, element: Element | None, channels: Channels) -> Pixel:
    """Reads pixels. A buffer without `element` is a copy, whose offsets count whole blocks."""

    def load(offset: Quantity) -> list[Value]:
        pixel = buffer.at(offset if element else offset * channels.block)
        vectors = [pixel.load(n, channels.lanes) for n in range(0, channels.block, channels.lanes)]
        return [functions.loaded(each, element) for each in vectors] if element else vectors

    return load


def copy_block(
    plane: Callable[[Quantity], Load],
    element: Element,
    count: Quantity,
    channels: Channels,
    target: Buffer,
) -> None:
    """Copies the `count` pixels of each channel's plane so that a pixel's channels adjoin."""
    lanes, block = channels.lanes, channels.block

    def transposed() -> None:
        with loop(0, count, lanes) as step, loop(0, block, lanes) as first:
            start = minimum(step, count - lanes)
            rows = [functions.loaded(plane(first + n)(start, lanes), element) for n in range(lanes)]
            copy_transposed(rows, target.at(first), start, block)

    def singly() -> None:
        with loop(0, count) as pixel, loop(0, block) as n:
            target.store(pixel * block + n, functions.loaded(plane(n)(pixel, 1), element))

    branch(count >= lanes, transposed, singly)


def sampled(table: TapTable, pixel: Pixel, channels: Channels, point: Quantity) -> list[Value]:
    zeros = filled(0, channels.lanes)
    totals = [Variable(zeros) for _ in range(channels.block // channels.lanes)]

    def add(sample: Quantity, tap: Quantity, offset: Quantity) -> None:
        weight = table.weights(sample, tap, point, 1)
        weights = shuffle(weight, weight, [0] * channels.lanes)
        for total, vector in zip(totals, pixel(offset), strict=True):
            total.value = multiply_add(masked(vector, weights), weights, total.value)

    with loop(0, table.term.points, carrying=totals) as sample:
        if table.has_one_offset:
            first = table.offset(sample, 0, point)
            for tap in range(table.taps):
                add(sample, tap, first + table.distance(tap))
        else:
            with loop(0, table.taps, carrying=totals) as each:
                add(sample, each, table.offset(sample, each, point))
    return [each.value for each in totals]


class TransposeBuffer:
    """Takes the channels of a chunk point by point, and gives them back as rows of points."""

    def __init__(self, channels: Channels, chunk: int) -> None:
        """`chunk` is a multiple of the lanes."""
        self._channels, self._chunk = channels, chunk
        self._points, self._rows = (
            Buffer.on_stack(chunk * channels.block, float_type()) for _ in range(2)
        )

    def put(self, point: Quantity, vectors: Sequence[Value]) -> None:
        for n, vector in enumerate(vectors):
            self._points.store(point * self._channels.block + n * self._channels.lanes, vector)

    def transpose(self, count: Quantity) -> None:
        lanes, block = self._channels.lanes, self._channels.block
        with loop(0, count, lanes) as point, loop(0, block, lanes) as first:
            vectors = [self._points.load((point + n) * block + first, lanes) for n in range(lanes)]
            copy_transposed(vectors, self._rows.at(point), first, self._chunk)

    def row(self, channel: Quantity) -> Buffer:
        return self._rows.at(channel * self._chunk)
