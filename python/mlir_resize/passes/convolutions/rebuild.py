"""Rebuilds a route with its convolution at the low resolution. It declines before any change."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.chains.chain import erase_unused
from mlir_resize.frontends import channels, shifted_sum
from mlir_resize.ops import records
from mlir_resize.passes.convolutions.costs import channels_of
from mlir_resize.passes.convolutions.routes import Affines, Layer, Route, repeats
from mlir_resize.roots.convolution.split import held
from mlir_resize.torch_ir import layout, ops
from mlir_resize.torch_ir.layout import Held, shape_of, with_length
from mlir_resize.torch_ir.types import TensorType, most_refined
from resize_core import shifts
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int, known
from resize_core.steps import split_into_steps, static
from resize_core.tables import Table

_Tables = dict[int, tuple[Table, float]]


def make(route: Route, may_transpose: bool) -> list[ir.Operation]:
    """Gives the ops that it made in the place of the resizes."""
    layer, resizes = route.layer, [part.resize for part in route.parts if part.resize is not None]
    inputs = [layer.input] if route.shrinks else [each.operands[0] for each in resizes]
    types = [TensorType.of(most_refined(x)) for x in (*inputs, *(p.value for p in route.parts[1:]))]
    if not all(each and each.shape and each.element == "f32" for each in types):
        raise MatchFailure("a tensor on the way has no rank, or is no f32")
    tables = [
        (may_transpose and repeats(each, layer.taps)) or _tables(each, layer.taps)
        for each in resizes
        if not layer.is_pointwise
    ]

    end = resizes[0] if route.shrinks else layer.op
    with ops.before(end):
        if route.shrinks:
            smaller = channels.resized(resizes[0], most_refined(layer.input), layer.axis)
            result, made = _mixed(layer, smaller), [smaller]
        elif isinstance(layer.record, records.Linear) or (len(route.parts) == 1 and not tables):
            result, made = _pointwise_first(route, resizes[0])
        else:
            result, made = _by_parts(route, layer.record, tables)
        end.result.replace_all_uses_with(ops.as_type(result, end.result.type))
    between = [op for part in route.parts for op, _ in part.affines]
    old = [*resizes, *between, *route.glue, *(op for op, _ in route.affines)]
    old += [layer.op] if layer.pad is None else [layer.pad, layer.op]
    erase_unused(tuple(old[::-1] if route.shrinks else old), lambda op: op.erase())
    return [each.owner.operation for each in made]


def _scaled(affines: Affines, x: ir.Value, share: tuple[int, int] | None = None) -> ir.Value:
    """`share` is the range of channels that `x` has, where the ops were written for more."""
    for op, number in affines:
        replaced = {number: x}
        for other, value in enumerate(op.operands):
            type_ = TensorType.of(value := most_refined(value))
            long = [d for d, length in enumerate(type_.shape or ()) if length != 1] if type_ else []
            if share and other != number and long:
                replaced[other] = layout.sliced(value, long[0], *share)
        x = ops.copied(op, replaced, shape_of(x))
    return x


def _mixed(layer: Layer, x: ir.Value) -> ir.Value:
    shape = with_length(shape_of(x), layer.axis, layer.out_channels)
    return ops.copied(layer.op, {0: x}, shape)


def _pointwise_first(route: Route, resize: ir.Operation) -> tuple[ir.Value, list[ir.Value]]:
    """A resize keeps constants, so that biases and shifts can go in front too."""
    layer, order = route.layer, route.order
    x = _scaled(route.parts[0].affines, most_refined(resize.operands[0]))
    x = _mixed(layer, _scaled(route.affines, layout.permuted(x, order) if order else x))
    x = layout.permuted(x, np.argsort(order).tolist()) if order else x
    larger = channels.resized(resize, x, order[layer.axis] if order else layer.axis)
    return layout.permuted(larger, order) if order else larger, [larger]


def _tables(op: ir.Operation, taps: Sequence[ConvolutionAxis]) -> _Tables:
    """The tables of the shifted sum that stands for this resize and the convolution's taps."""
    resize = frontends.read(op)
    if 0 in resize.resized_axes or not all(map(is_int, resize.out_shape[2:])):
        raise MatchFailure("a shifted sum needs static lengths, and a batch that stays")
    steps, tables = {step.dimension: static(step) for step in split_into_steps(resize)}, {}
    for axis, each in enumerate(taps, start=2):
        step = steps.get(axis)
        table = step.table if step else shifts.identity(known(resize.out_shape[axis]))
        distance = abs(step.sampling.coordinates.step or 1 / step.growth) if step else 1
        tables[axis] = shifts.shifted_sum(table, each), distance * each.count
    return tables


def _by_parts(
    route: Route, convolution: records.Convolution, tables: list[_Tables | list[int]]
) -> tuple[ir.Value, list[ir.Value]]:
    """Writes a convolution over a concatenation as the sum of one for each part.

    For a wide one, `tables` has each resize's shifted sum, or else the factors by which it repeats.
    """
    taps, weights = route.layer.taps, held(convolution.weights)
    starts = np.cumsum([0, *channels_of(route)]).tolist()
    kept, made = list[tuple[ir.Value, Held]](), list[ir.Value]()
    for part, start, stop in zip(route.parts, starts, starts[1:], strict=False):
        if start == stop:
            continue
        x = most_refined(part.value if part.resize is None else part.resize.operands[0])
        x = _scaled(route.affines, _scaled(part.affines, x), (start, stop))
        own = layout.sliced(weights, 1, start, stop)
        if part.resize is None:
            kept.append((x, own))
        elif not tables:
            made.append(channels.resized(part.resize, layout.convolved(x, own, taps), 1))
        elif isinstance(found := tables[len(made)], dict):
            made.append(shifted_sum.create(_side_by_side(x, own), found))
        else:
            made.append(_transposed(x, own, taps, found))
    terms = list(made)
    if kept:
        inputs, factors = (layout.concatenated(each, 1) for each in zip(*kept, strict=True))
        terms.append(layout.convolved(inputs, factors, taps))
    if convolution.bias is not None:
        terms.append(
            layout.reshaped(convolution.bias, [convolution.out_channels, *[1] * len(taps)])
        )
    total = terms[0]
    for term in terms[1:]:
        total = ops.elementwise("add.Tensor", total, term, 1)
    return total, made


def _transposed(
    x: ir.Value, weights: Held, taps: Sequence[ConvolutionAxis], factors: Sequence[int]
) -> ir.Value:
    """One convolution that stands for repeating the pixels of `x`, and then applying `taps`."""
    outputs, inputs, *_ = (n or 0 for n in shape_of(weights))
    axes, matrices = zip(*map(shifts.after_repeat, taps, factors), strict=True)
    flat = layout.reshaped(
        layout.permuted(weights, [1, 0, *range(2, 2 + len(taps))]),
        [outputs * inputs, math.prod(each.count for each in taps)],
    )
    summed = layout.multiplied(flat, reduce(np.kron, matrices))
    shape = [inputs, outputs, *(each.count for each in axes)]
    return layout.convolved(x, layout.reshaped(summed, shape), axes)


def _side_by_side(x: ir.Value, weights: Held) -> ir.Value:
    """The product of `x` with each tap's weights, laid out as `shifts.shifted_sum` reads them."""
    outputs, inputs, *counts = (n or 0 for n in shape_of(weights))
    spatial, (batch, _, *lengths) = range(2, 2 + len(counts)), shape_of(x)
    by_tap = layout.permuted(layout.flipped(weights, spatial), [0, *spatial, 1])
    stacked = layout.reshaped(by_tap, [outputs * math.prod(counts), inputs, *[1] * len(counts)])
    products = layout.convolved(x, stacked, [ConvolutionAxis(1)] * len(counts))
    # The kernel reads through these views, so they move nothing.
    apart = layout.reshaped(products, [batch, outputs, *counts, *lengths])
    paired = layout.permuted(apart, [0, 1, *(a + n for a in spatial for n in (len(counts), 0))])
    merged = [n and n * count for n, count in zip(lengths, counts, strict=True)]
    return layout.reshaped(paired, [batch, outputs, *merged])
