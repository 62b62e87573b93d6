"""MLIR passes that lower ONNX and PyTorch resizes to linalg, TOSA and tuned CPU kernels.

The names in `__all__` are the public API. Submodules are internal.
"""

from mlir_resize.api import compile_module, lower
from mlir_resize.importers.mlir_module import import_mlir
from mlir_resize.importers.onnx_model import import_onnx
from mlir_resize.importers.torch_program import import_torch, whole_resizes
from mlir_resize.outcome import LoweringError, Outcome, ResizeError, ResizeWarning
from mlir_resize.passes.convolutions import ReorderResizeAndConvolution
from mlir_resize.passes.registry import (
    ConvertResizeToIreeCpu,
    ConvertResizeToLinalg,
    ConvertResizeToTosa,
    ResizeToIreeCpuPipeline,
    ResizeToLinalgPipeline,
    ResizeToTosaPipeline,
)
from mlir_resize.runtime.model import CompiledModel
from mlir_resize.torch_ir.context import create_context

__all__ = [
    "CompiledModel",
    "ConvertResizeToIreeCpu",
    "ConvertResizeToLinalg",
    "ConvertResizeToTosa",
    "LoweringError",
    "Outcome",
    "ReorderResizeAndConvolution",
    "ResizeError",
    "ResizeToIreeCpuPipeline",
    "ResizeToLinalgPipeline",
    "ResizeToTosaPipeline",
    "ResizeWarning",
    "compile_module",
    "create_context",
    "import_mlir",
    "import_onnx",
    "import_torch",
    "lower",
    "whole_resizes",
]
