"""For wide filters: each output is a dot product of contiguous inputs, with no shuffle per tap.

A vector holds sums for `group` neighbouring pixels. `group` outputs are summed side by side, and
then halved pairwise until one vector holds them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlir_resize.builder import vectors
from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor, entry
from mlir_resize.builder.value import Value
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.sweep import Load, Span, Store
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.rows.forms import Resample, RowForm
from mlir_resize.targets.cpu.resize.schedule import Problem
from mlir_resize.targets.cpu.resize.tiles import Tile
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, ceil_div, equal, minimum, select
from resize_core.tables import Array, Table

Products = Callable[[Value, Quantity, Quantity], Value]
"""Multiplies a vector of inputs by the weights of an output and a chunk."""


@dataclass(frozen=True, eq=False)
class Dots:
    """The windows of a row, cut into chunks of one vector each."""

    first: Array
    weights: Array
    """Outputs × chunks × taps."""
    channels: int
    group: int

    @staticmethod
    def of(first: Array, weights: Array, channels: int, lanes: int, taps_per_lane: int) -> "Dots":
        outputs, taps = weights.shape
        most = max(min(lanes // channels, 2 * ceil_div(taps, taps_per_lane) - 1, outputs), 1)
        group = 1 << (most.bit_length() - 1)
        chunk = group * taps_per_lane
        padded = np.pad(weights, ((0, 0), (0, -taps % chunk))).reshape(outputs, -1, chunk)
        return Dots(first, padded, channels, group)

    @property
    def lanes(self) -> int:
        return 1 << (self.group * self.channels - 1).bit_length()

    def as_form(
        self, name: str, prepare: Callable[[RowLayout, Tile], Resample], cost: int
    ) -> RowForm:
        """`cost` is the instructions for one chunk."""
        (outputs, chunks, taps), channels = self.weights.shape, self.channels
        size = self.group * channels
        return RowForm(
            name,
            prepare,
            loads=chunks / channels,
            work=(chunks * cost + 4) / channels,
            cuts=range(size, outputs * channels - size + 1, size),
            overrun=chunks * taps * channels + 4 * self.lanes,
        )

    def emit(self, products: Products, outputs: Span, load: Load, store: Store) -> None:
        channels, group = self.channels, self.group
        with loop(outputs.start // channels, outputs.stop // channels, group) as start:
            start = minimum(start, len(self.first) - group)
            total = _halved(self._sums(products, load, start), channels)
            store(start * channels, vectors.shuffle(total, total, range(group * channels)))

    def _sums(self, products: Products, load: Load, start: Quantity) -> list[Value]:
        _, chunks, taps = self.weights.shape
        width, stride = self.lanes * taps // self.group, taps * self.channels
        firsts = [entry(self.first * self.channels, start + n) for n in range(self.group)]

        def terms(chunk: Quantity) -> list[Value]:
            inputs = [load(first + chunk * stride, width) for first in firsts]
            return [products(each, start + n, chunk) for n, each in enumerate(inputs)]

        def add(chunk: Quantity) -> None:
            for total, term in zip(totals, terms(chunk), strict=True):
                total.value = total.value + term

        totals = [Variable(term) for term in terms(0)]
        if chunks == 1 or self.group * chunks <= costs.UNROLLED_PRODUCTS:
            for number in range(1, chunks):
                add(number)
        else:
            with loop(1, chunks, carrying=totals) as chunk:
                add(chunk)
        return [total.value for total in totals]


def constant_weights(layout: RowLayout) -> Table:
    table = layout.pixels.table
    if table is None or table.is_selection:
        raise MatchFailure("it needs constant weights")
    return table


def plan(problem: Problem) -> RowForm:
    layout, lanes, element = problem.layout, problem.lanes, problem.arithmetic.element
    table = constant_weights(layout)
    dots = Dots.of(table.first, table.weights.astype(np.float32), layout.channels, lanes, 1)
    spread = np.minimum(np.arange(dots.lanes) // dots.channels, dots.group - 1).tolist()

    def products(inputs: Value, output: Quantity, chunk: Quantity) -> Value:
        factors = vectors.read(Tensor.of(dots.weights), (output, chunk, 0), dots.group)
        factors = vectors.shuffle(factors, factors, spread)
        # Padding must not meet a neighbour's Inf.
        inputs = select(equal(factors, 0), 0, inputs) if element.is_float else inputs
        result: Value = inputs * factors
        return result

    cost = 3 + element.is_float
    return dots.as_form("dot", lambda _, tile: partial(dots.emit, products, tile.outputs), cost)


def _halved(totals: Sequence[Value], channels: int) -> Value:
    group, lanes = len(totals), totals[0].type.shape[0]
    pixel, channel = np.divmod(np.arange(group * channels), channels)
    side, pair = np.divmod(2 * pixel, group)
    even = side * lanes + pair * channels + channel
    masks = [[*mask, *[-1] * (lanes - len(mask))] for mask in (even, even + channels)]
    while len(totals) > 1:
        totals = [
            vectors.shuffle(left, right, masks[0]) + vectors.shuffle(left, right, masks[1])
            for left, right in zip(totals[::2], totals[1::2], strict=True)
        ]
    return totals[0]
