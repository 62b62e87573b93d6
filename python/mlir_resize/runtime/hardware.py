"""What a compiled module needs of the machine, and what this one has."""

import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# LLVM's names, where NumPy's differ by more than their case and their punctuation.
_IN_NUMPY = {"fma": "FMA3", "dotprod": "ASIMDDP", "fullfp16": "ASIMDHP"}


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


def plain(feature: str) -> str:
    return _IN_NUMPY.get(feature) or re.sub(r"[\W_]", "", feature).upper()


@cache
def host_features() -> dict[str, bool]:
    """Neither NumPy nor IREE's runtime knows every feature, so both are asked."""
    from iree import _runtime_libs
    from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

    tool = Path(_runtime_libs.__file__).with_name("iree-cpuinfo")
    words = subprocess.run([tool], capture_output=True, text=True).stdout.split()
    irees = {plain(name): flag == "1" for name, flag in zip(words[::2], words[1::2], strict=False)}
    return {plain(name): has for name, has in __cpu_features__.items()} | irees
