"""Drives `iree-compile`."""

import io
import json
import re
import subprocess
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from torch_mlir import ir

from mlir_resize.compiler import vulkan
from mlir_resize.compiler.cache import cached
from mlir_resize.compiler.failures import ToolFailure, at_its_op, unconverted_places
from mlir_resize.compiler.fallbacks import KEEP_F64, PEEL, TUNING, Attempt, after_failure
from mlir_resize.outcome import Place, ResizeError, ResizeWarning
from mlir_resize.runtime.hardware import Hardware, host_features

TIME_LIMIT = 1800
"""The seconds that `iree-compile` may take. Models take minutes, but it can loop for ever."""

# The features whose instructions LLVM picks unasked. Virtual machines hide many of the others.
_EXTENSION = re.compile(
    r"\+((?:avx|ss+e|fma|f16c|bmi|xop|tbm|gfni|lzcnt|movbe|sve|dotprod|i8mm|bf16|fullfp16)[\w.-]*)"
)

# O3 would strip the checks of run-time values.
_KEEP_CHECKS = "--iree-opt-strip-assertions=false"
# What an entry of the cache holds is part of its key.
_FORMAT = "fallbacks, module"
_WITH_LOCATIONS = (
    *("--mlir-print-debuginfo", "--mlir-print-local-scope"),
    *(f"--mlir-elide-{each}-if-larger=8" for each in ("elementsattrs", "resource-strings")),
)
_HAS_EFFECTS = re.compile(
    r"^@|[/\\]|dump|print|timing|statistics|file|path|export|import|library|bitcode"
)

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

    kept = [flag for flag in (*ours, KEEP_F64) if name(flag) not in map(name, theirs)]
    return (*kept, *theirs)


@dataclass(frozen=True)
class Platform:
    """What some flags of `iree-compile` compile for, as IREE sees it."""

    flags: tuple[str, ...]
    tuning: tuple[str, ...] = ()
    """The flags that nobody asked for, and that are dropped if IREE fails with them."""
    keeps_f64: bool = False
    """Whether the caller has asked for f64 to be kept, and not just we."""

    @staticmethod
    def cpu(cpu: str = "host", triple: str | None = None, flags: Sequence[str] = ()) -> "Platform":
        ours = [
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            f"--iree-llvmcpu-target-cpu={cpu}",
            *([f"--iree-llvmcpu-target-triple={triple}"] if triple else []),
            *TUNING,
            _KEEP_CHECKS,
        ]
        tuning = tuple(flag for flag in TUNING if flag not in flags)
        return Platform(_overridden(ours, flags), tuning, KEEP_F64 in flags)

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
        """The device as IREE sees it, since `flags` have several ways to choose one."""
        named = re.findall(r'#hal\.device\.target<"(\w+)"', self._target)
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

    @property
    def hardware(self) -> Hardware:
        if self.device == "cpu":
            extensions = dict.fromkeys(_EXTENSION.findall(self._field("cpu_features")))
            return Hardware("cpu", self.cpu_name, self.triple, tuple(extensions))
        sizes: list[str] = []
        if self.device == "vulkan" and not self._field("subgroup").startswith("none"):
            sizes = re.findall(r"size_choices = \[(.*?)\]", self._target)[0].split(",")
        return Hardware(self.device, self._field("arch"), subgroups=tuple(map(int, sizes)))

    def compile(
        self,
        module: ir.Module,
        origins: Mapping[Place, str] | None = None,
        seconds: float | None = TIME_LIMIT,
        identity: str | None = None,
        tell: Callable[[str], None] = lambda _: None,
    ) -> bytes:
        """`tell` hears of each fallback that was taken. `origins` has the ops that the
        user's model had before it was lowered.

        `identity` stands for the module in the cache's key, since a module that is read back from
        the cache names its weights anew.
        """
        if self.device == "vulkan":
            vulkan.prepare(module.operation)
        source, tuned = bytecode(module), self._tuned_for(module)
        make = partial(tuned._compile, source, module.operation, seconds)
        try:
            made = _through_cache(make, tuned.flags, self._target, identity or source)
        except _NotToKeep as result:
            (made,) = result.args
        except ToolFailure as failure:
            stuck = self._stuck_ops(source, seconds) if failure.blames_a_constant else []
            raise at_its_op(failure, module.operation, origins or {}, stuck) from None
        notes, _, vmfb = made.partition(b"\0")
        for text, is_costly in json.loads(notes):
            tell(text)
            if is_costly:
                warnings.warn(text, ResizeWarning, stacklevel=4)
        return vmfb

    def scheduled(self, module: ir.Module, seconds: float | None = TIME_LIMIT) -> str:
        """The module once IREE has put its dispatches in order, as text with locations."""
        flags = [*self._tuned_for(module).flags, *_WITH_LOCATIONS, "--compile-to=stream"]
        return _iree_tool("iree-compile", bytecode(module), flags, seconds).decode(errors="replace")

    def _stuck_ops(self, source: bytes, seconds: float | None) -> list[Place]:
        """Compiles again, and reads the module as it is when the conversion fails."""
        flags = [
            *self.flags,
            *_WITH_LOCATIONS,
            "--mlir-print-ir-after-failure",
            "--compile-to=input",
        ]
        try:
            _iree_tool("iree-compile", source, flags, seconds)
        except ToolFailure as failure:
            return unconverted_places(failure.log)
        return []

    def _tuned_for(self, module: ir.Module) -> "Platform":
        types = [op.attributes.get("function_type") for op in module.body]
        is_dynamic = any("?" in str(each.value.inputs) for each in types if each is not None)
        flags = _overridden([PEEL], self.flags)
        if not (self.tuning and is_dynamic and self.lanes == 8) or flags == self.flags:
            return self
        return replace(self, flags=flags, tuning=(*self.tuning, PEEL))

    def _compile(self, source: bytes, module: ir.Operation, seconds: float | None) -> bytes:
        """Gives the fallbacks that were taken as JSON, then a zero byte, and then the module."""
        flags, taken, was_killed = self.flags, list[tuple[str, bool]](), False
        tuning = {*self.tuning, *[KEEP_F64] * (not self.keeps_f64)}
        while True:
            try:
                made = _iree_tool("iree-compile", source, flags, seconds)
                break
            except ToolFailure as failure:
                flags, text, is_costly = after_failure(Attempt(flags, tuning, failure, module))
                taken.append((text, is_costly))
                was_killed |= failure.was_killed
        made = json.dumps(taken).encode() + b"\0" + made
        if was_killed:
            raise _NotToKeep(made)
        return made

    @property
    def _target(self) -> str:
        return _describe_target(self.flags)

    def _field(self, name: str) -> str:
        found = re.search(rf'\b{name} = "?([^" ]*)', self._target)
        return found[1] if found else ""


class _NotToKeep(Exception):
    """Carries a module past the cache. Its first try was killed, which the next may well not be."""


@cache
def _describe_target(flags: tuple[str, ...]) -> str:
    describe = partial(
        _iree_tool, "iree-compile", b"module {}", [*flags, "--compile-to=preprocessing"]
    )
    # What `host` stands for differs between the machines that share a home folder.
    return _through_cache(describe, flags, str(host_features())).decode()


def _through_cache(make: Callable[[], bytes], flags: Sequence[str], *key: bytes | str) -> bytes:
    # Such a flag reads or writes a file, or prints, and none of that is in the cache.
    if any(map(_HAS_EFFECTS.search, flags)):
        return make()
    return cached(make, _FORMAT, _compiler_identity(), *flags, *key)


def _compiler_identity() -> str:
    """`IREE_TOOL_PATH` may name another `iree-compile` than that of the installed package."""
    from importlib.metadata import version

    from iree.compiler.tools.binaries import find_tool, get_tool_path

    tool = Path(find_tool("iree-compile"))
    if not any(tool.is_relative_to(each) for each in get_tool_path() if each):
        return version("iree-base-compiler")
    # Such a tool is a stub around a library that may have been built anew, so it is asked itself.
    status, told = tool.stat(), _iree_tool("iree-compile", b"", ["--version"]).decode()
    libraries = [each.stat().st_mtime_ns for each in tool.parent.glob("../lib/libIREECompiler*")]
    return f"{tool.resolve()} {status.st_size} {status.st_mtime_ns} {libraries} {told}"


def bytecode(module: ir.Module) -> bytes:
    stream = io.BytesIO()
    module.operation.write_bytecode(stream)
    return stream.getvalue()


def in_generic_form(source: bytes) -> str:
    """The module as text that parses without IREE's dialects."""
    flags = ["--mlir-print-op-generic", "--mlir-print-debuginfo", "--allow-unregistered-dialect"]
    return _iree_tool("iree-opt", source, flags).decode()


def _iree_tool(
    tool: str, source: bytes, flags: Sequence[str], seconds: float | None = TIME_LIMIT
) -> bytes:
    from iree.compiler.tools.binaries import find_tool

    command = [find_tool(tool), "-", *flags]
    try:
        run = subprocess.run(command, input=source, capture_output=True, timeout=seconds or None)
    except subprocess.TimeoutExpired:
        raise ResizeError(
            f"{tool} was stopped after {seconds:g} s; if the model needs longer, raise time_limit, "
            "which is --time-limit on the command line, or lift it with 0"
        ) from None
    if run.returncode:
        raise ToolFailure(tool, run.returncode, run.stderr.decode(errors="replace"))
    return run.stdout
