"""What a compiled module needs of the machine. IREE checks none of it, and may crash."""

import platform
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from mlir_resize.outcome import ResizeError

# LLVM's names, where NumPy's differ by more than their case and their punctuation.
_IN_NUMPY = {"fma": "FMA3", "dotprod": "ASIMDDP", "fullfp16": "ASIMDHP"}
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    chip: str = ""
    """LLVM's name of the CPU, or IREE's of the GPU."""
    triple: str = ""
    extensions: tuple[str, ...] = ()
    """The CPU's features whose instructions the code may hold."""
    subgroups: tuple[int, ...] = ()
    """The sizes of subgroup that code for Vulkan may assume."""

    def check_runs_here(self) -> None:
        if self.subgroups:
            self._check_subgroups()
        if self.device != "cpu":
            return
        wanted, found = (each.lower() for each in (self.triple.split("-")[0], platform.machine()))
        if _ARCHITECTURES.get(wanted, wanted) != _ARCHITECTURES.get(found, found):
            raise ResizeError(f"the model is compiled for {self.triple}, and cannot run here")
        if lacking := [each for each in self.extensions if not _host_has(each)]:
            raise ResizeError(
                f"the model is compiled for {self.chip}, but this CPU lacks "
                f"{', '.join(lacking)}; compile for the host to run it here"
            )

    def _check_subgroups(self) -> None:
        """Code for another chip loads and runs, but sums the wrong threads."""
        import iree.runtime as rt

        try:
            driver = rt.get_driver("vulkan")
            about = driver.dump_device_info(driver.query_available_devices()[0]["device_id"])
        except (RuntimeError, ValueError, IndexError):
            # Opening the device comes next, and says why there is none.
            return
        least, most = (int(re.findall(rf"{n}SubgroupSize=(\d+)", about)[0]) for n in ("min", "max"))
        if lacking := [size for size in self.subgroups if not least <= size <= most]:
            raise ResizeError(
                f"the model is compiled for {self.chip}, but this device has no subgroups of "
                f"{lacking[0]} threads; name its own chip, or none"
            )


def _host_has(feature: str) -> bool:
    """A feature that nothing here knows is not assumed."""
    if (known := host_features().get(_plain(feature))) is not None:
        return known
    if find_spec("iree.compiler") and find_spec("torch_mlir"):
        from mlir_resize.runtime.compiler import Platform

        return feature in Platform.cpu().hardware.extensions
    with suppress(OSError):
        return _plain(feature) in map(_plain, Path("/proc/cpuinfo").read_text().split())
    return False


def _plain(feature: str) -> str:
    return _IN_NUMPY.get(feature) or re.sub(r"[\W_]", "", feature).upper()


@cache
def host_features() -> dict[str, bool]:
    """Neither NumPy nor IREE's runtime knows every feature, so both are asked."""
    from iree import _runtime_libs
    from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

    tool = Path(_runtime_libs.__file__).with_name("iree-cpuinfo")
    words = subprocess.run([tool], capture_output=True, text=True).stdout.split()
    irees = {_plain(name): flag == "1" for name, flag in zip(words[::2], words[1::2], strict=False)}
    return {_plain(name): has for name, has in __cpu_features__.items()} | irees
