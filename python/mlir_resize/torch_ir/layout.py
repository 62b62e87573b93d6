"""Rearranges a tensor: a constant at once, in NumPy, and any other by ops of the torch dialect."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from torch_mlir import ir

from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType
from resize_core.convolutions import ConvolutionAxis
from resize_core.tables import Array

Held: TypeAlias = "ir.Value | Array"
Lengths: TypeAlias = tuple[int | None, ...]


def shape_of(x: Held) -> Lengths:
    return x.shape if isinstance(x, np.ndarray) else TensorType.ranked(x).shape


def with_length(shape: Lengths, axis: int, length: int | None) -> Lengths:
    return (*shape[:axis], length, *shape[axis + 1 :])


def as_value(x: Held) -> ir.Value:
    return ops.literal(x) if isinstance(x, np.ndarray) else x


def _made_by(name: str, x: ir.Value, arguments: Sequence[ops.Argument], shape: Lengths) -> ir.Value:
    return ops.aten(name, [x, *arguments], replace(TensorType.ranked(x), shape=shape))


def sliced(x: Held, axis: int, start: int, stop: int) -> Held:
    if isinstance(x, np.ndarray):
        return x.take(range(start, stop), axis)
    shape = with_length(shape_of(x), axis, stop - start)
    return x if shape == shape_of(x) else _made_by("slice.Tensor", x, [axis, start, stop, 1], shape)


def permuted(x: Held, order: Sequence[int]) -> Held:
    if isinstance(x, np.ndarray):
        return x.transpose(order)
    return _made_by("permute", x, [list(order)], tuple(shape_of(x)[axis] for axis in order))


def flipped(x: Held, axes: Sequence[int]) -> Held:
    if isinstance(x, np.ndarray):
        return np.flip(x, tuple(axes))
    return _made_by("flip", x, [list(axes)], shape_of(x)) if axes else x


def reshaped(x: Held, shape: Sequence[int | None]) -> Held:
    """One length may be `None`, and takes what is left."""
    lengths = [-1 if length is None else length for length in shape]
    if isinstance(x, np.ndarray):
        return x.reshape(lengths)
    return _made_by("reshape", x, [lengths], tuple(shape))


def concatenated(parts: Sequence[Held], axis: int) -> Held:
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts, axis)
    if len(parts) == 1:
        return parts[0]
    first, length = as_value(parts[0]), sum(shape_of(part)[axis] or 0 for part in parts)
    items = ops.tensor_list([first, *map(as_value, parts[1:])])
    type_ = replace(TensorType.ranked(first), shape=with_length(shape_of(first), axis, length))
    return ops.aten("cat", [items, axis], type_)


def taken(x: Held, axis: int, indices: Array) -> Held:
    if isinstance(x, np.ndarray):
        return x.take(indices, axis)
    shape = with_length(shape_of(x), axis, len(indices))
    return _made_by("index_select", x, [axis, ops.literal(indices.astype(np.int32))], shape)


def trimmed(x: ir.Value, axis: int, before: int, after: int) -> ir.Value:
    """The tensor without so many elements at the ends of an axis, whose length may be dynamic."""
    if not (before or after):
        return x
    length = shape_of(x)[axis]
    shape = with_length(shape_of(x), axis, length and length - before - after)
    stop = length - after if length else ops.whole("sub", ops.lengths(x)[axis], after)
    return _made_by("slice.Tensor", x, [axis, before, stop, 1], shape)


def padded(x: ir.Value, pads: Sequence[tuple[int, int]]) -> ir.Value:
    """The tensor with zeros around its last axes."""
    if not any(map(any, pads)):
        return x
    outer, lengths = shape_of(x)[: -len(pads)], shape_of(x)[-len(pads) :]
    shape = (*outer, *(n and n + sum(pair) for n, pair in zip(lengths, pads, strict=True)))
    return _made_by("constant_pad_nd", x, [[n for pair in pads[::-1] for n in pair], 0.0], shape)


def unflattened(x: ir.Value, axis: int, inner: int) -> ir.Value:
    """Splits a static axis in two."""
    shape = shape_of(x)
    parts = (shape[axis] or 0) // inner, inner
    return _made_by("unflatten.int", x, [axis, parts], (*shape[:axis], *parts, *shape[axis + 1 :]))


def flattened(x: ir.Value, axis: int) -> ir.Value:
    """Merges an axis with the next."""
    outer, inner = (shape := shape_of(x))[axis : axis + 2]
    merged = (*shape[:axis], outer and inner and outer * inner, *shape[axis + 2 :])
    if None not in shape:
        return _made_by("flatten.using_ints", x, [axis, axis + 1], merged)
    # torch-mlir's flatten divides by the other lengths, of which one may be 0.
    lengths = ops.lengths(x)
    lengths[axis : axis + 2] = [merged[axis] or ops.whole("mul", *lengths[axis : axis + 2])]
    return _made_by("view", x, [lengths], merged)


def zeros_like(x: ir.Value, axis: int, length: int) -> ir.Value:
    """Zeros in the shape of `x`, but with another length on one axis."""
    type_, lengths = TensorType.ranked(x), ops.lengths(x)
    lengths[axis] = length
    arguments: list[ops.Argument] = [lengths, ops.SCALAR_TYPES[type_.element], None, None, None]
    return ops.aten(
        "zeros", arguments, replace(type_, shape=with_length(type_.shape, axis, length))
    )


def convolved(
    x: ir.Value, weights: Held, taps: Sequence[ConvolutionAxis], groups: int = 1
) -> ir.Value:
    """aten has no uneven pads, so those become an op of their own."""
    (batch, _, *lengths), is_transposed = shape_of(x), taps[0].transposed
    channels = (shape_of(weights)[is_transposed] or 0) * (groups if is_transposed else 1)
    lengths = [n and each.out_length(n) for n, each in zip(lengths, taps, strict=True)]
    pads = [each.pads for each in taps]
    is_even = all(before == after for before, after in pads)
    if not (is_even or is_transposed):
        x = padded(x, pads)
    arguments: list[ops.Argument] = [as_value(weights), None, [each.stride for each in taps]]
    arguments += [[before * is_even for before, _ in pads], [each.dilation for each in taps]]
    arguments += [is_transposed, [0] * len(taps), groups]
    if is_even or not is_transposed:
        return _made_by("convolution", x, arguments, (batch, channels, *lengths))
    whole = [n and n + sum(pair) for n, pair in zip(lengths, pads, strict=True)]
    x = _made_by("convolution", x, arguments, (batch, channels, *whole))
    for axis, pair in enumerate(pads, start=2):
        x = trimmed(x, axis, *pair)
    return x


def multiplied(x: Held, matrix: Array) -> Held:
    """The product of two matrices."""
    if isinstance(x, np.ndarray):
        return x @ matrix
    return _made_by("mm", x, [ops.literal(matrix)], (shape_of(x)[0], matrix.shape[1]))
