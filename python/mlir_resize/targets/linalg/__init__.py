"""The portable target: upstream linalg, tensor, arith and math, one pass per axis."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor, empty
from mlir_resize.targets import polyphase
from mlir_resize.targets.linalg import conv, crop, gather, gpu, repeat, slices
from mlir_resize.targets.linalg.step_types import StepTypes
from mlir_resize.targets.plan import Plan, Resolver, Steps, forced
from mlir_resize.targets.target import Target
from mlir_resize.torch_ir.upstream import ops_in, run_all_but, run_passes
from resize_core.failure import MatchFailure
from resize_core.periods import find_runs
from resize_core.spec import Resize
from resize_core.steps import Step

STRATEGIES = ("auto", "gather", "conv", "gpu")
_TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline"

_Pass = Callable[[Step, StepTypes, Tensor], Tensor]


def _finish(module: ir.Operation) -> None:
    if any(op.name.startswith("util.") for op in ops_in(module)):
        # torch-mlir's contract has no place for IREE's parameters.
        run_all_but(module, _TO_LINALG, "torch-verify-linalg-on-tensors-backend-contract")
    else:
        run_passes(module, _TO_LINALG)


TARGET = Target("linalg", finish=_finish)


def plan(resize: Resize, steps: Steps, strategy: str = "auto") -> Plan:
    def planned(form: str, emit: Callable[[Resize, Steps, Tensor], Tensor]) -> Plan:
        def emit_and_fill(x: Tensor, resolve: Resolver) -> Tensor:
            resolved = resolve(resize)
            return crop.fill_outside(resolved, emit(resolved, resolve(steps), x))

        return Plan(form, emit_and_fill, caveat=_caveat(resize, steps))

    if resize.is_empty:
        return Plan("empty", lambda x, resolve: empty(resolve(resize.out_shape), x.element))
    if not steps:
        return planned("identity", partial(_by_axis, []))
    if strategy == "conv":
        runs = forced(
            strategy, lambda: [find_runs(s, resize.element, polyphase.MAX_PERIOD) for s in steps]
        )
        return planned("conv", partial(_by_axis, [partial(conv.apply, each) for each in runs]))
    if strategy == "gpu" and gpu.is_small(steps):
        types = StepTypes(resize.element, narrows=True)
        return planned("one gather", lambda _, resolved, x: gpu.at_once(resolved, types, x))
    if strategy == "gpu":
        steps = gpu.cheapest_order(steps)
        return planned("gather", partial(_by_axis, [gather.apply] * len(steps)))
    if strategy == "auto" and repeat.applies(steps):
        return planned("broadcast", lambda _, resolved, x: repeat.apply(resolved, x))
    if gather.is_better_at_once(steps) and not steps[0].rounds:
        whole = StepTypes(resize.element, narrows=True)
        return planned("gather", lambda _, resolved, x: gather.at_once(resolved, whole, x))
    passes: list[_Pass] = [gather.apply] * len(steps)
    if strategy == "gather":
        return planned("gather", partial(_by_axis, passes))
    innermost = max(range(len(steps)), key=lambda number: steps[number].dimension)
    try:
        passes[innermost] = partial(slices.apply, slices.plan(resize, steps[innermost]))
    except MatchFailure as failure:
        return replace(
            planned("gather", partial(_by_axis, passes)), declined=(f"slices: {failure}",)
        )
    return planned("slices" if len(steps) == 1 else "slices and gather", partial(_by_axis, passes))


def _caveat(resize: Resize, steps: Steps) -> str | None:
    element = resize.element
    if element.is_float or element.bits < 32 or all(step.is_selection for step in steps):
        return None
    return (
        f"{element.name} is summed in f64, which iree-compile demotes unless it gets "
        "--iree-input-demote-f64-to-f32=false"
    )


def _by_axis(passes: list[_Pass], resize: Resize, steps: Steps, x: Tensor) -> Tensor:
    """Sums stay wide from the first filtered pass to the last, unless each has to be rounded."""
    for number, (apply, step) in enumerate(zip(passes, steps, strict=True), start=1):
        x = apply(step, StepTypes(resize.element, step.rounds or number == len(steps)), x)
    return x
