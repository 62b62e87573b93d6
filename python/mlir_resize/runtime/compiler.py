"""Drives `iree-compile`."""

import io
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from torch_mlir import ir

from mlir_resize.outcome import ResizeError

# The features whose instructions LLVM picks unasked. Virtual machines hide many of the others.
_EXTENSION = re.compile(
    r"\+((?:avx|ss+e|fma|f16c|bmi|xop|tbm|gfni|lzcnt|movbe|sve|dotprod|i8mm|bf16|fullfp16)[\w.-]*)"
)


@dataclass(frozen=True)
class Platform:
    """What some flags of `iree-compile` compile for, as IREE sees it."""

    flags: tuple[str, ...]

    @staticmethod
    def cpu(cpu: str = "host", triple: str | None = None, flags: Sequence[str] = ()) -> "Platform":
        return Platform(
            (
                "--iree-hal-target-device=local",
                "--iree-hal-local-target-device-backends=llvm-cpu",
                f"--iree-llvmcpu-target-cpu={cpu}",
                *([f"--iree-llvmcpu-target-triple={triple}"] if triple else []),
                *flags,
            )
        )

    @property
    def lanes(self) -> int:
        """The floats in a vector register, from 4 to 16."""
        return min(max(int(self._field("native_vector_size") or 0) // 4, 4), 16)

    @property
    def cpu_name(self) -> str:
        return self._field("cpu")

    @property
    def triple(self) -> str:
        return self._field("target_triple")

    def compile(self, module: ir.Module) -> bytes:
        flags = [*self.flags, "--iree-input-demote-f64-to-f32=false"]
        return _iree_compile(bytecode(module), flags)

    def check_runs_here(self) -> None:
        """IREE does not, and the first unknown instruction would kill the process."""
        host = Platform.cpu()
        if self.triple.split("-")[0] != host.triple.split("-")[0]:
            raise ResizeError(f"the model is compiled for {self.triple}, and cannot run here")
        if lacking := sorted(self._extensions - host._extensions):
            raise ResizeError(
                f"the model is compiled for {self._field('cpu')}, but this CPU lacks "
                f"{', '.join(lacking)}; compile for the host to run it here"
            )

    @property
    def _extensions(self) -> set[str]:
        return set(_EXTENSION.findall(self._field("cpu_features")))

    def _field(self, name: str) -> str:
        found = re.search(rf'\b{name} = "?([^" ]*)', _describe_target(self.flags))
        return found[1] if found else ""


@cache
def _describe_target(flags: tuple[str, ...]) -> str:
    return _iree_compile(b"module {}", [*flags, "--compile-to=preprocessing"]).decode()


def bytecode(module: ir.Module) -> bytes:
    stream = io.BytesIO()
    module.operation.write_bytecode(stream)
    return stream.getvalue()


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
