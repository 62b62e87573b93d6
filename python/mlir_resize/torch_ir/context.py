"""An MLIR context that can parse whatever the passes take or make."""

from torch_mlir import ir

# `torch_mlir.dialects.torch` has the same function, behind a tenth of a second of generated code.
from torch_mlir._mlir_libs._torchMlir import register_dialect

from mlir_resize.builder import stream_dialect
from mlir_resize.torch_ir.bridge import load_dialects


def create_context() -> ir.Context:
    context = ir.Context()
    register_dialect(context)
    load_dialects(context)
    stream_dialect.declare(context)
    return context
