"""Reads the contents of constant tensors."""

import io

import numpy as np
from torch_mlir import ir

from mlir_resize.torch_ir.types import op_name, producer, uncast
from resize_core.failure import MatchFailure
from resize_core.tables import Array

CONSTANTS = ("vtensor.literal", "onnx.Constant")
_STORAGE = {"f16": "<f2", "f32": "<f4", "f64": "<f8", "bf16": "<u2"}
_MAGIC_BYTES, _RESOURCES, _IS_ALIGNED = 4, 5, 0x80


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


def is_true(value: ir.Value) -> bool:
    """Whether it is a constant of bools that are all set. `constant_of` reads no bools."""
    op = producer(uncast(value))
    if op is None or op_name(op) not in CONSTANTS:
        return False
    attribute = op.attributes.get("torch.onnx.value" if op_name(op) == "onnx.Constant" else "value")
    if isinstance(attribute, ir.DenseElementsAttr):
        return bool(np.array(attribute).all())
    return attribute is not None and all(_resource_bytes(attribute))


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


def _resource_bytes(attribute: ir.Attribute) -> memoryview:
    """The bindings cannot read a resource, but bytecode holds those that its module mentions.

    After its header, bytecode is a row of sections, and the one of resources ends in the data.
    """
    scratch = ir.Module.create(ir.Location.unknown(attribute.context))
    scratch.operation.attributes["resize.constant"] = attribute
    scratch.operation.write_bytecode(stream := io.BytesIO())
    data = stream.getbuffer()
    place = bytes(data[:256]).index(0, _MAGIC_BYTES + 1) + 1
    while place < len(data):
        kind, (length, place) = data[place], _number_at(data, place + 1)
        if kind & _IS_ALIGNED:
            alignment, place = _number_at(data, place)
            place += -place % alignment
        if kind & ~_IS_ALIGNED == _RESOURCES and length:
            alignment, start = _number_at(data, place)
            own_size, _ = _number_at(data, start)
            return data[place + length - own_size : place + length]
        place += length
    return data[:0]


def _number_at(data: memoryview, place: int) -> tuple[int, int]:
    """A number whose first byte tells its width by its trailing zeros, and the place after it."""
    if not data[place]:
        return int.from_bytes(data[place + 1 : place + 9], "little"), place + 9
    width = (data[place] & -data[place]).bit_length()
    return int.from_bytes(data[place : place + width], "little") >> width, place + width
