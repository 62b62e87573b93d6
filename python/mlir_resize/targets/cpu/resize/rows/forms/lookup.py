"""The table as data, for rows that never repeat.

Where a block of outputs reads from a few neighbouring vectors, each tap is a permutation of those.
Otherwise its elements are fetched one by one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlir_resize.builder import vectors
from mlir_resize.builder.control import loop
from mlir_resize.builder.tensors import Tensor, entry
from mlir_resize.builder.value import Value
from mlir_resize.targets.cpu.frame.sweep import Load, Store
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.rows.forms import (
    Resample,
    RowForm,
    blocks,
    constant_step,
    per_element,
)
from mlir_resize.targets.cpu.resize.schedule import Problem
from mlir_resize.targets.cpu.resize.tiles import Tile
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, ceil_div, equal, known, minimum, select
from resize_core.steps import Step
from resize_core.tables import Array

BLOCK = 8
"""The widest permutation that AVX2 has. Wider ones would go through memory there."""
MAX_VECTORS = 4
MAX_TAPS = 8


@dataclass(frozen=True)
class BlockTable:
    """Looks up, by block, its lowest index and then by tap its indices and weights."""

    step: Step
    lowest: Callable[[Quantity], Quantity]
    index: Callable[[Quantity, int, int], Quantity]
    """Gives the index of one lane."""
    indices: Callable[[Quantity, int], Value]
    weights: Callable[[Quantity, int], Value]

    def resample(self, block: Quantity, count: int, width: Quantity, load: Load) -> Value:
        """Permutes `count` vectors of a row of this width or, with none, fetches elements."""
        if count:
            base = minimum(self.lowest(block), width - count * BLOCK)
            # LLVM splits only powers of two well, and each load costs a prefetch.
            sizes = [2 * BLOCK] * (count // 2) + [BLOCK] * (count % 2)
            loaded = [load(base + 2 * BLOCK * n, size) for n, size in enumerate(sizes)]
            window = [vectors.part(loaded[n // 2], n % 2 * BLOCK, BLOCK) for n in range(count)]
        terms = []
        for tap in range(known(self.step.taps)):
            if count:
                picked = _permuted(window, self.indices(block, tap) - base)
            else:
                elements = [load(self.index(block, tap, lane), 1) for lane in range(BLOCK)]
                picked = vectors.from_lanes([vectors.lane(each, 0) for each in elements])
            terms.append(picked if self.step.is_selection else picked * self.weights(block, tap))
        total: Value = sum(terms[1:], terms[0])
        if self.step.table and self.step.table.has_empty_rows:
            total = select(equal(self.weights(block, 0), 0), 0, total)
        return total


def costs(taps: int, count: int) -> tuple[float, float]:
    """A `RowForm`'s loads and work."""
    loads, work = (count, taps * (2 + 2 * count)) if count else (BLOCK * taps, BLOCK * taps)
    return loads / BLOCK, (work + 2) / BLOCK


def plan(problem: Problem) -> RowForm:
    layout, step = problem.layout, constant_step(problem.layout)
    width = known(layout.out_width)
    if step.taps > MAX_TAPS:
        raise MatchFailure(f"{step.taps} taps are more than {MAX_TAPS}")
    if width < BLOCK:
        raise MatchFailure("the row is shorter than a vector")
    by_lane = per_element(step.table, layout.channels, blocks(0, width, BLOCK, width))
    indices, weights = (array.swapaxes(1, 2) for array in by_lane)
    count = ceil_div(int(np.ptp(indices, axis=(1, 2)).max()) + 1, BLOCK)
    count = count if count <= MAX_VECTORS and count * BLOCK <= layout.in_width else 0

    def read(array: Array, block: Quantity, tap: int) -> Value:
        return vectors.read(Tensor.of(array), (block, tap, 0), BLOCK)

    table = BlockTable(
        step,
        partial(entry, indices.min(axis=(1, 2))),
        partial(entry, indices),
        partial(read, indices.astype(np.int32)),
        partial(read, weights.astype(np.float32)),
    )

    def prepare(_: RowLayout, tile: Tile) -> Resample:
        def resample(load: Load, store: Store) -> None:
            with loop(tile.outputs.start // BLOCK, ceil_div(tile.outputs.stop, BLOCK)) as block:
                total = table.resample(block, count, layout.in_width, load)
                store(minimum(block * BLOCK, width - BLOCK), total)

        return resample

    cuts = range(2 * BLOCK, width - 2 * BLOCK + 1, 2 * BLOCK)
    return RowForm("lookup", prepare, *costs(step.taps, count), cuts)


def _permuted(window: Sequence[Value], offsets: Value) -> Value:
    within = offsets & (BLOCK - 1) if len(window) > 1 else offsets
    result = vectors.permute(window[0], within)
    for number, vector in enumerate(window[1:], start=1):
        result = select(offsets >= number * BLOCK, vectors.permute(vector, within), result)
    return result
