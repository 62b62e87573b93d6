"""The files that `resize-run` writes: each in the format of its suffix, and none over the model."""

import argparse
import io
import os
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from torch_mlir import ir

from mlir_resize import ResizeError
from mlir_resize.compiler.platforms import bytecode
from resize_core.tables import Array
from resize_tools import files
from resize_tools.run import pictures

_ARRAYS = (".npy", *pictures.SUFFIXES)
_IR, _COMPILED = (".mlir", ".mlirbc"), (".vmfb",)
# A module may have any name but that of another format which its user could have meant.
_OTHER_FORMATS = (*_ARRAYS, *_IR, *_COMPILED, ".onnx", ".pt2", ".irpa", ".tosa", ".tflite", ".so")


def check_paths(arguments: argparse.Namespace, sources: Collection[str | Path]) -> None:
    """`sources` are the files that hold the model."""
    for path in arguments.output:
        if (suffix := Path(path).suffix.lower()) not in ("", *_ARRAYS):
            raise ResizeError(f"--output has no format {suffix}; use one of {', '.join(_ARRAYS)}")
    modules = {
        "--save-ir": (arguments.save_ir, _IR),
        "--save-vmfb": (arguments.save_vmfb, _COMPILED),
    }
    for flag, (path, own) in modules.items():
        if (suffix := Path(path or "").suffix.lower()) in _OTHER_FORMATS and suffix not in own:
            raise ResizeError(f"{flag} writes no {suffix} file; use {' or '.join(own)}")
    taken = {os.path.realpath(each): "the model" for each in sources}
    for path in filter(None, paths_of(arguments)):
        if files.is_stdout(path) or (Path(path).exists() and not Path(path).is_file()):
            continue
        if (real := os.path.realpath(path)) in taken:
            raise ResizeError(f"writing {path} would replace {taken[real]}; give another name")
        taken[real] = "another output"


def paths_of(arguments: argparse.Namespace) -> Sequence[str]:
    return [*arguments.output, *filter(None, (arguments.save_ir, arguments.save_vmfb))]


def encoded_array(path: str, array: Array) -> bytes:
    if pictures.is_picture(path):
        return pictures.encoded(path, array)
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def encoded_module(path: str, module: ir.Module) -> bytes:
    return bytecode(module) if files.names_bytecode(path) else files.print_mlir(module).encode()
