"""Elementwise functions on vectors. Floats are f32 here, integers i32 and bools i1."""

import math
import operator
from collections.abc import Callable

from mlir_resize.builder.casts import stored_type
from mlir_resize.builder.value import (
    Value,
    coerce,
    constant,
    emit,
    float_type,
    int_type,
    integer,
    vector_type,
)
from mlir_resize.builder.vectors import bitcast
from mlir_resize.language.approximations import at_least, at_most, erf, exp
from resize_core.elements import Element
from resize_core.quantities import Quantity, ceil, floor, select

_UNORDERED = 14


def loaded(vector: Value, element: Element) -> Value:
    """Converts a vector as it lies in memory, where bf16 is its bits and a bool is a byte."""
    if element.name == "bf16":
        return bitcast(vector.convert("arith.extui", int_type(32)) << 16, float_type())
    if element.is_float:
        return vector.convert("arith.extf", float_type())
    if element.kind == "bool":
        return vector.convert("arith.trunci", int_type(1))
    if element.bits > 32:
        return vector.convert("arith.trunci", int_type(32))
    return vector.convert(
        "arith.extsi" if element.kind == "signed" else "arith.extui", int_type(32)
    )


def stored(vector: Value, element: Element) -> Value:
    if element.name == "bf16":
        # It rounds to even. `rounded` sees to it that no NaN has low bits that could carry.
        bits = bitcast(vector, int_type(32))
        return ((bits + ((bits >> 16) & 1) + 0x7FFF) >> 16).convert("arith.trunci", int_type(16))
    if element.kind == "bool":
        return vector.convert("arith.extui", int_type(8))
    narrows = "arith.truncf" if element.is_float else "arith.trunci"
    return vector.convert("arith.extsi" if element.bits > 32 else narrows, stored_type(element))


def rounded(vector: Value, element: Element) -> Value:
    """What the element type keeps of a result."""
    if element.name == "bf16":
        vector = select(is_nan(vector), math.nan, vector)
    return loaded(stored(vector, element), element) if element.bits in (8, 16) else vector


def number(value: Quantity, element: Element, lanes: int) -> Value:
    """A vector of one constant, which the element type has to hold."""
    type_ = float_type() if element.is_float else int_type(1 if element.kind == "bool" else 32)
    return coerce(value, vector_type(lanes, type_))


def converted(vector: Value, element: Element) -> Value:
    """A cast, which truncates a float towards zero."""
    is_bool = vector.element.width == 1
    if element.kind == "bool":
        return vector if is_bool else _differ(vector, constant(0, vector.type))
    vector = vector.convert("arith.extui", int_type(32)) if is_bool else vector
    if element.is_float:
        return rounded(vector.convert("arith.sitofp", float_type()), element)
    return rounded(vector.convert("arith.fptosi", int_type(32)), element)


def is_nan(x: Value) -> Value:
    return emit("arith.cmpf", [x, x], x.like(int_type(1)), predicate=integer(_UNORDERED))


def negated(x: Value) -> Value:
    return emit("arith.xori", [x, constant(1, x.type)], x.type)


def _equal(a: Value, b: Value) -> Value:
    """Unlike a length, a NaN is not equal to itself."""
    return Value.apply("equal", a, b)


def _differ(a: Value, b: Value) -> Value:
    return negated(_equal(a, b))


def _math(name: str) -> Callable[[Value], Value]:
    return lambda x: emit(f"math.{name}", [x], x.type)


def _extreme(pick: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda a, b: select(is_nan(b), b, pick(a, b)) if b.is_float else pick(a, b)


_expm1, _log1p, _tanh, _sqrt = map(_math, ("expm1", "log1p", "tanh", "sqrt"))


def _sigmoid(x: Value) -> Value:
    return 1 / (1 + exp(-x))


def _softplus(x: Value) -> Value:
    return at_least(x, 0) + _log1p(exp(-abs(x)))


def _hard_sigmoid(x: Value, slope: Quantity = 1 / 6, offset: Quantity = 0.5) -> Value:
    return at_most(at_least(x * slope + offset, 0), 1)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": lambda x: x * -1,
    "abs": abs,
    "max": _extreme(at_least),
    "min": _extreme(at_most),
    "gt": operator.gt,
    "ge": operator.ge,
    "lt": operator.lt,
    "le": operator.le,
    "eq": _equal,
    "ne": _differ,
    "and": operator.and_,
    "or": operator.or_,
    "not": negated,
    "where": select,
    "floor": floor,
    "ceil": ceil,
    "round": _math("roundeven"),
    "exp": exp,
    "expm1": _expm1,
    "erf": erf,
    "tanh": _tanh,
    "log1p": _log1p,
    "sqrt": _sqrt,
    "relu": lambda x: at_least(x, 0),
    "leaky_relu": lambda x, slope: select(x < 0, x * slope, x),
    "elu": lambda x, alpha: select(x < 0, _expm1(x) * alpha, x),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "softplus": _softplus,
    "mish": lambda x: x * _tanh(_softplus(x)),
    "hardsigmoid": _hard_sigmoid,
    "hardswish": lambda x: x * _hard_sigmoid(x),
    "gelu": lambda x: x * 0.5 * (1 + erf(x * math.sqrt(0.5))),
    "gelu_tanh": lambda x: x * _sigmoid((x + x * x * x * 0.044715) * math.sqrt(8 / math.pi)),
}


def wins(score: Value, leader: Value, beats: str, nan_wins: bool) -> Value:
    """Whether a later score takes the lead in an argmax or an argmin."""
    if not (nan_wins and score.is_float):
        return FUNCTIONS[beats](score, leader)
    # The first NaN wins, and stays.
    loses = score <= leader if beats == "gt" else score >= leader
    return negated(loses | is_nan(leader))
