"""How many threads a model runs on, and the drivers that own those threads."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

MOST_THREADS = 64
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Version 2 of cgroups has the quota and its period in one file, and version 1 in two.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}

drivers: dict[tuple[str, int | frozenset[int] | None], Any] = {}
"""The devices of one driver share its threads, so there is one for each choice of those."""


def check_threads(threads: int | None) -> None:
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MOST_THREADS):
        raise ValueError(
            f"threads must be a whole number from 1 to {MOST_THREADS}, not {threads!r}"
        )


def default_threads() -> int | None:
    """`None` stands for one thread on each core of the affinity mask."""
    allowed = len(os.sched_getaffinity(0))
    quota = math.ceil(min([allowed, *_quotas()]))
    return min(quota, MOST_THREADS) if quota < allowed or allowed == 1 else None


def _quotas() -> Iterator[float]:
    """The CPUs' worth of time that this process's cgroups, and those above them, may use."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        for controller in _QUOTA_FILES.keys() & controllers.split(","):
            for group in (own := Path(path.lstrip("/")), *own.parents):
                folder = _CGROUP_ROOT / controller / group
                # A container sees only some of these folders, and `max` or -1 means no limit.
                with suppress(OSError, ValueError):
                    text = " ".join((folder / x).read_text() for x in _QUOTA_FILES[controller])
                    quota, period = map(int, text.split())
                    yield from [quota / period] * (quota > 0)


def driver_for(name: str, threads: int | None) -> Any:
    import iree.runtime as rt
    from iree.runtime._binding import create_hal_driver

    key = name, (threads or frozenset(os.sched_getaffinity(0))) if name == "local-task" else None
    if key not in drivers:
        # IREE takes these only from flags. By itself it would stay on the caller's NUMA node.
        rt.flags.parse_flags(
            f"--task_topology_group_count={threads or 0}", "--task_topology_nodes=all"
        )
        try:
            drivers[key] = create_hal_driver(name)
        finally:
            rt.flags.parse_flags("--task_topology_group_count=0", "--task_topology_nodes=current")
    return drivers[key]
