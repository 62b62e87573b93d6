"""Arithmetic that works alike on numbers, NumPy arrays and values known only at run time.

A formula is written once over these functions and Python's operators. Given NumPy arguments it
makes a constant table. Given a `Symbolic` argument it describes, or emits, the same computation.
"""

import dataclasses
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any, Protocol, Self, SupportsFloat, TypeAlias, TypeGuard, TypeVar

import numpy as np


class Quantity(Protocol):
    """A Python number, a NumPy scalar or array, or a `Symbolic`.

    It is no `int`, so mypy stops a run-time value from reaching `range` or an index. See `known`.
    """

    def __add__(self, other: Any, /) -> Any: ...
    def __radd__(self, other: Any, /) -> Any: ...
    def __sub__(self, other: Any, /) -> Any: ...
    def __rsub__(self, other: Any, /) -> Any: ...
    def __mul__(self, other: Any, /) -> Any: ...
    def __rmul__(self, other: Any, /) -> Any: ...
    def __truediv__(self, other: Any, /) -> Any: ...
    def __rtruediv__(self, other: Any, /) -> Any: ...
    def __floordiv__(self, other: Any, /) -> Any: ...
    def __rfloordiv__(self, other: Any, /) -> Any: ...
    def __mod__(self, other: Any, /) -> Any: ...
    def __lt__(self, other: Any, /) -> Any: ...
    def __le__(self, other: Any, /) -> Any: ...
    def __gt__(self, other: Any, /) -> Any: ...
    def __ge__(self, other: Any, /) -> Any: ...
    def __neg__(self) -> Any: ...
    def __abs__(self) -> Any: ...


Precision: TypeAlias = type[np.float32] | type[np.float64]

T = TypeVar("T")


def _operator(name: str, *, reflected: bool = False) -> Callable[["Symbolic", Any], Any]:
    def method(self: "Symbolic", other: Quantity) -> Any:
        return self.apply(name, other, self) if reflected else self.apply(name, self, other)

    return method


class Symbolic(ABC):
    """A number that is not known yet. Subclasses say what an operation on it does."""

    # Makes `numpy_scalar * symbolic` defer to the methods below.
    __array_ufunc__ = None

    @classmethod
    @abstractmethod
    def apply(cls, name: str, *operands: Any) -> Self: ...

    def __bool__(self) -> bool:
        raise TypeError("a run-time value has no truth value yet; use select()")

    def __eq__(self, other: object) -> bool:
        raise TypeError("a run-time value cannot be compared yet; use equal(), or `is`")

    __hash__ = object.__hash__

    def __neg__(self) -> Self:
        return self.apply("sub", 0, self)

    def __abs__(self) -> Self:
        return self.apply("abs", self)

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    # Integer division and remainder are for operands that are not negative.
    __floordiv__, __rfloordiv__ = _operator("quotient"), _operator("quotient", reflected=True)
    __mod__ = _operator("remainder")
    __lshift__, __rlshift__ = _operator("left"), _operator("left", reflected=True)
    __rshift__ = _operator("right")
    __and__, __or__ = _operator("and"), _operator("or")
    __lt__, __gt__ = _operator("less"), _operator("less", reflected=True)
    __le__, __ge__ = _operator("at_most"), _operator("at_most", reflected=True)


class Deferred(Symbolic):
    """A recorded computation, which lets planning finish before any IR is made."""

    def __init__(self, name: str, *operands: Any) -> None:
        self.name = name
        self.operands = operands

    @classmethod
    def apply(cls, name: str, *operands: Any) -> Self:
        return cls(name, *operands)

    def __str__(self) -> str:
        return "?"


def is_known(*quantities: Quantity | None) -> bool:
    return not any(isinstance(quantity, Symbolic) for quantity in quantities)


def is_int(quantity: Quantity | None) -> TypeGuard[int]:
    """`is_known` for one whole number, in a way that mypy follows."""
    return isinstance(quantity, int | np.integer)


def known(quantity: Quantity) -> int:
    """A whole number that the caller has made sure is known."""
    if not is_int(quantity):
        raise TypeError(f"needs a whole number that is known now, but got {quantity}")
    return int(quantity)


def known_real(quantity: Quantity) -> float:
    if not isinstance(quantity, SupportsFloat):
        raise TypeError("needs a number that is known now, but got a run-time value")
    return float(quantity)


def certainly(condition: Quantity) -> bool:
    """Whether a scalar condition is known to hold."""
    return is_known(condition) and bool(condition)


def substitute(tree: T, replace: Callable[[Any], Any]) -> T:
    """Copies nested dataclasses and containers, with `replace` applied to every `Symbolic`.

    A dataclass that is reached twice is copied once.
    """
    copies: dict[int, Any] = {}

    def copy(item: Any) -> Any:
        if isinstance(item, Symbolic):
            return replace(item)
        if isinstance(item, tuple | list):
            return type(item)(map(copy, item))
        if isinstance(item, dict):
            return {key: copy(value) for key, value in item.items()}
        if isinstance(item, FunctionType | partial) and not is_settled(_captured(item)):
            raise TypeError(f"{item} holds a run-time value, which cannot be replaced; use a field")
        if not dataclasses.is_dataclass(item) or isinstance(item, type):
            return item
        if id(item) not in copies:
            old = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
            new = copy(old)
            is_same = all(new[name] is old[name] for name in old)
            copies[id(item)] = item if is_same else dataclasses.replace(item, **new)
        return copies[id(item)]

    return copy(tree)


def is_settled(tree: object) -> bool:
    """Whether `tree` holds no `Symbolic`."""
    found: list[Symbolic] = []
    substitute(tree, found.append)
    return not found


def _captured(function: FunctionType | partial[Any]) -> object:
    if isinstance(function, partial):
        return function.func, function.args, function.keywords
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _function(name: str, now: Callable[..., Any]) -> Callable[..., Any]:
    def function(*operands: Any) -> Any:
        for operand in operands:
            if isinstance(operand, Symbolic):
                return operand.apply(name, *operands)
        result = now(*operands)
        # Python's integers never overflow, and never widen a float32 that they meet.
        return int(result) if isinstance(result, np.integer) else result

    return function


def _cast(x: Quantity, kind: type) -> Quantity:
    return x.astype(kind) if isinstance(x, np.ndarray) else kind(x)


def _fma(a: Any, b: Any, c: Any) -> Any:
    # A product of two float32 is exact in float64.
    return cast(cast(a, np.float64) * b + c, np.result_type(a, b).type)


_Unary: TypeAlias = Callable[[Quantity], Any]
_Binary: TypeAlias = Callable[[Quantity, Quantity], Any]

cast: Callable[[Quantity, type], Any] = _function("cast", _cast)
"""`cast(x, kind)` converts to `np.float32`, `np.float64` or, truncating, to `int`."""
fma: Callable[[Quantity, Quantity, Quantity], Any] = _function("fma", _fma)
floor: _Unary = _function("floor", np.floor)
ceil: _Unary = _function("ceil", np.ceil)
minimum: _Binary = _function("min", np.minimum)
maximum: _Binary = _function("max", np.maximum)
_equal = _function("equal", operator.eq)
_select = _function("select", np.where)


def equal(a: Quantity, b: Quantity) -> Any:
    return True if a is b and not is_known(a) else _equal(a, b)


def select(condition: Quantity, if_true: Quantity, if_false: Quantity) -> Any:
    if isinstance(condition, bool | np.bool_):
        return if_true if condition else if_false
    return _select(condition, if_true, if_false)


def clamp(x: Quantity, low: Quantity, high: Quantity) -> Any:
    return minimum(maximum(x, low), high)


def ceil_div(a: Quantity, b: Quantity) -> Any:
    return (a + (b - 1)) // b


def all_of(*conditions: Quantity) -> Any:
    return _combine(conditions, operator.and_, decisive=False)


def any_of(*conditions: Quantity) -> Any:
    return _combine(conditions, operator.or_, decisive=True)


def _combine(
    conditions: tuple[Quantity, ...], join: Callable[..., Quantity], decisive: bool
) -> Any:
    result: Quantity = not decisive
    for condition in conditions:
        if not is_known(condition):
            result = condition if is_known(result) else join(result, condition)
        elif bool(condition) == decisive:
            return decisive
    return result
