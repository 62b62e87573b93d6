"""Picks a kernel: every legal pair of a form and an order is costed, and the cheapest wins."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlir_resize.targets.cpu.arithmetic import Arithmetic
from mlir_resize.targets.cpu.columns import plan as columns
from mlir_resize.targets.cpu.forms import (
    RowForm,
    computed,
    copy,
    dot,
    lookup,
    plane,
    shuffle,
)
from mlir_resize.targets.cpu.layout import MAX_UNROLLED_TAPS, Extent, Layout
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.schedule import ALIGNMENT, Order, RowSchedule, Schedule
from mlir_resize.targets.cpu.source import SourceCosts
from mlir_resize.targets.cpu.tiles import Room, Tiling, at_edges, cut
from mlir_resize.targets.plan import Steps
from resize_core.elements import Element
from resize_core.expressions import Resized
from resize_core.failure import MatchFailure
from resize_core.quantities import is_known, known

_MAX_FILTERED_AXES = 4
_MAX_LOAD_SITES = 192
_MAX_TAPS_BEFORE_LOOKUP = 4
# Scalar instructions to start a row, and to find its place in the cache.
_ROW_COST, _CACHED_ROW_COST = 4, 12

# Stores into memory hide a steady stream of other work, but not work that comes between bursts.
_BURST_COST = 0.45

_ORDERS = [Order(caches, stages) for caches in (False, True) for stages in (False, True)]


@dataclass(frozen=True)
class Result:
    """What the kernel does with a resize's result, as far as that bears on the choice."""

    may_fold: bool
    """Whether a plane may be seen as one row."""
    waits_for_stores: bool


def choose(
    term: Resized, steps: Steps, layout: Layout, machine: Machine, room: Room, result: Result
) -> tuple[Schedule, tuple[str, ...]]:
    """Also says why each other form lost."""
    _check(term.element, steps)
    source = SourceCosts.of(term, layout)
    model = _Model(layout, machine, Arithmetic.of(term.element, steps), source, room, result)
    nests: dict[str, Callable[[], Schedule]] = {
        **{name: partial(model.schedule, plan) for name, plan in model.forms().items()},
        "columns": partial(columns.plan, layout, machine, model.arithmetic, source, room),
    }
    found: dict[str, Schedule] = {}
    declined = []
    for name, plan in nests.items():
        try:
            found[name] = plan()
        except MatchFailure as failure:
            declined.append(f"{name}: {failure}")
    if not found:
        raise MatchFailure("; ".join(declined))
    chosen = min(found.values(), key=model.with_stalls)
    least = model.with_stalls(chosen)
    declined += [
        f"{name}: an estimated {model.with_stalls(schedule) / least:.1f}x the instructions"
        for name, schedule in found.items()
        if schedule is not chosen
    ]
    return chosen, tuple(declined)


def _check(element: Element, steps: Steps) -> None:
    if element.kind == "bool" or element.bits == 64:
        raise MatchFailure(f"IREE may change how it stores {element.name}")
    moves_only = all(step.is_selection and step.table for step in steps)
    if element.precision is not np.float32 and not moves_only:
        raise MatchFailure(f"{element.name} is interpolated in f64")
    if sum(not step.is_selection for step in steps) > _MAX_FILTERED_AXES:
        raise MatchFailure(f"it filters more than {_MAX_FILTERED_AXES} axes")


@dataclass(frozen=True)
class _Model:
    layout: Layout
    machine: Machine
    arithmetic: Arithmetic
    source: SourceCosts
    room: Room
    result: Result

    @property
    def _burst_cost(self) -> float:
        return _BURST_COST * self.result.waits_for_stores

    @property
    def lanes(self) -> int:
        return self.machine.lanes(self.arithmetic.working_bits)

    def forms(self) -> dict[str, Callable[[], RowForm]]:
        layout, machine, lanes = self.layout, self.machine, self.lanes
        element, step = self.arithmetic.element, layout.pixels.step
        if step is None:
            return {"copy": partial(copy.plan, layout, lanes)}
        if layout.pixels.has_wide_run_time_filter:
            return {}
        if step.table is None:
            return {"computed": partial(computed.plan, layout, step, machine, lanes, element)}
        too_wide = layout.out_width > self._widest(Order(caches_rows=True, stages=False))
        forms: dict[str, Callable[[], RowForm]] = {
            "shuffle": partial(shuffle.plan, layout, step, machine, lanes, element, too_wide),
            "lookup": partial(lookup.plan, layout, step),
            "dot": partial(dot.plan, layout, lanes, element),
        }
        if self.result.may_fold and layout.rows.step and not self.arithmetic.is_order_visible:
            forms["plane"] = partial(plane.plan, layout, machine, lanes)
        return forms

    def with_stalls(self, schedule: Schedule) -> float:
        """For choosing a nest. What to fuse is decided on instructions alone."""
        is_steady = isinstance(schedule, RowSchedule) and not schedule.order.caches_rows
        return schedule.cost + self._burst_cost * (not is_steady)

    def schedule(self, plan: Callable[[], RowForm]) -> RowSchedule:
        form = plan()
        layout = self.layout.with_rows_folded() if form.folds_rows else self.layout
        return replace(self, layout=layout)._in_best_order(form)

    def _in_best_order(self, form: RowForm) -> RowSchedule:
        reason = "it would blend too many rows at each load, or round the passes in another order"
        legal = [order for order in _ORDERS if self._allows(form, order)]
        legal.sort(key=lambda order: self._cost(form, order) + self._burst_cost * order.caches_rows)
        for order in legal:
            try:
                tiling = self._tiling(form, order)
            except MatchFailure as failure:
                reason = str(failure)
            else:
                cost = self._cost(form, order)
                return RowSchedule(
                    self.layout,
                    tiling,
                    self.machine,
                    self.arithmetic,
                    cost,
                    form,
                    order,
                    self.source.period,
                )
        raise MatchFailure(reason)

    def _blended_first(self, order: Order) -> list[Extent]:
        return [*self.layout.planes, *[self.layout.rows] * (not order.caches_rows)]

    def _allows(self, form: RowForm, order: Order) -> bool:
        if order.caches_rows and self.layout.rows.has_wide_run_time_filter:
            return False
        blended = self._blended_first(order)
        sums_first = any(extent.step and not extent.step.is_selection for extent in blended)
        # Rounding between passes makes the order visible: it is from the last axis to the first.
        if (
            sums_first
            and self.arithmetic.is_order_visible
            and (form.resamples or order.caches_rows)
        ):
            return False
        taps = math.prod(extent.taps for extent in blended)
        if form.resamples and form.cuts is None:
            # It fetches single elements, and a staged row would have no bound.
            most = _MAX_TAPS_BEFORE_LOOKUP if form.stack_per_output else 1
            return not order.stages and taps <= most
        if order.stages:
            return form.resamples
        # A wide blend at each of a form's many loads would be too much code.
        code = taps * form.load_sites * max(self.source.load / 2, 1)
        is_wide = taps > MAX_UNROLLED_TAPS or code > _MAX_LOAD_SITES
        return not form.overrun and not (form.resamples and is_wide)

    def _cost(self, form: RowForm, order: Order) -> float:
        """Instructions per element of the output."""
        layout, vector = self.layout, 1 / self.lanes
        converts = self.arithmetic.element.bits != self.arithmetic.working_bits
        load = (self.source.staged_load if order.stages else self.source.load) + 2 * converts
        load *= math.prod(each.taps for each in self._blended_first(order))
        row = form.work + form.loads * (1 if order.stages else load)
        if order.stages:
            row += (load + 1) * vector / layout.pixels.growth
        per_row = 1 / layout.out_width if is_known(layout.out_width) else 0
        if not order.caches_rows:
            return row + _ROW_COST * per_row
        rows_read = min(1 / layout.rows.growth, layout.rows.taps)
        recall = (layout.rows.taps + 0.25) * vector + _CACHED_ROW_COST * per_row
        return rows_read * (row + vector) + recall

    def _widest(self, order: Order, stack_per_output: int = 0) -> int:
        cached = self.layout.rows.taps * self.arithmetic.working_bits // 8 * order.caches_rows
        stack = self.room.stack_bytes
        left = (stack * 3 // 4 if order.stages else stack) - ALIGNMENT * cached
        return max(min(left // max(cached + stack_per_output, 1), self.room.widest), 0)

    def _tiling(self, form: RowForm, order: Order) -> Tiling:
        layout, room, widest = self.layout, self.room, self._widest(order, form.stack_per_output)
        shared = room.tiling(layout)
        if widest < (shared.widest if shared else ALIGNMENT):
            raise MatchFailure("its filter is too tall for a workgroup's stack")
        if form.cuts is None:
            return shared or Tiling(widest)
        stage_bytes = room.stack_bytes // (4 if order.caches_rows else 1)
        staged = stage_bytes * 8 // self.arithmetic.working_bits
        widest_input = staged - form.overrun if order.stages else math.inf
        # Forms load whole vectors, which can start before the first input that they need.
        margin = max(2 * self.lanes, lookup.BLOCK * lookup.MAX_VECTORS)
        tiled = partial(at_edges, layout, margin=margin, period=self.source.period)
        if (edges := room.edges(layout)) is None:
            return cut(known(layout.out_width), form.cuts, tiled, widest, widest_input)
        tiling = tiled(edges)
        if tiling.widest_input > widest_input or not all(int(e) in form.cuts for e in edges[1:-1]):
            raise MatchFailure("it cannot be cut where the kernel's tiles end")
        return tiling
