"""A row as constant shuffles.

A short row is written out in full. A long one needs a period: its middle is then a loop over one
stretch, between a head and a tail that are written out.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlir_resize.builder.control import branch, loop
from mlir_resize.targets.cpu.forms import Resample, RowForm, blocks, per_element
from mlir_resize.targets.cpu.forms.stretch import Stretch, fits, may_fit
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.sweep import Load, Store
from mlir_resize.targets.cpu.tiles import Tile
from resize_core.arithmetic import ceil_div, equal, maximum, minimum
from resize_core.elements import Element
from resize_core.failure import MatchFailure
from resize_core.periods import find_period
from resize_core.tables import Table

# A row of more shuffles than this gets a loop if it can.
_FEW_SHUFFLES = 64
_MAX_PERIOD = 1024


@dataclass(frozen=True)
class _Rolled:
    head: Stretch | None
    body: Stretch
    tail: Stretch | None
    starts: range
    """The first output of each iteration."""
    advance: int
    """Inputs per iteration."""

    def prepare(self, layout: Layout, tile: Tile) -> Resample:
        first, step, span = self.starts.start, self.starts.step, tile.outputs

        def resample(load: Load, store: Store) -> None:
            if self.head:
                branch(equal(span.start, 0), partial(self.head.emit, load, store))
            start = (maximum(span.start, first) - first) // step
            stop = minimum((span.stop - first) // step, len(self.starts))
            with loop(start, stop) as count:
                self.body.emit(load, store, count * self.advance, count * step)
            if self.tail:
                branch(equal(span.stop, layout.out_width), partial(self.tail.emit, load, store))

        return resample


def plan(layout: Layout, lanes: int, element: Element, prefers_tiles: bool) -> RowForm:
    step = layout.pixels.step
    assert step is not None
    if step.table is None:
        raise MatchFailure("the row's table is known only at run time")
    width = layout.out_width
    is_long = ceil_div(max(width * step.taps, layout.in_width), lanes) > _FEW_SHUFFLES
    if (is_long or prefers_tiles) and (rolled := _roll(layout, step.table, lanes, element)):
        form = rolled.body.as_form("shuffle loop", rolled.starts.step)
        load_sites = sum(part.loads for part in (rolled.head, rolled.body, rolled.tail) if part)
        return replace(form, prepare=rolled.prepare, cuts=rolled.starts[1:], load_sites=load_sites)
    if may_fit(width, step.taps, lanes):
        whole = _written_out(layout, step.table, lanes, 0, width)
        if fits(whole):
            return whole.as_form("shuffle", width)
    raise MatchFailure("the row is too long to write out, and does not repeat soon enough")


def _written_out(layout: Layout, table: Table, lanes: int, start: int, stop: int) -> Stretch:
    outputs = blocks(start, stop, lanes, layout.out_width)
    indices, weights = per_element(table, layout.channels, outputs)
    return Stretch.of(outputs, indices, weights, lanes, layout.in_width)


def _roll(layout: Layout, table: Table, lanes: int, element: Element) -> _Rolled | None:
    assert layout.pixels.step is not None
    found = find_period(layout.pixels.step, element, _MAX_PERIOD)
    if found is None:
        return None
    pixel, run = found
    channels, width = layout.channels, layout.out_width
    start, period, stride = pixel * channels, run.period * channels, run.stride * channels
    # Whole vectors are best. Where that takes too many, the last one overlaps.
    size = math.lcm(period, lanes)
    if size // lanes * table.taps > _FEW_SHUFFLES:
        size = period * ceil_div(4 * lanes, period)
    if not may_fit(size, table.taps, lanes):
        return None

    # The head is whole vectors, and lasts until no tap of the loop lies before the row.
    for first in range(ceil_div(start, lanes) * lanes, width, lanes):
        outputs = blocks(first, first + size, lanes, first + size)
        repeat, phase = np.divmod(outputs - start, period)
        indices, weights = per_element(run.phases, channels, phase)
        indices = indices + repeat[..., None] * stride
        if indices.min() >= 0:
            break
    else:
        return None
    body, advance = Stretch.of(outputs, indices, weights, lanes, None), size // period * stride
    room = layout.in_width - int(body.sources.max()) - body.lanes
    repeats = min((start + run.length * channels - first) // size, room // max(advance, 1) + 1)
    stop = first + repeats * size
    if repeats < 2 or not may_fit(width - stop + first, table.taps, lanes):
        return None
    head, tail = (
        _written_out(layout, table, lanes, *ends) if ends[0] < ends[1] else None
        for ends in ((0, first), (stop, width))
    )
    if not fits(*filter(None, (head, body, tail))):
        return None
    return _Rolled(head, body, tail, range(first, stop, size), advance)
