"""The matrix products of one tile. Nearly all of a convolution's time is in the loop of `_sums`."""

import math
from functools import partial

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import entry
from mlir_resize.builder.value import coerce, float_type, int_type, vector_type
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.convolution.schedule import Tile, dot, strides
from mlir_resize.targets.cpu.convolution.stage import Workspace
from mlir_resize.targets.cpu.microkernel import Microkernel
from resize_core.quantities import Quantity, ceil_div


class Multiplier:
    def __init__(self, space: Workspace, weights: Buffer, bias: Buffer | None) -> None:
        self._space, self._weights, self._bias = space, weights, bias
        schedule, bundles = space.schedule, space.schedule.bundles
        self._taps = np.array([len(each.reads) for each in bundles])
        self._blocks = np.array(list(map(schedule.blocks, bundles)))
        self._distances = self._tap_distances()
        spare, targets = math.prod(schedule.product_counts) * schedule.outputs, []
        for bundle in bundles:
            products = np.array(bundle.products) @ np.array(strides(schedule.product_counts))
            rows = (products[:, None] * schedule.outputs + np.arange(schedule.outputs)).ravel()
            targets += [*rows, *[spare] * (-len(rows) % schedule.block)]
        self._targets = np.array(targets) * space.layout.sum_pitch + space.layout.sums

    def _tap_distances(self) -> Buffer:
        """How far each tap lies from its position. That depends on the tile's run-time width."""
        space, schedule = self._space, self._space.schedule
        reads = np.array([read for bundle in schedule.bundles for read in bundle.reads])
        planes = reads[..., 0] @ np.array(strides(schedule.plane_counts))
        starts = planes * schedule.inputs * space.layout.plane_pitch
        distances = Buffer.on_stack(len(reads), int_type(32))
        with loop(0, len(reads)) as tap:
            shifts = [entry(each, tap) for each in reads[..., 1].T]
            distances.store_scalar(tap, entry(starts, tap) + dot(shifts, space.tiling.strides))
        return distances

    def emit(self, tile: Tile) -> None:
        schedule = self._space.schedule
        lanes, per_tap = schedule.lanes, schedule.inputs * schedule.block
        count = ceil_div(self._space.tiling.span(tile.counts), lanes)
        whole = count // schedule.vectors * schedule.vectors
        steps = self._taps * self._blocks
        with loop(0, len(self._taps)) as bundle:

            def before(counts: np.ndarray) -> Quantity:
                return entry(np.cumsum(counts) - counts, bundle)

            taps, first_tap = entry(self._taps, bundle), before(self._taps)
            weights = self._weights.at((tile.group * int(steps.sum()) + before(steps)) * per_tap)
            first_block, blocks = before(self._blocks), entry(self._blocks, bundle)
            for start, stop, vectors in ((0, whole, schedule.vectors), (whole, count, 1)):
                with loop(start, stop, vectors) as vector, loop(0, blocks) as block:
                    sums = partial(self._sums, tile, (first_block + block) * schedule.block)
                    own = weights.at(block * taps * per_tap)
                    sums(own, first_tap, taps, vector * lanes, vectors)

    def _sums(
        self,
        tile: Tile,
        first_row: Quantity,
        weights: Buffer,
        first_tap: Quantity,
        taps: Quantity,
        position: Quantity,
        vectors: int,
    ) -> None:
        schedule, memory = self._space.schedule, self._space.memory
        rows, lanes, pitch = schedule.block, schedule.lanes, self._space.layout.plane_pitch
        type_, first_bias = vector_type(lanes, float_type()), tile.group * len(self._targets)
        starts = [
            coerce(self._bias.scalar(first_bias + first_row + row) if self._bias else 0, type_)
            for row in range(rows)
        ]
        sums = [[Variable(each) for _ in range(vectors)] for each in starts]

        def step(inputs: Buffer, factors: Buffer) -> None:
            Microkernel(lanes, rows, vectors).step(sums, inputs, factors.scalar)

        carried = [each for row in sums for each in row]
        unroll = min(costs.UNROLLED_CHANNELS, schedule.inputs)
        rest = schedule.inputs - schedule.inputs % unroll
        with loop(0, taps, carrying=carried) as tap:
            inputs = memory.at(position + self._distances.scalar(first_tap + tap).to_index())
            factors = weights.at(tap * (schedule.inputs * rows))
            with loop(0, rest, unroll, carrying=carried) as channel:
                here, own = inputs.at(channel * pitch), factors.at(channel * rows)
                for n in range(unroll):
                    step(here.at(n * pitch), own.at(n * rows))
            for n in range(rest, schedule.inputs):
                step(inputs.at(n * pitch), factors.at(n * rows))
        for row in range(rows):
            target = memory.at(entry(self._targets, first_row + row) + position)
            for n in range(vectors):
                target.store(n * lanes, sums[row][n].value)
