"""Decodes an ONNX op's attributes. One that is unknown, or of the wrong type, is a failure."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from torch_mlir import ir

from resize_core.failure import MatchFailure

OPSET = "torch.onnx_meta.opset_version"
PREFIX = "torch.onnx."

Decoder = Callable[[str, ir.Attribute], Any]


def _typed(kind: Any, description: str) -> Decoder:
    def decode(name: str, attribute: ir.Attribute) -> Any:
        if not isinstance(attribute, kind):
            raise MatchFailure(f"attribute `{name}` must be {description}, but is {attribute}")
        return attribute if kind is ir.ArrayAttr else attribute.value

    return decode


integer, real = _typed(ir.IntegerAttr, "an integer"), _typed(ir.FloatAttr, "a float")


def finite(name: str, attribute: ir.Attribute) -> Any:
    if not math.isfinite(value := real(name, attribute)):
        raise MatchFailure(f"attribute `{name}` must be finite, but is {value}")
    return value


def flag(name: str, attribute: ir.Attribute) -> Any:
    if (value := integer(name, attribute)) not in (0, 1):
        raise MatchFailure(f"attribute `{name}` must be 0 or 1, but is {value}")
    return value


def text(name: str, attribute: ir.Attribute) -> Any:
    if not isinstance(attribute, ir.StringAttr):
        raise MatchFailure(f"attribute `{name}` must be a string, but is {attribute}")
    return attribute.value_bytes.decode(errors="replace")


def one_of(choices: Iterable[str]) -> Decoder:
    def decode(name: str, attribute: ir.Attribute) -> Any:
        if (value := text(name, attribute)) not in choices:
            raise MatchFailure(f"unknown `{name}` {attribute}; use one of {', '.join(choices)}")
        return value

    return decode


def list_of(item: Decoder) -> Decoder:
    items = _typed(ir.ArrayAttr, "a list")
    return lambda name, attribute: tuple(item(name, each) for each in items(name, attribute))


integers = list_of(integer)


def decoded(op: ir.Operation, decoders: Mapping[str, Decoder]) -> dict[str, Any]:
    """The attributes that `op` has, by their names in the standard."""
    values = {}
    for key in op.attributes:
        if key.startswith(PREFIX):
            name = key.removeprefix(PREFIX)
            if name not in decoders:
                known = ", ".join(decoders) or "none"
                raise MatchFailure(f"unknown attribute `{name}`; this opset has {known}")
            values[name] = decoders[name](name, op.attributes[key])
    return values


def attributes_of(op: ir.Operation) -> dict[str, Any]:
    """The op's attributes as numbers, strings and lists, with no check of names or types."""

    def plain(attribute: ir.Attribute) -> Any:
        is_list = isinstance(attribute, ir.ArrayAttr)
        return list(map(plain, attribute)) if is_list else getattr(attribute, "value", attribute)

    names = [name for name in op.attributes if name.startswith(PREFIX)]
    return {name.removeprefix(PREFIX): plain(op.attributes[name]) for name in names}


def opset(op: ir.Operation) -> int | None:
    """The ONNX opset of `op` or of the function around it; `None` if it did not come from ONNX."""
    while op is not None:
        if isinstance(version := op.attributes.get(OPSET), ir.IntegerAttr):
            return int(version.value)
        op = op.parent
    return None
