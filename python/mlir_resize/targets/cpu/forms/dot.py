"""For wide filters: each output is a dot product of contiguous inputs, with no shuffle per tap.

A vector holds sums for `group` neighbouring pixels. `group` outputs are summed side by side, and
then halved pairwise until one vector holds them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, scalar_type
from mlir_resize.targets.cpu import vectors
from mlir_resize.targets.cpu.forms import Resample, RowForm
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.rows import entry
from mlir_resize.targets.cpu.sweep import Load, Span, Store
from resize_core.arithmetic import Quantity, cast, ceil_div, equal, minimum, select
from resize_core.elements import Element
from resize_core.failure import MatchFailure
from resize_core.quantisation import fixed_point
from resize_core.tables import Array, Table

_MAX_UNROLLED_PRODUCTS = 48
# 255 times a row of weights, lobes and all, stays within 32 bits.
_MAX_WEIGHT_BITS = 22


@dataclass(frozen=True)
class _Shape:
    """How the taps of one output are laid out in vectors."""

    table: Table
    channels: int
    group: int
    taps_per_lane: int

    @staticmethod
    def of(layout: Layout, lanes: int, taps_per_lane: int) -> "_Shape":
        table = layout.pixels.step and layout.pixels.step.table
        if table is None or table.is_selection:
            raise MatchFailure("it needs constant weights")
        useful = 2 * ceil_div(table.taps, taps_per_lane) - 1
        most = max(min(lanes // layout.channels, useful, table.out_length), 1)
        return _Shape(table, layout.channels, 1 << (most.bit_length() - 1), taps_per_lane)

    @property
    def lanes(self) -> int:
        return 1 << (self.group * self.channels - 1).bit_length()

    @property
    def chunk_taps(self) -> int:
        return self.group * self.taps_per_lane

    @property
    def chunks(self) -> int:
        return ceil_div(self.table.taps, self.chunk_taps)

    def by_chunk(self, weights: Array) -> Array:
        """Outputs × chunks × taps."""
        padded = np.pad(weights, ((0, 0), (0, self.chunks * self.chunk_taps - self.table.taps)))
        return padded.reshape(-1, self.chunks, self.chunk_taps)


_Products = Callable[[Value, Quantity, Quantity], Value]
"""Multiplies a vector of inputs by the weights of an output and a chunk."""


def plan(layout: Layout, lanes: int, element: Element) -> RowForm:
    shape = _Shape.of(layout, lanes, 1)
    weights = shape.by_chunk(shape.table.weights).astype(np.float32)
    spread = np.minimum(np.arange(shape.lanes) // shape.channels, shape.group - 1).tolist()

    def products(inputs: Value, output: Quantity, chunk: Quantity) -> Value:
        factors = vectors.read(Tensor.of(weights), (output, chunk, 0), shape.group)
        factors = vectors.shuffle(factors, factors, spread)
        # Padding must not meet a neighbour's Inf.
        inputs = select(equal(factors, 0), 0, inputs) if element.is_float else inputs
        result: Value = inputs * factors
        return result

    return _form("dot", shape, products, lambda total: total, 3 + element.is_float)


def plan_bytes(layout: Layout, lanes: int) -> RowForm:
    """For ui8: 16-bit weights and two taps to a lane, which is one instruction on x86 (pmaddwd)."""
    shape = _Shape.of(layout, lanes, 2)
    bits = min(int(np.log2(32766 / (np.abs(shape.table.weights).max() or 1))), _MAX_WEIGHT_BITS)
    if shape.table.taps * 255 > 2 ** (bits - 2):
        raise MatchFailure("16-bit weights are too coarse for this filter")
    lane, second = np.divmod(np.arange(2 * shape.lanes), 2)
    pair, channel = np.divmod(np.minimum(lane, shape.group * shape.channels - 1), shape.channels)
    taps, int32 = 2 * pair + second, scalar_type("i32")
    weights = shape.by_chunk(fixed_point(shape.table.weights, bits))[..., taps].astype(np.int16)

    def products(inputs: Value, output: Quantity, chunk: Quantity) -> Value:
        paired = vectors.shuffle(inputs, inputs, (taps * shape.channels + channel).tolist())
        factors = vectors.read(Tensor.of(weights), (output, chunk, 0), len(taps))
        wide = paired.convert("arith.extui", int32) * factors.convert("arith.extsi", int32)
        even, odd = (vectors.shuffle(wide, wide, range(n, len(taps), 2)) for n in (0, 1))
        result: Value = even + odd
        return result

    form = _form("byte dot", shape, products, lambda total: cast(total, np.float32) * 2.0**-bits, 3)
    return replace(form, reads_stored=True)


def _form(
    name: str, shape: _Shape, products: _Products, finish: Callable[[Value], Value], cost: int
) -> RowForm:
    table, channels, group, chunks = shape.table, shape.channels, shape.group, shape.chunks
    loaded, stride = shape.lanes * shape.taps_per_lane, shape.chunk_taps * channels

    def sums(load: Load, start: Quantity) -> list[Value]:
        outputs = [(start + n, entry(table.first * channels, start + n)) for n in range(group)]

        def terms(chunk: Quantity) -> list[Value]:
            return [products(load(at + chunk * stride, loaded), o, chunk) for o, at in outputs]

        def add(chunk: Quantity) -> None:
            for total, term in zip(totals, terms(chunk), strict=True):
                total.value = total.value + term

        totals = [Variable(term) for term in terms(0)]
        if chunks == 1 or group * chunks <= _MAX_UNROLLED_PRODUCTS:
            for chunk in range(1, chunks):
                add(chunk)
        else:
            with loop(1, chunks, carrying=totals) as chunk:
                add(chunk)
        return [total.value for total in totals]

    def prepare(_: Layout, tile: Span) -> Resample:
        def resample(load: Load, store: Store) -> None:
            with loop(tile.start // channels, tile.stop // channels, group) as start:
                start = minimum(start, table.out_length - group)
                total = finish(_halved(sums(load, start), channels))
                store(start * channels, vectors.shuffle(total, total, range(size)))

        return resample

    size = group * channels
    cuts = range(size, table.out_length * channels - size + 1, size)
    work = (chunks * cost + 4) / channels
    return RowForm(name, prepare, chunks / channels, work, cuts, overrun=chunks * stride + loaded)


def _halved(totals: Sequence[Value], channels: int) -> Value:
    group, lanes = len(totals), totals[0].lanes
    assert lanes is not None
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
