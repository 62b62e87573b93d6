"""Keeps IREE from fusing a reduction over dynamic lengths with the ops that use its result.

It would keep a row of unknown length on the stack. `iree-compile` then fails, or has to be run
again without its optimisations.
"""

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor, dynamic
from mlir_resize.builder.value import emit
from mlir_resize.mends.formulas import is_used
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.types import TensorType, most_refined
from resize_core.elements import ELEMENTS

OPS = tuple(f"aten.{name}" for name in ("softmax", "_softmax", "mean", "sum", "amax", "var"))


def after_a_reduction(op: ir.Operation) -> bool:
    given, result = TensorType.of(most_refined(op.operands[0])), TensorType.of(op.result)
    if not (given and given.shape and None in given.shape and result and result.shape):
        return False
    if result.element not in ELEMENTS or not is_used(op.result):
        return False
    uses = [(use.owner.operation, use.operand_number) for use in op.result.uses]
    with op.location, ir.InsertionPoint.after(op):
        held = bridge.through_builtin(op.result, _held, ELEMENTS[result.element], op.result.type)
    for user, number in uses:
        user.operands[number] = held
    return True


def _held(x: Tensor) -> Tensor:
    """A barrier hides the lengths too, so they are tied to its result again."""
    hidden = emit("util.optimization_barrier", [x.value], x.value.type)
    tied = emit("flow.tensor.tie_shape", [hidden, *dynamic(x.shape)], x.value.type)
    return Tensor(tied, x.shape)
