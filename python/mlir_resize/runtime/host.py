"""Checks that a compiled module can run here. IREE checks none of this, and may crash."""

import platform
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from mlir_resize.outcome import ResizeError
from mlir_resize.runtime.hardware import Hardware, host_features, plain

_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


def check_runs_here(needs: Hardware) -> None:
    if needs.subgroups:
        _check_subgroups(needs)
    if needs.device != "cpu":
        return
    wanted, found = (each.lower() for each in (needs.triple.split("-")[0], platform.machine()))
    if _ARCHITECTURES.get(wanted, wanted) != _ARCHITECTURES.get(found, found):
        raise ResizeError(f"the model is compiled for {needs.triple}, and cannot run here")
    if lacking := [each for each in needs.extensions if not _host_has(each)]:
        raise ResizeError(
            f"the model is compiled for {needs.chip}, but this CPU lacks "
            f"{', '.join(lacking)}; compile for the host to run it here"
        )


def _check_subgroups(needs: Hardware) -> None:
    """Code for another chip loads and runs, but sums the wrong threads."""
    import iree.runtime as rt

    try:
        driver = rt.get_driver("vulkan")
        about = driver.dump_device_info(driver.query_available_devices()[0]["device_id"])
    except (RuntimeError, ValueError, IndexError):
        # Opening the device comes next, and says why there is none.
        return
    least, most = (int(re.findall(rf"{n}SubgroupSize=(\d+)", about)[0]) for n in ("min", "max"))
    if lacking := [size for size in needs.subgroups if not least <= size <= most]:
        raise ResizeError(
            f"the model is compiled for {needs.chip}, but this device has no subgroups of "
            f"{lacking[0]} threads; name its own chip, or none"
        )


def _host_has(feature: str) -> bool:
    """A feature that nothing here knows is not assumed."""
    if (known := host_features().get(plain(feature))) is not None:
        return known
    if find_spec("iree.compiler") and find_spec("torch_mlir"):
        from mlir_resize.compiler.platforms import Platform

        return feature in Platform.cpu().hardware.extensions
    with suppress(OSError):
        return plain(feature) in map(plain, Path("/proc/cpuinfo").read_text().split())
    return False
