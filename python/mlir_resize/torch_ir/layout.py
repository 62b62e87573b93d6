"""Rearranges a tensor: a constant at once, in NumPy, and any other by ops of the torch dialect."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from torch_mlir import ir

from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType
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
