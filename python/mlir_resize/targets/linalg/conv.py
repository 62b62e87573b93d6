"""Applies a periodic table with `linalg.depthwise_conv_1d_nwc_wcm`."""

from collections.abc import Sequence

import numpy as np

from mlir_resize.builder import tensors
from mlir_resize.builder.control import region
from mlir_resize.builder.tensors import Tensor, empty, generic
from mlir_resize.builder.value import Value, constant, create, dense, segments
from mlir_resize.targets.linalg.step_types import StepTypes
from mlir_resize.targets.polyphase import apply_runs
from resize_core.periods import Run
from resize_core.steps import Step
from resize_core.tables import Array


def apply(runs: Sequence[Run], step: Step, types: StepTypes, x: Tensor) -> Tensor:
    # A weight of 1 copies an integer of any width, where a float might round it.
    if not (step.is_selection and types.element.bits != 16):
        x = types.read_all(x)
    rows = apply_runs(LinalgOps(), tensors.around(x, step.dimension), runs)
    return types.write_all(tensors.restored(rows, x, step.dimension))


class LinalgOps:
    sliced = staticmethod(tensors.sliced)
    concatenated = staticmethod(tensors.concatenated)

    def repeated(self, x: Tensor, times: int) -> Tensor:
        if times == 1:
            return x
        edge = (tensors.collapsed(x, (2, 1)), (0, 2))
        return generic(empty(x.shape_with(1, times), x.element), [edge], lambda _, each: each)

    def zeros(self, like: Tensor, repeats: int, phases: int) -> Tensor:
        return tensors.zeros(like.shape_with(1, repeats, phases), like.element)

    def interleaved(self, x: Tensor) -> Tensor:
        return tensors.collapsed(x, (1, 2, 1))

    def convolved(self, x: Tensor, kernels: Array, stride: int) -> Tensor:
        (outer, length, inner), (taps, phases) = x.shape, kernels.shape
        repeats = (length - taps) // stride + 1
        weights = empty((taps, inner, phases), x.element)
        if (kernels == 1).all():
            weights = generic(weights, [], lambda _: constant(1, x.element))
        else:
            typed = Tensor.of(kernels.astype(f"f{x.element.width // 8}"))
            weights = generic(weights, [(typed, (0, 2))], lambda _, weight: weight)
        sums = tensors.zeros((outer, repeats, inner, phases), x.element)
        op = create(
            "linalg.depthwise_conv_1d_nwc_wcm",
            [x.value, weights.value, sums.value],
            [sums.value.type],
            regions=1,
            strides=dense(np.array([stride], np.int64)),
            dilations=dense(np.array([1], np.int64)),
            **segments(2, 1),
        )
        with region(op, 0, [x.element] * 3) as (element, weight, total):
            create("linalg.yield", [total + element * weight])
        # One of the last two lengths is 1, so swapping them moves nothing.
        merged = tensors.collapsed(Tensor(Value(op.result), sums.shape), (1, 1, 2))
        return tensors.expanded(merged, [(outer,), (repeats,), (phases, inner)])
