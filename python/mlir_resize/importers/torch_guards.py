"""Checks at run time what `torch.export` assumed about dynamic lengths. torch-mlir drops it.

A guard is Python text, such as `L['x'].size()[2] < L['x'].size()[3]`. It is read, never run.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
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
from mlir_resize.torch_ir.bridge import on_host
from resize_core.lengths import scaled_in_integers
from resize_core.quantities import (
    Condition,
    Quantity,
    cast,
    ceil,
    equal,
    floor,
    is_known,
    known_real,
    maximum,
    minimum,
    select,
)

_LENGTH = re.compile(r"L((?:\[[^\]]+\]|\.\w+)+?)\.size\(\)\[(\d+)\]")


def emit_checks(
    function: ir.Operation, program: Any, inputs: Mapping[str, Any], earlier: Sequence[str]
) -> None:
    """`inputs` holds the example of each tensor that `function` takes, by name.

    `earlier` are the guards from before the program was decomposed.
    """
    guards = [*_declared(program, inputs), *map(_named, [*earlier, *program._guards_code])]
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
    """The guards that `dynamic_shapes` implies.

    A length of `factor · symbol + offset` gives its symbol. Any other is checked against those.
    """
    symbols: dict[str, str] = {}
    derived = []
    for name, example in inputs.items():
        for axis, length in enumerate(example.shape):
            if isinstance(length, int):
                continue
            text, expression = f"{name}.shape[{axis}]", length.node.expr
            symbol = next(iter(expression.free_symbols), None)
            offset, term = expression.as_coeff_Add()
            factor, rest = term.as_coeff_Mul()
            if rest != symbol or not (factor.is_Integer and factor > 0):
                derived.append((text, str(expression)))
                continue
            shifted = f"({text} - {offset})" if offset else text
            value = shifted if factor == 1 else f"{shifted} // {factor}"
            if factor != 1:
                yield f"{shifted} % {factor} == 0"
            if symbols.setdefault(symbol.name, value) != value:
                yield f"{value} == {symbols[symbol.name]}"
            if (bounds := program.range_constraints.get(expression)) is None:
                continue
            # Export writes a lower bound of 2 for any length, and does not check it itself.
            if bounds.lower > 2:
                yield f"{text} >= {bounds.lower}"
            if bounds.upper < 2**62:
                yield f"{text} <= {bounds.upper}"
    for text, formula in derived:
        spelt = re.sub(r"\w+", lambda x: f"({symbols[x[0]]})" if x[0] in symbols else x[0], formula)
        yield f"{text} == {spelt}"


def _is_real(x: Quantity) -> bool:
    return isinstance(x, float) or (isinstance(x, Value) and x.is_float)


def _real(x: Quantity) -> Quantity:
    return cast(x, np.float64) if isinstance(x, Value) else known_real(x)


def _promoting(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a function so that, as in Python, a float makes floats of the integers beside it."""
    return lambda *x: function(*(map(_real, x) if any(map(_is_real, x)) else x))


def _whole(rounding: Callable[[Quantity], Quantity]) -> Callable[[Quantity], Quantity]:
    return lambda x: on_host("cast", [rounding(x), int]) if _is_real(x) else x


def _floor_divide(a: Quantity, b: Quantity) -> Quantity:
    """Unlike the builder's own division, it takes negative numbers, as in `-height % 32`."""
    if _is_real(a):
        return floor(a / b)
    return emit("arith.floordivsi", [index(a), index(b)], index_type())


def _negate(condition: Condition) -> Condition:
    return equal(select(condition, 1, 0), 0)


_COMPARISONS: dict[type, Callable[..., Condition]] = {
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
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: _real(a) / _real(b),
    ast.FloorDiv: _floor_divide,
    ast.Mod: lambda a, b: a - b * _floor_divide(a, b),
    ast.Pow: lambda a, b: reduce(operator.mul, [a] * b),
    ast.USub: operator.neg,
    ast.Not: _negate,
    ast.And: operator.and_,
    ast.Or: operator.or_,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": _promoting(minimum),
    "max": _promoting(maximum),
    "torch.sym_min": _promoting(minimum),
    "torch.sym_max": _promoting(maximum),
    "abs": lambda x: maximum(x, -x),
    "torch.sym_not": _negate,
    "torch.sym_float": _real,
    "math.trunc": _whole(lambda x: x),
    "math.floor": _whole(floor),
    "math.ceil": _whole(ceil),
}


def _as_scaled_length(node: ast.expr) -> tuple[ast.expr, float] | None:
    """Finds the rounding of a length times a constant, which every scale factor leaves behind."""
    match node:
        case ast.Call(rounding, [ast.BinOp(ast.Constant(float() as scale), ast.Mult(), real)]):
            rounds_down = ast.unparse(rounding) in ("math.trunc", "math.floor") and scale > 0
            if rounds_down and ast.unparse(real).startswith("torch.sym_float("):
                return (real.args[0], scale) if isinstance(real, ast.Call) else None
    return None


class _Reader:
    """Emits a guard's arithmetic. What it does not know is a `KeyError` or a `TypeError`."""

    def __init__(self, tensors: Mapping[str, ir.Value]) -> None:
        self._tensors = tensors

    def read(self, node: ast.expr) -> Any:
        if scaled := _as_scaled_length(node):
            # In whole numbers it needs no trip to the device, and survives a demotion of f64.
            return scaled_in_integers(self.read(scaled[0]), scaled[1])
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Subscript(ast.Attribute(ast.Name(name), "shape"), ast.Constant(int() as axis)):
                return self._length(self._tensors[name], axis)
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](self.read(operand))
            case ast.BinOp(left, op, right):
                return _promoting(_OPERATORS[type(op)])(self.read(left), self.read(right))
            case ast.BoolOp(op, operands):
                return reduce(_OPERATORS[type(op)], map(self.read, operands))
            case ast.Call(function, arguments):
                apply, values = _FUNCTIONS[ast.unparse(function)], list(map(self.read, arguments))
                return reduce(apply, values) if len(values) > 1 else apply(*values)
            case ast.IfExp(test, then, otherwise):
                choose = partial(select, self.read(test))
                return _promoting(choose)(self.read(then), self.read(otherwise))
            case ast.Compare(left, [op], [right]):
                return _promoting(_COMPARISONS[type(op)])(self.read(left), self.read(right))
        raise KeyError(node)

    def _length(self, tensor: ir.Value, axis: int) -> Value:
        number = torch_ops.constant(axis)
        size = torch_ops.aten("size.int", [tensor, number], number.type)
        return emit("torch_c.to_i64", [Value(size)], int_type(64)).to_index()
