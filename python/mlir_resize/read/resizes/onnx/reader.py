"""Reads `onnx.Resize` and `onnx.Upsample`, of any opset."""

from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize.read.resizes.onnx import rules
from mlir_resize.read.resizes.signature import Signature
from mlir_resize.torch_ir.attributes import (
    decoded,
    finite,
    flag,
    integers,
    list_of,
    one_of,
    opset,
    real,
)
from mlir_resize.torch_ir.operands import is_none
from mlir_resize.torch_ir.types import TensorType, op_name
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, equal
from resize_core.spec import Resize

NAMES = ("onnx.Resize", "onnx.Upsample")

_ATTRIBUTES = {
    "mode": one_of(("nearest", *rules.FILTERS)),
    "coordinate_transformation_mode": one_of(rules.COORDINATE_MODES),
    "nearest_mode": one_of(rules.NEAREST_MODES),
    "keep_aspect_ratio_policy": one_of(rules.ASPECT_POLICIES),
    "cubic_coeff_a": finite,
    "extrapolation_value": real,
    "exclude_outside": flag,
    "antialias": flag,
    "axes": integers,
}
_OPSET_10_ATTRIBUTES = {"mode": one_of(("nearest", "linear"))}
_OPSET_7_ATTRIBUTES = {**_OPSET_10_ATTRIBUTES, "scales": list_of(real)}


def _is_early(op: ir.Operation) -> bool:
    version = opset(op)
    return op_name(op) == "onnx.Upsample" or (
        len(op.operands) == 2 if version is None else version < 11
    )


def _decoded(op: ir.Operation) -> dict[str, Any]:
    if not _is_early(op):
        return decoded(op, _ATTRIBUTES)
    values = decoded(op, _OPSET_7_ATTRIBUTES if len(op.operands) == 1 else _OPSET_10_ATTRIBUTES)
    return values | {"coordinate_transformation_mode": "asymmetric", "nearest_mode": None}


def attributes_of(op: ir.Operation) -> rules.Attributes:
    values = {name: value for name, value in _decoded(op).items() if name != "scales"}
    values["axes"] = values.get("axes") or None
    return rules.Attributes(**values)


def read(op: ir.Operation, signature: Signature) -> Resize:
    attributes = attributes_of(op)
    names = ["scales"][: len(op.operands) - 1] if _is_early(op) else ["roi", "scales", "sizes"]
    if len(op.operands) > len(names) + 1:
        raise MatchFailure(f"takes at most {len(names) + 1} operands, but has {len(op.operands)}")
    listed_scales: list[Quantity] = [np.float32(each) for each in _decoded(op).get("scales", ())]
    count = len(attributes.resized_axes(len(signature.shape)))
    given = dict(zip(names, list(op.operands)[1:], strict=False))
    roi = _vector(signature, given.get("roi"), "roi", 2 * count) if attributes.crops else None
    scales = _vector(signature, given.get("scales"), "scales", count) or listed_scales or None
    sizes = _vector(signature, given.get("sizes"), "sizes", count)
    return rules.describe(signature, attributes, roi, scales, sizes)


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
