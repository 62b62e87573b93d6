"""Replaces an op that torch-mlir lacks with the body by which ONNX's standard defines it.

The body is imported as a model of that one node, so its ops get every mend and check.
"""

from typing import Any

from torch_mlir import ir

from mlir_resize.compiler.platforms import bytecode
from mlir_resize.frontends.constants import constant_of
from mlir_resize.frontends.onnx.attributes import attributes_of, opset
from mlir_resize.frontends.operands import is_none
from mlir_resize.importers.onnx_bodies import Operand, import_body
from mlir_resize.mends.formulas import is_used
from mlir_resize.outcome import ResizeError
from mlir_resize.standings.refusals import reason_for
from mlir_resize.standings.vetted import INLINED
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name
from mlir_resize.torch_ir.upstream import error_at, ops_in

_MOST_FOLDED = 1024


def inline(module: ir.Operation) -> None:
    while found := list(filter(_is_to_be_inlined, ops_in(module))):
        for op in found:
            _inline(op)


def _is_to_be_inlined(op: ir.Operation) -> bool:
    """An op that is refused stays, to be named among the others."""
    return op_name(op) in INLINED and not reason_for(op)


def _inline(op: ir.Operation) -> None:
    operands, used = list(map(_operand, op.operands)), list(map(is_used, op.results))
    used[0] = True
    try:
        name, version = op_name(op).removeprefix("onnx."), opset(op) or 0
        module = import_body(name, version, operands, attributes_of(op), used)
    except ResizeError as error:
        raise error_at(op, f"the standard's own body of it fails: {error}") from None
    module = ir.Module.parse(bytecode(module), op.context)
    body = module.body.operations[0].regions[0].blocks[0]
    given = [x for x, own in zip(op.operands, operands, strict=True) if own and own.array is None]
    with ops.before(op):
        for argument, value in zip(body.arguments, given, strict=True):
            argument.replace_all_uses_with(ops.as_type(value, argument.type))
        *made, end = (each.operation for each in body)
        for each in made:
            for inner in ops_in(each):
                inner.location = op.location
            each.move_before(op)
        results = [result for result, is_wanted in zip(op.results, used, strict=True) if is_wanted]
        for result, value in zip(results, list(end.operands), strict=True):
            result.replace_all_uses_with(ops.as_type(value, result.type))
    end.erase()
    op.erase()


def _operand(value: ir.Value) -> Operand | None:
    if is_none(value):
        return None
    type_: Any = TensorType.of(most_refined(value))
    is_small = type_.element not in ("bf16", "i1") and None not in type_.shape
    array = constant_of(value) if is_small else None
    is_small = array is not None and array.size <= _MOST_FOLDED
    return Operand(type_, array.reshape(type_.shape) if array is not None and is_small else None)
