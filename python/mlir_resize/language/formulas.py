"""Lets a formula of `resize_core` build an expression."""

from typing import Any, Self

from mlir_resize.language.expressions import Apply, Expression, Number
from resize_core.elements import ELEMENTS
from resize_core.quantities import Symbolic

_F32, _I32 = ELEMENTS["f32"], ELEMENTS["si32"]


class Formula(Symbolic):
    """An f32 expression with Python's arithmetic."""

    def __init__(self, expression: Expression) -> None:
        is_f32 = expression.element == _F32
        self.expression = expression if is_f32 else Apply(_F32, "cast", (expression,))

    @staticmethod
    def of(x: Any) -> "Formula":
        """The formula for an expression, a number, or a length that is known only at run time."""
        if isinstance(x, Formula):
            return x
        if isinstance(x, Symbolic):
            return Formula(Number(_I32, x))
        return Formula(x if isinstance(x, Expression) else Number(_F32, float(x)))

    @classmethod
    def apply(cls, name: str, *operands: Any) -> Self:
        return cls(Apply(_F32, name, tuple(cls.of(each).expression for each in operands)))
