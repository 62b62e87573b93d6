"""Mends the arithmetic in which torch-mlir differs from the framework at an edge of the numbers."""

import math
from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.value import Value
from mlir_resize.mends.formulas import Results, cast, formula, in_floats
from mlir_resize.mends.loops import mapped
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.constants import constant_array
from mlir_resize.torch_ir.lengths import Length, is_negative, larger, require_at_most
from mlir_resize.torch_ir.operands import is_none, scalar
from mlir_resize.torch_ir.origins import depends_on_data, makers_of
from mlir_resize.torch_ir.tensors import TorchTensor, broadcast, concatenated, where
from mlir_resize.torch_ir.types import TensorType, family, op_name
from resize_core.elements import ELEMENTS, FLOATS
from resize_core.quantities import equal, floor, fma, select

_MOST_LENGTHS = 16


@formula
def sign(x: TorchTensor) -> TorchTensor | None:
    """ONNX keeps a NaN, where aten's op gives 0."""
    return where(x.differs_from(x), x, x.apply("sign")) if x.element in FLOATS else None


def bound_clip(op: ir.Operation) -> bool:
    """A bound that ONNX's Clip leaves out is the largest finite number, so infinity is clipped."""
    type_, given = TensorType.of(op.result), [*op.operands, None, None][1:3]
    if not (type_ and type_.element in ("f32", "f64")) or not any(
        x is None or is_none(x) for x in given
    ):
        return False
    largest = np.finfo(ELEMENTS[type_.element].precision).max
    with ops.before(op):
        pairs = zip(given, (-largest, largest), strict=True)
        bounds = [ops.literal(np.array(n)) if x is None or is_none(x) else x for x, n in pairs]
        attributes = {key: op.attributes[key] for key in op.attributes}
        made = ir.Operation.create(op.name, [op.result.type], [op.operands[0], *bounds], attributes)
    ops.replace_op(op, made.result)
    return True


@formula
def leaky_relu(x: TorchTensor, slope: Any) -> TorchTensor | None:
    """torch-mlir adds 0 · slope to a positive number, which an infinite slope makes NaN."""
    if not isinstance(slope, float) or abs(slope) < np.finfo(np.float32).max:
        return None
    return where(x > 0, x, in_floats(x) * slope)


def sum_of_bools(op: ir.Operation) -> bool:
    """PyTorch converts `alpha` to the tensors' type, so for bools any but 0 is true."""
    type_, alpha = TensorType.of(op.result), scalar(op.operands[2]) if len(op.operands) > 2 else 1
    if not (type_ and type_.element == "i1") or alpha in (0, 1, None):
        return False
    with ops.before(op):
        op.operands[2] = ops.constant(1)
    return True


def floored_quotient(op: ir.Operation) -> bool:
    """PyTorch floors the exact quotient: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10."""
    mode = op.operands[2].owner.attributes if op_name(op).endswith("_mode") else {}
    floors = "floor_divide" in op_name(op) or ("value" in mode and mode["value"].value == "floor")
    return floors and _floored_quotient(op)


@formula
def _floored_quotient(x: Any, y: Any, *_: Any, results: Results) -> TorchTensor | None:
    if not (
        results[0] and (element := results[0].element) in FLOATS and isinstance(x, TorchTensor)
    ):
        return None
    y = (
        y
        if isinstance(y, TorchTensor)
        else TorchTensor.full([], y, "f64" if element == "f64" else "f32")
    )
    return mapped(_floor_of_quotient, element, x, y)


def _floor_of_quotient(x: Value, y: Value) -> Value:
    whole = floor(x / y)
    rest = select(equal(abs(y), math.inf), x, fma(whole * -1, y, x))
    is_too_large = ((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0))
    has_no_rest = equal(abs(x), math.inf) & (abs(y) > 0)
    return select(has_no_rest, math.nan, select(is_too_large, whole - 1, whole))


@formula
def quotient_of_lengths(a: TorchTensor, b: TorchTensor) -> TorchTensor | None:
    """ONNX rounds towards zero, but torch-mlir floors where it turns lengths into scalars."""
    counts = [x.shape[0] if x.rank == 1 else 1 if not x.rank else None for x in (a, b)]
    is_short = all(count and count <= _MOST_LENGTHS for count in counts) and a.element.startswith(
        "si"
    )
    if not is_short or depends_on_data(a.value) or depends_on_data(b.value):
        return None
    if not (_may_be_negative(a) or _may_be_negative(b)):
        return None

    def item(x: TorchTensor, place: int) -> Length:
        return (x.sliced(0, place, 1) if x.rank and x.shape != (1,) else x).item()

    def quotient(place: int) -> TorchTensor:
        above, below = item(a, place), item(b, place)
        divisor = larger(below, -below)
        require_at_most(1, divisor, "onnx.Div divides an integer by zero")
        size = larger(above, -above) // larger(divisor, 1)
        signed = size * (1 - 2 * is_negative(above)) * (1 - 2 * is_negative(below))
        return TorchTensor.full([1] * max(a.rank, b.rank), signed, a.element)

    parts = list(map(quotient, range(max(filter(None, counts)))))
    return concatenated(parts, 0) if parts[1:] else parts[0]


def _may_be_negative(x: TorchTensor) -> bool:
    """A negative constant that only picks a length from the end counts too, which is harmless."""
    makers = list(filter(None, makers_of(x.value)))
    arrays = (each for each in map(constant_array, makers) if each is not None)
    subtracts = any(op_name(op) in ("onnx.Sub", "onnx.Neg") for op in makers)
    return subtracts or any((each < 0).any() for each in arrays)


@formula
def shift_bits(x: TorchTensor, amounts: TorchTensor, *, direction: str) -> TorchTensor:
    """LLVM leaves a shift by the whole width or more undefined, where ONNX shifts every bit out."""
    element = ELEMENTS[x.element]
    x, amounts = cast(x, "si64"), cast(amounts, "si64")
    name = f"bitwise_{direction.lower()}_shift.Tensor"
    is_too_far = (amounts < 0) | (amounts >= element.bits)
    amounts = where(is_too_far, element.bits - 1, amounts)
    y = x.apply(name, amounts, shape=broadcast(x.shape, amounts.shape))
    if direction == "RIGHT" and element.name == "ui64":
        # The shift copies the sign, and these are the bits that it copied.
        signs = x.apply("bitwise_and.Scalar", -(2**63)).apply(name, amounts, shape=y.shape)
        y = y - signs * 2
    keeps_sign = direction == "RIGHT" and element.kind == "signed"
    return y if keeps_sign else where(is_too_far, 0, y)


def bits_with_a_number(op: ir.Operation) -> bool:
    """torch-mlir lacks most of the bitwise ops that take a number for an operand."""

    @formula
    def rewrite(*operands: Any, results: Results) -> TorchTensor | None:
        if op.name != "torch.operator" or results[0] is None:
            return None
        element = results[0].element
        x, y = (
            cast(
                each if isinstance(each, TorchTensor) else TorchTensor.full([], each, "si64"),
                element,
            )
            for each in operands
        )
        return x.combined(family(op_name(op)).removeprefix("aten."), y)

    return rewrite(op)
