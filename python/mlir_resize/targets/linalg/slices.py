"""Applies a table of short period with no gather: shifted slices, and one weight per phase.

Output `r · period + p` is the sum over `t` of `slice[t][r] · weights[p, t]`. All access is affine,
so a backend vectorises it even along the innermost axis, where a gather is slowest.
"""

import numpy as np

from mlir_resize.builder import tensors
from mlir_resize.builder.tensors import Position, Tensor, empty, generic
from mlir_resize.builder.value import Value
from mlir_resize.targets.linalg.conv import LinalgOps
from mlir_resize.targets.linalg.step_types import StepTypes
from mlir_resize.targets.polyphase import with_edges
from resize_core.failure import MatchFailure
from resize_core.periods import Run, find_runs
from resize_core.quantities import equal, select
from resize_core.spec import Resize
from resize_core.steps import Step

_MAX_PERIOD = 16
_MAX_SLICES = 6


def plan(resize: Resize, step: Step) -> Run:
    if step.dimension != len(resize.axes) - 1 or step.is_selection:
        raise MatchFailure(f"a gather along axis {step.dimension} is as fast")
    run, *irregular = find_runs(step, resize.element, _MAX_PERIOD)
    if irregular or run.repeats < 2:
        raise MatchFailure(f"the borders of axis {step.dimension} break its period")
    if run.stride != 1 or run.phases.last.max() - run.phases.first.min() >= _MAX_SLICES:
        raise MatchFailure(f"axis {step.dimension} would need strided slices, or too many")
    return run


def apply(run: Run, step: Step, types: StepTypes, x: Tensor) -> Tensor:
    phases, start = run.phases, int(run.phases.first.min())
    count = int(phases.last.max()) + 1 - start
    weights = np.zeros((count, run.period), types.element.precision)
    np.add.at(weights, (phases.indices - start, np.arange(run.period)[:, None]), phases.weights)

    view = tensors.around(x, step.dimension)
    padded = with_edges(LinalgOps(), view, start, start + count + run.repeats - 1)
    rows = tensors.collapsed(padded, (1, 2))
    inputs = [(tensors.sliced(rows, 1, t, run.repeats), (0, 1)) for t in range(count)]

    def body(_: Position, *operands: Value) -> Value:
        terms: list[Value] = []
        for element, weight, column in zip(operands, operands[count:], weights, strict=False):
            product = types.read(element) * weight
            # A phase that skips this slice must not meet its Inf.
            terms.append(product if column.all() else select(equal(weight, 0), 0, product))
        return types.write(sum(terms[1:], terms[0]))

    result = empty((rows.shape[0], run.repeats, run.period), types.result_type)
    result = generic(result, [*inputs, *((Tensor.of(w), (2,)) for w in weights)], body)
    result = tensors.sliced(tensors.collapsed(result, (1, 2)), 1, 0, run.length)
    return tensors.restored(
        tensors.expanded(result, [rows.shape[:1], (run.length, 1)]), x, step.dimension
    )
