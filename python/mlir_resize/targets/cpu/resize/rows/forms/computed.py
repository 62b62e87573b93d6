"""`lookup` for a row of dynamic length: each workgroup first computes its tile's table.

At a constant scale that is a power of two, the middle of the row needs no table. Its coordinates
are exact, so it repeats at any length, and takes `shuffle`'s loop.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlir_resize.builder import vectors
from mlir_resize.builder.control import Variable, branch, loop
from mlir_resize.builder.value import (
    Value,
    float_type,
    index,
    int_type,
    vector_constant,
)
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.frame.sweep import Load, Span, Store
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.rows.forms import Resample, RowForm
from mlir_resize.targets.cpu.resize.rows.forms.lookup import BLOCK, MAX_VECTORS, BlockTable, costs
from mlir_resize.targets.cpu.resize.rows.forms.shuffle import ShuffleLoop, find_loop
from mlir_resize.targets.cpu.resize.rows.forms.shuffles import fits
from mlir_resize.targets.cpu.resize.schedule import Problem
from mlir_resize.targets.cpu.resize.tiles import Tile
from resize_core.failure import MatchFailure
from resize_core.quantities import (
    Condition,
    Quantity,
    all_of,
    ceil_div,
    certainly,
    equal,
    known,
    maximum,
    minimum,
    select,
)
from resize_core.spec import SampledAxis
from resize_core.steps import Step, static_step

# The shorter side of a static row from which the period is taken.
_SAMPLE_LENGTH = 256
# Below this, half pixels times a power of two are exact in f32.
_EXACT_LENGTH = 2**22


def plan(problem: Problem) -> RowForm:
    layout, step = problem.layout, problem.layout.pixels.step
    if step is None or step.table or layout.pixels.has_wide_run_time_filter:
        raise MatchFailure("it is for a narrow filter on a row of dynamic length")
    middle = _exact_loop(step, problem)
    if middle:
        name, loads, work = "edges", middle.body.loads / middle.size, middle.body.work / middle.size
    else:
        likeliest = _vector_count(1 / step.growth, step, layout.channels)
        name, (loads, work) = "lookup", costs(layout.pixels.taps, likeliest)
    prepare = partial(_prepare, middle, _likely_vector_counts(step, layout.channels))
    stack = 8 * layout.pixels.taps + 1
    return RowForm(f"computed {name}", prepare, loads, work, stack_per_output=stack)


def _vector_count(distance: float, step: Step, channels: int) -> int:
    pixels = math.ceil(abs(distance) * math.ceil((BLOCK - 1) / channels)) + known(step.taps)
    count = ceil_div(pixels * channels, BLOCK)
    return count if count <= MAX_VECTORS else 0


def _likely_vector_counts(step: Step, channels: int) -> list[int]:
    distance = step.sampling.coordinates.step
    if distance is None:
        return list(range(1 if step.taps <= 2 else 2, MAX_VECTORS + 1))
    return list(filter(None, [_vector_count(distance, step, channels)]))


def _exact_loop(step: Step, problem: Problem) -> ShuffleLoop | None:
    distance = step.sampling.coordinates.step or 0
    # The sample below stands for a row from its first output on.
    is_whole = certainly(equal(step.axis.first_output, 0))
    if distance not in [2.0**power for power in range(-6, 4)] or not is_whole:
        return None
    length = int(_SAMPLE_LENGTH * max(distance, 1))
    sample = SampledAxis(length, int(length / distance), step.sampling)
    if not sample.is_static:
        return None
    middle = find_loop(static_step(step.dimension, sample), problem, 2)
    return middle if middle and fits(middle.body) else None


@dataclass(frozen=True)
class Blocks:
    """The blocks of a tile that are looked up: all but `skipped`, after the first `before`."""

    outputs: Span
    before: Quantity = 0
    skipped: Quantity = 0

    @property
    def count(self) -> Quantity:
        return ceil_div(self.outputs.stop - self.outputs.start, BLOCK) - self.skipped

    def first_output(self, block: Quantity) -> Quantity:
        """The last block overlaps its neighbour, unless the row is shorter than a block."""
        start, stop = self.outputs.start, self.outputs.stop
        place = block + select(block < self.before, 0, self.skipped)
        return maximum(minimum(start + place * BLOCK, stop - BLOCK), start)

    @property
    def are_whole(self) -> Condition:
        return self.outputs.stop - self.outputs.start >= BLOCK

    def outputs_of(self, block: Quantity) -> Quantity:
        lanes = vector_constant(np.arange(BLOCK), int_type(32))
        return minimum(lanes + self.first_output(block), self.outputs.stop - 1)

    def store(self, store: Store, block: Quantity, vector: Value, is_whole: bool = False) -> None:
        offset = self.first_output(block)

        def lane_by_lane() -> None:
            with loop(0, self.outputs.stop - self.outputs.start) as lane:
                store(offset + lane, vectors.from_lanes([vectors.lane(vector, lane)]))

        branch(is_whole or self.are_whole, partial(store, offset, vector), lane_by_lane)


def _split(middle: ShuffleLoop, layout: RowLayout, outputs: Span) -> tuple[Span, Blocks]:
    """The loop's iterations that lie in a tile and read only real inputs, and what they leave."""
    last_read = int(middle.body.sources.max()) + middle.body.lanes
    readable = maximum(layout.in_width - last_read + middle.advance, 0) // middle.advance
    start = ceil_div(maximum(outputs.start - middle.first, 0), middle.size)
    stop = minimum(maximum(outputs.stop - middle.first, 0) // middle.size, readable)
    is_exact = maximum(layout.in_width, layout.out_width) < _EXACT_LENGTH
    stop = select(is_exact, maximum(stop, start), start)
    begin, end = (middle.first + each * middle.size - outputs.start for each in (start, stop))
    before = ceil_div(begin, BLOCK)
    return Span(start, stop), Blocks(outputs, before, maximum(end // BLOCK - before, 0))


def _prepare(
    middle: ShuffleLoop | None, counts: Sequence[int], layout: RowLayout, tile: Tile
) -> Resample:
    iterations, blocks = (
        _split(middle, layout, tile.outputs) if middle else (None, Blocks(tile.outputs))
    )
    table, reach = _compute_table(layout, blocks)

    def resample(load: Load, store: Store) -> None:
        def by(count: int) -> None:
            with loop(0, blocks.count) as block:
                total = table.resample(block, count, layout.in_width, load)
                blocks.store(store, block, total, is_whole=count > 0)

        def fewest(options: Sequence[int]) -> None:
            if not options:
                return by(0)
            window = options[0] * BLOCK
            holds = all_of(reach < window, layout.in_width >= window, blocks.are_whole)
            return branch(holds, partial(by, options[0]), partial(fewest, options[1:]))

        if middle and iterations:
            middle.emit(iterations, load, store)
        fewest(counts)

    return resample


def _compute_table(layout: RowLayout, blocks: Blocks) -> tuple[BlockTable, Quantity]:
    """A table for the blocks, and the greatest distance between two indices of one block."""
    step, channels, int32 = layout.pixel_step, layout.channels, int_type(32)
    capacity = ceil_div(blocks.outputs.at_most, BLOCK)
    lowest = Buffer.on_stack(capacity, int32)
    indices = Buffer.on_stack(capacity * layout.pixels.taps * BLOCK, int32)
    weights = Buffer.on_stack(capacity * layout.pixels.taps * BLOCK, float_type())

    def place(block: Quantity, tap: int) -> Quantity:
        return (block * step.taps + tap) * BLOCK

    reach = Variable(index(0))
    with loop(0, blocks.count, carrying=[reach]) as block:
        outputs = blocks.outputs_of(block)
        window = step.axis.footprint(outputs // channels)
        by_tap = [
            window.index(tap) * channels + outputs % channels for tap in range(known(step.taps))
        ]
        for tap, each in enumerate(by_tap):
            indices.store(place(block, tap), each)
        for tap, each in enumerate([] if step.is_selection else window.weights(known(step.taps))):
            weights.store(place(block, tap), each)
        low, high = vectors.reduced("minsi", by_tap[0]), vectors.reduced("maxsi", by_tap[-1])
        lowest.store(block, vectors.from_lanes([low]))
        reach.value = maximum(reach.value, (high - low).to_index())
    table = BlockTable(
        step,
        lambda block: lowest.scalar(block).to_index(),
        lambda block, tap, lane: indices.scalar(place(block, tap) + lane).to_index(),
        lambda block, tap: indices.load(place(block, tap), BLOCK),
        lambda block, tap: weights.load(place(block, tap), BLOCK),
    )
    return table, reach.value
