"""Plans one kernel for a region: a schedule for each resize, in tiles that they can share."""

import math
from dataclasses import replace

import numpy as np

from mlir_resize.language.expressions import Resized, View, leaves
from mlir_resize.language.region import Region
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.endings import ending_of
from mlir_resize.targets.cpu.frame.kernel import free_stack, operand_cost
from mlir_resize.targets.cpu.frame.source import SourceCosts
from mlir_resize.targets.cpu.frame.tiles import padded
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.resize.arithmetic import Arithmetic
from mlir_resize.targets.cpu.resize.choose import choose
from mlir_resize.targets.cpu.resize.kernel import ResizeKernel
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.schedule import Problem
from mlir_resize.targets.cpu.resize.tiles import StackBudget
from mlir_resize.targets.plan import Steps
from resize_core.elements import Element
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int

_MAX_FILTERED_AXES = 4


def plan_kernel(
    region: Region, steps: list[Steps], machine: Machine, form: str = "auto"
) -> ResizeKernel:
    """`steps` are those of each term."""
    terms, layouts = region.resizes, _layouts(region, steps, machine)
    cost = operand_cost(region, layouts[0].axes) / machine.lanes()
    budget, patch = _budget(region, layouts[0])
    source = terms[0].source
    is_bare = isinstance(source, View) and source.is_whole and not any(leaves(region.body, View))
    may_fold = is_bare and not region.ending and len(terms) == 1
    burst_cost = costs.STORE_BURSTS * (patch is None and _waits_for_stores(region, layouts[0]))
    schedules, declined = [], dict[str, None]()
    for term, own, layout in zip(terms, steps, layouts, strict=True):
        _check(term.element, own)
        arithmetic, loads = Arithmetic.of(term.element, own), source_costs(term, layout)
        problem = Problem(layout, machine, arithmetic, loads, budget, may_fold, burst_cost)
        schedule, reasons = choose(problem, form)
        schedules.append(schedule)
        declined |= dict.fromkeys(reasons)
    cost += sum(each.cost for each in schedules)
    shared_planes = source_costs(terms[-1], schedules[-1].layout).shared_planes
    return ResizeKernel(
        region, machine.lanes(), (*schedules,), patch, shared_planes, cost, (*declined,)
    )


def source_costs(term: Resized, layout: RowLayout) -> SourceCosts:
    return SourceCosts.of(term.source, term.resize.in_shape, layout.axes)


def _check(element: Element, steps: Steps) -> None:
    if element.kind == "bool" or element.bits == 64:
        raise MatchFailure(f"IREE may change how it stores {element.name}")
    moves_only = all(step.is_selection and step.table for step in steps)
    if element.precision is not np.float32 and not moves_only:
        raise MatchFailure(f"{element.name} is interpolated in f64")
    if sum(not step.is_selection for step in steps) > _MAX_FILTERED_AXES:
        raise MatchFailure(f"it filters more than {_MAX_FILTERED_AXES} axes")


def _layouts(region: Region, steps: list[Steps], machine: Machine) -> list[RowLayout]:
    resized, reduced = (
        {step.dimension for each in steps for step in each},
        ending_of(region).REDUCED_AXES,
    )
    if not all(steps):
        raise MatchFailure("a resize changes nothing")
    if resized.intersection(reduced):
        raise MatchFailure("it reduces an axis that is resized")
    layouts = [
        RowLayout.of(term.resize, each, machine.lanes(), resized.union(reduced))
        for term, each in zip(region.resizes, steps, strict=True)
    ]
    if len({(each.channels, len(each.planes)) for each in layouts}) > 1:
        raise MatchFailure("only the run will tell whether the resizes have one layout")
    return layouts


def _waits_for_stores(region: Region, layout: RowLayout) -> bool:
    """A large map in f32 does. Volumes and narrower types are bound by arithmetic."""
    # A dynamic length counts as 1, which a batch is at least.
    size = math.prod(filter(is_int, region.shape))
    is_map = not any(each.step for each in layout.planes)
    is_wide = min(region.body.element.bits, region.terms[0].element.bits) >= 32
    return is_map and is_wide and size >= costs.LARGE_OUTPUT


def _budget(region: Region, layout: RowLayout) -> tuple[StackBudget, tuple[int, int] | None]:
    """Shares the stack out among the nests, and the patches that hold what they have made."""
    stack = free_stack(region, layout.channels > 1)
    per_element = 4 * (len(region.terms) - 1) + ending_of(region).STACK_PER_ELEMENT
    if not per_element:
        return StackBudget(stack), None
    unit, patch_bytes = math.lcm(16, layout.channels), stack * 2 // 3
    width = max(patch_bytes * 4 // 5 // (per_element * costs.BAND_ROWS) // unit, 1) * unit
    budget = StackBudget(tile_width=width)
    widest = padded(tiling.widest if (tiling := budget.tiling(layout)) else width)
    rows = max(patch_bytes // (per_element * widest) // 8 * 8, 4)
    rows = min(rows, layout.rows.out_length) if is_int(layout.rows.out_length) else rows
    left = stack - rows * widest * per_element
    return replace(budget, stack_bytes=left // len(region.terms)), (rows, widest)
