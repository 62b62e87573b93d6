"""Arithmetic that works alike on numbers, NumPy arrays and values known only at run time.

A formula is written once over these functions and Python's operators. Given NumPy arguments it
makes a constant table. Given a `Symbolic` argument it describes, or emits, the same computation.
"""

import dataclasses
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType
from typing import Any, Protocol, Self, SupportsFloat, TypeAlias, TypeGuard, TypeVar, overload

import numpy as np


class Quantity(Protocol):
    """A Python number, a NumPy scalar or array, or a `Symbolic`.

    It is no `int`, so mypy stops a run-time value from reaching `range` or an index. See `known`.
    """

    def __add__(self, other: Any, /) -> "Quantity": ...
    def __radd__(self, other: Any, /) -> "Quantity": ...
    def __sub__(self, other: Any, /) -> "Quantity": ...
    def __rsub__(self, other: Any, /) -> "Quantity": ...
    def __mul__(self, other: Any, /) -> "Quantity": ...
    def __rmul__(self, other: Any, /) -> "Quantity": ...
    def __truediv__(self, other: Any, /) -> "Quantity": ...
    def __rtruediv__(self, other: Any, /) -> "Quantity": ...
    def __floordiv__(self, other: Any, /) -> "Quantity": ...
    def __rfloordiv__(self, other: Any, /) -> "Quantity": ...
    def __mod__(self, other: Any, /) -> "Quantity": ...
    def __rmod__(self, other: Any, /) -> "Quantity": ...
    def __lt__(self, other: Any, /) -> "Condition": ...
    def __le__(self, other: Any, /) -> "Condition": ...
    def __gt__(self, other: Any, /) -> "Condition": ...
    def __ge__(self, other: Any, /) -> "Condition": ...
    def __neg__(self) -> "Quantity": ...
    def __abs__(self) -> "Quantity": ...


class Condition(Protocol):
    """What comparing quantities gives. Like them, it may be known only at run time."""

    def __and__(self, other: Any, /) -> "Condition": ...
    def __or__(self, other: Any, /) -> "Condition": ...


Precision: TypeAlias = type[np.float32] | type[np.float64]

T = TypeVar("T")
Q = TypeVar("Q", bound=Quantity)
S = TypeVar("S", bound="Symbolic")

_PLAIN = frozenset([int, bool, float, str, type(None)])


def _operator(name: str, *, reflected: bool = False) -> Callable[[S, Quantity], S]:
    def method(self: S, other: Quantity) -> S:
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
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", reflected=True)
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


def is_known(*quantities: Quantity | Condition | None) -> bool:
    return not any(map(_is_symbolic, map(type, quantities)))


# `isinstance` is several times slower for an abstract class, and every operator asks.
_is_symbolic: Callable[[type], bool] = cache(lambda kind: issubclass(kind, Symbolic))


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


def certainly(condition: Condition) -> bool:
    """Whether a scalar condition is known to hold."""
    return is_known(condition) and bool(condition)


def substitute(tree: T, replace: Callable[[Any], Any]) -> T:
    """Copies nested dataclasses and containers, with `replace` applied to every `Symbolic`.

    A dataclass that is reached twice is copied once, and one that holds no `Symbolic` is kept.
    """
    copies: dict[int, Any] = {}

    def copy(item: Any) -> Any:
        kind: type = type(item)
        if kind in _PLAIN:
            return item
        if names := _field_names(kind):
            if id(item) not in copies:
                old = [getattr(item, name) for name in names]
                new = {n: y for n, x in zip(names, old, strict=True) if (y := copy(x)) is not x}
                copies[id(item)] = dataclasses.replace(item, **new) if new else item
            return copies[id(item)]
        if isinstance(item, tuple | list):
            items = kind(map(copy, item))
            return item if all(map(operator.is_, items, item)) else items
        if isinstance(item, dict):
            return {key: copy(value) for key, value in item.items()}
        if isinstance(item, FunctionType | partial) and not is_settled(_captured(item)):
            raise TypeError(f"{item} holds a run-time value, which cannot be replaced; use a field")
        return replace(item) if _is_symbolic(kind) else item

    copied: T = copy(tree)
    return copied


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return tuple(field.name for field in fields)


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
            if _is_symbolic(type(operand)):
                return operand.apply(name, *operands)
        result = now(*operands)
        # Python's integers never overflow, and never widen a float32 that they meet.
        return int(result) if isinstance(result, np.integer) else result

    return function


def _cast(x: Quantity, kind: type) -> Any:
    return x.astype(kind) if isinstance(x, np.ndarray) else kind(x)


def _fma(a: Any, b: Any, c: Any) -> Any:
    # A product of two float32 is exact in float64.
    return cast(cast(a, np.float64) * b + c, np.result_type(a, b).type)


class _Function(Protocol):
    """Whole numbers give a whole number, and a run-time value gives one of its own class."""

    @overload
    def __call__(self, first: S, /, *others: Quantity) -> S: ...
    @overload
    def __call__(self, first: int, /, *others: int) -> int: ...
    @overload
    def __call__(self, first: Quantity, /, *others: Quantity) -> Quantity: ...


class _Cast(Protocol):
    @overload
    def __call__(self, x: S, kind: type, /) -> S: ...
    @overload
    def __call__(self, x: Quantity, kind: type, /) -> Quantity: ...


class _Select(Protocol):
    @overload
    def __call__(self, condition: S, if_true: Quantity, if_false: Quantity, /) -> S: ...
    @overload
    def __call__(self, condition: Condition, if_true: Quantity, if_false: S, /) -> S: ...
    @overload
    def __call__(
        self, condition: Condition, if_true: Quantity, if_false: Quantity, /
    ) -> Quantity: ...


def _selected(condition: Condition, if_true: Quantity, if_false: Quantity) -> Any:
    if isinstance(condition, bool | np.bool_):
        return if_true if condition else if_false
    return _function("select", np.where)(condition, if_true, if_false)


cast: _Cast = _function("cast", _cast)
"""`cast(x, kind)` converts to `np.float32`, `np.float64` or, truncating, to `int`."""
select: _Select = _selected
fma: _Function = _function("fma", _fma)
floor: _Function = _function("floor", np.floor)
ceil: _Function = _function("ceil", np.ceil)
minimum: _Function = _function("min", np.minimum)
maximum: _Function = _function("max", np.maximum)
_equal: Callable[[Quantity, Quantity], Condition] = _function("equal", operator.eq)


def _clamp(*operands: Quantity) -> Any:
    x, low, high = operands
    return minimum(maximum(x, low), high)


def _ceil_div(*operands: Quantity) -> Any:
    a, b = operands
    return (a + (b - 1)) // b


clamp: _Function = _clamp
ceil_div: _Function = _ceil_div


def equal(a: Quantity, b: Quantity) -> Condition:
    return True if a is b and not is_known(a) else _equal(a, b)


def all_of(*conditions: Condition) -> Condition:
    return _combine(conditions, operator.and_, decisive=False)


def any_of(*conditions: Condition) -> Condition:
    return _combine(conditions, operator.or_, decisive=True)


def _combine(
    conditions: tuple[Condition, ...], join: Callable[..., Condition], decisive: bool
) -> Condition:
    result: Condition = not decisive
    for condition in conditions:
        if not is_known(condition):
            result = condition if is_known(result) else join(result, condition)
        elif bool(condition) == decisive:
            return decisive
    return result
