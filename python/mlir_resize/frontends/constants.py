"""Reads the contents of small constant tensors."""

import re

import numpy as np
from torch_mlir import ir

from mlir_resize.torch_ir.types import op_name, producer, uncast
from resize_core.failure import MatchFailure
from resize_core.tables import Array

_STORAGE = {"f16": "<f2", "f32": "<f4", "f64": "<f8", "bf16": "<u2"}
_ALIGNMENT_BYTES = 4


def constant_of(value: ir.Value) -> Array | None:
    op = producer(uncast(value))
    return None if op is None else constant_array(op)


def constant_array(op: ir.Operation) -> Array | None:
    """The flattened value of a constant op, or `None` for any other op."""
    name, attributes = op_name(op), op.attributes
    if name == "vtensor.literal":
        return _elements(attributes["value"])
    if name == "onnx.Constant":
        if "torch.onnx.value" in attributes:
            return _elements(attributes["torch.onnx.value"])
        for key, dtype in (("value_floats", np.float32), ("value_ints", np.int64)):
            if isinstance(items := attributes.get(f"torch.onnx.{key}"), ir.ArrayAttr):
                return np.array([item.value for item in items], dtype)
    return None


def _elements(attribute: ir.Attribute) -> Array | None:
    if not isinstance(attribute, ir.DenseElementsAttr):
        # The bindings never give a resource its own class unasked.
        try:
            attribute = ir.DenseResourceElementsAttr(attribute)
        except ValueError:
            return None
    element, size = attribute.type.element_type, int(np.prod(attribute.type.shape))
    if isinstance(element, ir.IntegerType) and element.width >= 8:
        dtype = np.dtype(f"<{'u' if element.is_unsigned else 'i'}{element.width // 8}")
    elif str(element) in _STORAGE:
        dtype = np.dtype(_STORAGE[str(element)])
    else:
        return None
    is_bfloat = str(element) == "bf16"

    if isinstance(attribute, ir.DenseElementsAttr):
        if is_bfloat:
            return None
        return np.broadcast_to(np.array(attribute).reshape(-1), size)
    data = _resource_bytes(attribute)
    if len(data) != size * dtype.itemsize:
        raise MatchFailure(f"the data of the constant {attribute} is missing or has the wrong size")
    array = np.frombuffer(data, dtype)
    return (array.astype(np.uint32) << 16).view(np.float32) if is_bfloat else array


def _resource_bytes(attribute: ir.Attribute) -> bytes:
    # The bindings cannot read a resource, but a module prints the ones that it mentions.
    scratch = ir.Module.create(ir.Location.unknown(attribute.context))
    scratch.operation.attributes["resize.constant"] = attribute
    match = re.search(r': "0x([0-9A-F]*)"$', str(scratch), re.MULTILINE)
    return bytes.fromhex(match[1])[_ALIGNMENT_BYTES:] if match else b""
