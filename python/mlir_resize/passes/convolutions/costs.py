"""Whether a move pays. Costs are multiplications of IREE's matrix product, per large pixel."""

import math
from collections.abc import Sequence

from mlir_resize import frontends
from mlir_resize.ops import records
from mlir_resize.ops.convolutions import is_fixed
from mlir_resize.passes.convolutions.routes import Route, growth, repeats
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.convolution.choose import estimate
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.torch_ir.types import TensorType, most_refined
from resize_core.convolutions import Convolution, ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.steps import split_into_steps, static


def channels_of(route: Route) -> list[int]:
    """The number of channels in each part of the route."""
    if len(route.parts) == 1:
        return [route.layer.in_channels]
    types = [TensorType.of(most_refined(part.value)) for part in route.parts]
    counts = [
        each.shape[1] if each and each.shape and each.element == "f32" else None for each in types
    ]
    if None in counts:
        raise MatchFailure("a part of the concatenation is no f32 with a static number of channels")
    return [count or 0 for count in counts]


def share_left(route: Route, resizes_cheaply: bool, machine: Machine | None) -> float:
    """The share of the multiplications that the move leaves. Raises if it would not pay.

    `machine` is set if convolutions become kernels too.
    """
    layer, resizing = route.layer, costs.RESIZING if resizes_cheaply else costs.RESIZING_IN_LINALG
    taps, outputs = math.prod(each.count for each in layer.taps), layer.out_channels
    if not (layer.is_pointwise or resizes_cheaply):
        raise MatchFailure("a shifted sum pays only as a kernel")
    inputs, kept, left = layer.in_channels, 0, 0.0
    before, after = _mixing(route, inputs, outputs, layer.taps, 1, machine), 0.0
    for part, channels in zip(route.parts, channels_of(route), strict=True):
        if part.resize is None:
            kept += channels
            continue
        resize = frontends.read(part.resize)
        ratio = min(growth(resize), 1 / growth(resize))
        pointwise = [ConvolutionAxis(1)] * len(layer.taps)
        after += _mixing(route, channels, outputs * taps, pointwise, ratio, machine)
        left += channels * ratio
        moved, stayed = (channels, outputs) if route.shrinks else (outputs, channels)
        before += stayed * resizing + channels * costs.STORING * (len(route.parts) > 1)
        if layer.is_pointwise:
            after += moved * resizing
        elif not (machine and repeats(part.resize, layer.taps)):
            for step in split_into_steps(resize):
                static(step)
            after += moved * resizing + outputs * taps * (costs.SHIFTING + costs.STORING * ratio)
    after += _mixing(route, kept, outputs, layer.taps, 1, machine)
    if (gain := before / after) < (costs.LEAST_GAIN if machine else costs.LEAST_ROUGH_GAIN):
        raise MatchFailure(
            f"with {inputs} channels in and {outputs} out, it would gain {gain:.2f}x"
        )
    return (left + kept) / inputs


def _mixing(
    route: Route,
    inputs: int,
    outputs: int,
    taps: Sequence[ConvolutionAxis],
    ratio: float,
    machine: Machine | None,
) -> float:
    """A convolution over this share of the large pixels."""
    record, weights = route.layer.record, inputs * outputs * math.prod(e.count for e in taps)
    type_ = TensorType.of(most_refined(route.layer.op.result))
    if not (machine and inputs and isinstance(record, records.Convolution) and type_):
        return weights * ratio
    batch, _, *large = type_.shape or [None] * (2 + len(taps))
    lengths = [n or costs.TYPICAL_LENGTHS[len(taps)] for n in large]
    shape = (batch or 1, outputs, *(max(round(n * ratio ** (1 / len(taps))), 1) for n in lengths))
    convolution = Convolution(shape, shape, tuple(taps), 1, inputs, outputs, (0,) * len(taps))
    cycles = estimate(convolution, machine, is_fixed(record.weights))
    if not is_fixed(record.weights) and (ratio < 1 or inputs < record.in_channels):
        # They are sliced and turned in every call, before they are packed.
        cycles += weights * costs.PACKING
    per_cycle = costs.IREE_PRODUCTS_PER_CYCLE * machine.lanes()
    return cycles * per_cycle / (shape[0] * math.prod(lengths))
