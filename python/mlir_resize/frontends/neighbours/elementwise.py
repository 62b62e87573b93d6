"""Reads elementwise ops, of ONNX and of PyTorch, as functions of `builder.pointwise`."""

from collections.abc import Callable
from functools import reduce
from typing import TypeAlias

from torch_mlir import ir

from mlir_resize.frontends.neighbours.arguments import (
    attribute,
    constant,
    element_of,
    family,
    operand,
)
from mlir_resize.torch_ir.types import TensorType
from resize_core.elements import ELEMENTS, Element
from resize_core.expressions import Apply, Expression, Number
from resize_core.failure import MatchFailure

Pull: TypeAlias = Callable[[ir.Value], Expression]

_CASTS = ("onnx.Cast", "aten.to", "aten._to_copy", "prims.convert_element_type", "aten.type_as")
_COPIES = ("onnx.Identity", "aten.clone", "aten.contiguous", "aten.alias", "aten.detach")
_COMPARISONS = ("gt", "ge", "lt", "le", "eq", "ne")
_FOR_INTEGERS_TOO = ("add", "sub", "mul", "neg", "abs", "max", "min", "relu")
_LOGICAL = ("and", "or", "not")

# Ops that take only their operands: the function, how many, ONNX's name and PyTorch's.
_PLAIN = [
    ("mul", 2, "Mul", "mul"),
    ("max", 2, "Max", "maximum"),
    ("min", 2, "Min", "minimum"),
    ("gt", 2, "Greater", "gt"),
    ("ge", 2, "GreaterOrEqual", "ge"),
    ("lt", 2, "Less", "lt"),
    ("le", 2, "LessOrEqual", "le"),
    ("eq", 2, "Equal", "eq"),
    ("ne", 2, None, "ne"),
    ("and", 2, "And", "bitwise_and"),
    ("and", 2, None, "logical_and"),
    ("or", 2, "Or", "bitwise_or"),
    ("or", 2, None, "logical_or"),
    ("not", 1, "Not", "logical_not"),
    ("add", 2, "Add", None),
    ("add", 2, "Sum", None),
    ("sub", 2, "Sub", None),
    ("div", 2, "Div", "div"),
    ("leaky_relu", 2, "PRelu", "leaky_relu"),
    ("softplus", 1, "Softplus", None),
    ("hardswish", 1, "HardSwish", "hardswish"),
    *((name, 1, None, name) for name in ("log1p", "silu", "hardsigmoid")),
    *(
        (name, 1, name.capitalize(), name)
        for names in ("neg abs floor ceil round exp", "erf tanh sqrt relu sigmoid mish")
        for name in names.split()
    ),
]
_BY_NAME = {
    f"{dialect}.{name}": (function, count)
    for function, count, *names in _PLAIN
    for dialect, name in zip(("onnx", "aten"), names, strict=True)
    if name
}


class _Call:
    """One op while it is read. Operands are converted to the type in which it computes."""

    def __init__(self, op: ir.Operation, pull: Pull) -> None:
        self.op, self.pull, self.element = op, pull, element_of(op.result)

    def __getitem__(self, number: int) -> Expression:
        return cast(self.pull(self.op.operands[number]), self.element)

    def __call__(self, name: str, *operands: Expression | float) -> Expression:
        kind, element = self.element.kind, self.element
        fits = (
            kind != "float"
            if name in _LOGICAL[:2]
            else kind == ("bool" if name == "not" else "float")
        )
        is_whole = kind in ("signed", "unsigned") and name in _FOR_INTEGERS_TOO
        if not (fits or is_whole or name == "where") or element.bits > 32:
            raise MatchFailure(f"a kernel has no {name} of {element.name}")
        given = [Number(element, x) if isinstance(x, int | float) else x for x in operands]
        return Apply(element, name, tuple(given))

    def scaled(self, name: str, first: int, second: int) -> Expression:
        """PyTorch's sum or difference, whose second term has a factor."""
        factor = constant(self.op, 2, 1)
        term = self[second] if factor == 1 else self("mul", self[second], factor)
        return self(name, self[first], term)

    def clamp(self, *names: str) -> Expression:
        result = self[0]
        for number, name in enumerate(names, start=1):
            result = self(name, result, self[number]) if operand(self.op, number) else result
        return result

    def only_with(self, name: str, *arguments: float, **defaults: float) -> Expression:
        """For an op whose last operands have to keep their defaults."""
        for number, (option, default) in enumerate(defaults.items(), start=1 + len(arguments)):
            if constant(self.op, number, default) != default:
                raise MatchFailure(f"its {option} is not {default}")
        return self(name, self[0], *arguments)

    def power(self) -> Expression:
        exponent = self.pull(self.op.operands[1])
        if not (isinstance(exponent, Number) and exponent.value in (1, 2, 3)):
            raise MatchFailure("its exponent is not 1, 2 or 3")
        return reduce(lambda a, b: self("mul", a, b), [self[0]] * int(exponent.value))

    def gelu(self, approximation: str) -> Expression:
        return self("gelu_tanh" if approximation == "tanh" else "gelu", self[0])

    def where(self) -> Expression:
        return self("where", cast(self.pull(self.op.operands[0]), ELEMENTS["i1"]), self[1], self[2])


_OTHERS: dict[str, Callable[[_Call], Expression]] = {
    **dict.fromkeys((*_CASTS, *_COPIES), lambda call: call[0]),
    "aten.add": lambda call: call.scaled("add", 0, 1),
    "aten.sub": lambda call: call.scaled("sub", 0, 1),
    "aten.rsub": lambda call: call.scaled("sub", 1, 0),
    **dict.fromkeys(("onnx.Clip", "aten.clamp", "aten.hardtanh"), lambda c: c.clamp("max", "min")),
    "aten.clamp_min": lambda call: call.clamp("max"),
    "aten.clamp_max": lambda call: call.clamp("min"),
    "aten.relu6": lambda call: call("min", call("relu", call[0]), 6),
    **dict.fromkeys(("onnx.Reciprocal", "aten.reciprocal"), lambda call: call("div", 1, call[0])),
    **dict.fromkeys(("onnx.Where", "aten.where"), _Call.where),
    **dict.fromkeys(("onnx.Pow", "aten.pow"), _Call.power),
    "onnx.Gelu": lambda call: call.gelu(attribute(call.op, "approximate", "none")),
    "aten.gelu": lambda call: call.gelu(constant(call.op, 1, "none")),
    "onnx.LeakyRelu": lambda call: call("leaky_relu", call[0], attribute(call.op, "alpha", 0.01)),
    "onnx.Elu": lambda call: call("elu", call[0], attribute(call.op, "alpha", 1.0)),
    "aten.elu": lambda call: call.only_with("elu", constant(call.op, 1), scale=1, input_scale=1),
    "aten.softplus": lambda call: call.only_with("softplus", beta=1, threshold=20),
    "onnx.HardSigmoid": lambda call: call(
        "hardsigmoid", call[0], attribute(call.op, "alpha", 0.2), attribute(call.op, "beta", 0.5)
    ),
}


def is_elementwise(op: ir.Operation) -> bool:
    is_known = family(op) in _BY_NAME or family(op) in _OTHERS
    return is_known and len(op.results) == 1 and TensorType.of(op.result) is not None


def read(op: ir.Operation, pull: Pull) -> Expression:
    call, name = _Call(op, pull), family(op)
    if name in _OTHERS:
        return _OTHERS[name](call)
    function, count = _BY_NAME[name]
    is_variadic = name in ("onnx.Sum", "onnx.Max", "onnx.Min")
    if is_variadic:
        return reduce(lambda a, b: call(function, a, b), (call[n] for n in range(len(op.operands))))
    if len(op.operands) != count:
        raise MatchFailure("it has options")
    if function in _COMPARISONS:
        operands = [pull(value) for value in op.operands]
        common = _common(operands)
        return Apply(call.element, function, tuple(cast(each, common) for each in operands))
    return call(function, *(call[number] for number in range(count)))


def _common(operands: list[Expression]) -> Element:
    """The type of a comparison. A number takes the tensor's, unless it is a fraction."""
    tensors = [each.element for each in operands if not isinstance(each, Number)]
    if len(set(tensors)) != 1 or tensors[0].kind == "bool":
        raise MatchFailure("it compares bools, or tensors of two types")
    values = [each.value for each in operands if isinstance(each, Number)]
    if tensors[0].is_float:
        return tensors[0]
    if all(
        float(x).is_integer() and tensors[0].range[0] <= x <= tensors[0].range[1] for x in values
    ):
        return tensors[0]
    if any(isinstance(x, int) for x in values):
        raise MatchFailure("it compares with a number that is out of range")
    return ELEMENTS["f32"]


def cast(x: Expression, element: Element) -> Expression:
    """A kernel holds an i64 only where it knows that 32 bits do: for labels, and narrower types."""
    if x.element == element:
        return x
    if isinstance(x, Number) and (element.is_float or float(x.value).is_integer()):
        value = bool(x.value) if element.kind == "bool" else x.value
        if element.is_float or abs(value) < 2**31:
            return Number(element, value)
    is_wide = element.bits > 32 and (element.kind != "signed" or x.element.is_float)
    if is_wide or element.name == "ui32" or isinstance(x, Number):
        raise MatchFailure(f"a kernel has no cast from {x.element.name} to {element.name}")
    return Apply(element, "cast", (x,))
