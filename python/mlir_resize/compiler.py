"""Drives `iree-compile`."""

import io
import re
import subprocess
from collections.abc import Sequence
from functools import cache

from torch_mlir import ir

from mlir_resize.outcome import ResizeError
from mlir_resize.targets.cpu import LANES


def cpu_flags(cpu: str = "host", triple: str | None = None) -> tuple[str, ...]:
    return (
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-cpu={cpu}",
        *([f"--iree-llvmcpu-target-triple={triple}"] if triple else []),
    )


@cache
def lanes_of(flags: tuple[str, ...]) -> int:
    """The floats in a vector register of the CPU that `flags` compile for, as IREE sees it."""
    target = _iree_compile(b"module {}", [*flags, "--compile-to=preprocessing"]).decode()
    size = re.search(r"native_vector_size = (\d+)", target)
    return min(max(int(size[1]) // 4 if size else 0, min(LANES)), max(LANES))


def bytecode(module: ir.Module) -> bytes:
    stream = io.BytesIO()
    module.operation.write_bytecode(stream)
    return stream.getvalue()


def compile_to_vmfb(module: ir.Module, flags: Sequence[str]) -> bytes:
    return _iree_compile(bytecode(module), [*flags, "--iree-input-demote-f64-to-f32=false"])


def _iree_compile(source: bytes, flags: Sequence[str]) -> bytes:
    from iree.compiler.tools.binaries import find_tool

    run = subprocess.run(
        [find_tool("iree-compile"), "-", *flags], input=source, capture_output=True
    )
    if run.returncode:
        lines = run.stderr.decode(errors="replace").splitlines() or [f"exit {run.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[0])
        name = re.search(r'name = "((?:onnx|torch)\.[^"]+)"', "\n".join(lines))
        raise ResizeError(f"iree-compile failed: {f'{name[1]}: ' if name else ''}{cause[:400]}")
    return run.stdout
