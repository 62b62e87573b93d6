"""Picks the schedule of a convolution by its estimated time."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.convolution.schedule import Schedule, Scratch, Tiling
from mlir_resize.targets.cpu.machine import Machine
from resize_core import phases
from resize_core.convolutions import Convolution
from resize_core.failure import MatchFailure
from resize_core.quantities import ceil_div, is_int, known

MAX_STEP = 32
"""The largest stride, times the block of a shuffle. The code for a row grows with it."""
MAX_TAPS = 4096
"""A workgroup keeps the distance of each on its stack."""
MAX_SCRATCH = 2**24
"""The most floats of memory that a thread may need."""


def best_schedule(
    convolution: Convolution, machine: Machine, has_fixed_weights: bool, is_direct: bool = False
) -> Schedule:
    if max(each.stride for each in convolution.taps) * convolution.shuffle.block > MAX_STEP:
        raise MatchFailure(f"its stride is over the kernel's limit of {MAX_STEP}")
    if math.prod(each.count for each in convolution.taps) > MAX_TAPS:
        raise MatchFailure(f"its taps are over the kernel's limit of {MAX_TAPS}")
    schedule = _cheapest(_typical(convolution), machine, has_fixed_weights, is_direct)
    if Scratch.of(schedule, Tiling(schedule, convolution)).size > MAX_SCRATCH:
        raise MatchFailure("one tile of it would not fit a thread's memory")
    return schedule


def estimate(convolution: Convolution, machine: Machine, has_fixed_weights: bool) -> float:
    """The cycles of the best schedule, for static lengths."""
    schedule = best_schedule(convolution, machine, has_fixed_weights)
    return _cycles(schedule, convolution, has_fixed_weights)


def _typical(convolution: Convolution) -> Convolution:
    """The convolution with a guess for each length that is known only at run time."""
    guess = costs.TYPICAL_LENGTHS[len(convolution.taps)]
    batch, channels, *lengths = convolution.out_shape
    shape = (batch if is_int(batch) else 1, channels, *(n if is_int(n) else guess for n in lengths))
    firsts = tuple(first if is_int(first) else 0 for first in convolution.firsts)
    return replace(convolution, in_shape=shape[:1], out_shape=shape, firsts=firsts)


@lru_cache(256)
def _cheapest(
    convolution: Convolution, machine: Machine, has_fixed_weights: bool, is_direct: bool
) -> Schedule:
    schedules = _schedules(convolution, machine)
    schedules = (each for each in schedules if not (is_direct and each.is_winograd))
    return min(schedules, key=lambda each: _cycles(each, convolution, has_fixed_weights))


def _schedules(convolution: Convolution, machine: Machine) -> Iterator[Schedule]:
    direct = list(map(phases.direct, convolution.taps))
    # A third axis of Winograd's would save less than its transforms cost.
    by_axis = [[each] for each in direct[:-2]]
    by_axis += [[each, *filter(None, [phases.winograd(each)])] for each in direct[-2:]]
    channels, lanes = (convolution.inputs, convolution.outputs), machine.lanes()
    for picked, (rows, vectors) in product(product(*by_axis), costs.SUMS[machine.registers]):
        axes = tuple(phases.shuffled(each, convolution.shuffle.block) for each in picked)
        floats = convolution.inputs * math.prod(len(each.planes) for each in axes)
        floats += convolution.outputs * math.prod(len(each.products) for each in axes)
        fitting = min(costs.TILE_FLOATS // floats, costs.MOST_POSITIONS)
        for share in costs.TILE_SHARES:
            positions = int(max(fitting, costs.FEWEST_VECTORS * lanes) * share)
            yield Schedule(axes, *channels, lanes, rows, vectors, positions)


def _cycles(schedule: Schedule, convolution: Convolution, has_fixed_weights: bool) -> float:
    tiling, lanes = Tiling(schedule, convolution), schedule.lanes
    blocks = sum(map(schedule.blocks, schedule.bundles))
    taps = sum(schedule.blocks(each) * len(each.reads) for each in schedule.bundles)
    steps = taps * schedule.inputs

    def multiplying(vectors: int) -> float:
        sums = schedule.block * vectors
        loads = schedule.block + costs.UNALIGNED_LOAD * vectors
        step = max(sums / costs.FMAS_PER_CYCLE, loads / costs.LOADS_PER_CYCLE, costs.FMA_LATENCY)
        return steps * step + taps * costs.TAP_START + blocks * (sums + costs.SUMS_START)

    def passing(rows: int, length: int, per_vector: float) -> float:
        return rows * (ceil_div(length, lanes) * per_vector + costs.PASS_ROW_START)

    whole, rest = divmod(ceil_div(known(tiling.span(tiling.sizes)), lanes), schedule.vectors)
    tile = whole * multiplying(schedule.vectors) + rest * multiplying(1)
    tile += steps * schedule.block * costs.WEIGHT_FETCH

    (*outer, last), (*rows, width) = schedule.phases, map(known, tiling.extents)
    in_rows = math.prod(
        (n - 1) * each.step + each.window for n, each in zip(rows, outer, strict=True)
    )
    staging = passing(in_rows, width * last.step, costs.COPY)
    if not schedule.keeps_input:
        plane_rows = math.prod(rows) * math.prod(schedule.plane_counts[:-1])
        staging += passing(plane_rows, width, costs.TRANSFORM * len(last.planes))
    *rows, width = map(known, tiling.sizes)
    out_rows = math.prod(n * len(each.outputs) for n, each in zip(rows, outer, strict=True))
    finishing = passing(out_rows, width * len(last.outputs), costs.COPY)
    if (terms := math.prod(len(each.outputs[0]) for each in outer)) * len(last.products) > 1:
        finishing += passing(out_rows, width, len(last.products) * (1 + terms / 2))
    tile += schedule.inputs * staging + schedule.outputs * finishing

    mixed = math.prod(
        max(len(tap.weights) for one in each.products for tap in one.taps)
        for each in schedule.phases
    )
    packing = steps * schedule.block * convolution.groups * mixed * costs.PACKING
    return known(math.prod(tiling.parallel)) * tile + (0 if has_fixed_weights else packing)
