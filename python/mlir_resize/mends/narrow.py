"""Spells 8- and 16-bit integers as torch-mlir's TOSA conversion needs them."""

from torch_mlir import ir

from mlir_resize.frontends.constants import constant_array
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType, family, op_name, static_shape
from mlir_resize.torch_ir.upstream import ops_in

_ONLY_IN_32_BITS = {f"aten.{name}" for name in ("add", "sub", "mul", "maximum", "minimum", "abs")}


def prepare_for_tosa(module: ir.Operation) -> None:
    for op in ops_in(module):
        type_ = TensorType.of(op.result) if len(op.results) == 1 else None
        if type_ is None or type_.shape is None:
            continue
        with ops.before(op):
            if op_name(op) == "vtensor.literal" and type_.element.startswith("ui"):
                # It would make a `tosa.const` whose value has a sign, and whose type has none.
                if (array := constant_array(op)) is not None:
                    bits = array.astype(f"i{array.itemsize}").reshape(static_shape(op.result))
                    ops.replace_op(op, ops.as_unsigned(ops.literal(bits)))
            elif type_.element in ("si8", "si16") and family(op_name(op)) in _ONLY_IN_32_BITS:
                # Truncating the result wraps as the narrow type would.
                ops.compute_in(op, "si32")
