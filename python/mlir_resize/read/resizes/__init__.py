"""Reads a resize op into a `Resize`, or raises `MatchFailure`. Reading never changes the IR."""

from collections.abc import Callable

from torch_mlir import ir

from mlir_resize.read.resizes import shifted_sum
from mlir_resize.read.resizes.aten import interpolate, pools, upsample
from mlir_resize.read.resizes.onnx import reader as onnx
from mlir_resize.read.resizes.signature import Signature
from mlir_resize.torch_ir.operands import Operands
from mlir_resize.torch_ir.types import op_name
from resize_core.spec import Resize

_READERS: dict[str, Callable[[ir.Operation, Signature], Resize]] = {
    **dict.fromkeys(onnx.NAMES, onnx.read),
    **dict.fromkeys(upsample.OVERLOADS, upsample.read),
    **dict.fromkeys(pools.DIMENSIONS, pools.read),
    shifted_sum.NAME: shifted_sum.read,
    interpolate.NAME: interpolate.read,
}

NAMES = frozenset(_READERS)
ROOTS = ("torch.operator", *(f"torch.{name}" for name in _READERS if name.startswith("aten.")))
"""Every name under which a resize may arrive."""


def is_resize(op: ir.Operation) -> bool:
    return op_name(op) in _READERS and not pools.is_global_mean(op)


def read(op: ir.Operation, operands: Operands | None = None) -> Resize:
    return _READERS[op_name(op)](op, Signature(op, operands or Operands()))
