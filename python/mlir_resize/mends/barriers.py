"""Keeps IREE from fusing a reduction or a range of dynamic length with the ops that use it.

It would keep a row of unknown length on the stack. `iree-compile` then fails, or has to be run
again without its optimisations.
"""

from functools import reduce

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor, dynamic
from mlir_resize.builder.value import emit
from mlir_resize.mends.formulas import formula
from mlir_resize.torch_ir import bridge, ops
from mlir_resize.torch_ir.lengths import product
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer, uncast
from resize_core.elements import ELEMENTS

OPS = tuple(
    f"aten.{name}"
    for name in ("softmax", "_softmax", "mean", "sum", "var", "var_mean", "arange", "matmul")
)


def keep_apart(op: ir.Operation) -> bool:
    given = TensorType.of(most_refined(op.operands[0])) or TensorType.of(op.results[0])
    if not (given and given.shape and None in given.shape):
        return False
    name = op_name(op)
    if name == "aten.matmul":
        return _hold_a_selection(op)
    if (name == "aten.mean.dim" and _mean(op)) or ("softmax" in name and _masked_softmax(op)):
        return True
    for result in op.results:
        type_, uses = TensorType.of(result), [(x.owner, x.operand_number) for x in result.uses]
        if uses and type_ and type_.shape and type_.element in ELEMENTS:
            with op.location, ir.InsertionPoint.after(op):
                held = _held(TorchTensor(result)).value
            for user, number in uses:
                user.operands[number] = held
    return True


def _hold_a_selection(product: ir.Operation) -> bool:
    """IREE fails to pack an operand while it selects it, as in attention that guards against NaN."""
    maker = producer(uncast(product.operands[0]))
    if maker is None or not op_name(maker).startswith("aten.where"):
        return False
    with ops.before(product):
        product.operands[0] = _held(TorchTensor(product.operands[0])).value
    return True


@formula
def _mean(
    x: TorchTensor, axes: list[int] | None, keeps_axes: bool, dtype: int | None
) -> TorchTensor | None:
    """Where IREE peels its loops, even the division has to stay apart from the sum."""
    if dtype is not None:
        return None
    axes = sorted(map(x.axis, axes or range(x.rank)))
    y = _held(x.reduced("sum", axes)) / product(map(x.length, axes))
    return y if keeps_axes else reduce(TorchTensor.squeezed, axes[::-1], y)


@formula
def _masked_softmax(x: TorchTensor, axis: int, option: int | None) -> TorchTensor | None:
    """IREE's own softmax takes in the sum before it, and fails if a mask has lengths of its own."""
    if option or (maker := producer(x.value)) is None or op_name(maker) != "aten.add.Tensor":
        return None
    powers = (x - _held(x.reduced("amax", [x.axis(axis)]))).apply("exp")
    return powers / _held(powers.reduced("sum", [x.axis(axis)]))


def _held(x: TorchTensor) -> TorchTensor:
    def behind_a_barrier(x: Tensor) -> Tensor:
        """A barrier hides the lengths too, so they are tied to its result again."""
        hidden = emit("util.optimization_barrier", [x.value], x.value.type)
        tied = emit("flow.tensor.tie_shape", [hidden, *dynamic(x.shape)], x.value.type)
        return Tensor(tied, x.shape)

    element = ELEMENTS[x.element]
    return TorchTensor(bridge.through_builtin(x.value, behind_a_barrier, element, x.value.type))
