"""Replaces an ONNX op that torch-mlir lacks with what `import_onnx` makes of it alone.

That is the standard's own body of the op, or the standard's ops for one of onnxruntime's. So IR
from torch-mlir's importer gets the same mends as ours does.
"""

import re
from typing import Any

from torch_mlir import ir

from mlir_resize.compiler.platforms import bytecode
from mlir_resize.importers.onnx_bodies import Given, import_node
from mlir_resize.mends.formulas import is_used
from mlir_resize.outcome import ResizeError
from mlir_resize.standings.refusals import reason_for
from mlir_resize.standings.vetted import INLINED
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.attributes import attributes_of, opset
from mlir_resize.torch_ir.constants import constant_of
from mlir_resize.torch_ir.operands import is_none
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name
from mlir_resize.torch_ir.upstream import error_at, ops_in

_MOST_FOLDED = 1024
_RESPELT = re.compile(
    r"onnx\.(QLinear(Conv|MatMul|Add|Mul|Sigmoid|LeakyRelu|Concat|Softmax|Where)"
    r"|QLinear(Global)?AveragePool|QGemm"
    r"|(Bias|Fast|Quick)Gelu|Fused(Conv|Gemm|MatMul)|(Skip|Simplified)LayerNormalization)"
)


def respell(module: ir.Operation) -> None:
    """Where torch-mlir's importer found no type for a result, the ops behind it are wrong too."""
    retyped = set[ir.Value]()
    for op in (each for each in ops_in(module) if op_name(each).startswith("onnx.")):
        is_untyped = any(is_used(x) and is_none(x) for x in op.results) and not op.regions
        is_stale = is_untyped or not retyped.isdisjoint(op.operands)
        if is_stale or _RESPELT.fullmatch(op_name(op)):
            made = _inline(op, keeps_types=not is_stale)
            retyped.update(made if is_stale else ())


def inline(module: ir.Operation) -> None:
    # An op that is refused stays, to be named among the others.
    while found := [op for op in ops_in(module) if op_name(op) in INLINED and not reason_for(op)]:
        for op in found:
            _inline(op, by_its_body=True)


def _inline(
    op: ir.Operation, by_its_body: bool = False, keeps_types: bool = True
) -> list[ir.Value]:
    if op.regions:
        raise error_at(op, "its operands have no types; import the model with import_onnx")
    operands, used = list(map(_operand, op.operands)), list(map(is_used, op.results))
    used[0] = True
    try:
        name, version = op_name(op).removeprefix("onnx."), opset(op) or 0
        module = import_node(name, version, operands, attributes_of(op), used, by_its_body)
    except ResizeError as error:
        raise error_at(op, f"it cannot be written in other ops: {error}") from None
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
            if op_name(each) == "onnx.CastLike" and each.result.type == each.operands[0].type:
                # It would count as a reader of its second operand, and not as a constant.
                ops.replace_op(each, each.operands[0])
        results = [result for result, is_wanted in zip(op.results, used, strict=True) if is_wanted]
        for result, value in zip(results, values := list(end.operands), strict=True):
            is_returned = any(use.owner.operation.name == "func.return" for use in result.uses)
            is_cast = keeps_types or is_returned
            result.replace_all_uses_with(ops.as_type(value, result.type) if is_cast else value)
    end.erase()
    op.erase()
    return values


def _operand(value: ir.Value) -> Given | None:
    if is_none(value):
        return None
    type_: Any = TensorType.of(most_refined(value))
    is_small = type_.element not in ("bf16", "i1") and None not in type_.shape
    array = constant_of(value) if is_small else None
    is_small = array is not None and array.size <= _MOST_FOLDED
    return Given(type_, array.reshape(type_.shape) if array is not None and is_small else None)
