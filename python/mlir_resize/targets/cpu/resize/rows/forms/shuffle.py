"""A row as constant shuffles.

A short row is written out in full. A long one needs a period: its middle is then a loop,
 between a head and a tail that are written out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlir_resize.builder.control import branch, loop
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.sweep import Load, Span, Store
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.rows.forms import (
    Resample,
    RowForm,
    blocks,
    constant_step,
    per_element,
)
from mlir_resize.targets.cpu.resize.rows.forms.shuffles import Shuffles, fits, may_fit
from mlir_resize.targets.cpu.resize.schedule import Problem
from mlir_resize.targets.cpu.resize.tiles import Tile
from resize_core.failure import MatchFailure
from resize_core.periods import find_period
from resize_core.quantities import ceil_div, equal, known, maximum, minimum
from resize_core.steps import StaticStep

_MAX_PERIOD = 1024


@dataclass(frozen=True)
class ShuffleLoop:
    """Shuffles that hold again every `size` outputs and `advance` inputs."""

    body: Shuffles
    first: int
    size: int
    advance: int
    stop: int
    """The output at which the table stops repeating."""

    def emit(self, iterations: Span, load: Load, store: Store) -> None:
        with loop(iterations.start, iterations.stop) as count:
            self.body.emit(load, store, count * self.advance, count * self.size)


def plan(problem: Problem) -> RowForm:
    layout, lanes, step = problem.layout, problem.lanes, constant_step(problem.layout)
    width, written_out = known(layout.out_width), partial(_written_out, problem, step)
    is_long = (
        ceil_div(max(width * step.taps, known(layout.in_width)), lanes) > costs.UNROLLED_SHUFFLES
    )
    # Only a row with a loop can be cut into tiles.
    middle = find_loop(step, problem) if is_long or width > problem.widest_tile(True) else None
    if middle and (form := _rolled(layout, middle, lanes, written_out)):
        return form
    if may_fit(width, step.taps, lanes) and fits(whole := written_out(0, width)):
        return whole.as_form("shuffle", width)
    raise MatchFailure("the row is too long to write out, and does not repeat soon enough")


def find_loop(step: StaticStep, problem: Problem, unroll: int = 1) -> ShuffleLoop | None:
    channels, machine, lanes = problem.layout.channels, problem.machine, problem.lanes
    found = find_period(step, problem.arithmetic.element, _MAX_PERIOD)
    if found is None:
        return None
    pixel, run = found
    start, period, stride = pixel * channels, run.period * channels, run.stride * channels
    # Whole vectors are best. Where that takes too many, the last one overlaps.
    size = math.lcm(period, lanes)
    size *= unroll if size == lanes else 1
    if size // lanes * step.taps > costs.UNROLLED_SHUFFLES:
        size = period * ceil_div(4 * lanes, period)
    if not may_fit(size, step.taps, lanes):
        return None

    # It starts on a whole vector, once no tap lies before the row.
    stop = start + run.length * channels
    for first in range(ceil_div(start, lanes) * lanes, stop, lanes):
        outputs = blocks(first, first + size, lanes, first + size)
        repeat, phase = np.divmod(outputs - start, period)
        indices, weights = per_element(run.phases, channels, phase)
        indices = indices + repeat[..., None] * stride
        if indices.min() >= 0:
            body = Shuffles.of(outputs, indices, weights, machine, lanes, None)
            return ShuffleLoop(body, first, size, size // period * stride, stop)
    return None


def _rolled(
    layout: RowLayout, middle: ShuffleLoop, lanes: int, written_out: Callable[[int, int], Shuffles]
) -> RowForm | None:
    width, body, first, size = known(layout.out_width), middle.body, middle.first, middle.size
    room = known(layout.in_width) - int(body.sources.max()) - body.lanes
    repeats = min((middle.stop - first) // size, room // max(middle.advance, 1) + 1)
    stop = first + repeats * size
    if repeats < 2 or not may_fit(width - stop + first, layout.pixels.taps, lanes):
        return None
    head = written_out(0, first) if first else None
    tail = written_out(stop, width) if stop < width else None
    parts = [part for part in (head, body, tail) if part]
    if not fits(*parts):
        return None

    def prepare(_: RowLayout, tile: Tile) -> Resample:
        span = tile.outputs
        start = (maximum(span.start, first) - first) // size
        iterations = Span(start, minimum((span.stop - first) // size, repeats))

        def resample(load: Load, store: Store) -> None:
            if head:
                branch(equal(span.start, 0), partial(head.emit, load, store))
            middle.emit(iterations, load, store)
            if tail:
                branch(equal(span.stop, width), partial(tail.emit, load, store))

        return resample

    return replace(
        body.as_form("shuffle loop", size),
        prepare=prepare,
        cuts=range(first + size, stop, size),
        load_sites=sum(part.loads for part in parts),
    )


def _written_out(problem: Problem, step: StaticStep, start: int, stop: int) -> Shuffles:
    layout, lanes = problem.layout, problem.lanes
    outputs = blocks(start, stop, lanes, known(layout.out_width))
    taps = per_element(step.table, layout.channels, outputs)
    return Shuffles.of(outputs, *taps, problem.machine, lanes, known(layout.in_width))
