"""MLIR passes that lower ONNX and PyTorch resizes to linalg, TOSA and tuned CPU kernels.

The names in `__all__` are the public API. Submodules are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlir_resize.outcome import LoweringError, Outcome, ResizeError, ResizeWarning
from mlir_resize.runtime.model import CompiledModel
from mlir_resize.runtime.saved import load

if TYPE_CHECKING:
    from mlir_resize.api import compile_module, lower
    from mlir_resize.importers.mlir_module import import_mlir
    from mlir_resize.importers.onnx_model import import_onnx
    from mlir_resize.importers.torch_program import import_torch, whole_resizes
    from mlir_resize.passes.conversions import ReorderResizeAndConvolution
    from mlir_resize.passes.registry import (
        ConvertResizeToIreeCpu,
        ConvertResizeToLinalg,
        ConvertResizeToTosa,
        ResizeToIreeCpuPipeline,
        ResizeToLinalgPipeline,
        ResizeToTosaPipeline,
    )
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
    "load",
    "lower",
    "whole_resizes",
]

# These modules need the compiler, which a program that only loads a model may not have.
_HOMES = {
    **dict.fromkeys((name for name in __all__ if "ResizeTo" in name), "passes.registry"),
    **dict.fromkeys(("compile_module", "lower"), "api"),
    **dict.fromkeys(("import_torch", "whole_resizes"), "importers.torch_program"),
    "import_mlir": "importers.mlir_module",
    "import_onnx": "importers.onnx_model",
    "ReorderResizeAndConvolution": "passes.conversions",
    "create_context": "torch_ir.context",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
