"""Applies a periodic table to [outer, length, inner] with `tosa.depthwise_conv2d`."""

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import i64_array
from mlir_resize.targets.polyphase import MAX_PERIOD
from mlir_resize.targets.tosa import ops
from resize_core.elements import Element
from resize_core.failure import MatchFailure
from resize_core.periods import Run, find_runs
from resize_core.steps import Step
from resize_core.tables import Array

# Level 8k's limit on a kernel's length and on a stride.
_MAX_KERNEL = 8192


def plan(step: Step, element: Element, max_kernels: int | None = None) -> list[Run]:
    if step.is_selection and not element.is_float and element.bits not in (8, 16):
        raise MatchFailure(f"TOSA convolves in f32, which would not copy {element.name} exactly")
    runs = find_runs(step, element, MAX_PERIOD)
    if any(max(run.phases.taps, run.stride) > _MAX_KERNEL for run in runs):
        raise MatchFailure(f"axis {step.dimension} needs a kernel or a stride past {_MAX_KERNEL}")
    kernels = sum(run.period for run in runs)
    if max_kernels is not None and kernels > max_kernels:
        raise MatchFailure(f"axis {step.dimension} needs {kernels} kernels, over {max_kernels}")
    return runs


class TosaOps:
    sliced = staticmethod(ops.sliced)
    concatenated = staticmethod(ops.concatenated)

    def repeated(self, x: Tensor, times: int) -> Tensor:
        return ops.tiled(x, 1, times)

    def zeros(self, like: Tensor, repeats: int, phases: int) -> Tensor:
        return ops.splat(0, like.element, like.shape_with(1, repeats, phases))

    def interleaved(self, x: Tensor) -> Tensor:
        outer, repeats, phases, inner = x.shape
        return ops.reshaped(x, (outer, repeats * phases, inner))

    def convolved(self, x: Tensor, kernels: Array, stride: int) -> Tensor:
        (outer, length, inner), (taps, phases) = x.shape, kernels.shape
        repeats = (length - taps) // stride + 1
        # `inner` is the width, not the channels, so that one kernel serves all of it.
        image = ops.reshaped(x, (outer, length, inner, 1))
        weights = ops.const(kernels.astype(np.float32).reshape(taps, 1, 1, phases))
        zero = ops.splat(0, x.element)
        sums = ops.op(
            "depthwise_conv2d",
            [image, weights, ops.splat(0, x.element, (phases,)), zero, zero],
            (outer, repeats, inner, phases),
            x.element,
            pad=i64_array([0] * 4),
            stride=i64_array([stride, 1]),
            dilation=i64_array([1, 1]),
            acc_type=ir.TypeAttr.get(x.element),
        )
        # One of the last two lengths is 1, so swapping them moves nothing.
        return ops.reshaped(sums, (outer, repeats, phases, inner))
