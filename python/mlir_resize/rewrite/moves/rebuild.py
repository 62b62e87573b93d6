"""Rebuilds a route with its convolution at the low resolution."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.constants import held
from mlir_resize.graph.nodes import Node
from mlir_resize.read.resizes import channels, shifted_sum
from mlir_resize.rewrite.moves.costs import channels_of
from mlir_resize.rewrite.moves.routes import Affines, Mixer, Route, repeats, resize_of
from mlir_resize.torch_ir import layout, ops
from mlir_resize.torch_ir.layout import Held, shape_of, with_length
from mlir_resize.torch_ir.types import TensorType, most_refined, uncast
from mlir_resize.torch_ir.users import erase_unused
from resize_core import shifts
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int, known
from resize_core.steps import split_into_steps, static
from resize_core.tables import Table

Move = Callable[[], list[ir.Operation]]
"""A function that makes a move, and lists the ops in the place of the resizes."""
_Tables = dict[int, tuple[Table, float]]


def planned(route: Route, may_transpose: bool) -> Move:
    mixer = route.mixer
    inputs = [mixer.record.input] if route.shrinks else [x.inputs[0] for x in route.resizes]
    if not all(
        x.shape and x.element == "f32" for x in (*inputs, *(b.edge for b in route.branches[1:]))
    ):
        raise MatchFailure("a tensor on the way has no rank, or is no f32")
    tables = [
        (may_transpose and repeats(each, mixer.taps)) or _tables(each, mixer.taps)
        for each in route.resizes
        if not mixer.is_pointwise
    ]
    return partial(_make, route, tables)


def _make(route: Route, tables: list[_Tables | list[int]]) -> list[ir.Operation]:
    mixer, first, end = route.mixer, route.resizes[0], route.nodes[-1]
    with ops.before(end.op):
        if route.shrinks:
            smaller = _resized(first, mixer.record.input.as_value(), mixer.axis)
            result, made = _mixed(mixer, smaller), [smaller]
        elif isinstance(mixer.record, records.Linear) or not (route.branches[1:] or tables):
            result, made = _pointwise_first(route, first)
        else:
            result, made = _by_branches(route, mixer.record, tables)
        end.op.result.replace_all_uses_with(ops.as_type(result, end.op.result.type))
    end.output.value = result
    erase_unused([op for node in route.nodes for op in (*node.absorbed, node.op)])
    return [each.owner.operation for each in made]


def _resized(resize: Node, x: ir.Value, axis: int) -> ir.Value:
    return channels.resized(resize.op, resize_of(resize), x, axis)


def _scaled(affines: Affines, x: ir.Value, share: tuple[int, int] | None = None) -> ir.Value:
    """`share` is the range of channels that `x` has, where the ops were written for more."""
    for node, scaled in affines:
        replaced = {}
        for number, value in enumerate(map(most_refined, node.op.operands)):
            type_ = TensorType.of(value)
            long = [d for d, length in enumerate(type_.shape or ()) if length != 1] if type_ else []
            if uncast(value) == uncast(scaled.value):
                replaced[number] = x
            elif share and long:
                replaced[number] = layout.sliced(value, long[0], *share)
        x = ops.copied(node.op, replaced, shape_of(x))
    return x


def _mixed(mixer: Mixer, x: ir.Value) -> ir.Value:
    shape = with_length(shape_of(x), mixer.axis, mixer.out_channels)
    return ops.copied(mixer.node.op, {0: x}, shape)


def _pointwise_first(route: Route, resize: Node) -> tuple[ir.Value, list[ir.Value]]:
    """A resize keeps constants, so that biases and shifts can go in front too."""
    mixer, order = route.mixer, route.order
    x = _scaled(route.branches[0].affines, resize.inputs[0].as_value())
    x = _mixed(mixer, _scaled(route.affines, layout.permuted(x, order) if order else x))
    x = layout.permuted(x, np.argsort(order).tolist()) if order else x
    larger = _resized(resize, x, order[mixer.axis] if order else mixer.axis)
    return layout.permuted(larger, order) if order else larger, [larger]


def _tables(node: Node, taps: Sequence[ConvolutionAxis]) -> _Tables:
    """The tables of the shifted sum that stands for this resize and the convolution's taps."""
    resize = resize_of(node)
    if 0 in resize.resized_axes or not all(map(is_int, resize.out_shape[2:])):
        raise MatchFailure("a shifted sum needs static lengths, and a batch that stays")
    steps, tables = {step.dimension: static(step) for step in split_into_steps(resize)}, {}
    for axis, each in enumerate(taps, start=2):
        step = steps.get(axis)
        table = step.table if step else shifts.identity(known(resize.out_shape[axis]))
        distance = abs(step.sampling.coordinates.step or 1 / step.growth) if step else 1
        tables[axis] = shifts.shifted_sum(table, each), distance * each.count
    return tables


def _by_branches(
    route: Route, convolution: records.Convolution, tables: list[_Tables | list[int]]
) -> tuple[ir.Value, list[ir.Value]]:
    """Writes a convolution over a concatenation as the sum of one for each branch.

    For a wide one, `tables` has each resize's shifted sum, or else the factors by which it repeats.
    """
    taps, weights = route.mixer.taps, held(convolution.weights)
    starts = np.cumsum([0, *channels_of(route)]).tolist()
    kept, made = list[tuple[ir.Value, Held]](), list[ir.Value]()
    for branch, start, stop in zip(route.branches, starts, starts[1:], strict=False):
        if start == stop:
            continue
        x = (branch.resize.inputs[0] if branch.resize else branch.edge).as_value()
        x = _scaled(route.affines, _scaled(branch.affines, x), (start, stop))
        own = layout.sliced(weights, 1, start, stop)
        if branch.resize is None:
            kept.append((x, own))
        elif not tables:
            made.append(_resized(branch.resize, layout.convolved(x, own, taps), 1))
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
            layout.reshaped(
                convolution.bias.as_value(), [convolution.out_channels, *[1] * len(taps)]
            )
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
