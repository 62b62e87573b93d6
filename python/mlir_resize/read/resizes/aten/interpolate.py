"""Reads `aten.__interpolate`, which holds either PyTorch's call or a converted ONNX op.

torch-mlir packs ONNX's attributes into the mode string, as in "nearest_half_pixel,ceil".
"""

import re
from dataclasses import replace

import numpy as np
from torch_mlir import ir

from mlir_resize.read.resizes.aten import rules
from mlir_resize.read.resizes.aten.rules import Mode
from mlir_resize.read.resizes.onnx import rules as onnx_rules
from mlir_resize.read.resizes.signature import Signature
from mlir_resize.torch_ir import attributes as onnx
from mlir_resize.torch_ir.operands import is_none
from resize_core.failure import MatchFailure
from resize_core.quantities import cast
from resize_core.spec import Resize

NAME = "aten.__interpolate.size_list_scale_list"

_PYTORCH_MODES = {
    "nearest": Mode("nearest", 0),
    "nearest-exact": Mode("nearest-exact", 0),
    "linear": Mode("linear", 1),
    "bilinear": Mode("linear", 2),
    "trilinear": Mode("linear", 3),
    "bicubic": Mode("cubic", 2),
    "lanczos": Mode("lanczos", 2),
}
_COORDINATE_MODES = [name for name in onnx_rules.COORDINATE_MODES if name != "tf_crop_and_resize"]
_PACKED = re.compile(
    r"(?:bi|tri)?(?P<mode>nearest|linear|cubic)"
    rf"(?:_(?P<coordinates>{'|'.join(_COORDINATE_MODES)}))?"
    rf"(?:,(?P<rounding>{'|'.join(onnx_rules.NEAREST_MODES)}))?"
)


def read(op: ir.Operation, signature: Signature) -> Resize:
    if len(op.operands) != 7:
        raise MatchFailure(f"takes 7 operands, but has {len(op.operands)}")
    if not 3 <= len(signature.shape) <= 5:
        raise MatchFailure(f"the input must have rank 3 to 5, but has rank {len(signature.shape)}")
    _, size, scale_factor, mode_operand, *flags = op.operands
    operands = signature.operands
    sizes = None if is_none(size) else operands.numbers(size, "int", "size")
    scales = (
        None if is_none(scale_factor) else operands.numbers(scale_factor, "float", "scale_factor")
    )
    name = operands.constant(mode_operand, "str", "mode")
    aligned, recompute, antialias = (
        not is_none(flag) and operands.constant(flag, "bool", label)
        for flag, label in zip(
            flags, ("align_corners", "recompute_scale_factor", "antialias"), strict=True
        )
    )

    opset, packed = onnx.opset(op), _PACKED.fullmatch(name)
    is_pytorch = name in _PYTORCH_MODES and not (aligned and name == "nearest")
    if packed and (opset is not None or not is_pytorch) and name != "bicubic":
        attributes = _unpack(packed, aligned, opset)
        axes = tuple(range(2, len(signature.shape)))
        attributes = replace(attributes, axes=axes, antialias=antialias)
        scales = scales and [cast(scale, np.float32) for scale in scales]
        return onnx_rules.describe(signature, attributes, None, scales, sizes)
    if not is_pytorch:
        raise MatchFailure(f'unknown `mode` "{name}"; use one of {", ".join(_PYTORCH_MODES)}')

    mode = _PYTORCH_MODES[name]
    mode = Mode(mode.filter, mode.dimensions or len(signature.shape) - 2, antialias)
    if antialias and (mode.is_nearest or mode.dimensions != 2):
        raise MatchFailure(f'`antialias` needs mode bilinear, bicubic or lanczos, not "{name}"')
    if mode.filter == "lanczos" and not antialias:
        raise MatchFailure('mode "lanczos" needs `antialias`')
    rules.check_rank(signature, mode)
    return rules.by_size_or_scale(
        signature, mode, sizes, scales, aligned, ("size", "scale_factor"), recompute
    )


def _unpack(packed: re.Match[str], aligned: bool, opset: int | None) -> onnx_rules.Attributes:
    if opset is not None and opset < 11:
        return onnx_rules.Attributes(packed["mode"], "asymmetric", nearest_mode=None)
    default = "asymmetric" if packed["mode"] == "nearest" else "half_pixel"
    coordinates = "align_corners" if aligned else packed["coordinates"] or default
    return onnx_rules.Attributes(packed["mode"], coordinates, packed["rounding"] or "floor")
