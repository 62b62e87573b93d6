"""Whether a move pays. Costs are multiplications of IREE's matrix product, per large pixel."""

import math
from collections.abc import Sequence

from mlir_resize.graph import records
from mlir_resize.rewrite.moves.routes import Route, growth, repeats, resize_of
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.convolution.choose import estimate
from mlir_resize.targets.cpu.machine import Machine
from resize_core.convolutions import Convolution, ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.steps import split_into_steps, static


def channels_of(route: Route) -> list[int]:
    """The number of channels in each branch of the route."""
    if len(route.branches) == 1:
        return [route.mixer.in_channels]
    edges = [each.edge for each in route.branches]
    counts = [each.shape[1] if each.rank > 1 and each.element == "f32" else None for each in edges]
    if None in counts:
        raise MatchFailure("a part of the concatenation is no f32 with a static number of channels")
    return [count or 0 for count in counts]


def share_left(route: Route, resizes_cheaply: bool, machine: Machine | None) -> float:
    """The share of the multiplications that the move leaves. Raises if it would not pay.

    `machine` is set if convolutions become kernels too.
    """
    layer, resizing = route.mixer, costs.RESIZING if resizes_cheaply else costs.RESIZING_IN_LINALG
    taps, outputs = math.prod(each.count for each in layer.taps), layer.out_channels
    if not (layer.is_pointwise or resizes_cheaply):
        raise MatchFailure("a shifted sum pays only as a kernel")
    inputs, kept, left = layer.in_channels, 0, 0.0
    before, after = _mixing(route, inputs, outputs, layer.taps, 1, machine), 0.0
    for branch, channels in zip(route.branches, channels_of(route), strict=True):
        if branch.resize is None:
            kept += channels
            continue
        ratio = min(growth(branch.resize), 1 / growth(branch.resize))
        pointwise = [ConvolutionAxis(1)] * len(layer.taps)
        after += _mixing(route, channels, outputs * taps, pointwise, ratio, machine)
        left += channels * ratio
        moved, stayed = (channels, outputs) if route.shrinks else (outputs, channels)
        before += stayed * resizing + channels * costs.STORING * (len(route.branches) > 1)
        if layer.is_pointwise:
            after += moved * resizing
        elif not (machine and repeats(branch.resize, layer.taps)):
            for step in split_into_steps(resize_of(branch.resize)):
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
    record, weights = route.mixer.record, inputs * outputs * math.prod(e.count for e in taps)
    if not (machine and inputs and isinstance(record, records.Convolution)):
        return weights * ratio
    batch, _, *large = route.mixer.node.output.shape or [None] * (2 + len(taps))
    lengths = [n or costs.TYPICAL_LENGTHS[len(taps)] for n in large]
    shape = (batch or 1, outputs, *(max(round(n * ratio ** (1 / len(taps))), 1) for n in lengths))
    convolution = Convolution(shape, shape, tuple(taps), 1, inputs, outputs, (0,) * len(taps))
    cycles = estimate(convolution, machine, record.weights.is_fixed)
    if not record.weights.is_fixed and (ratio < 1 or inputs < record.in_channels):
        # They are sliced and turned in every call, before they are packed.
        cycles += weights * costs.PACKING
    per_cycle = costs.IREE_PRODUCTS_PER_CYCLE * machine.lanes()
    return cycles * per_cycle / (shape[0] * math.prod(lengths))
