"""Emits a function of elements as one linalg loop, in which torch-mlir can fold nothing."""

from collections.abc import Callable
from typing import Any

from torch_mlir import ir

from mlir_resize.builder.tensors import empty, generic
from mlir_resize.builder.value import Value, constant_pool, int_type
from mlir_resize.mends.formulas import cast
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.lengths import require_equal
from mlir_resize.torch_ir.tensors import TorchTensor, broadcast
from resize_core.elements import ELEMENTS


def mapped(
    function: Callable[..., Value], element: str, *operands: TorchTensor, gives: str = ""
) -> TorchTensor:
    """The operands broadcast. The loop computes in f32, unless `element` is f64 or si64.

    `gives` names the type of integers that the function makes of floats, if it does.
    """
    wide = element if element in ("f64", "si64") else "f32"
    shape = broadcast(*(x.shape for x in operands))
    for back in range(-len(shape), 0):
        spanning = [x for x in operands if x.rank >= -back and x.shape[back] != 1]
        for other in spanning[1:]:
            require_equal(spanning[0].length(back), other.length(back), "operands differ in shape")
    sources = [cast(each, wide).value for each in operands]
    with constant_pool():
        inputs, lengths = [], list[Any](shape)
        for each in map(bridge.RunTimeValues().tensor, sources):
            own = dict(enumerate(each.shape, len(shape) - len(each.shape)))
            long = {axis: n for axis, n in own.items() if not (isinstance(n, int) and n == 1)}
            inputs.append((each, [d if d in long else ir.AffineConstantExpr.get(0) for d in own]))
            lengths = [long.get(d) if n is None else n for d, n in enumerate(lengths)]
        own_type = int_type(ELEMENTS[gives].bits) if gives else inputs[0][0].element
        made = generic(empty(lengths, own_type), inputs, lambda _, *items: function(*items))
        return TorchTensor(bridge.to_torch(made, gives or wide))
