"""Costs a form of the row nest in each legal order, and cuts its row into tiles."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.tiles import ALIGNMENT
from mlir_resize.targets.cpu.resize.layout import AxisLengths
from mlir_resize.targets.cpu.resize.rows.forms import (
    RowForm,
    computed,
    copy,
    dot,
    lookup,
    plane,
    shuffle,
)
from mlir_resize.targets.cpu.resize.rows.nest import Order, RowSchedule
from mlir_resize.targets.cpu.resize.schedule import Problem
from mlir_resize.targets.cpu.resize.tiles import Tiling, at_edges, cut
from resize_core.failure import MatchFailure
from resize_core.quantities import is_known, known

FORMS: dict[str, Callable[[Problem], RowForm]] = {
    "copy": copy.plan,
    "computed": computed.plan,
    "shuffle": shuffle.plan,
    "lookup": lookup.plan,
    "dot": dot.plan,
    "plane": plane.plan,
}
ORDERS = {
    "blended": Order(caches_rows=False, stages=False),
    "blended-staged": Order(caches_rows=False, stages=True),
    "cached": Order(caches_rows=True, stages=False),
    "cached-staged": Order(caches_rows=True, stages=True),
}


def plan(problem: Problem, name: str, orders: Sequence[Order] = (*ORDERS.values(),)) -> RowSchedule:
    """The form of this name, in the cheapest of these orders."""
    form = FORMS[name](problem)
    if form.folds_rows:
        problem = replace(problem, layout=problem.layout.with_rows_folded())
    reason = "it would blend too many rows at each load, or round the passes in another order"
    legal = [each for order in orders if (each := _Candidate(problem, form, order)).is_legal]
    for each in sorted(legal, key=lambda x: x.cost + problem.burst_cost * x.order.caches_rows):
        try:
            shared = problem.layout, each.tiling(), problem.arithmetic, each.cost
        except MatchFailure as failure:
            reason = str(failure)
        else:
            return RowSchedule(*shared, form, each.order, problem.lanes, problem.source.period)
    raise MatchFailure(reason)


@dataclass(frozen=True)
class _Candidate:
    problem: Problem
    form: RowForm
    order: Order

    @property
    def _blended_first(self) -> list[AxisLengths]:
        layout = self.problem.layout
        return [*layout.planes, *[layout.rows] * (not self.order.caches_rows)]

    @property
    def is_legal(self) -> bool:
        problem, form, order, blended = self.problem, self.form, self.order, self._blended_first
        if order.caches_rows and problem.layout.rows.has_wide_run_time_filter:
            return False
        sums_first = any(extent.step and not extent.step.is_selection for extent in blended)
        # Rounding between passes makes the order visible: it is from the last axis to the first.
        if (
            sums_first
            and problem.arithmetic.is_order_visible
            and (form.resamples or order.caches_rows)
        ):
            return False
        taps = math.prod(extent.taps for extent in blended)
        if form.resamples and form.cuts is None:
            # Such a form fetches single elements, and a staged row would have no bound.
            most = costs.MOST_TAPS_BEFORE_LOOKUP if form.stack_per_output else 1
            return not order.stages and taps <= most
        if order.stages:
            return form.resamples
        # A wide blend at each of a form's many loads would be too much code.
        code = taps * form.load_sites * max(problem.source.load / 2, 1)
        is_wide = taps > costs.UNROLLED_TAPS or code > costs.MOST_LOADS
        return not form.overrun and not (form.resamples and is_wide)

    @property
    def cost(self) -> float:
        problem, form, order = self.problem, self.form, self.order
        layout, vector, arithmetic = problem.layout, 1 / problem.lanes, problem.arithmetic
        load = problem.source.staged_load if order.stages else problem.source.load
        load += costs.CONVERSION * (arithmetic.element.bits != arithmetic.working_bits)
        load *= math.prod(each.taps for each in self._blended_first)
        row = form.work + form.loads * (1 if order.stages else load)
        if order.stages:
            row += (load + 1) * vector / layout.pixels.growth
        per_row = 1 / known(layout.out_width) if is_known(layout.out_width) else 0
        if not order.caches_rows:
            return row + costs.ROW_START * per_row
        rows_read = min(1 / layout.rows.growth, layout.rows.taps)
        recall = (layout.rows.taps + costs.CACHED_ROW_STORE) * vector
        return rows_read * (row + vector) + (recall + costs.CACHED_ROW_START * per_row)

    def tiling(self) -> Tiling:
        problem, form, order = self.problem, self.form, self.order
        layout, budget = problem.layout, problem.budget
        widest = problem.widest_tile(order.caches_rows, order.stages, form.stack_per_output)
        shared = budget.tiling(layout)
        if widest < (shared.widest if shared else ALIGNMENT):
            raise MatchFailure("its filter is too tall for a workgroup's stack")
        if form.cuts is None:
            return shared or Tiling(widest)
        stage_bytes = budget.stack_bytes // (4 if order.caches_rows else 1)
        staged = stage_bytes * 8 // problem.arithmetic.working_bits
        widest_input = staged - form.overrun if order.stages else math.inf
        # Forms load whole vectors, which can start before the first input that they need.
        margin = max(2 * problem.lanes, lookup.BLOCK * lookup.MAX_VECTORS)
        tiled = partial(at_edges, layout, margin=margin, period=problem.source.period)
        if (edges := budget.edges(layout)) is None:
            return cut(known(layout.out_width), form.cuts, tiled, widest, widest_input)
        tiling = tiled(edges)
        if tiling.widest_input > widest_input or not all(int(e) in form.cuts for e in edges[1:-1]):
            raise MatchFailure("it cannot be cut where the kernel's tiles end")
        return tiling
