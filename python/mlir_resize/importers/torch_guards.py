"""Checks at run time what `torch.export` assumed about dynamic lengths. torch-mlir drops it.

A guard is Python text, such as `L['x'].size()[2] < L['x'].size()[3]`. It is read, never run.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

from torch_mlir import ir

from mlir_resize.builder.value import (
    Value,
    constants_before,
    create,
    emit,
    index,
    index_type,
    int_type,
)
from mlir_resize.outcome import ResizeError
from mlir_resize.torch_ir import ops as torch_ops
from resize_core.failure import MAX_LENGTH
from resize_core.lengths import scaled_in_integers
from resize_core.quantities import Quantity, equal, is_known, maximum, minimum, select

_LENGTH = re.compile(r"L((?:\[[^\]]+\]|\.\w+)+?)\.size\(\)\[(\d+)\]")


def emit_checks(function: ir.Operation, program: Any, inputs: Mapping[str, Any]) -> None:
    """`inputs` holds the example of each tensor that `function` takes, by name."""
    guards = [*_declared(program, inputs), *map(_named, program._guards_code)]
    if not guards:
        return
    body = function.regions[0].blocks[0]
    tensors = [each for each in body.arguments if str(each.type).startswith("!torch.vtensor")]
    with function.context, function.location, ir.InsertionPoint.at_block_begin(body):
        anchor = create("torch.constant.none")
        with constants_before(anchor):
            reader = _Reader(dict(zip(inputs, tensors, strict=True)))
            for guard in dict.fromkeys(guards):
                try:
                    holds = reader.read(ast.parse(guard, mode="eval").body)
                except (SyntaxError, KeyError, TypeError):
                    raise ResizeError(
                        f"the model was exported only for {guard}, which cannot be checked at "
                        "run time; export it with those lengths fixed"
                    ) from None
                if not is_known(holds):
                    message = f"the model was exported only for {guard}"
                    create("cf.assert", [holds], msg=ir.StringAttr.get(message))
        anchor.erase()


def _named(guard: str) -> str:
    """Spells `L['maps'][0].size()[2]` as `maps_0.shape[2]`, after the input's own name."""

    def respell(match: re.Match[str]) -> str:
        name = "_".join(re.findall(r"\w+", match[1])).lower()
        return f"{name}.shape[{match[2]}]"

    return _LENGTH.sub(respell, guard)


def _declared(program: Any, inputs: Mapping[str, Any]) -> Iterator[str]:
    """The guards that `dynamic_shapes` implies. Each length is `factor · symbol + offset`."""
    symbols: dict[Any, str] = {}
    for name, example in inputs.items():
        for axis, length in enumerate(example.shape):
            if isinstance(length, int):
                continue
            text, expression = f"{name}.shape[{axis}]", length.node.expr
            if not expression.free_symbols:
                yield f"{text} == {expression}"
                continue
            (symbol,) = expression.free_symbols
            factor, offset = expression.coeff(symbol), expression.subs(symbol, 0)
            shifted = f"({text} - {offset})" if offset else text
            value = shifted if factor == 1 else f"{shifted} // {factor}"
            if factor != 1:
                yield f"{shifted} % {factor} == 0"
            if symbols.setdefault(symbol, value) != value:
                yield f"{value} == {symbols[symbol]}"
            if (bounds := program.range_constraints.get(expression)) is None:
                continue
            # Export writes a lower bound of 2 for any length, and does not check it itself.
            if bounds.lower > 2:
                yield f"{text} >= {bounds.lower}"
            if bounds.upper < 2**62:
                yield f"{text} <= {bounds.upper}"


@dataclass(frozen=True)
class _Real:
    """`whole · factor / divisor`. IREE demotes f64, so floats are worked out in integers."""

    whole: Quantity
    factor: float = 1.0
    divisor: Quantity = 1

    @staticmethod
    def of(x: "Quantity | _Real") -> "_Real":
        return x if isinstance(x, _Real) else _Real(1, x) if isinstance(x, float) else _Real(x)

    def times(self, other: "_Real") -> "_Real":
        whole, divisor = self.whole * other.whole, self.divisor * other.divisor
        return _Real(whole, self.factor * other.factor, divisor)

    def over(self, other: "_Real") -> "_Real":
        return self.times(_Real(other.divisor, 1 / other.factor, other.whole))

    def floor(self) -> Quantity:
        return scaled_in_integers(self.whole, self.factor) // self.divisor

    @property
    def fraction(self) -> tuple[Quantity, Quantity]:
        near = Fraction(self.factor).limit_denominator(MAX_LENGTH)
        return self.whole * near.numerator, self.divisor * near.denominator


def _multiply(a: Quantity | _Real, b: Quantity | _Real) -> Quantity | _Real:
    is_real = isinstance(a, _Real | float) or isinstance(b, _Real | float)
    return _Real.of(a).times(_Real.of(b)) if is_real else a * b  # type: ignore[operator]


def _floor_divide(a: Quantity, b: Quantity) -> Quantity:
    """Unlike the builder's own division, it takes negative numbers, as in `-height % 32`."""
    return emit("arith.floordivsi", [index(a), index(b)], index_type())


def _negate(condition: Quantity) -> Quantity:
    return equal(select(condition, 1, 0), 0)


_COMPARISONS: dict[type, Callable[..., Quantity]] = {
    ast.Eq: equal,
    ast.NotEq: lambda a, b: _negate(equal(a, b)),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: lambda a, b: _Real.of(a).over(_Real.of(b)),
    ast.FloorDiv: _floor_divide,
    ast.Mod: lambda a, b: a - b * _floor_divide(a, b),
    ast.Pow: lambda a, b: reduce(operator.mul, [a] * b),
    ast.USub: operator.neg,
    ast.Not: _negate,
    ast.And: operator.and_,
    ast.Or: operator.or_,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": minimum,
    "max": maximum,
    "torch.sym_float": _Real.of,
    "math.trunc": lambda x: _Real.of(x).floor(),
    "math.floor": lambda x: _Real.of(x).floor(),
}


class _Reader:
    """Emits a guard's arithmetic. What it does not know is a `KeyError` or a `TypeError`."""

    def __init__(self, tensors: Mapping[str, ir.Value]) -> None:
        self._tensors = tensors

    def read(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Subscript(ast.Attribute(ast.Name(name), "shape"), ast.Constant(int() as axis)):
                return self._length(self._tensors[name], axis)
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](self.read(operand))
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](self.read(left), self.read(right))
            case ast.BoolOp(op, operands):
                return reduce(_OPERATORS[type(op)], map(self.read, operands))
            case ast.Call(function, arguments):
                apply, values = _FUNCTIONS[ast.unparse(function)], list(map(self.read, arguments))
                return reduce(apply, values) if len(values) > 1 else apply(*values)
            case ast.Compare(left, [op], [right]):
                (a, b), (c, d) = (_Real.of(self.read(side)).fraction for side in (left, right))
                return _COMPARISONS[type(op)](a * d, c * b)
        raise KeyError(node)

    def _length(self, tensor: ir.Value, axis: int) -> Value:
        number = torch_ops.constant(axis)
        size = torch_ops.aten("size.int", [tensor, number], number.type)
        return emit("torch_c.to_i64", [Value(size)], int_type(64)).to_index()
