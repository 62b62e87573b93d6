"""The tuned CPU target: one IREE dispatch that reads the input once and writes the output once.

`layout` sees any resize as planes of rows. Whole rows are blended with contiguous vector loads
(`rows`), and one of the `forms` resamples along a row. `choose` picks the form, the order of the
two and the tiles; `kernel` emits them.
"""

import math
from dataclasses import replace
from functools import cache

from mlir_resize.builder import stream_dialect
from mlir_resize.builder.tensors import Tensor
from mlir_resize.targets import linalg
from mlir_resize.targets.cpu import kernel
from mlir_resize.targets.cpu.choose import choose
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.linalg import crop, repeat
from mlir_resize.targets.plan import Plan, Resolver, Steps, first_that_applies
from mlir_resize.targets.target import Target
from resize_core.failure import MatchFailure
from resize_core.region import Region
from resize_core.spec import Axis, Resize
from resize_core.steps import split_into_steps

TARGET = Target("iree-cpu", finish=None, declare=stream_dialect.declare)


def plan(region: Region, machine: Machine, could_fuse: bool) -> Plan:
    """`could_fuse` says that the result goes straight into one elementwise op."""
    resize, steps = region.resize, split_into_steps(region.resize)
    if not steps:
        return linalg.plan(resize, steps)

    # Either the framework rounds between the axes too, or only one of them has anything to round.
    filters = sum(not step.is_selection for step in steps)
    may_split = len(steps) > 1 and (steps[0].rounds or (filters == 1 and resize.element.bits == 8))

    def one_kernel() -> Plan:
        # Every other form of linalg loses more to its gathers than it gains by fusing.
        if could_fuse and repeat.applies(steps):
            raise MatchFailure("a broadcast fuses into the op that uses it, and is never stored")
        plan, cost = _kernels(resize, [(resize, steps)], machine)
        if may_split and (ratio := cost / per_axis()[1]) > 1:
            raise MatchFailure(f"an estimated {ratio:.1f}x the instructions")
        return plan

    @cache
    def per_axis() -> tuple[Plan, float]:
        return _kernels(resize, _axis_by_axis(resize, steps), machine)

    def through_linalg() -> Plan:
        portable = linalg.plan(resize, steps)
        return replace(portable, form=f"linalg {portable.form}")

    forms = {"kernel": one_kernel}
    # Between two kernels the result is stored, and so rounded.
    may_store = resize.element.name == "f32" or resize.rounds_between_passes or may_split
    if len(steps) > 1 and may_store and not repeat.applies(steps):
        forms["kernel per axis"] = lambda: per_axis()[0]
    chosen, declined = first_that_applies(forms | {"linalg": through_linalg})
    return replace(chosen, declined=(*declined, *chosen.declined))


def _kernels(
    whole: Resize, parts: list[tuple[Resize, Steps]], machine: Machine
) -> tuple[Plan, float]:
    """Also gives the cost per element of the last result."""
    schedules, declined = zip(*(choose(*part, machine) for part in parts), strict=True)

    def emit(x: Tensor, resolve: Resolver) -> Tensor:
        for schedule, (part, _) in zip(schedules, parts, strict=True):
            x = kernel.emit(schedule, part, x, resolve)
        return crop.fill_outside(resolve(whole), x)

    cost = 0.0
    for schedule, (_, steps) in zip(schedules, parts, strict=True):
        cost = cost / math.prod(step.growth for step in steps) + schedule.cost
    form = ", then ".join(f"kernel ({schedule})" for schedule in schedules)
    return Plan(form, emit, sum(declined, ())), cost


def _axis_by_axis(resize: Resize, steps: Steps) -> list[tuple[Resize, Steps]]:
    axes = [Axis(length, length) for length in resize.in_shape]
    parts: list[tuple[Resize, Steps]] = []
    for step in steps:
        axes[step.dimension] = step.axis
        parts.append((replace(resize, axes=tuple(axes)), (replace(step, rounds=False),)))
        axes[step.dimension] = Axis(step.axis.out_length, step.axis.out_length)
    return parts
