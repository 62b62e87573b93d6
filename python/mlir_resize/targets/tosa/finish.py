"""Lowers the ops around the resizes, to TOSA 1.0 throughout or to an error."""

import numpy as np
from torch_mlir import ir

from mlir_resize.outcome import Diagnostic, LoweringError, Place
from mlir_resize.targets.tosa import domains
from mlir_resize.torch_ir.upstream import error_at, ops_in, run_passes

# These give only values that they were given, or that a narrower type holds.
_KEEP_RANGE = {
    f"tosa.{name}"
    for names in (
        "argmax cast identity reshape transpose slice concat tile reverse pad gather select",
        "maximum minimum clamp reduce_max reduce_min",
    )
    for name in names.split()
}


def finish(module: ir.Operation) -> None:
    _refuse_unsigned_quantised_ops(module)
    run_passes(module, "torch-backend-to-tosa-backend-pipeline, func.func(canonicalize)")
    domains.extend(module)
    run_passes(
        module,
        "func.func(canonicalize, tosa-reduce-transposes, canonicalize, cse, "
        "tosa-arith-const-to-tosa-const)",
    )
    _refuse_other_dialects(module)
    _narrow_labels(module)
    validate(module)


def validate(module: ir.Operation) -> None:
    has_bfloat = any("bf16" in str(value.type) for op in ops_in(module) for value in op.operands)
    run_passes(
        module,
        "tosa-attach-target{specification_version=1.0 profiles=pro_int,pro_fp level=8k"
        f"{' extensions=bf16' if has_bfloat else ''}}}, tosa-validate{{strict-op-spec-alignment}}",
    )
    # IREE cannot parse a target that has no extensions.
    del module.attributes["tosa.target_env"]


def _refuse_unsigned_quantised_ops(module: ir.Operation) -> None:
    for op in ops_in(module):
        if any("!torch.quint8" in str(result.type) for result in op.results):
            raise error_at(
                op, "torch-mlir takes quantised uint8 for signed on TOSA; use QDQ form, or int8"
            )


def _refuse_other_dialects(module: ir.Operation) -> None:
    """tosa-validate lets them through."""
    ours = ("tosa.", "func.", "builtin.module")
    strays = [op for op in ops_in(module) if not op.name.startswith(ours)]
    # A constant is only there for the op that uses it.
    strays = [op for op in strays if op.name != "arith.constant"] or strays
    if strays:
        raise LoweringError(
            Diagnostic(Place.of(op.location), f"{op.name}: has no lowering to TOSA")
            for op in strays
        )


def _is_wide(value: ir.Value) -> bool:
    return isinstance(value.type, ir.ShapedType) and str(value.type.element_type) == "i64"


def _narrow_labels(module: ir.Operation) -> None:
    """TOSA 1.0 has no i64, in which both frameworks give an argmax. i32 serves, if it fits."""
    ops = ops_in(module)
    makers = [op for op in ops if any(map(_is_wide, op.results))]
    if not makers:
        return
    for op in ops:
        takes_wide = any(_is_wide(x) and isinstance(x.owner, ir.Block) for x in op.operands)
        if takes_wide or (op in makers and not _fits_32_bits(op)):
            raise error_at(
                op,
                "TOSA 1.0 has no i64, and i32 might not hold these values; cast to int32",
            )
    run_passes(
        module,
        "func.func(tosa-narrow-i64-to-i32{aggressive-rewrite convert-function-boundaries}, "
        "canonicalize)",
    )


def _fits_32_bits(op: ir.Operation) -> bool:
    if op.name == "tosa.const" and isinstance(
        values := op.attributes["values"], ir.DenseElementsAttr
    ):
        array = np.array(values)
        return bool((array == array.astype(np.int32)).all())
    is_from_float = op.name == "tosa.cast" and isinstance(
        op.operands[0].type.element_type, ir.FloatType
    )
    return op.name in _KEEP_RANGE and not is_from_float
