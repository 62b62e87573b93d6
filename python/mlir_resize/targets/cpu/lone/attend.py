"""One head of an attention, block by block, with a running maximum and sum for each query.

The lanes of a vector are queries. So no sum goes across lanes, no lane is idle whatever the depth
of a head is, and the keys and the values are read where they lie, a number at a time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer, filled, interleaved, joined, multiply_add
from mlir_resize.language.approximations import at_least, exp_of_small
from mlir_resize.language.functions import FUNCTIONS, negated
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.lone.lines import in_all_lanes
from mlir_resize.targets.cpu.memory import Interval, in_tiles, mask_of
from mlir_resize.targets.cpu.microkernel import Microkernel
from resize_core.quantities import (
    Quantity,
    ceil_div,
    clamp,
    equal,
    is_int,
    maximum,
    minimum,
    select,
)

_LOWEST = float(np.finfo(np.float32).min)
_STEPS: dict[str, Callable[[Value, Value, float], Value]] = {
    "add": lambda scores, x, _: scores + x,
    "sub": lambda scores, x, _: scores - x,
    "mul": lambda scores, x, _: scores * x,
    "div": lambda scores, x, _: scores / x,
    "keep": lambda scores, x, fill: select(x > 0, scores, fill),
    "drop": lambda scores, x, fill: select(x > 0, fill, scores),
    "blank": lambda scores, *_: scores,
}


@dataclass(frozen=True)
class Variant:
    kernel: Microkernel
    channels: tuple[int, int]
    """Those of a query, and of a value."""
    scale: float
    least_magnitudes: tuple[float | None, float | None]
    steps: tuple[tuple[str, float], ...]
    are_shared: tuple[bool, ...]
    """For each step, whether all queries have the same operand."""
    zeroes: str
    strides: tuple[tuple[int | None, ...], ...] = ()
    """For each matrix of a head, those of its two distances that are static."""

    def room(self, keys: Quantity) -> Quantity:
        """The floats for a block's queries, sums and scores, and for a factor for each key."""
        factors = 0 if self.least_magnitudes[1] is None else ceil_div(keys, self.kernel.width)
        return (sum(self.channels) + costs.KEY_BLOCK + factors) * self.kernel.width


@dataclass(frozen=True)
class Matrix:
    memory: Buffer
    pitch: Quantity
    stride: Quantity
    """The distances from row to row, and from column to column."""

    def at(self, row: Quantity, column: Quantity = 0) -> Buffer:
        return self.memory.at(row * self.pitch + column * self.stride)


@dataclass(frozen=True)
class Head:
    queries: Matrix
    keys: Matrix
    values: Matrix
    result: Matrix
    steps: tuple[Matrix, ...]
    """These have a row for each key."""
    query_count: Quantity
    key_count: Quantity


def attend(variant: Variant, head: Head, blocks: Interval, room: Buffer) -> None:
    _Routine(variant, head, room).emit(blocks)


class _Routine:
    def __init__(self, variant: Variant, head: Head, room: Buffer) -> None:
        self._variant, self._head, self._width = variant, head, variant.kernel.width
        given = head.queries, head.keys, head.values, head.result, *head.steps
        self._q, self._k, self._v, self._y, *self._operands = (
            Matrix(x.memory, x.pitch if pitch is None else pitch, stride or x.stride)
            for x, (pitch, stride) in zip(given, variant.strides, strict=True)
        )
        starts = np.cumsum([0, *variant.channels, costs.KEY_BLOCK]) * self._width
        self._turned, self._sums, self._scores, self._factors = map(room.at, starts.tolist())

    def emit(self, blocks: Interval) -> None:
        head, width, least = self._head, self._width, self._variant.least_magnitudes[1]
        if least is not None:
            with loop(0, head.key_count, width) as first:
                self._turn(self._k, first, head.key_count, self._turned, self._variant.channels[0])
                self._factors.store(first, self._reciprocal_magnitudes(least))
        with loop(blocks.start, blocks.stop) as block:
            self._block(block)

    def _block(self, block: Quantity) -> None:
        variant, head, width = self._variant, self._head, self._width
        (depth, channels), least = variant.channels, variant.least_magnitudes[0]
        # The last block overlaps its neighbour.
        first = clamp(head.query_count - width, 0, block * width)
        self._turn(self._q, first, head.query_count, self._turned, depth)
        if least is None:
            self._scale(self._turned, depth, filled(variant.scale, width))
        else:
            self._scale(self._turned, depth, self._reciprocal_magnitudes(least) * variant.scale)
        with loop(0, channels * width, width) as offset:
            self._sums.store(offset, filled(0, width))
        # With a finite start, a block whose scores are all −∞ adds nothing and spoils nothing.
        largest, total = Variable(filled(_LOWEST, width)), Variable(filled(0, width))
        size = maximum(
            ceil_div(head.key_count, maximum(ceil_div(head.key_count, costs.KEY_BLOCK), 1)), 1
        )
        with loop(0, head.key_count, size, [largest, total]) as key:
            count, before = minimum(size, head.key_count - key), largest.value
            in_tiles(count, variant.kernel.rows, lambda *tile: self._score(first, key, *tile))
            largest.value, own = self._powers(count, before)
            shrink = exp_of_small(before - largest.value)
            total.value = multiply_add(total.value, shrink, own)
            self._weigh(key, count, shrink)
        self._finish(total.value, first)
        self._turn(self._y, first, head.query_count, self._sums, channels, is_back=True)

    def _score(self, query: Quantity, key: Quantity, first: Quantity, rows: int) -> None:
        variant, width = self._variant, self._width
        keys = replace(self._k, memory=self._k.at(key + first))
        operands = [replace(each, memory=each.at(key + first)) for each in self._operands]

        def number(channel: Quantity, row: int) -> Value:
            return keys.at(row, channel).scalar(0)

        for row, scores in enumerate(
            self._product(rows, variant.channels[0], self._turned, number)
        ):
            if variant.least_magnitudes[1] is not None:
                scores = scores * in_all_lanes(self._factors.scalar(key + first + row), width)
            steps = zip(variant.steps, variant.are_shared, operands, strict=True)
            for (name, fill), is_shared, operand in steps:
                x = operand.at(row).load(0 if is_shared else query, width)
                scores = _STEPS[name](scores, x, fill)
            self._scores.store((first + row) * width, scores)

    def _powers(self, count: Quantity, before: Value) -> tuple[Value, Value]:
        """Turns scores into powers. Gives the new maximum, which a NaN passes by, and the sum."""
        width, largest, total = self._width, Variable(before), Variable(filled(0, self._width))
        with loop(0, count * width, width, [largest]) as offset:
            largest.value = maximum(self._scores.load(offset, width), largest.value)
        with loop(0, count * width, width, [total]) as offset:
            power = exp_of_small(self._scores.load(offset, width) - largest.value)
            self._scores.store(offset, power)
            total.value = total.value + power
        return largest.value, total.value

    def _weigh(self, key: Quantity, count: Quantity, shrink: Value) -> None:
        """Adds the values of a block of keys to the sums, in tiles of nearly equal size."""
        channels, width = self._variant.channels[1], self._width
        tiles = ceil_div(channels, self._variant.kernel.rows)
        small, larger = divmod(channels, tiles)
        middle = larger * (small + 1)
        for start, stop, rows in ((0, middle, small + 1), (middle, channels, small)):
            if start == stop:
                continue
            with loop(start, stop, rows) as first:
                values = replace(self._v, memory=self._v.at(key, first))
                found = self._product(rows, count, self._scores, partial(_number, values))
                for row, own in enumerate(found):
                    place = self._sums.at((first + row) * width)
                    place.store(0, multiply_add(place.load(0, width), shrink, own))

    def _product(
        self, rows: int, count: Quantity, lines: Buffer, number: Callable[[Quantity, int], Value]
    ) -> list[Value]:
        kernel = replace(self._variant.kernel, rows=rows)
        sums = [
            [Variable(filled(0, kernel.lanes)) for _ in range(kernel.vectors)] for _ in range(rows)
        ]
        step = math.gcd(count, costs.UNROLLED_CHANNELS) if is_int(count) else 1
        with loop(0, count, step, [each for row in sums for each in row]) as first:
            for place in (first + n for n in range(step)):
                kernel.step(sums, lines.at(place * kernel.width), partial(number, place))
        return [joined([each.value for each in row]) for row in sums]

    def _finish(self, total: Value, query: Quantity) -> None:
        """A total is 0 if every score is −∞, and NaN if one is NaN or +∞."""
        zeroes, width, factor = self._variant.zeroes, self._width, 1 / total
        is_spared = {"masked": total <= 0, "nan": negated(total > 0)}.get(zeroes)
        if is_spared is None:
            is_spared = mask_of(equal(self._head.key_count, 0), width)
        steps = zip(self._variant.steps, self._variant.are_shared, self._operands, strict=True)
        for (name, _), is_shared, rows in steps:
            if name == "blank":
                is_spared = is_spared | (rows.memory.load(0 if is_shared else query, width) > 0)
        with loop(0, self._variant.channels[1] * width, width) as offset:
            self._sums.store(
                offset, select(is_spared, 0.0, self._sums.load(offset, width) * factor)
            )

    def _scale(self, lines: Buffer, count: int, factor: Value) -> None:
        with loop(0, count * self._width, self._width) as offset:
            lines.store(offset, lines.load(offset, self._width) * factor)

    def _reciprocal_magnitudes(self, least: float) -> Value:
        squares, width = Variable(filled(0, self._width)), self._width
        with loop(0, self._variant.channels[0] * width, width, [squares]) as offset:
            squares.value = multiply_add(x := self._turned.load(offset, width), x, squares.value)
        return 1 / at_least(FUNCTIONS["sqrt"](squares.value), least)

    def _turn(
        self,
        matrix: Matrix,
        first: Quantity,
        count: Quantity,
        lines: Buffer,
        channels: int,
        is_back: bool = False,
    ) -> None:
        """Copies a block of tokens to a line for each channel, or back.

        A token past the last stands for the last.
        """
        is_dense = is_int(matrix.stride) and matrix.stride == 1
        size = min(1 << channels.bit_length() - 1, self._variant.kernel.lanes, 8) if is_dense else 1
        with loop(0, self._width, size) as token, loop(0, channels, size) as channel:
            channel = minimum(channel, channels - size)
            rows = [matrix.at(minimum(first + token + n, count - 1), channel) for n in range(size)]
            columns = [lines.at((channel + n) * self._width + token) for n in range(size)]
            sources, targets = (columns, rows) if is_back else (rows, columns)
            square = [each.load(0, size) for each in sources]
            for target, x in zip(targets, interleaved(square) if size > 1 else square, strict=True):
                target.store(0, x)


def _number(values: Matrix, key: Quantity, channel: int) -> Value:
    return values.at(key, channel).scalar(0)
