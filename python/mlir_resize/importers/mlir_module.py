"""Imports MLIR that another tool has made, such as `iree-import-onnx` or iree-turbine."""

import io
import os
import re
from pathlib import Path
from typing import Any

from torch_mlir import ir

from mlir_resize.compiler.platforms import in_generic_form
from mlir_resize.importers.foreign import failing_as
from mlir_resize.torch_ir.context import create_context
from mlir_resize.torch_ir.upstream import lowering_error

_IREES_OWN = r"util|flow|stream|hal"
# The one line of an op with no region: its name and operands, properties, and attributes.
_PROPERTIES = re.compile(rf'("(?:{_IREES_OWN})\.[\w.]+"\([^()]*\)) <\{{(.*)\}}>(?: \{{(.*)\}})? :')


def import_mlir(source: Any) -> ir.Module:
    """Takes a path, a module of IREE's own bindings, or what turbine's `aot.export` returns."""
    with failing_as("cannot import the MLIR module"):
        if isinstance(source, str | os.PathLike):
            return parse(Path(source).read_bytes())
        stream = io.BytesIO()
        getattr(source, "mlir_module", source).operation.write_bytecode(stream)
        return _parsed(_respelt(stream.getvalue()))


def parse(source: str | bytes) -> ir.Module:
    """Text or bytecode. Only IREE can read the syntax of its own dialects, so it is asked to."""
    data = source.encode() if isinstance(source, str) else source
    # Parameters are what brings those dialects into a module that has not been compiled yet.
    has_globals = re.search(rb"(?m)^\s*util\.global\b", data) or (
        data.startswith(b"ML\xefR") and b"\0util\0" in data and b"#flow." not in data
    )
    return _parsed(_respelt(data) if has_globals else source)


def _respelt(source: bytes) -> str:
    # As properties, the attributes of an op that is unknown here would not survive bytecode.
    text = _PROPERTIES.sub(
        lambda op: f"{op[1]} {{{', '.join(filter(None, op.groups()[1:]))}}} :",
        in_generic_form(source),
    )
    # They mean the same. We declare a part of `stream`, which makes the rest of it unreadable.
    return text.replace("#stream.parameter.named<", "#flow.parameter.named<")


def _parsed(source: str | bytes) -> ir.Module:
    try:
        return ir.Module.parse(source, create_context())
    except ir.MLIRError as error:
        raise lowering_error(error) from None
