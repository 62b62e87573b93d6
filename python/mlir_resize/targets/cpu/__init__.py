"""The tuned CPU target: one IREE dispatch that reads the input once and writes the output once.

`layout` sees any resize as planes of rows. `choose` picks a loop nest for it, either `columns` or
`row_nest` with one of the `forms`, and `design` puts the nests of a region together. `kernel` emits
them, each from its `source` to the `sink`.
"""

import math
from dataclasses import replace
from functools import cache

from mlir_resize.builder import stream_dialect
from mlir_resize.builder.tensors import Tensor
from mlir_resize.targets import linalg
from mlir_resize.targets.cpu import kernel
from mlir_resize.targets.cpu.design import Design, design
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.source import SourceCosts
from mlir_resize.targets.linalg import crop, repeat
from mlir_resize.targets.plan import Plan, Resolver, Steps, first_that_applies
from mlir_resize.targets.target import Target
from resize_core.expressions import Resized, View, replaced
from resize_core.failure import MatchFailure
from resize_core.region import Region
from resize_core.spec import Axis
from resize_core.steps import Step, split_into_steps

TARGET = Target("iree-cpu", finish=None, declare=stream_dialect.declare, has_kernels=True)

# What it costs to write an element and read it back in another dispatch, in instructions.
_PASS_COST = 2.5
# The number under which a kernel reads what the kernel before it made.
_PREVIOUS = -1


def plan(region: Region, machine: Machine, could_fuse: bool) -> Plan:
    """`could_fuse` says that the result goes straight into one elementwise op."""
    steps = [split_into_steps(term.resize) for term in region.terms]
    if not region.is_one_resize:
        return _fused(region, steps, machine)
    portable = cache(lambda: linalg.plan(region.resize, steps[0]))
    if not steps[0]:
        return portable()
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


def _fused(region: Region, steps: list[Steps], machine: Machine) -> Plan:
    if any(term.resize.cropped_axes or term.resize.is_empty for term in region.terms):
        raise MatchFailure("the resize extrapolates, or is empty")
    designs, declined = _kernels(region, steps, machine)
    apart = _PASS_COST * (region.body is not region.terms[0] or region.ending is not None)
    for term, own, schedule in zip(region.terms, steps, designs[0].schedules, strict=True):
        apart += _cost(_kernels(Region.of_resize(term.resize), [own], machine)[0], own)
        if not (isinstance(term.source, View) and term.source.is_whole):
            work = SourceCosts.of(term, schedule.layout).staged_load / machine.lanes()
            apart += (_PASS_COST + work) / math.prod(step.growth for step in own)
    if (ratio := _cost(designs, steps[0]) / apart) > 1:
        raise MatchFailure(f"fused, it would take an estimated {ratio:.1f}x the instructions")
    return _as_plan(designs, declined)


def _kernels(
    region: Region, steps: list[Steps], machine: Machine
) -> tuple[list[Design], tuple[str, ...]]:
    """One kernel or, where that is allowed and better, one for each axis."""
    own, resize = steps[0], region.terms[0].resize
    # Between two kernels the result is stored, and so rounded. That is free where the framework
    # rounds there too, or only one axis has anything to round.
    filters = sum(not step.is_selection for step in own)
    is_free = bool(own) and (own[0].rounds or (filters == 1 and resize.element.bits == 8))
    is_allowed = is_free or resize.element.name == "f32" or resize.rounds_between_passes
    per_axis = cache(
        lambda: [design(part, [(step,)], machine) for part, step in _by_axis(region, own)]
    )
    may_split = len(steps) == 1 and len(own) > 1 and is_allowed

    def one_kernel() -> list[Design]:
        designs = [design(region, steps, machine)]
        if may_split and is_free and (ratio := designs[0].cost / _cost(per_axis(), own)) > 1:
            raise MatchFailure(f"an estimated {ratio:.1f}x the instructions")
        return designs

    if not may_split:
        return one_kernel(), ()
    return first_that_applies({"kernel": one_kernel, "kernel per axis": per_axis})


def _cost(designs: list[Design], steps: Steps) -> float:
    """Per element of the last result."""
    cost = designs[0].cost
    for later, step in zip(designs[1:], steps[1:], strict=False):
        cost = cost / step.growth + later.cost
    return cost


def _by_axis(region: Region, steps: Steps) -> list[tuple[Region, Step]]:
    """The first part keeps the region's source, and the last one all that follows the resize."""
    (term,), parts = region.terms, []
    axes, source = [Axis(length, length) for length in term.resize.in_shape], term.source
    for step in steps:
        axes[step.dimension] = step.axis
        body = Resized(replace(term.resize, axes=tuple(axes)), source)
        part = Region(body, body.resize.out_shape)
        if step is steps[-1]:
            part = replace(region, body=replaced(region.body, term, body))
        parts.append((part, replace(step, rounds=False)))
        axes[step.dimension] = Axis(step.axis.out_length, step.axis.out_length)
        source = View.whole(term.element, _PREVIOUS, body.resize.out_shape)
    return parts


def _as_plan(designs: list[Design], declined: tuple[str, ...]) -> Plan:
    def emit(x: Tensor, resolve: Resolver) -> Tensor:
        made = {designs[0].region.first_source: x}
        for each in designs:
            made[_PREVIOUS] = kernel.emit(each, lambda n: made.get(n) or resolve.source(n), resolve)
        result = made[_PREVIOUS]
        for each in designs:
            result = crop.fill_outside(resolve(each.region.terms[0].resize), result)
        return result

    declined += tuple(reason for each in designs for reason in each.declined)
    return Plan(", then ".join(map(str, designs)), emit, declined)
