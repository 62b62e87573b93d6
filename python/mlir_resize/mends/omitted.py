"""Leaves out an ONNX op's last operands where they are empty. torch-mlir can fail or hang on them.

`import_onnx` writes none, but other importers do.
"""

from torch_mlir import ir

from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.operands import is_none
from mlir_resize.torch_ir.types import op_name


def drop_last_operands(op: ir.Operation) -> bool:
    operands = list(op.operands)
    while operands and is_none(operands[-1]):
        operands.pop()
    if len(operands) == len(op.operands) or len(op.regions) or op_name(op) == "onnx.Resize":
        return False
    types, attributes = [x.type for x in op.results], {n: op.attributes[n] for n in op.attributes}
    with ops.before(op):
        ops.replace_op(op, *ir.Operation.create(op.name, types, operands, attributes).results)
    return True
