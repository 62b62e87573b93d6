"""What a model asks of the machine: its threads, and the features of its CPU."""

import os
import subprocess
import sys

import numpy as np
import pytest

import mlir_resize
from mlir_resize.compiler import platforms
from mlir_resize.compiler.failures import ToolFailure
from mlir_resize.runtime import hardware, threads
from mlir_resize.runtime.host import check_runs_here
from support.aten import AtenCase
from support.batch import parse

SMALL = AtenCase.of_interpolate((1, 2, 4, 4), "bilinear", (7, 7))


def test_threads_are_started_as_asked(tmp_path):
    def started_by(model):
        before = len(os.listdir("/proc/self/task"))
        np.testing.assert_allclose(model(*SMALL.inputs()), SMALL.expected(*SMALL.inputs()), 0, 1e-5)
        return len(os.listdir("/proc/self/task")) - before

    alone = mlir_resize.compile_module(parse([SMALL]), threads=1)
    alone.save(path := tmp_path / "model.vmfb")
    started_by(mlir_resize.load(path, threads=6))
    few, many = (started_by(mlir_resize.load(path, threads=n)) for n in (5, 7))
    assert many - few == 2
    # The calling thread does the work, though IREE starts one more to wait for events.
    assert started_by(alone) <= 1
    with pytest.raises(ValueError, match="threads must be"):
        mlir_resize.load(path, threads=0)


@pytest.mark.parametrize("feature", ["avxvnni", "avxifma", "avxneconvert"])
def test_a_feature_that_no_table_knows_is_not_assumed(feature, monkeypatch):
    host = platforms.Platform.cpu().hardware
    wanting = hardware.Hardware("cpu", "later", host.triple, (feature,))
    monkeypatch.setattr(platforms.Platform, "hardware", hardware.Hardware(extensions=(feature,)))
    check_runs_here(wanting)
    monkeypatch.setattr(platforms.Platform, "hardware", hardware.Hardware())
    with pytest.raises(mlir_resize.ResizeError, match=f"lacks {feature}"):
        check_runs_here(wanting)


def test_the_fallback_is_not_cached_when_the_first_try_was_killed(monkeypatch, empty_cache):
    def killed_at_o3(tool, source, flags, *limit, run=platforms._iree_tool):
        if "--iree-opt-level=O3" in flags and len(source) > 99:
            raise ToolFailure(tool, -9, "")
        return run(tool, source, flags, *limit)

    case = AtenCase.of_interpolate((1, 2, 4, 4), "bilinear", (7, 13))
    with monkeypatch.context() as patch, pytest.warns(mlir_resize.ResizeWarning, match="signal 9"):
        patch.setattr(platforms, "_iree_tool", killed_at_o3)
        slow = mlir_resize.compile_module(parse([case]))
    # A cached fallback would warn again, and the warning is an error here.
    assert mlir_resize.compile_module(parse([case])).vmfb and slow.vmfb


@pytest.mark.quick
@pytest.mark.parametrize(
    ("cgroups", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/hidden/in/a/container", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "1600000 100000"}, None),
        ("3:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "4", "cpu/a/cpu.cfs_period_us": "2"}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_the_default_threads_keep_to_a_quota(tmp_path, monkeypatch, cgroups, files, expected):
    write_all(tmp_path, files | {"own": f"5:memory:/other\n{cgroups}"})
    monkeypatch.setattr(threads, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(threads, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    assert threads.default_threads() == expected


def write_all(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


COUNTING_WORKERS = """
import pathlib, sys, time, iree.runtime, mlir_resize, numpy
iree.runtime.flags.parse_flags(f"--task_topology_snapshot={sys.argv[1]}")
(model := mlir_resize.load(f"{sys.argv[1]}/m.vmfb"))(numpy.ones((1, 2, 4, 4), "f4"))
# A worker names itself once it runs.
time.sleep(1)
print(sum("worker" in x.read_text() for x in pathlib.Path("/proc/self/task").glob("*/comm")))
"""


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="it needs the cores 0 and 1")
@pytest.mark.parametrize("nodes", [["0-1"], ["0", "1"]])
def test_the_default_threads_cover_every_numa_node(tmp_path, nodes):
    """IREE reads two cores from a made-up sysfs."""
    files = {"cpu/present": "0-1", "node/online": f"0-{len(nodes) - 1}"}
    files |= {f"node/node{n}/cpulist": cores for n, cores in enumerate(nodes)}
    names = "core_id", "physical_package_id", "core_cpus_list", "thread_siblings_list"
    write_all(tmp_path, files | {f"cpu/cpu{n}/topology/{x}": n for n in (0, 1) for x in names})
    mlir_resize.compile_module(parse([SMALL])).save(tmp_path / "m.vmfb")
    assert int(subprocess.check_output([sys.executable, "-c", COUNTING_WORKERS, tmp_path])) == 2
