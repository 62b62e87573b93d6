"""Reading MLIR files, and writing outputs without risking the ones that exist."""

import codecs
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch_mlir import ir

from mlir_resize import LoweringError, ResizeError, files
from mlir_resize.outcome import UNKNOWN_LOCATION, Diagnostic, Place
from mlir_resize.torch_ir.upstream import ops_in

_BYTECODE_MAGIC = b"ML\xefR"
# An ONNX file starts with the number of its first field, and a .pt2 or a .vmfb is a ZIP file.
_MODEL_MAGICS = (b"\x08", b"PK\x03\x04")
_NO_MLIR = (
    "the file is a model, and not MLIR; name an ONNX one *.onnx, and give any other to resize-run"
)


def read_bytes(path: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise ResizeError(f"cannot read {path}: {error.strerror}") from None


def read_mlir(path: str) -> str | bytes:
    """Bytecode as it is, or text without its byte-order mark."""
    data = read_bytes(path)
    if data.startswith(_BYTECODE_MAGIC):
        return data
    if data.startswith(_MODEL_MAGICS):
        raise LoweringError([Diagnostic(UNKNOWN_LOCATION, _NO_MLIR)])
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        found = "UTF-16" if is_wide else "neither UTF-8 text nor MLIR bytecode"
        message = f"the file is {found}; save it as UTF-8"
        raise LoweringError([Diagnostic(Place("-", line), message)]) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def display_name(path: str) -> str:
    return "<stdin>" if path == "-" else os.fsencode(path).decode(errors="replace")


def in_file(location: Place, path: str) -> Place:
    """MLIR calls what it parses from memory `-`, and has no place for a fault in bytecode."""
    if location.name not in ("-", "<stdin>", UNKNOWN_LOCATION):
        return location
    return Place(display_name(path), location.line, location.column)


def print_mlir(
    module: ir.Module,
    generic: bool = False,
    debug_info: bool = False,
    elide_above: int | None = None,
) -> str:
    # Neither IREE nor Arm's tools can parse torch-mlir's custom syntax for TOSA.
    generic = generic or any(op.name.startswith("tosa.") for op in ops_in(module.operation))
    text: str = module.operation.get_asm(
        print_generic_op_form=generic,
        enable_debug_info=debug_info,
        large_elements_limit=elide_above,
    )
    return text


def names_bytecode(path: str) -> bool:
    return Path(path).suffix.lower() == ".mlirbc"


def is_stdout(path: str) -> bool:
    return path in ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


def write_atomically(path: str, data: bytes) -> None:
    if is_stdout(path):
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
        return
    with _interrupts_deferred():
        files.write_atomically(path, data)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Ctrl-C ends a tool on the spot, which would leave the draft behind."""
    received: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if received:
            signal.raise_signal(signal.SIGINT)
