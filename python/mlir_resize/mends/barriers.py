"""Keeps IREE from fusing a reduction or a range of dynamic length with the ops that use it.

It would keep a row of unknown length on the stack. `iree-compile` then fails, or has to be run
again without its optimisations.
"""

from functools import reduce
from typing import Any

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor, dynamic
from mlir_resize.builder.value import emit
from mlir_resize.mends.formulas import formula
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.lengths import product
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import TensorType, most_refined
from resize_core.elements import ELEMENTS

OPS = tuple(
    f"aten.{name}" for name in ("softmax", "_softmax", "mean", "sum", "var", "var_mean", "arange")
)


@formula
def mean_as_a_sum(x: TorchTensor, *options: Any) -> TorchTensor | None:
    """Even the division of a mean is such an op, where IREE peels its loops."""
    if None not in x.shape or len(options) != 3 or options[2] is not None or not x.rank:
        return None
    axes, keeps_axes, _ = options
    axes = sorted(map(x.axis, axes or range(x.rank)))
    y = x.reduced("sum", axes) / product(map(x.length, axes))
    return y if keeps_axes else reduce(TorchTensor.squeezed, axes[::-1], y)


def keep_apart(op: ir.Operation) -> bool:
    given = TensorType.of(most_refined(op.operands[0])) or TensorType.of(op.results[0])
    if not (given and given.shape and None in given.shape):
        return False
    for result in op.results:
        type_, uses = TensorType.of(result), [(x.owner, x.operand_number) for x in result.uses]
        if uses and type_ and type_.shape and type_.element in ELEMENTS:
            with op.location, ir.InsertionPoint.after(op):
                held = bridge.through_builtin(result, _held, ELEMENTS[type_.element], result.type)
            for user, number in uses:
                user.operands[number] = held
    return True


def _held(x: Tensor) -> Tensor:
    """A barrier hides the lengths too, so they are tied to its result again."""
    hidden = emit("util.optimization_barrier", [x.value], x.value.type)
    tied = emit("flow.tensor.tie_shape", [hidden, *dynamic(x.shape)], x.value.type)
    return Tensor(tied, x.shape)
