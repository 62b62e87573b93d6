"""IREE copies a small constant into its dispatch, and there fails on a resource of bf16."""

import math

import numpy as np
from torch_mlir import ir

from mlir_resize.torch_ir.attributes import PREFIX
from mlir_resize.torch_ir.constants import constant_array
from mlir_resize.torch_ir.types import TensorType

# IREE copies up to 256 bytes, which may be a slice of a larger constant.
_MOST_ELEMENTS = 4096


def inline_bfloats(op: ir.Operation) -> bool:
    type_ = TensorType.of(op.result)
    if not (type_ and type_.element == "bf16" and type_.shape):
        return False
    is_small = 0 < math.prod(n or 0 for n in type_.shape) <= _MOST_ELEMENTS
    if not is_small or (wide := constant_array(op)) is None:
        return False
    key = "value" if "value" in op.attributes else f"{PREFIX}value"
    bits = (wide.view(np.uint32) >> 16).astype(np.uint16)
    op.attributes[key] = ir.DenseElementsAttr.get(bits, type=op.attributes[key].type)
    return True
