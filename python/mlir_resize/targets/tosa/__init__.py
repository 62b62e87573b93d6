"""The TOSA target. `auto` prefers what NPUs run best: tosa.resize, then conv, then gather."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlir_resize.builder.casts import stored_number
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import float_type, int_type
from mlir_resize.language.region import Region
from mlir_resize.targets.plan import Plan, Resolver, StaticSteps, first_that_applies, forced
from mlir_resize.targets.polyphase import apply_runs
from mlir_resize.targets.target import Target
from mlir_resize.targets.tosa import conv, gather, integer, limits, native, ops
from mlir_resize.targets.tosa.finish import finish
from mlir_resize.targets.tosa.floats import narrow, widen
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantisation import Requantisation
from resize_core.quantities import known
from resize_core.spec import Resize
from resize_core.steps import StaticStep, split_into_steps, static

STRATEGIES = ("auto", "resize", "gather", "conv")
TARGET = Target("tosa", finish, takes_quantised=True, has_linalg=False)

# Beyond this many small convolutions on one axis, `auto` takes the gather.
_MAX_AUTO_KERNELS = 16

_Apply = Callable[[Tensor], Tensor]
_Planners = dict[str, Callable[[], Plan]]


def plan(region: Region, strategy: str) -> Plan:
    limits.check_resize(region.resize)
    steps = tuple(map(static, split_into_steps(region.resize)))
    if region.change:
        return _quantised(region.resize, steps, strategy, region.change)
    chosen = _plain(region.resize, steps, strategy)
    if any(step.axis.sliced for step in steps) and chosen.declined:
        raise MatchFailure("the slice of the table would fit no tosa.resize")
    return chosen


def _plain(resize: Resize, steps: StaticSteps, strategy: str) -> Plan:
    limits.check_steps(resize, steps)
    if not steps:
        return _plan(resize, "identity", lambda x: x)
    planners: _Planners = {
        "resize": partial(_native, resize, steps),
        "conv": partial(_conv, resize, steps, is_forced=strategy == "conv"),
        "gather": partial(_gather, resize, steps),
    }
    return _choose(planners, strategy)


def _quantised(resize: Resize, steps: StaticSteps, strategy: str, change: Requantisation) -> Plan:
    """`resize` is the float op between a dequantisation and a quantisation."""
    limits.check_steps(resize, steps)
    integer.check_gain(change)
    fill = int(change.target.encode(np.array(resize.fill)))
    resize = replace(resize, element=ELEMENTS["si8"], fill=fill)

    def fixed_point_gather() -> Plan:
        integer.check_fixed_point(steps, change)
        return _plan(resize, "gather", partial(integer.filtered, steps, change))

    if all(step.is_selection for step in steps):
        if strategy == "conv":
            raise MatchFailure("strategy=conv sums in floats")
        chosen = _plain(resize, steps, strategy)
        emit = chosen.emit
        chosen = replace(chosen, emit=lambda x, resolve: emit(integer.recoded(x, change), resolve))
    else:
        planners: _Planners = {
            "resize": partial(_native, resize, steps, change),
            "gather": fixed_point_gather,
        }
        if strategy not in ("auto", *planners):
            raise MatchFailure(f"strategy={strategy} sums in floats")
        chosen = _choose(planners, strategy)

    def emit_signed(x: Tensor, resolve: Resolver) -> Tensor:
        result = chosen.emit(integer.with_sign_flipped(x, change.source), resolve)
        return integer.with_sign_flipped(result, change.target)

    return Plan(f"int8 {chosen.form}", emit_signed, chosen.declined)


def _choose(planners: _Planners, strategy: str) -> Plan:
    if strategy != "auto":
        return forced(strategy, planners[strategy])
    chosen, declined = first_that_applies(planners)
    return replace(chosen, declined=declined)


def _plan(resize: Resize, form: str, apply: _Apply) -> Plan:
    def emit(x: Tensor, _: Resolver) -> Tensor:
        # TOSA moves no bools about.
        carried = ops.cast(x, int_type(8)) if resize.element.kind == "bool" else x
        return ops.cast(_fill_outside(resize, apply(carried)), x.element)

    return Plan(form, emit)


def _native(resize: Resize, steps: StaticSteps, change: Requantisation | None = None) -> Plan:
    element = resize.element
    chosen = native.plan(steps, element)
    # tosa.resize works out its fraction in the element's type: bf16 picks wrongly at 224 → 513.
    if chosen.nearest and element.name != "bf16":
        return _plan(resize, "resize", lambda x: chosen.apply(x, x.element))
    if element.name == "si8":
        return _plan(
            resize, "resize", partial(integer.bilinear, chosen, change or Requantisation())
        )
    return _plan(
        resize,
        "resize",
        lambda x: narrow(chosen.apply(widen(x, element), float_type()), element),
    )


def _conv(resize: Resize, steps: StaticSteps, is_forced: bool) -> Plan:
    if not is_forced and all(step.is_selection for step in steps):
        raise MatchFailure("a gather copies without arithmetic")
    limit = None if is_forced else _MAX_AUTO_KERNELS
    runs = {step.dimension: conv.plan(step, resize.element, limit) for step in steps}

    def apply(step: StaticStep, x: Tensor) -> Tensor:
        return apply_runs(conv.TosaOps(), widen(x, resize.element), runs[step.dimension])

    return _plan(resize, "conv", partial(_by_axis, resize, steps, apply))


def _gather(resize: Resize, steps: StaticSteps) -> Plan:
    limits.check_indices(resize, steps)

    def apply(step: StaticStep, x: Tensor) -> Tensor:
        table = step.table
        if table.is_selection:
            return gather.picked(x, table.first)
        return gather.weighted(widen(x, resize.element), table, table.weights.astype(np.float32))

    return _plan(resize, "gather", partial(_by_axis, resize, steps, apply))


def _by_axis(
    resize: Resize,
    steps: Sequence[StaticStep],
    apply: Callable[[StaticStep, Tensor], Tensor],
    x: Tensor,
) -> Tensor:
    stored = x.element
    for step in steps:
        result = apply(step, ops.around(x, step.dimension))
        if result.element != stored and (step.rounds or step is steps[-1]):
            result = narrow(result, resize.element)
        x = ops.reshaped(result, x.shape_with(step.dimension, step.axis.out_length))
    return x


def _fill_outside(resize: Resize, x: Tensor) -> Tensor:
    for dimension, axis in resize.cropped_axes.items():
        inside = np.isin(np.arange(known(axis.out_length)), axis.inside_range())
        if not inside.all():
            fill = stored_number(resize.fill, resize.element)
            x = ops.reshaped(ops.kept_where(inside, ops.around(x, dimension), fill), x.shape)
    return x
