"""Writes out the elementary functions that IREE gets wrong far from zero, or close to it.

Its f32 sine is off by 0.03 at 1e6, which a vocoder's phase can reach. Its asinh of −1e4 is −∞.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial

from torch_mlir import ir

from mlir_resize.builder.value import Value, coerce, emit
from mlir_resize.mends.formulas import Results, formula
from mlir_resize.mends.loops import mapped
from mlir_resize.mends.turns import within_a_few_turns
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import op_name
from resize_core.domains import with_sign_of
from resize_core.quantities import equal, floor, fma, select

Function = Callable[[Value], Value]

# From here on, adding 1 to the square of a number changes none of its bits, even in f64.
_HUGE = 2.0**28
# By the bits of a float: π as the sum of two of them, and the degree at which its series may end.
_PI = {32: (3.1415927410125732, -8.742277657347586e-08), 64: (math.pi, 1.2246467991473532e-16)}
_DEGREE = {32: 13, 64: 21}


def _math(name: str, x: Value) -> Value:
    return emit(f"math.{name}", [x], x.type)


def _less_half_turns(x: Value, count: Value) -> Value:
    """Fused steps take the half turns off without rounding in between."""
    for part in _PI[x.type.width]:
        x = fma(count, -part, x)
    return x


def _sin(x: Value, shift: float = 0) -> Value:
    """sin(x + shift · π). The count of a huge angle's half turns would be rounded."""
    x = select(abs(x) > 2**20, within_a_few_turns(x), x)
    count = floor(x * (1 / math.pi) + (shift + 0.5))
    x = _less_half_turns(x, count - shift)
    square, series = x * x, coerce(0, x.type)
    for n in range(_DEGREE[x.type.width], 1, -2):
        series = fma(series, square, (-1) ** (n // 2) / math.factorial(n))
    sine = fma(series * square, x, x)
    return select(equal(floor(count * 0.5) * 2, count), sine, sine * -1)


def _cos(x: Value) -> Value:
    return select(equal(x, 0), 1, _sin(x, 0.5))


def log1p(x: Value) -> Value:
    """In f64, IREE rounds 1 + x first. The quotient here takes that rounding out again."""
    near = select(equal(x + 1, 1), x, _math("log", x + 1) * (x / ((x + 1) - 1)))
    return select(abs(x) < 1, near, _math("log", x + 1))


def expm1(x: Value) -> Value:
    """In f64, IREE rounds exp(x) first. The quotient here takes that rounding out again."""
    grown = _math("exp", x)
    near = select(equal(grown, 1), x, (grown - 1) * (x / _math("log", grown)))
    return select(abs(x) < 1, near, grown - 1)


def logarithm(base: int) -> Function:
    def function(x: Value) -> Value:
        """The quotient can miss a whole power by its last bits, which a floor would show."""
        y, slack = _math("log", x) / math.log(base), 2.0 ** (-51 if x.type.width == 64 else -22)
        whole = floor(y + 0.5)
        return select(abs(y - whole) <= abs(whole) * slack, whole, y)

    return function


def _angle(y: Value, x: Value) -> Value:
    ratio = select(equal(abs(y), abs(x)), select(equal(y, 0), y, 1), y / x)
    angle = _math("atan", abs(ratio))
    is_left = emit("math.copysign", [coerce(1, x.type), x], x.type) < 0
    return emit("math.copysign", [select(is_left, math.pi - angle, angle), y], x.type)


@formula
def atan2(y: TorchTensor, x: TorchTensor) -> TorchTensor:
    """IREE gives NaN for two zeros and for two infinities, and ignores the sign of a zero."""
    return mapped(_angle, "f32", y, x)


def _half_exp(x: Value) -> Value:
    """exp(x) itself overflows a little sooner."""
    root = _math("exp", x * 0.5)
    return root * 0.5 * root


def _sinh(x: Value) -> Value:
    grown = expm1(x)
    return select(x > 20, _half_exp(x), (grown + grown / (grown + 1)) * 0.5)


def _cosh(x: Value) -> Value:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def _asinh(x: Value) -> Value:
    near = log1p(x + x * x / (1 + _math("sqrt", x * x + 1)))
    return select(x > _HUGE, _math("log", x) + math.log(2), near)


def _acosh(x: Value) -> Value:
    near = log1p((x - 1) + _math("sqrt", (x - 1) * (x + 1)))
    return select(x > _HUGE, _math("log", x) + math.log(2), select(x < 1, math.nan, near))


def _atanh(x: Value) -> Value:
    return log1p(x * 2 / (1 - x)) * 0.5


def _odd(function: Function) -> Function:
    return lambda x: with_sign_of(x, function(abs(x)))


def by_op(**functions: Function) -> dict[str, Function]:
    """The functions under their names in both frameworks."""
    return {
        op: function
        for name, function in functions.items()
        for op in (f"aten.{name}", f"onnx.{name.capitalize()}")
    }


SINES = by_op(sin=_sin, cos=_cos, tan=lambda x: _sin(x) / _cos(x))
HYPERBOLIC = by_op(
    sinh=_odd(_sinh), cosh=_cosh, asinh=_odd(_asinh), acosh=_acosh, atanh=_odd(_atanh)
)


def writing_out(
    functions: Mapping[str, Function], *elements: str
) -> Callable[[ir.Operation], bool]:
    """The mend that writes these functions out, for results of these types."""

    def applied(function: Function, x: object, *, results: Results) -> TorchTensor | None:
        if not (isinstance(x, TorchTensor) and results[0] and results[0].element in elements):
            return None
        return mapped(function, results[0].element, x)

    rewrites = {name: formula(partial(applied, each)) for name, each in functions.items()}
    return lambda op: op_name(op) in rewrites and rewrites[op_name(op)](op)
