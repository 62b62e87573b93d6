"""Follows the elements of a short ONNX tensor back through the ops that only move them.

PyTorch's exporter builds the amounts of a pad by a concat, two reshapes, a flip and a transpose.
Traced through those, most amounts turn out to be constants, and IREE never sees the ops.
"""

from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize.torch_ir.attributes import attributes_of
from mlir_resize.torch_ir.constants import constant_of
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer
from resize_core.tables import Array

_MOST = 128
_KEEP_ORDER = ("onnx.Identity", "onnx.Reshape", "onnx.Squeeze", "onnx.Unsqueeze", "onnx.Cast")


def traced(value: ir.Value) -> Array | None:
    """Each element is a number, or a tensor and a place in it. A dynamic shape has none."""
    value = most_refined(value)
    type_, op = TensorType.of(value), producer(value)
    if type_ is None or type_.shape is None or None in type_.shape:
        return None
    shape = [length or 0 for length in type_.shape]
    if (count := int(np.prod(shape))) > _MOST or type_.element not in ("si32", "si64"):
        return None
    if (array := constant_of(value)) is not None:
        return array.astype(object).reshape(shape)
    if op is not None and (moved := _moved(op, type_.element)) is not None and moved.size == count:
        return moved.reshape(shape)
    places = np.fromiter(((value, place) for place in range(count)), object, count)
    return places.reshape(shape)


def _moved(op: ir.Operation, element: str) -> Array | None:
    name = op_name(op)
    if name not in (*_KEEP_ORDER, "onnx.Concat", "onnx.Transpose", "onnx.Slice"):
        return None
    given = op.operands[:1] if name in _KEEP_ORDER else op.operands
    arrays: list[Any] = list(map(traced, given))
    if any(each is None for each in arrays) or (name == "onnx.Cast" and element != "si64"):
        return None
    x: Array = arrays[0]
    options = attributes_of(op)
    if name == "onnx.Concat":
        return np.concatenate(arrays, options["axis"])
    if name == "onnx.Transpose":
        return x.transpose(options.get("perm"))
    if name == "onnx.Slice":
        if not all(isinstance(item, int) for each in arrays[1:] for item in each.flat):
            return None
        starts, ends, *rest = arrays[1:]
        axes = rest[0] if rest else range(len(starts))
        steps = rest[1] if rest[1:] else [1] * len(starts)
        for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
            x = x.take(range(x.shape[axis])[slice(*bounds)], axis)
    return x
