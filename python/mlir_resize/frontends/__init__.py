"""Reads a resize op into a `Resize`, or raises `MatchFailure`. Nothing here changes the IR."""

from collections.abc import Callable

from torch_mlir import ir

from mlir_resize.frontends import aten, interpolate, onnx
from mlir_resize.torch_types import op_name
from resize_core.spec import Resize

_READERS: dict[str, Callable[[ir.Operation], Resize]] = {
    **dict.fromkeys(onnx.NAMES, onnx.read),
    **dict.fromkeys(aten.OVERLOADS, aten.read),
    interpolate.NAME: interpolate.read,
}

ROOTS = ("torch.operator", *(f"torch.{name}" for name in _READERS if name.startswith("aten.")))
"""Every name under which a resize may arrive."""


def is_resize(op: ir.Operation) -> bool:
    return op_name(op) in _READERS


def read(op: ir.Operation) -> Resize:
    return _READERS[op_name(op)](op)
