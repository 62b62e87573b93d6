"""Resizes as a kernel's producer.

`layout` sees any resize as planes of rows. `choose` picks a loop nest for it, from `rows` or from
`columns`, and `plan` puts the nests of a region together. `kernel` emits them.
"""

import math
from dataclasses import replace
from functools import cache

from mlir_resize.builder.tensors import Tensor
from mlir_resize.language.expressions import PREVIOUS, Resized, View, replaced
from mlir_resize.language.region import Region
from mlir_resize.targets import linalg
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.resize.kernel import ResizeKernel
from mlir_resize.targets.cpu.resize.plan import plan_kernel, source_costs
from mlir_resize.targets.linalg import crop, repeat
from mlir_resize.targets.plan import Plan, Resolver, Steps, first_that_applies
from resize_core.failure import MatchFailure
from resize_core.spec import Axis
from resize_core.steps import Step, split_into_steps


def plan(region: Region, machine: Machine, could_fuse: bool, form: str = "auto") -> Plan:
    """`could_fuse` says that the result goes straight into one elementwise op."""
    steps = [split_into_steps(term.resize) for term in region.resizes]
    if not region.is_one_resize:
        return _fused(region, steps, machine, form)
    portable = cache(lambda: linalg.plan(region.resize, steps[0]))
    if not steps[0]:
        return portable()
    if form != "auto":
        try:
            return _as_plan(*_kernels(region, steps, machine, form))
        except MatchFailure as failure:
            raise MatchFailure(f"form={form} does not apply: {failure}; use form=auto") from None
    # Every other form of linalg loses more to its gathers than it gains by fusing.
    if could_fuse and repeat.applies(steps[0]):
        reasons = ("kernel: a broadcast fuses into the op that uses it, and is never stored",)
    else:
        try:
            return _as_plan(*_kernels(region, steps, machine))
        except MatchFailure as failure:
            reasons = (f"kernel: {failure}",)
    declined = (*reasons, *portable().declined)
    return replace(portable(), form=f"linalg {portable().form}", declined=declined)


def _fused(region: Region, steps: list[Steps], machine: Machine, form: str) -> Plan:
    if any(term.resize.cropped_axes or term.resize.is_empty for term in region.resizes):
        raise MatchFailure("the resize extrapolates, or is empty")
    kernels, declined = _kernels(region, steps, machine, form)
    if form != "auto":
        return _as_plan(kernels, declined)
    apart = costs.EXTRA_PASS * (region.body is not region.resizes[0] or region.ending is not None)
    for term, own, schedule in zip(region.resizes, steps, kernels[0].schedules, strict=True):
        apart += _cost(_kernels(Region.of_resize(term.resize), [own], machine)[0], own)
        if not (isinstance(term.source, View) and term.source.is_whole):
            work = source_costs(term, schedule.layout).staged_load / machine.lanes()
            apart += (costs.EXTRA_PASS + work) / math.prod(step.growth for step in own)
    if (ratio := _cost(kernels, steps[0]) / apart) > 1:
        raise MatchFailure(f"fused, it would take an estimated {ratio:.1f}x the instructions")
    return _as_plan(kernels, declined)


def _kernels(
    region: Region, steps: list[Steps], machine: Machine, form: str = "auto"
) -> tuple[list[ResizeKernel], tuple[str, ...]]:
    """One kernel or, where that is allowed and better, one for each axis."""
    own, resize = steps[0], region.resizes[0].resize
    # Between two kernels the result is stored, and so rounded. That is free where the framework
    # rounds there too, or only one axis has anything to round.
    filters = sum(not step.is_selection for step in own)
    is_free = bool(own) and (own[0].rounds or (filters == 1 and resize.element.bits == 8))
    is_allowed = is_free or resize.element.name == "f32" or resize.rounds_between_passes
    may_split = len(steps) == 1 and len(own) > 1 and is_allowed

    @cache
    def per_axis() -> list[ResizeKernel]:
        """A form is a way along the row, so only the kernel of the last axis is forced."""
        last = max(step.dimension for step in own)
        return [
            plan_kernel(part, [(step,)], machine, form if step.dimension == last else "auto")
            for part, step in _by_axis(region, own)
        ]

    def one_kernel() -> list[ResizeKernel]:
        kernels = [plan_kernel(region, steps, machine, form)]
        is_open = may_split and is_free and form == "auto"
        if is_open and (ratio := kernels[0].cost / _cost(per_axis(), own)) > 1:
            raise MatchFailure(f"an estimated {ratio:.1f}x the instructions")
        return kernels

    if not may_split:
        return one_kernel(), ()
    return first_that_applies({"kernel": one_kernel, "kernel per axis": per_axis})


def _cost(kernels: list[ResizeKernel], steps: Steps) -> float:
    """Per element of the last result."""
    cost = kernels[0].cost
    for later, step in zip(kernels[1:], steps[1:], strict=False):
        cost = cost / step.growth + later.cost
    return cost


def _by_axis(region: Region, steps: Steps) -> list[tuple[Region, Step]]:
    """The first part keeps the region's source, and the last one all that follows the resize."""
    (term,), parts = region.resizes, []
    axes, source = [Axis(length, length) for length in term.resize.in_shape], term.source
    for step in steps:
        axes[step.dimension] = step.axis
        body = Resized(replace(term.resize, axes=tuple(axes)), source)
        part = Region(body, body.resize.out_shape)
        if step is steps[-1]:
            part = replace(region, body=replaced(region.body, term, body))
        parts.append((part, replace(step, rounds=False)))
        axes[step.dimension] = Axis(step.axis.out_length, step.axis.out_length)
        source = View.whole(term.element, PREVIOUS, body.resize.out_shape)
    return parts


def _as_plan(kernels: list[ResizeKernel], declined: tuple[str, ...]) -> Plan:
    def emit(x: Tensor, resolve: Resolver) -> Tensor:
        made = {kernels[0].region.first_source: x}
        for each in kernels:
            made[PREVIOUS] = each.emit(lambda n: made.get(n) or resolve.source(n), resolve)
        result = made[PREVIOUS]
        for each in kernels:
            result = crop.fill_outside(resolve(each.region.resizes[0].resize), result)
        return result

    declined += tuple(reason for each in kernels for reason in each.declined)
    return Plan(", then ".join(map(str, kernels)), emit, declined)
