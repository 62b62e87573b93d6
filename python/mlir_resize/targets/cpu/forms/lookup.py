"""The table as data, for rows that never repeat or whose length is known only at run time.

Where a block of outputs reads from a few neighbouring vectors, each tap is a permutation of those.
Otherwise its elements are fetched one by one.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlir_resize.builder.control import Variable, branch, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, index, scalar_type, vector_constant
from mlir_resize.targets.cpu import vectors
from mlir_resize.targets.cpu.forms import Resample, RowForm, blocks, per_element
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.rows import entry
from mlir_resize.targets.cpu.sweep import Load, Span, Store
from mlir_resize.targets.cpu.tiles import Tile
from mlir_resize.targets.cpu.vectors import Buffer
from resize_core.arithmetic import Quantity, all_of, ceil_div, equal, maximum, minimum, select
from resize_core.failure import MatchFailure
from resize_core.steps import Step
from resize_core.windows import Window

# The widest permutation that AVX2 has. Wider ones would go through memory there.
BLOCK = 8
_MAX_TAPS = 8
_MAX_VECTORS = 4
REACH = BLOCK * _MAX_VECTORS


@dataclass(frozen=True)
class _Table:
    """Looks up a block's lowest index, and vectors of its indices and weights by tap."""

    lowest: Callable[[Quantity], Quantity]
    indices: Callable[[Quantity, int], Value]
    weights: Callable[[Quantity, int], Value]


def plan(layout: Layout) -> RowForm:
    step, channels = layout.pixels.step, layout.channels
    assert step is not None
    if step.taps > _MAX_TAPS:
        raise MatchFailure(f"{step.taps} taps are more than {_MAX_TAPS}")
    if step.table is None:
        costs = 1 / BLOCK, 3 * step.taps / BLOCK
        return RowForm(
            "computed lookup", _prepare_computed, *costs, stack_per_output=8 * step.taps + 1
        )

    width = layout.out_width
    if width < BLOCK:
        raise MatchFailure("the row is shorter than a vector")
    indices, weights = per_element(step.table, channels, blocks(0, width, BLOCK, width))
    count = ceil_div(int(np.ptp(indices, axis=(1, 2)).max()) + 1, BLOCK)
    count = count if count <= _MAX_VECTORS and count * BLOCK <= layout.in_width else 0

    def prepare_constant(_: Layout, tile: Tile) -> Resample:
        def by_tap(array: np.ndarray) -> Callable[[Quantity, int], Value]:
            return lambda block, tap: vectors.read(
                Tensor.of(array.swapaxes(1, 2)), (block, tap, 0), BLOCK
            )

        lowest = partial(entry, indices.min(axis=(1, 2)))
        table = _Table(lowest, by_tap(indices.astype(np.int32)), by_tap(weights.astype(np.float32)))

        def resample(load: Load, store: Store) -> None:
            with loop(tile.outputs.start // BLOCK, ceil_div(tile.outputs.stop, BLOCK)) as block:
                total = _block(table, block, step, count, layout.in_width, load)
                store(minimum(block * BLOCK, width - BLOCK), total)

        return resample

    loads, work = (count, step.taps * (2 + 2 * count)) if count else (BLOCK * step.taps,) * 2
    cuts = range(2 * BLOCK, width - 2 * BLOCK + 1, 2 * BLOCK)
    return RowForm("lookup", prepare_constant, loads / BLOCK, (work + 2) / BLOCK, cuts)


def _block(
    table: _Table, block: Quantity, step: Step, count: int, width: Quantity, load: Load
) -> Value:
    """Permutes `count` vectors, or with none, fetches elements."""
    if count:
        base = minimum(table.lowest(block), width - count * BLOCK)
        window = [load(base + number * BLOCK, BLOCK) for number in range(count)]
    terms = []
    for tap in range(step.taps):
        indices = table.indices(block, tap)
        if count:
            picked = _permuted(window, indices - base)
        else:
            elements = [load(each.to_index(), 1) for each in vectors.lanes_of(indices)]
            picked = vectors.from_lanes([vectors.lane(each, 0) for each in elements])
        terms.append(picked if step.is_selection else picked * table.weights(block, tap))
    total: Value = sum(terms[1:], terms[0])
    if step.table and step.table.has_empty_rows:
        total = select(equal(table.weights(block, 0), 0), 0, total)
    return total


def _permuted(window: Sequence[Value], offsets: Value) -> Value:
    within = offsets & (BLOCK - 1) if len(window) > 1 else offsets
    result = vectors.permute(window[0], within)
    for number, vector in enumerate(window[1:], start=1):
        result = select(offsets >= number * BLOCK, vectors.permute(vector, within), result)
    return result


def _prepare_computed(layout: Layout, tile: Tile) -> Resample:
    """Stores whole blocks, so the row that it makes needs room past the tile's end."""
    step = layout.pixels.step
    assert step is not None
    span = tile.outputs
    count = ceil_div(span.stop - span.start, BLOCK)
    table, reach = _compute_table(layout, span, ceil_div(span.at_most, BLOCK), count)

    def resample(load: Load, store: Store) -> None:
        def by(vector_count: int) -> None:
            with loop(0, count) as block:
                total = _block(table, block, step, vector_count, layout.in_width, load)
                store(span.start + block * BLOCK, total)

        def fewest(options: Sequence[int]) -> None:
            if not options:
                return by(0)
            window = options[0] * BLOCK
            fits = all_of(reach < window, layout.in_width >= window)
            return branch(fits, partial(by, options[0]), partial(fewest, options[1:]))

        fewest(_likely_vector_counts(step, layout.channels))

    return resample


def _likely_vector_counts(step: Step, channels: int) -> list[int]:
    distance = step.sampling.coordinates.step
    if distance is None:
        return list(range(1 if step.taps <= 2 else 2, _MAX_VECTORS + 1))
    pixels = math.ceil(abs(distance) * math.ceil((BLOCK - 1) / channels)) + step.taps
    count = ceil_div(pixels * channels, BLOCK)
    return [count] if count <= _MAX_VECTORS else []


def _compute_table(
    layout: Layout, tile: Span, capacity: int, count: Quantity
) -> tuple[_Table, Quantity]:
    """Also gives the greatest distance between two indices of one block."""
    step, channels, int32 = layout.pixels.step, layout.channels, scalar_type("i32")
    assert step is not None
    lowest = Buffer.on_stack(capacity, int32)
    indices = Buffer.on_stack(capacity * step.taps * BLOCK, int32)
    weights = Buffer.on_stack(capacity * step.taps * BLOCK, scalar_type("f32"))

    def place(block: Quantity, tap: int) -> Quantity:
        return (block * step.taps + tap) * BLOCK

    reach = Variable(index(0))
    with loop(0, count, carrying=[reach]) as block:
        outputs = vector_constant(np.arange(BLOCK), int32) + (tile.start + block * BLOCK)
        outputs = minimum(outputs, tile.stop - 1)
        window = Window(step.axis, outputs // channels)
        by_tap = [window.index(tap) * channels + outputs % channels for tap in range(step.taps)]
        for tap, each in enumerate(by_tap):
            indices.store(place(block, tap), each)
        for tap, each in enumerate([] if step.is_selection else window.weights(step.taps)):
            weights.store(place(block, tap), each)
        low, high = vectors.reduced("minsi", by_tap[0]), vectors.reduced("maxsi", by_tap[-1])
        lowest.store(block, vectors.from_lanes([low]))
        reach.value = maximum(reach.value, (high - low).to_index())
    table = _Table(
        lambda block: vectors.lane(lowest.load(block, 1), 0).to_index(),
        lambda block, tap: indices.load(place(block, tap), BLOCK),
        lambda block, tap: weights.load(place(block, tap), BLOCK),
    )
    return table, reach.value
