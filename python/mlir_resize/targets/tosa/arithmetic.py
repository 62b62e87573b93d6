"""Gives TOSA's tensors Python's arithmetic, so that a formula of `resize_core` runs on them."""

from typing import Any, Self

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import int_type
from mlir_resize.targets.tosa import ops
from resize_core.quantities import Symbolic, known

_NAMES = {"and": "logical_and", "or": "logical_or"}
_COMPARISONS = {"less": "greater", "at_most": "greater_equal", "equal": "equal"}


class Elements(Symbolic):
    """The operands of one op have the same rank, and broadcast."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    @classmethod
    def apply(cls, name: str, *operands: Any) -> Self:
        first, last = operands[0], operands[-1]
        if name == "div":
            return cls.apply("mul", first, 1 / last)
        if name in ("min", "max"):
            # As in the other targets, a NaN gives way to the bound.
            return cls.apply("select", first < last if name == "min" else first > last, *operands)
        given = [each.tensor for each in operands if isinstance(each, cls)]
        element = given[-1].element
        shape = np.broadcast_shapes(*(tuple(map(known, each.shape)) for each in given))
        tensors = [
            each.tensor if isinstance(each, cls) else ops.splat(each, element, [1] * len(shape))
            for each in operands
        ]
        if name in _COMPARISONS:
            return cls(ops.op(_COMPARISONS[name], tensors[::-1], shape, int_type(1)))
        tensors += [ops.splat(0, int_type(8))] if name == "mul" else []
        return cls(ops.op(_NAMES.get(name, name), tensors, shape, element))
