"""Arithmetic that works alike on numbers, NumPy arrays and values known only at run time.

A formula is written once over these functions and Python's operators. Given NumPy arguments it
makes a constant table. Given a `Symbolic` argument it describes, or emits, the same computation.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

Quantity: TypeAlias = Any
"""A Python number, a NumPy scalar or array, or a `Symbolic`."""

Precision: TypeAlias = type[np.float32] | type[np.float64]

T = TypeVar("T")


def _operator(name: str, *, reflected: bool = False) -> Callable[[Any, Quantity], Quantity]:
    def method(self: "Symbolic", other: Quantity) -> Quantity:
        return self.apply(name, other, self) if reflected else self.apply(name, self, other)

    return method


class Symbolic:
    """A number that is not known yet. Subclasses say what an operation on it does."""

    # Makes `numpy_scalar * symbolic` defer to the methods below.
    __array_ufunc__ = None

    @classmethod
    def apply(cls, name: str, *operands: Quantity) -> Self:
        raise NotImplementedError

    def __bool__(self) -> bool:
        raise TypeError("a run-time value has no truth value yet; use select()")

    def __neg__(self) -> Quantity:
        return self.apply("sub", 0, self)

    def __abs__(self) -> Quantity:
        return self.apply("abs", self)

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    # Integer division and remainder are for operands that are not negative.
    __floordiv__, __rfloordiv__ = _operator("quotient"), _operator("quotient", reflected=True)
    __mod__ = _operator("remainder")
    __and__, __or__ = _operator("and"), _operator("or")
    __lt__, __gt__ = _operator("less"), _operator("less", reflected=True)
    __le__, __ge__ = _operator("at_most"), _operator("at_most", reflected=True)


class Deferred(Symbolic):
    """A recorded computation, which lets planning finish before any IR is made."""

    def __init__(self, name: str, *operands: Any) -> None:
        self.name = name
        self.operands = operands

    @classmethod
    def apply(cls, name: str, *operands: Quantity) -> Self:
        return cls(name, *operands)

    def __str__(self) -> str:
        return "?"


def is_known(*quantities: Quantity) -> bool:
    return not any(isinstance(quantity, Symbolic) for quantity in quantities)


def certainly(condition: Quantity) -> bool:
    """Whether a scalar condition is known to hold."""
    return is_known(condition) and bool(condition)


def substitute(tree: T, replace: Callable[[Any], Quantity]) -> T:
    """Copies nested dataclasses and tuples, with `replace` applied to every `Symbolic`."""
    result: Any = tree
    if isinstance(tree, Symbolic):
        result = replace(tree)
    elif isinstance(tree, tuple):
        result = tuple(substitute(item, replace) for item in tree)
    elif dataclasses.is_dataclass(tree):
        names = [field.name for field in dataclasses.fields(tree)]
        changes = {name: substitute(getattr(tree, name), replace) for name in names}
        if any(changes[name] is not getattr(tree, name) for name in names):
            result = dataclasses.replace(result, **changes)
    return result  # type: ignore[no-any-return]


def _function(name: str, known: Callable[..., Quantity]) -> Callable[..., Quantity]:
    def function(*operands: Quantity) -> Quantity:
        for operand in operands:
            if isinstance(operand, Symbolic):
                return operand.apply(name, *operands)
        result = known(*operands)
        # Python's integers never overflow, and never widen a float32 that they meet.
        return int(result) if isinstance(result, np.integer) else result

    return function


def _cast(x: Quantity, kind: type) -> Quantity:
    return x.astype(kind) if isinstance(x, np.ndarray) else kind(x)


def _fma(a: Quantity, b: Quantity, c: Quantity) -> Quantity:
    # A product of two float32 is exact in float64.
    return cast(cast(a, np.float64) * b + c, np.result_type(a, b).type)


cast = _function("cast", _cast)
"""`cast(x, kind)` converts to `np.float32`, `np.float64` or, truncating, to `int`."""
fma = _function("fma", _fma)
floor = _function("floor", np.floor)
ceil = _function("ceil", np.ceil)
minimum = _function("min", np.minimum)
maximum = _function("max", np.maximum)
_equal = _function("equal", operator.eq)
_select = _function("select", np.where)


def equal(a: Quantity, b: Quantity) -> Quantity:
    return True if a is b and not is_known(a) else _equal(a, b)


def select(condition: Quantity, if_true: Quantity, if_false: Quantity) -> Quantity:
    if isinstance(condition, bool | np.bool_):
        return if_true if condition else if_false
    return _select(condition, if_true, if_false)


def clamp(x: Quantity, low: Quantity, high: Quantity) -> Quantity:
    return minimum(maximum(x, low), high)


def ceil_div(a: Quantity, b: Quantity) -> Quantity:
    return (a + (b - 1)) // b


def all_of(*conditions: Quantity) -> Quantity:
    return _combine(conditions, operator.and_, decisive=False)


def any_of(*conditions: Quantity) -> Quantity:
    return _combine(conditions, operator.or_, decisive=True)


def _combine(
    conditions: tuple[Quantity, ...], join: Callable[..., Quantity], decisive: bool
) -> Quantity:
    result: Quantity = not decisive
    for condition in conditions:
        if not is_known(condition):
            result = condition if is_known(result) else join(result, condition)
        elif bool(condition) == decisive:
            return decisive
    return result
