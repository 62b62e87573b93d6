"""Keeps IREE from putting a row of unknown length on the stack.

It does so where it fuses a reduction over dynamic lengths with the ops that use the result, and
where it has no bound for a length. `iree-compile` then fails, or has to be run without O3.
"""

from collections.abc import Callable

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor, dynamic
from mlir_resize.builder.value import emit
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.types import TensorType, most_refined
from resize_core.elements import ELEMENTS
from resize_core.failure import MAX_ELEMENTS
from resize_core.quantities import minimum

OPS = tuple(f"aten.{name}" for name in ("softmax", "_softmax", "mean", "sum", "var", "var_mean"))


def keep_apart(op: ir.Operation) -> bool:
    given = TensorType.of(most_refined(op.operands[0]))
    if not (given and given.shape and None in given.shape):
        return False
    for result in op.results:
        _pass_through(op, result, _behind_a_barrier)
    return True


def bound_lengths(op: ir.Operation) -> bool:
    """IREE's bound for a product of two dynamic lengths overflows once anything is added to it."""
    given, made = (TensorType.of(most_refined(x)) for x in (op.operands[0], op.result))
    before, after = (((each and each.shape) or ()).count(None) for each in (given, made))
    if not 0 < after < before:
        return False

    def bounded(y: Tensor) -> Tensor:
        lengths = [minimum(length, MAX_ELEMENTS) for length in dynamic(y.shape)]
        return Tensor(emit("flow.tensor.tie_shape", [y.value, *lengths], y.value.type), y.shape)

    _pass_through(op, op.result, bounded)
    return True


def _behind_a_barrier(x: Tensor) -> Tensor:
    """IREE fuses nothing through a clone, which unlike its own barrier ends no submission."""
    return Tensor(emit("flow.tensor.clone", [x.value, *dynamic(x.shape)], x.value.type), x.shape)


def _pass_through(op: ir.Operation, result: ir.Value, function: Callable[[Tensor], Tensor]) -> None:
    type_, uses = TensorType.of(result), [(x.owner, x.operand_number) for x in result.uses]
    if uses and type_ and type_.shape and type_.element in ELEMENTS:
        with op.location, ir.InsertionPoint.after(op):
            made = bridge.through_builtin(result, function, ELEMENTS[type_.element], result.type)
        for user, number in uses:
            user.operands[number] = made
