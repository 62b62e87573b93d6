"""Spells 8- and 16-bit integers as torch-mlir's TOSA conversion needs them."""

from torch_mlir import ir

from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.constants import constant_array
from mlir_resize.torch_ir.types import TensorType, static_shape

ONLY_IN_32_BITS = tuple(f"aten.{n}" for n in ("add", "sub", "mul", "maximum", "minimum", "abs"))


def unsigned_literal(op: ir.Operation) -> bool:
    """An unsigned literal would become a `tosa.const` whose value has a sign, unlike its type."""
    if not TensorType.ranked(op.result).element.startswith("ui"):
        return False
    if (array := constant_array(op)) is None:
        return False
    with ops.before(op):
        bits = array.astype(f"i{array.itemsize}").reshape(static_shape(op.result))
        ops.replace_op(op, ops.as_unsigned(ops.literal(bits)))
    return True


def arithmetic(op: ir.Operation) -> bool:
    """Truncating the result of 32 bits wraps as the narrow type would."""
    type_ = TensorType.of(op.result)
    if type_ is None or type_.shape is None or type_.element not in ("si8", "si16"):
        return False
    with ops.before(op):
        ops.compute_in(op, "si32")
    return True
