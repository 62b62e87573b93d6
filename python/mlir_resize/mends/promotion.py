"""Spells out how integers and bools are promoted, where torch-mlir is wrong, fails or crashes."""

from torch_mlir import ir

from mlir_resize.mends.unsigned import converted
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.operands import scalar
from mlir_resize.torch_ir.types import TensorType
from resize_core.elements import ELEMENTS

COMPARISONS = tuple(f"aten.{name}" for name in ("gt", "ge", "lt", "le", "eq", "ne"))
TO_THE_RESULT = ("aten.clamp", "aten.clamp_min", "aten.clamp_max", "aten.pow")
ARITHMETIC = tuple(f"aten.{n}" for n in ("add", "sub", "rsub", "mul", "div", "remainder"))
PRODUCTS = ("aten.mm", "aten.bmm", "aten.matmul", "aten.addmm")
_MAX_EXPONENT = 16


def compare_bools(op: ir.Operation) -> bool:
    """torch-mlir compares a bool with an integer as if neither had a sign."""
    is_wide = any(abs(scalar(each) or 0) >= 2**31 for each in op.operands)
    return _cast_operands(op, {"i1"}, "si64" if is_wide else "si32")


def cast_to_the_result(op: ir.Operation) -> bool:
    if (result := _element(op.results[0])) is None:
        return False
    whole = {name for name, each in ELEMENTS.items() if not each.is_float}
    return _cast_operands(op, whole - {result}, result)


def in_32_bits(op: ir.Operation) -> bool:
    """A number beside an int8 tensor crashes torch-mlir, which also adds bools as `xor`."""
    if len(op.results) != 1 or _element(op.result) not in ("si8", "i1"):
        return False
    with ops.before(op):
        ops.compute_in(op, "si32")
    return True


def _element(value: ir.Value) -> str | None:
    type_ = TensorType.of(value)
    is_plain = type_ and type_.shape is not None and type_.element in ELEMENTS
    return type_.element if type_ and is_plain else None


def _cast_operands(op: ir.Operation, sources: set[str], target: str) -> bool:
    numbers = [number for number, each in enumerate(op.operands) if _element(each) in sources]
    with ops.before(op):
        for number in numbers:
            op.operands[number] = converted(op.operands[number], target)
    return bool(numbers)
