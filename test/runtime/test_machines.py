"""What a model asks of the machine: its threads, and the features of its CPU."""

import os

import numpy as np
import pytest

import mlir_resize
from mlir_resize.compiler import platforms
from mlir_resize.compiler.failures import ToolFailure
from mlir_resize.runtime import hardware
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
