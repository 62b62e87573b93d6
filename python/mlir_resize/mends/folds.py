"""Hides a constant tensor from those folders of torch-mlir that are wrong.

They read a negative integer beside floats as unsigned, so that `ones(2) * -1` is 1.8e19. They
compare a float with an integer by their bits, and lose the signs of quotients and remainders.
"""

import re

from torch_mlir import ir

from mlir_resize.mends.promotion import COMPARISONS
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.operands import scalar
from mlir_resize.torch_ir.types import TensorType, family, op_name, producer
from resize_core.elements import FLOATS

_ARITHMETIC = tuple(f"aten.{name}" for name in ("add", "sub", "rsub", "mul"))
_DIVISIONS = tuple(f"aten.{name}" for name in ("div", "floor_divide", "remainder"))
# torch-mlir decomposes these into comparisons with a number.
_DECOMPOSED = "sign sgn trunc frac celu selu prelu softplus mish softshrink hardshrink threshold"
OPS = (*_ARITHMETIC, *_DIVISIONS, *COMPARISONS, *(f"aten.{name}" for name in _DECOMPOSED.split()))
_TAKE_ONLY_A_SHAPE = re.compile(r"aten\.(\w+_like|new_\w+|fill|zero|size)")


def hide_operand(op: ir.Operation) -> bool:
    """Two negations change no number, and torch-mlir does not fold them."""
    x = op.operands[0]
    if _element(x) in ("", "i1") or not (_would_fold_wrongly(op) and _may_be_folded(x)):
        return False
    with ops.before(op):
        op.operands[0] = ops.elementwise("neg", ops.elementwise("neg", x))
    return True


def _may_be_folded(value: ir.Value) -> bool:
    """Whether a tensor comes from no input's elements, and from no kernel."""
    waiting, seen = [value], set()
    while waiting:
        if (op := producer(waiting.pop())) is None or not op.name.startswith("torch."):
            return False
        if op not in seen and not _TAKE_ONLY_A_SHAPE.fullmatch(family(op_name(op))):
            seen.add(op)
            waiting += op.operands
    return True


def _would_fold_wrongly(op: ir.Operation) -> bool:
    name, x = family(op_name(op)), op.operands[0]
    numbers = [scalar(each) for each in list(op.operands)[1:] if not TensorType.of(each)]
    if name in _ARITHMETIC:
        return _element(op.result) in FLOATS and any(isinstance(n, int) and n < 0 for n in numbers)
    if name in COMPARISONS:
        return any(_element(x) in FLOATS or isinstance(n, float) for n in numbers)
    return name != "aten.div" or op_name(op).endswith("_mode")


def _element(value: ir.Value) -> str:
    type_ = TensorType.of(value)
    return type_.element if type_ and type_.shape is not None else ""
