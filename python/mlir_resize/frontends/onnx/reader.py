"""Reads `onnx.Resize` and `onnx.Upsample`, of any opset."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize.frontends.onnx import rules
from mlir_resize.frontends.operands import is_none
from mlir_resize.frontends.signature import Signature
from mlir_resize.torch_ir.types import TensorType, op_name
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, equal
from resize_core.spec import Resize

NAMES = ("onnx.Resize", "onnx.Upsample")
OPSET = "torch.onnx_meta.opset_version"

_PREFIX = "torch.onnx."
_Decoder = Callable[[str, ir.Attribute], Any]


def _typed(kind: Any, description: str) -> _Decoder:
    def decode(name: str, attribute: ir.Attribute) -> Any:
        if not isinstance(attribute, kind):
            raise MatchFailure(f"attribute `{name}` must be {description}, but is {attribute}")
        return attribute if kind is ir.ArrayAttr else attribute.value

    return decode


_integer, _float = _typed(ir.IntegerAttr, "an integer"), _typed(ir.FloatAttr, "a float")


def _finite(name: str, attribute: ir.Attribute) -> Any:
    if not math.isfinite(value := _float(name, attribute)):
        raise MatchFailure(f"attribute `{name}` must be finite, but is {value}")
    return value


def _flag(name: str, attribute: ir.Attribute) -> Any:
    if (value := _integer(name, attribute)) not in (0, 1):
        raise MatchFailure(f"attribute `{name}` must be 0 or 1, but is {value}")
    return value


def _one_of(choices: Iterable[str]) -> _Decoder:
    def decode(name: str, attribute: ir.Attribute) -> Any:
        if not isinstance(attribute, ir.StringAttr):
            raise MatchFailure(f"attribute `{name}` must be a string, but is {attribute}")
        if attribute.value_bytes not in [choice.encode() for choice in choices]:
            raise MatchFailure(f"unknown `{name}` {attribute}; use one of {', '.join(choices)}")
        return attribute.value

    return decode


def _list_of(item: _Decoder) -> _Decoder:
    items = _typed(ir.ArrayAttr, "a list")
    return lambda name, attribute: tuple(item(name, each) for each in items(name, attribute))


_ATTRIBUTES = {
    "mode": _one_of(("nearest", *rules.FILTERS)),
    "coordinate_transformation_mode": _one_of(rules.COORDINATE_MODES),
    "nearest_mode": _one_of(rules.NEAREST_MODES),
    "keep_aspect_ratio_policy": _one_of(rules.ASPECT_POLICIES),
    "cubic_coeff_a": _finite,
    "extrapolation_value": _float,
    "exclude_outside": _flag,
    "antialias": _flag,
    "axes": _list_of(_integer),
}
_OPSET_10_ATTRIBUTES = {"mode": _one_of(("nearest", "linear"))}
_OPSET_7_ATTRIBUTES = {**_OPSET_10_ATTRIBUTES, "scales": _list_of(_float)}


def opset(op: ir.Operation) -> int | None:
    """The ONNX opset of `op` or of the function around it; `None` if it did not come from ONNX."""
    while op is not None:
        if isinstance(version := op.attributes.get(OPSET), ir.IntegerAttr):
            return int(version.value)
        op = op.parent
    return None


def read(op: ir.Operation) -> Resize:
    signature = Signature(op)
    version = opset(op)
    is_early = op_name(op) == "onnx.Upsample" or (
        len(op.operands) == 2 if version is None else version < 11
    )
    if not is_early:
        names, values = ["roi", "scales", "sizes"], _attributes(op, _ATTRIBUTES)
    elif len(op.operands) == 1:
        names, values = [], _attributes(op, _OPSET_7_ATTRIBUTES)
    else:
        names, values = ["scales"], _attributes(op, _OPSET_10_ATTRIBUTES)
    if len(op.operands) > len(names) + 1:
        raise MatchFailure(f"takes at most {len(names) + 1} operands, but has {len(op.operands)}")
    if is_early:
        values |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": None}
    listed_scales: list[Quantity] = [np.float32(scale) for scale in values.pop("scales", ())]
    values["axes"] = values.get("axes") or None
    attributes = rules.Attributes(**values)

    count = len(attributes.resized_axes(len(signature.shape)))
    given = dict(zip(names, list(op.operands)[1:], strict=False))
    roi = _vector(signature, given.get("roi"), "roi", 2 * count) if attributes.crops else None
    scales = _vector(signature, given.get("scales"), "scales", count) or listed_scales or None
    sizes = _vector(signature, given.get("sizes"), "sizes", count)
    return rules.describe(signature, attributes, roi, scales, sizes)


def _attributes(op: ir.Operation, decoders: dict[str, _Decoder]) -> dict[str, Any]:
    values = {}
    for key in op.attributes:
        if key.startswith(_PREFIX):
            name = key.removeprefix(_PREFIX)
            if name not in decoders:
                known = ", ".join(decoders)
                raise MatchFailure(f"unknown attribute `{name}`; this opset has {known}")
            values[name] = decoders[name](name, op.attributes[key])
    return values


def _vector(
    signature: Signature, value: ir.Value | None, name: str, count: int
) -> list[Quantity] | None:
    """The elements of an optional operand. Opset 11 passes an unused one as an empty tensor."""
    if value is None or is_none(value):
        return None
    type_ = TensorType.of(value)
    if type_ is not None and type_.shape == (0,):
        return None
    kinds = ("signed", "unsigned") if name == "sizes" else ("float",)
    element = type_ and ELEMENTS.get(type_.element)
    if not (type_ and element and element.kind in kinds and type_.shape and len(type_.shape) == 1):
        kind = "integers" if name == "sizes" else "floats"
        raise MatchFailure(f"`{name}` must be a rank-1 tensor of {kind}, but is {value.type}")
    if (items := signature.operands.elements(value)) is not None:
        return [np.float32(x) if isinstance(x, np.float16) else x for x in items] or None
    (length,) = signature.operands.shape(value) or [0]
    signature.require(equal(length, count), f"the length of `{name}` must be {count}", length)
    return signature.operands.elements_at_run_time(value, count)
