"""A row as constant shuffles.

A short row is written out in full. A long one needs a period: its middle is then a loop over one
stretch, between a head and a tail that are written out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlir_resize.builder.control import branch, loop
from mlir_resize.targets.cpu.forms import Resample, RowForm, blocks, per_element
from mlir_resize.targets.cpu.forms.stretch import Stretch, fits, may_fit
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.sweep import Load, Span, Store
from mlir_resize.targets.cpu.tiles import Tile
from resize_core.elements import Element
from resize_core.failure import MatchFailure
from resize_core.periods import find_period
from resize_core.quantities import ceil_div, equal, known, maximum, minimum
from resize_core.steps import StaticStep

# A row of more shuffles than this gets a loop if it can.
_FEW_SHUFFLES = 64
_MAX_PERIOD = 1024


@dataclass(frozen=True)
class Cycle:
    """A stretch that holds again every `size` outputs and `advance` inputs."""

    body: Stretch
    first: int
    size: int
    advance: int
    stop: int
    """The output at which the table stops repeating."""

    def emit(self, iterations: Span, load: Load, store: Store) -> None:
        with loop(iterations.start, iterations.stop) as count:
            self.body.emit(load, store, count * self.advance, count * self.size)


def plan(
    layout: Layout,
    step: StaticStep,
    machine: Machine,
    lanes: int,
    element: Element,
    prefers_tiles: bool,
) -> RowForm:
    width, written_out = (
        known(layout.out_width),
        partial(_written_out, layout, step, machine, lanes),
    )
    is_long = ceil_div(max(width * step.taps, layout.in_width), lanes) > _FEW_SHUFFLES
    cycle = (
        find_cycle(step, layout.channels, machine, lanes, element)
        if is_long or prefers_tiles
        else None
    )
    if cycle and (form := _rolled(layout, cycle, lanes, written_out)):
        return form
    if may_fit(width, step.taps, lanes) and fits(whole := written_out(0, width)):
        return whole.as_form("shuffle", width)
    raise MatchFailure("the row is too long to write out, and does not repeat soon enough")


def find_cycle(
    step: StaticStep, channels: int, machine: Machine, lanes: int, element: Element, unroll: int = 1
) -> Cycle | None:
    found = find_period(step, element, _MAX_PERIOD)
    if found is None:
        return None
    pixel, run = found
    start, period, stride = pixel * channels, run.period * channels, run.stride * channels
    # Whole vectors are best. Where that takes too many, the last one overlaps.
    size = math.lcm(period, lanes)
    size *= unroll if size == lanes else 1
    if size // lanes * step.taps > _FEW_SHUFFLES:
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
            body = Stretch.of(outputs, indices, weights, machine, lanes, None)
            return Cycle(body, first, size, size // period * stride, stop)
    return None


def _rolled(
    layout: Layout, cycle: Cycle, lanes: int, written_out: Callable[[int, int], Stretch]
) -> RowForm | None:
    width, body, first, size = known(layout.out_width), cycle.body, cycle.first, cycle.size
    room = layout.in_width - int(body.sources.max()) - body.lanes
    repeats = min((cycle.stop - first) // size, room // max(cycle.advance, 1) + 1)
    stop = first + repeats * size
    if repeats < 2 or not may_fit(width - stop + first, layout.pixels.taps, lanes):
        return None
    head = written_out(0, first) if first else None
    tail = written_out(stop, width) if stop < width else None
    parts = [part for part in (head, body, tail) if part]
    if not fits(*parts):
        return None

    def prepare(_: Layout, tile: Tile) -> Resample:
        span = tile.outputs
        start = (maximum(span.start, first) - first) // size
        iterations = Span(start, minimum((span.stop - first) // size, repeats))

        def resample(load: Load, store: Store) -> None:
            if head:
                branch(equal(span.start, 0), partial(head.emit, load, store))
            cycle.emit(iterations, load, store)
            if tail:
                branch(equal(span.stop, width), partial(tail.emit, load, store))

        return resample

    return replace(
        body.as_form("shuffle loop", size),
        prepare=prepare,
        cuts=range(first + size, stop, size),
        load_sites=sum(part.loads for part in parts),
    )


def _written_out(
    layout: Layout, step: StaticStep, machine: Machine, lanes: int, start: int, stop: int
) -> Stretch:
    outputs = blocks(start, stop, lanes, known(layout.out_width))
    return Stretch.of(
        outputs,
        *per_element(step.table, layout.channels, outputs),
        machine,
        lanes,
        known(layout.in_width),
    )
