"""Rebuilds a route with its convolution at the low resolution. It declines before any change."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.frontends import shifted_sum
from mlir_resize.frontends.constants import constant_array
from mlir_resize.frontends.neighbours.arguments import attribute, operand
from mlir_resize.frontends.neighbours.chain import erase_unused
from mlir_resize.frontends.neighbours.mixers import Mixer
from mlir_resize.passes.convolutions.costs import channels_of
from mlir_resize.passes.convolutions.routes import Affines, Route
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer, uncast
from resize_core import shifts
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int, known
from resize_core.steps import split_into_steps, static
from resize_core.tables import Array

_Shape = tuple[int | None, ...]


def make(route: Route) -> list[ir.Operation]:
    """Gives the resizes that it made."""
    mixer, resizes = route.mixer, [part.resize for part in route.parts if part.resize is not None]
    inputs = [mixer.op.operands[0]] if route.shrinks else [each.operands[0] for each in resizes]
    types = [TensorType.of(most_refined(x)) for x in (*inputs, *(p.value for p in route.parts[1:]))]
    if not all(each and each.shape for each in types):
        raise MatchFailure("a tensor on the way has no rank")
    is_plain = len(route.parts) == 1 and mixer.is_pointwise
    weights = None if is_plain else _weights(route)
    end = resizes[0] if route.shrinks else mixer.op
    with ops.before(end):
        if route.shrinks:
            smaller = _resized(resizes[0], most_refined(mixer.op.operands[0]), mixer.axis)
            result, made = _mixed(mixer, smaller), [smaller]
        elif weights is None:
            result, made = _pointwise_first(route, resizes[0])
        else:
            result, made = _by_parts(route, weights)
        end.result.replace_all_uses_with(ops.as_type(result, end.result.type))
    between = [op for part in route.parts for op, _ in part.affines]
    old = [*resizes, *between, *route.glue, *(op for op, _ in route.affines)]
    old += [mixer.op] if mixer.pad is None else [mixer.pad, mixer.op]
    erase_unused(tuple(old[::-1] if route.shrinks else old), lambda op: op.erase())
    return [each.owner.operation for each in made]


def _shape(x: ir.Value) -> _Shape:
    return TensorType.ranked(x).shape or ()


def _f32(shape: Sequence[int | None]) -> TensorType:
    return TensorType(tuple(shape), "f32")


def _with(shape: _Shape, axis: int, length: int | None) -> _Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _again(op: ir.Operation, number: int, x: ir.Value, shape: _Shape) -> ir.Value:
    """A copy of `op` that takes `x` as that operand."""
    copy = op.clone().operation
    copy.operands[number] = x
    copy.result.set_type(_f32(shape).to_ir())
    return copy.result


def _scaled(affines: Affines, x: ir.Value) -> ir.Value:
    for op, number in affines:
        x = _again(op, number, x, _shape(x))
    return x


def _mixed(mixer: Mixer, x: ir.Value) -> ir.Value:
    return _again(mixer.op, 0, x, _with(_shape(x), mixer.axis, mixer.out_channels))


def _permuted(x: ir.Value, order: Sequence[int] | None) -> ir.Value:
    if order is None:
        return x
    return ops.aten("permute", [x, list(order)], _f32([_shape(x)[axis] for axis in order]))


def _sliced(x: ir.Value, axis: int, start: int, stop: int) -> ir.Value:
    type_ = replace(TensorType.ranked(x), shape=_with(_shape(x), axis, stop - start))
    return ops.aten("slice.Tensor", [x, axis, start, stop, 1], type_)


def _resized(op: ir.Operation, x: ir.Value, axis: int) -> ir.Value:
    """`op` again, on a tensor with another number of channels."""
    lengths = tuple(n if is_int(n) else None for n in frontends.read(op).out_shape)
    channels, rank = _shape(x)[axis], len(lengths)
    sizes = operand(op, 3) if op_name(op) == "onnx.Resize" else None
    listed = [each % rank for each in attribute(op, "axes") or range(rank)]
    if sizes is None or _shape(sizes) == (0,) or axis not in listed:
        return _again(op, 0, x, _with(lengths, axis, channels))
    place, count = listed.index(axis), len(listed)
    pieces = [_sliced(sizes, 0, 0, place), ops.literal(np.array([channels], np.int64))]
    pieces += [_sliced(sizes, 0, place + 1, count)]
    sizes = ops.concatenated([each for each in pieces if _shape(each) != (0,)], 0)
    result = _again(op, 0, x, _with(lengths, axis, channels))
    result.owner.operands[3] = sizes
    return result


def _pointwise_first(route: Route, resize: ir.Operation) -> tuple[ir.Value, list[ir.Value]]:
    """A resize keeps constants, so that biases and shifts can go in front too."""
    mixer, order = route.mixer, route.order
    x = _permuted(_scaled(route.parts[0].affines, most_refined(resize.operands[0])), order)
    mixed = _permuted(
        _mixed(mixer, _scaled(route.affines, x)), order and np.argsort(order).tolist()
    )
    larger = _resized(resize, mixed, order[mixer.axis] if order else mixer.axis)
    return _permuted(larger, order), [larger]


def _weights(route: Route) -> Array:
    mixer = route.mixer
    maker = producer(uncast(mixer.op.operands[1]))
    if maker is None or (flat := constant_array(maker)) is None:
        raise MatchFailure("its weights are no constant, so they cannot be rearranged")
    for part in route.parts:
        if part.resize is not None and not mixer.is_pointwise:
            resize = frontends.read(part.resize)
            if 0 in resize.resized_axes or not all(map(is_int, resize.out_shape[2:])):
                raise MatchFailure("a shifted sum needs static lengths, and a batch that stays")
            pairs = zip(mixer.taps, resize.out_shape[2:], strict=True)
            if any(taps.out_length(known(length)) < 1 for taps, length in pairs):
                raise MatchFailure("it is wider than its input")
    return flat.reshape(mixer.out_channels, mixer.in_channels, *(t.count for t in mixer.taps))


def _by_parts(route: Route, weights: Array) -> tuple[ir.Value, list[ir.Value]]:
    """Over a concatenation, a convolution is the sum of one for each part."""
    mixer, counts = route.mixer, channels_of(route)
    starts = np.cumsum([0, *counts]).tolist()
    kept, made = list[tuple[ir.Value, Array]](), list[ir.Value]()
    for part, start, stop in zip(route.parts, starts, starts[1:], strict=False):
        x = most_refined(part.value if part.resize is None else part.resize.operands[0])
        x = _scaled(part.affines, x)
        x = _scaled(route.affines, x) if len(counts) == 1 else _share(route, x, start, stop)
        if part.resize is None:
            kept.append((x, weights[:, start:stop]))
        else:
            made.append(_moved(mixer, part.resize, x, weights[:, start:stop]))

    terms = list(made)
    if kept:
        x = ops.concatenated([x for x, _ in kept], 1)
        terms.append(_convolved(x, np.concatenate([w for _, w in kept], axis=1), mixer.taps))
    if mixer.bias is not None:
        spread = [mixer.out_channels, *[1] * len(mixer.taps)]
        terms.append(ops.aten("view", [mixer.bias, spread], _f32(spread)))
    total = terms[0]
    for term in terms[1:]:
        total = ops.elementwise("add.Tensor", total, term, 1)
    return total, made


def _share(route: Route, x: ir.Value, start: int, stop: int) -> ir.Value:
    """What the ops after the concatenation do to some channels, from what they make of 0 and 1."""
    if not route.affines:
        return x
    shape = (1, route.mixer.in_channels, *[1] * len(route.mixer.taps))
    zero, one = (
        _sliced(_scaled(route.affines, ops.literal(np.full(shape, n, np.float32))), 1, start, stop)
        for n in (0, 1)
    )
    scaled = ops.elementwise("mul.Tensor", x, ops.elementwise("sub.Tensor", one, zero, 1))
    return ops.elementwise("add.Tensor", scaled, zero, 1)


def _convolved(x: ir.Value, weights: Array, taps: Sequence[shifts.Taps]) -> ir.Value:
    batch, _, *lengths = _shape(x)
    if any(each.pads[0] != each.pads[1] for each in taps):
        lengths = [n and n + sum(each.pads) for n, each in zip(lengths, taps, strict=True)]
        pads = [n for each in taps[::-1] for n in each.pads]
        x = ops.aten("constant_pad_nd", [x, pads, 0.0], _f32([*_shape(x)[:2], *lengths]))
        taps = [replace(each, pads=(0, 0)) for each in taps]
    lengths = [n and each.out_length(n) for n, each in zip(lengths, taps, strict=True)]
    ones, zeros = [1] * len(taps), [0] * len(taps)
    pads, dilations = [each.pads[0] for each in taps], [each.dilation for each in taps]
    arguments: list[ops.Argument] = [x, ops.literal(weights), None, ones, pads, dilations]
    return ops.aten(
        "convolution", [*arguments, False, zeros, 1], _f32([batch, len(weights), *lengths])
    )


def _moved(mixer: Mixer, op: ir.Operation, x: ir.Value, weights: Array) -> ir.Value:
    outputs, inputs, *counts = weights.shape
    spatial = range(2, 2 + len(counts))
    by_tap = np.moveaxis(np.flip(weights, tuple(spatial)), 1, -1)
    stacked = by_tap.reshape(-1, inputs, *[1] * len(counts))
    products = _convolved(x, stacked, [shifts.Taps(1)] * len(counts))
    if mixer.is_pointwise:
        return _resized(op, products, 1)

    resize = frontends.read(op)
    steps = {step.dimension: static(step) for step in split_into_steps(resize)}
    batch, lengths = _shape(x)[0], [known(resize.in_shape[axis]) for axis in spatial]

    def viewed(value: ir.Value, shape: list[int]) -> ir.Value:
        return ops.aten("reshape", [value, [batch or -1, *shape]], _f32([batch, *shape]))

    # Each pixel's products go side by side. The kernel reads through these views.
    apart = viewed(products, [outputs, *counts, *lengths])
    paired = _permuted(apart, [0, 1, *(a + n for a in spatial for n in (len(counts), 0))])
    merged = viewed(paired, [outputs, *(n * k for n, k in zip(lengths, counts, strict=True))])
    tables = {}
    for axis, taps, length in zip(spatial, mixer.taps, lengths, strict=True):
        step = steps.get(axis)
        table = shifts.shifted_sum(step.table if step else shifts.identity(length), taps)
        distance = abs(step.sampling.coordinates.step or 1 / step.growth) if step else 1
        tables[axis] = table, distance * taps.count
    return shifted_sum.create(merged, tables)
