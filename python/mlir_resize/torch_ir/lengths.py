"""Arithmetic on lengths: in Python where they are static, and else on `!torch.int`."""

import math
import operator
from collections.abc import Iterable
from typing import Any, Self, TypeAlias

from torch_mlir import ir

from mlir_resize.outcome import Place
from mlir_resize.torch_ir import ops
from resize_core.failure import MatchFailure
from resize_core.quantities import Symbolic

LENGTH_READERS = (
    *("onnx.Shape", "onnx.Size"),
    *("aten.size.int", "aten.sym_size.int", "aten._shape_as_tensor"),
)
"""The ops that read the lengths of a tensor, and none of its elements."""

_OPS = {
    "add": "aten.add.int",
    "sub": "aten.sub.int",
    "mul": "aten.mul.int",
    "quotient": "aten.floordiv.int",
    "min": "prim.min.int",
    "max": "prim.max.int",
}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "quotient": 1}


class RunTimeLength(Symbolic):
    """A whole number that is known only at run time. Its operators emit ops."""

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    @classmethod
    def apply(cls, name: str, *operands: Any) -> Self:
        if name == "abs":
            return cls.apply("max", operands[0], -operands[0])
        a, b = operands
        if not all(isinstance(each, int | RunTimeLength) for each in operands):
            # A tensor's own operator then takes over.
            return NotImplemented  # type: ignore[no-any-return]
        if name == "remainder":
            return cls.apply("sub", a, a // b * b)
        if isinstance(b, int) and b == _NEUTRAL.get(name):
            return cls(a.value)
        if isinstance(a, int) and name in ("add", "mul"):
            return cls.apply(name, b, a)
        values = [ops.constant(as_argument(each)) for each in operands]
        int_type = ir.Type.parse("!torch.int")
        return cls(ir.Operation.create(f"torch.{_OPS[name]}", [int_type], values).result)


Length: TypeAlias = int | RunTimeLength


def as_argument(length: Length) -> int | ir.Value:
    return length.value if isinstance(length, RunTimeLength) else int(length)


def static(length: Length) -> int | None:
    return None if isinstance(length, RunTimeLength) else int(length)


def product(lengths: Iterable[Length]) -> Length:
    return math.prod(lengths)


def larger(a: Length, b: Length) -> Length:
    is_static = isinstance(a, int) and isinstance(b, int)
    return max(a, b) if is_static else RunTimeLength.apply("max", a, b)


def smaller(a: Length, b: Length) -> Length:
    is_static = isinstance(a, int) and isinstance(b, int)
    return min(a, b) if is_static else RunTimeLength.apply("min", a, b)


def is_negative(length: Length) -> Length:
    """1 if the number is negative, and 0 if it is not."""
    return smaller(larger(-length, 0), 1)


def require_at_most(a: Length, b: Length, message: str) -> None:
    _require("le", a, b, message)


def require_equal(a: Length, b: Length, message: str) -> None:
    # torch-mlir takes it that no length equals 0, and would replace this check with one of that.
    shift = int(0 in (static(a), static(b)))
    _require("eq", a + shift, b + shift, message)


def _require(comparison: str, a: Length, b: Length, message: str) -> None:
    """Static numbers are compared at once, and any others when the model runs."""
    if isinstance(a, int) and isinstance(b, int):
        if not getattr(operator, comparison)(a, b):
            raise MatchFailure(message)
        return
    operands = [as_argument(a), as_argument(b)]
    holds = ops.aten(f"{comparison}.int", operands, ir.Type.parse("!torch.bool"))
    text = ir.StringAttr.get(f"{Place.of(ir.Location.current)}: {message}")
    ir.Operation.create("torch.runtime.assert", [], [holds], {"message": text})
