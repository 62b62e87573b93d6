"""Drives `iree-compile`."""

import io
import re
import subprocess
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from torch_mlir import ir

from mlir_resize.outcome import ResizeError, ResizeWarning
from mlir_resize.runtime import vulkan
from mlir_resize.runtime.failures import ToolFailure, at_its_op

_KEEP_F64 = "--iree-input-demote-f64-to-f32=false"
# The features whose instructions LLVM picks unasked. Virtual machines hide many of the others.
_EXTENSION = re.compile(
    r"\+((?:avx|ss+e|fma|f16c|bmi|xop|tbm|gfni|lzcnt|movbe|sve|dotprod|i8mm|bf16|fullfp16)[\w.-]*)"
)


# The later data tiling, --iree-opt-data-tiling, crashes when a gather fuses into a matrix product.
_TUNING = ("--iree-global-opt-data-tiling", "--iree-opt-level=O3")
"""The fastest on whole models."""
# O3 would strip the checks of run-time values.
_KEEP_CHECKS = "--iree-opt-strip-assertions=false"
GPUS = {
    # The driver compiles this PTX onwards for any later GPU.
    "cuda": ("--iree-cuda-target", "sm_80"),
    "hip": ("--iree-rocm-target", None),
    "vulkan": ("--iree-vulkan-target", None),
}
"""The flag that names each one's chip, and its default."""


def _overridden(ours: Sequence[str], theirs: Sequence[str]) -> tuple[str, ...]:
    def name(flag: str) -> str:
        own = flag.lstrip("-").partition("=")[0]
        # IREE has several flags for it, of which any is the caller's last word.
        return "data-tiling" if own.endswith("data-tiling") else own

    kept = [flag for flag in (*ours, _KEEP_F64) if name(flag) not in map(name, theirs)]
    return (*kept, *theirs)


@dataclass(frozen=True)
class Platform:
    """What some flags of `iree-compile` compile for, as IREE sees it."""

    flags: tuple[str, ...]
    tuning: tuple[str, ...] = ()
    """Those of `flags` that nobody asked for, and that are dropped if IREE fails with them."""

    @staticmethod
    def cpu(cpu: str = "host", triple: str | None = None, flags: Sequence[str] = ()) -> "Platform":
        ours = [
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            f"--iree-llvmcpu-target-cpu={cpu}",
            *([f"--iree-llvmcpu-target-triple={triple}"] if triple else []),
            *_TUNING,
            _KEEP_CHECKS,
        ]
        tuning = tuple(flag for flag in _TUNING if flag not in flags)
        return Platform(_overridden(ours, flags), tuning=tuning)

    @staticmethod
    def gpu(device: str, chip: str | None = None, flags: Sequence[str] = ()) -> "Platform":
        option, default = GPUS[device]
        if not (chip or default or device == "vulkan" or any(option in flag for flag in flags)):
            raise ResizeError(f"{device} code runs on one chip alone; name it, as in gfx1100")
        ours = [f"--iree-hal-target-device={device}"]
        ours += [f"{option}={chip or default}"] if chip or default else []
        platform = Platform(_overridden(ours, flags))
        if device == "cuda" and not platform._field("arch"):
            raise ResizeError(f"IREE lacks this chip; code for {default} runs on later ones too")
        if device == "vulkan" and "b8" not in platform._field("storage"):
            features = f"{platform._field('features')},{vulkan.NARROW_TYPES}"
            # The caller's own features are among them, so this flag may have the last word.
            return Platform(
                _overridden(platform.flags, [f"--iree-vulkan-target-features={features}"])
            )
        return platform

    @property
    def device(self) -> str:
        """As IREE sees it, since `flags` have several ways to choose one."""
        named = re.findall(r'#hal\.device\.target<"(\w+)"', _describe_target(self.flags))
        return next((name for name in reversed(GPUS) if name in named), "cpu")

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
        if self.device == "vulkan":
            vulkan.prepare(module.operation)
        source, plain = bytecode(module), [flag for flag in self.flags if flag not in self.tuning]
        try:
            return _iree_tool("iree-compile", source, self.flags)
        except ToolFailure as failure:
            first = failure
        try:
            if len(plain) == len(self.flags):
                raise first
            vmfb = _iree_tool("iree-compile", source, plain)
        except ToolFailure as failure:
            raise at_its_op(failure, module.operation) from None
        message = (
            f"iree-compile failed with {' and '.join(self.tuning)} ({first.cause}), so the model "
            "was compiled without, and may be up to 5× slower"
        )
        warnings.warn(message, ResizeWarning, stacklevel=4)
        return vmfb

    def check_runs_here(self) -> None:
        """IREE does not, and the first unknown instruction would kill the process."""
        if self.device == "vulkan" and not self._field("subgroup").startswith("none"):
            choices = re.findall(r"size_choices = \[(.*?)\]", _describe_target(self.flags))[0]
            vulkan.check_subgroups(self._field("arch"), [int(n) for n in choices.split(",")])
        if self.device != "cpu":
            return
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
    return _iree_tool("iree-compile", b"module {}", [*flags, "--compile-to=preprocessing"]).decode()


def bytecode(module: ir.Module) -> bytes:
    stream = io.BytesIO()
    module.operation.write_bytecode(stream)
    return stream.getvalue()


def in_generic_form(source: bytes) -> str:
    """As text that parses without IREE's dialects."""
    flags = ["--mlir-print-op-generic", "--mlir-print-debuginfo", "--allow-unregistered-dialect"]
    return _iree_tool("iree-opt", source, flags).decode()


def _iree_tool(tool: str, source: bytes, flags: Sequence[str]) -> bytes:
    from iree.compiler.tools.binaries import find_tool

    run = subprocess.run([find_tool(tool), "-", *flags], input=source, capture_output=True)
    if run.returncode:
        raise ToolFailure(tool, run.returncode, run.stderr.decode(errors="replace"))
    return run.stdout
