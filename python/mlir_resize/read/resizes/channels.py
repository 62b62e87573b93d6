"""Makes a resize again, for a tensor that has another number of channels."""

import numpy as np
from torch_mlir import ir

from mlir_resize.read.resizes.onnx import reader as onnx
from mlir_resize.torch_ir import layout, ops
from mlir_resize.torch_ir.operands import is_none
from mlir_resize.torch_ir.types import op_name
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.spec import Resize, SampledAxis

_SIZES = 3
"""Where that operand is in an `onnx.Resize`."""


def check_may_change(op: ir.Operation, resize: Resize, axis: int) -> None:
    """Whether the resize treats this axis as channels, of which it takes any number."""
    is_onnx = op_name(op) in onnx.NAMES
    # PyTorch's ops name the length of every axis past the second, even of one that keeps it.
    if isinstance(resize.axes[axis], SampledAxis) or (axis > 1 and not is_onnx):
        raise MatchFailure("it mixes along an axis whose length the resize sets")
    if is_onnx and onnx.attributes_of(op).keep_aspect_ratio_policy != "stretch":
        raise MatchFailure("the number of channels may take part in the aspect ratio")


def resized(op: ir.Operation, resize: Resize, x: ir.Value, axis: int) -> ir.Value:
    lengths = tuple(n if is_int(n) else None for n in resize.out_shape)
    channels = layout.shape_of(x)[axis]
    replaced, sizes = {0: x}, op.operands[_SIZES] if len(op.operands) > _SIZES else None
    if op_name(op) == "onnx.Resize" and not (
        sizes is None or is_none(sizes) or layout.shape_of(sizes) == (0,)
    ):
        listed = onnx.attributes_of(op).resized_axes(len(lengths))
        if axis in listed:
            place, count = listed.index(axis), len(listed)
            before = [layout.sliced(sizes, 0, 0, place)] if place else []
            after = [layout.sliced(sizes, 0, place + 1, count)] if place + 1 < count else []
            pieces = [*before, np.array([channels], np.int64), *after]
            replaced[_SIZES] = layout.as_value(layout.concatenated(pieces, 0))
    return ops.copied(op, replaced, layout.with_length(lengths, axis, channels))
