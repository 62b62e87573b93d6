"""Keeps unsigned integers out of torch-mlir's arithmetic, which takes them for signed in places.

An op that does more than move elements gets them in a wider signed type, and its result is
truncated back. That wraps as the narrow type would.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from torch_mlir import ir

from mlir_resize.read import resizes
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.constants import constant_array
from mlir_resize.torch_ir.types import TensorType, family, op_name, producer
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.elements import ELEMENTS

_WIDER = {"ui8": "si32", "ui16": "si32", "ui32": "si64"}

_CASTS = {"aten.to", "aten._to_copy", "aten.type_as", "prims.convert_element_type"}
_JOINS = {"aten.cat", "aten.stack"}
_IGNORE_SIGN = {
    f"aten.{name}"
    for names in (
        "alias clone contiguous detach lift_fresh_copy size dim numel _shape_as_tensor",
        "view _unsafe_view reshape flatten unflatten squeeze unsqueeze expand broadcast_to repeat",
        "permute transpose t flip slice select narrow split split_with_sizes index index_select",
        "empty_like zeros_like ones_like new_empty new_zeros new_ones _assert_tensor_metadata",
        "_make_per_tensor_quantized_tensor _make_per_channel_quantized_tensor int_repr",
        "quantize_per_channel",
    )
    for name in names.split()
} | {"prims.squeeze", "prims.collapse", "prims.split_dim"}


def occurs_in(module: ir.Operation, but: Collection[ir.Operation] = ()) -> bool:
    """Whether an op other than a resize or these takes an unsigned tensor, or computes one."""
    return any(
        _unsigned(value)
        for op in ops_in(module)
        if op_name(op).startswith(("onnx.", "aten.", "prims.")) and len(op.operands)
        if not resizes.is_resize(op) and op not in but
        for value in (*op.operands, *op.results)
    )


def expand_cast(op: ir.Operation) -> bool:
    """torch-mlir has no `onnx.Cast` to these types."""
    if (len(op.operands), len(op.results)) != (1, 1):
        return False
    source, result = TensorType.of(op.operands[0]), TensorType.of(op.result)
    is_plain = source and source.shape is not None and source.element in ELEMENTS
    if not (is_plain and result and result.element in ("si16", "ui16", "ui32")):
        return False
    with ops.before(op):
        ops.replace_op(op, ops.as_type(converted(op.operands[0], result.element), op.result.type))
    return True


def widen_arithmetic(op: ir.Operation) -> bool:
    name = family(op_name(op))
    if op.name == "torch.operator" or name in _IGNORE_SIGN or resizes.is_resize(op):
        return False
    if name not in (*_CASTS, *_JOINS) and not any(map(_unsigned, op.operands)):
        return False
    with ops.before(op):
        (_mend_cast if name in _CASTS else _mend_join if name in _JOINS else _mend_arithmetic)(op)
    return True


def converted(x: ir.Value, element: str) -> ir.Value:
    """A cast that is right whether or not torch-mlir sees the signs."""
    if TensorType.ranked(x).element == element:
        return x
    return ops.converted(ops.converted(_widened(x), _WIDER.get(element, element)), element)


def _unsigned(value: ir.Value) -> TensorType | None:
    type_ = TensorType.of(value)
    return type_ if type_ and type_.shape is not None and type_.element in _WIDER else None


def _widened(x: ir.Value) -> ir.Value:
    if (type_ := _unsigned(x)) is None:
        return x
    maker = producer(x)
    if maker and type_.shape in ((), (1,)) and (number := constant_array(maker)) is not None:
        # torch-mlir needs some scalars to be constants, such as the bounds of a clamp.
        return ops.literal(
            number.astype(np.int64 if number.itemsize == 4 else np.int32).reshape(type_.shape or ())
        )
    wide = ops.converted(x, _WIDER[type_.element])
    return ops.elementwise("bitwise_and.Scalar", wide, ELEMENTS[type_.element].range[1])


def _mend_cast(op: ir.Operation) -> None:
    x, types = op.operands[0], [TensorType.of(op.operands[0]), TensorType.of(op.result)]
    elements = [each.element for each in types if each and each.shape is not None]
    is_plain = len(elements) == 2 and set(elements) <= ops.SCALAR_TYPES.keys()
    if is_plain and elements[0] != elements[1] and (_unsigned(x) or _unsigned(op.result)):
        ops.replace_op(op, ops.as_type(converted(x, elements[1]), op.result.type))


def _mend_join(op: ir.Operation) -> None:
    """Parts of another type than the result's are cast on the way."""
    parts, result = producer(op.operands[0]), TensorType.of(op.result)
    if parts is None or result is None or parts.name != "torch.prim.ListConstruct":
        return
    if any((type_ := _unsigned(x)) and type_.element != result.element for x in parts.operands):
        items = [converted(x, result.element) for x in parts.operands]
        op.operands[0] = ir.Operation.create(parts.name, [parts.result.type], items).result


def _mend_arithmetic(op: ir.Operation) -> None:
    for number, operand in enumerate(op.operands):
        op.operands[number] = _widened(operand)
    results = []
    for result in op.clone().operation.results:
        if type_ := _unsigned(result):
            result.set_type(replace(type_, element=_WIDER[type_.element]).to_ir())
            result = ops.converted(result, type_.element)
        results.append(result)
    ops.replace_op(op, *results)
