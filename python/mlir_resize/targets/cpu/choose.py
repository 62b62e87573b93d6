"""Picks a kernel: every legal pair of a form and an order is costed, and the cheapest wins."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from mlir_resize.targets.cpu.forms import RowForm, copy, dot, lookup, shuffle
from mlir_resize.targets.cpu.layout import Extent, Layout
from mlir_resize.targets.cpu.rows import MAX_UNROLLED_TAPS
from mlir_resize.targets.cpu.schedule import SLACK, Schedule
from mlir_resize.targets.cpu.tiles import Tiling, cut
from mlir_resize.targets.plan import Steps
from resize_core.arithmetic import is_known
from resize_core.failure import MatchFailure
from resize_core.spec import Resize
from resize_core.steps import needs_rounding_between

# IREE allows 32 KiB. Less leaves room in the L1 cache for the rows that stream through it.
_STACK_BYTES = 24 * 1024
# Wider rows are cut even if they need no stack, so that threads can share one long signal.
_WIDEST_TILE = 2**14
_MAX_RUN_TIME_TAPS = 8
_MAX_BLENDED_AXES = 3


def choose(resize: Resize, steps: Steps, lanes: int) -> tuple[Schedule, tuple[str, ...]]:
    """Also says why each other form lost."""
    layout = Layout.of(resize, steps, lanes)
    _check(resize, steps, layout)
    model = _Model(resize, steps, layout, lanes)
    best: dict[str, Schedule] = {}
    declined = []
    for name, plan in model.forms().items():
        try:
            best[name] = model.best_schedule(plan())
        except MatchFailure as failure:
            declined.append(f"{name}: {failure}")
    if not best:
        raise MatchFailure("; ".join(declined))
    chosen = min(best.values(), key=lambda schedule: schedule.cost)
    declined += [
        f"{name}: estimated {schedule.cost / chosen.cost:.1f}x the instructions"
        for name, schedule in best.items()
        if schedule is not chosen
    ]
    return chosen, tuple(declined)


def _check(resize: Resize, steps: Steps, layout: Layout) -> None:
    element = resize.element
    moves_only = all(step.is_selection and step.table for step in steps)
    if element.kind == "bool" or element.bits == 64:
        raise MatchFailure(f"IREE may change how it stores {element.name}")
    if element.precision is not np.float32 and not moves_only:
        raise MatchFailure(f"{element.name} is interpolated in f64")
    for step in steps:
        if step.table is None and not (is_known(step.taps) and step.taps <= _MAX_RUN_TIME_TAPS):
            raise MatchFailure(f"axis {step.dimension} has a wide filter of run-time weights")
    if sum(extent.taps > 1 for extent in (*layout.planes, layout.rows)) > _MAX_BLENDED_AXES:
        raise MatchFailure(f"it blends along more than {_MAX_BLENDED_AXES + 1} axes")


def lanes_for(resize: Resize, steps: Steps, lanes: int) -> int:
    """Nearest moves elements as they are stored, so more of them fit a register."""
    moves_only = all(step.is_selection for step in steps)
    return lanes * 32 // resize.element.bits if moves_only else lanes


class _Model:
    """Counts vector instructions per element of the output."""

    def __init__(self, resize: Resize, steps: Steps, layout: Layout, lanes: int) -> None:
        self._layout, self._element, self._float_lanes = layout, resize.element, lanes
        self._lanes = lanes_for(resize, steps, lanes)
        self._bytes = 4 * lanes // self._lanes
        self._rounds = needs_rounding_between(resize, steps)
        self._load = 1 if resize.element.bits == 8 * self._bytes else 3
        self._plane_taps = math.prod(extent.taps for extent in layout.planes)

    def forms(self) -> dict[str, Callable[[], RowForm]]:
        layout, lanes, element = self._layout, self._lanes, self._element
        if layout.pixels.step is None:
            return {"copy": partial(copy.plan, layout, lanes)}
        too_wide = is_known(layout.out_width) and layout.out_width > self._widest(True, False)
        return {
            "shuffle": partial(shuffle.plan, layout, lanes, element, too_wide),
            "lookup": partial(lookup.plan, layout, partial(self._widest, True, False)),
            "dot": partial(dot.plan, layout, lanes, element),
        }

    def best_schedule(self, form: RowForm) -> Schedule:
        reason = "no order rounds between the passes as the framework does"
        orders = sorted(self._orders(form), key=lambda order: self._cost(form, *order))
        for caches, stages in orders:
            try:
                tiling = self._tiling(form, caches, stages)
            except MatchFailure as failure:
                reason = str(failure)
                continue
            cost = self._cost(form, caches, stages)
            return Schedule(form, tiling, self._float_lanes, caches, stages, cost)
        raise MatchFailure(reason)

    def _orders(self, form: RowForm) -> Iterator[tuple[bool, bool]]:
        layout = self._layout
        resamples = layout.pixels.step is not None
        for caches, stages in product((False, True), repeat=2):
            blended = [*layout.planes, *[layout.rows] * (not caches)]
            taps = math.prod(extent.taps for extent in blended)
            if form.stack_per_output and not caches:
                continue
            if stages and (form.cuts is None or not resamples):
                continue
            # Blending at each load would repeat a loop, or much code, at every one of them.
            if not stages and (form.overrun or (form.cuts is not None and resamples and taps > MAX_UNROLLED_TAPS)):
                continue
            # The framework goes from the last axis to the first.
            sums = any(extent.step and not extent.step.is_selection for extent in blended)
            if self._rounds and sums and (resamples or caches):
                continue
            yield caches, stages

    def _cost(self, form: RowForm, caches: bool, stages: bool) -> float:
        rows = self._layout.rows
        load = self._load * self._plane_taps * (1 if caches else rows.taps)
        row = form.work + form.loads * (1 if stages else load)
        if stages:
            row += (load + 1) / self._lanes / _growth(self._layout.pixels)
        if not caches:
            return row
        rows_read = min(1 / _growth(rows), rows.taps)
        return rows_read * (row + 1 / self._lanes) + (rows.taps + 1) / self._lanes

    def _widest(self, caches: bool, stages: bool, stack_per_output: int = 0) -> int:
        cached = self._layout.rows.taps * self._bytes if caches else 0
        room = (_STACK_BYTES * 2 // 3 if stages else _STACK_BYTES) - 2 * SLACK * cached
        return max(min(room // max(cached + stack_per_output, 1), _WIDEST_TILE), 0)

    def _tiling(self, form: RowForm, caches: bool, stages: bool) -> Tiling:
        widest = self._widest(caches, stages, form.stack_per_output)
        staged = (_STACK_BYTES // 2 if caches else _STACK_BYTES) // self._bytes - form.overrun
        if widest < SLACK or (stages and staged < SLACK):
            raise MatchFailure("its filter is too wide for a workgroup's stack")
        if form.cuts is None:
            return Tiling(widest)
        margin = max(self._lanes, 4 * lookup.BLOCK)
        return cut(self._layout, form.cuts, margin, widest, staged if stages else None)


def _growth(extent: Extent) -> float:
    return extent.step.growth if extent.step else 1
