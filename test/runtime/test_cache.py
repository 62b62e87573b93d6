"""The cache of compiled modules on disk."""

import os
import pwd
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from iree.compiler.tools.binaries import find_tool

import mlir_resize
from mlir_resize.compiler import cache
from mlir_resize.passes import remembered
from mlir_resize.passes.pipelines import Pipeline
from support.models import onnx_text


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MLIR_RESIZE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def is_cached(*key):
    return cache.cached(lambda: b"", *key) != b""


@pytest.mark.quick
def test_the_parts_of_a_key_do_not_run_together():
    cache.cached(lambda: b"module", "ab", "c")
    assert (is_cached("ab", "c"), is_cached("a", "bc")) == (True, False)


@pytest.mark.quick
def test_a_damaged_entry_is_made_again(folder):
    cache.cached(lambda: b"module", "key")
    (entry,) = folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.cached(lambda: b"again", "key") == b"again" == cache.cached(lambda: b"", "key")


@pytest.mark.quick
def test_the_least_recently_used_entries_go_first(folder, monkeypatch):
    monkeypatch.setenv("MLIR_RESIZE_CACHE_MB", "1")
    for key in "ab":
        cache.cached(lambda: bytes(400_000), key)
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    assert is_cached("a")
    cache.cached(lambda: bytes(400_000), "c")
    assert [is_cached(key) for key in "abc"] == [True, False, True]


@pytest.mark.quick
def test_writers_at_the_same_time_all_get_whole_entries(monkeypatch):
    def use(number):
        content = bytes([number % 5]) * 300_000
        return cache.cached(lambda: content, str(number % 5)) == content

    monkeypatch.setenv("MLIR_RESIZE_CACHE_MB", "1")
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(use, range(300)))


@pytest.mark.quick
def test_a_cache_that_is_off_or_cannot_be_written_only_costs_time(folder, monkeypatch):
    with cache.switched(False):
        cache.cached(lambda: b"module", "key")
    with monkeypatch.context() as patched:
        patched.setenv("MLIR_RESIZE_CACHE_MB", "0")
        cache.cached(lambda: b"module", "key")
    assert not folder.exists()
    folder.write_text("a file is in the way")
    assert cache.cached(lambda: b"module", "key") == b"module"
    monkeypatch.setenv("MLIR_RESIZE_CACHE_MB", "lots")
    with pytest.raises(mlir_resize.ResizeError, match="must be a whole number"):
        cache.cached(lambda: b"module", "key")


COUNTING_COMPILERS = """
import sys, torch
started = []
sys.addaudithook(lambda event, given: event == "subprocess.Popen" and started.append(str(given[1])))
from resize_tools.run.main import main
assert main([sys.argv[1]]) == 0
network = torch.nn.Sequential(torch.nn.Upsample(scale_factor=2.0), torch.nn.ReLU())
torch.compile(network, backend="mlir_resize", dynamic=True)(torch.ones(2, 3, 4, 5))
print(sum("iree-compile" in each for each in started))
"""


@pytest.mark.slow
def test_a_second_process_starts_no_compiler(examples):
    command = [sys.executable, "-c", COUNTING_COMPILERS, examples / "decoder.onnx"]
    runs = [subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2)]
    first, second = (int(run.stdout.split()[-1]) for run in runs)
    assert (first >= 2, second) == (True, 0)
    assert "leaked" not in runs[1].stderr


def test_a_model_in_the_cache_is_not_lowered_again_and_warns_again(monkeypatch):
    model = onnx_text("main (float[2] x) => (float[2] y) { y = Relu (x) }")
    with pytest.warns(mlir_resize.ResizeWarning, match="no resize"):
        mlir_resize.compile_module(mlir_resize.import_onnx(model))
    monkeypatch.setattr(Pipeline, "run", lambda *_: 1 / 0)
    with pytest.warns(mlir_resize.ResizeWarning, match="no resize"):
        mlir_resize.compile_module(mlir_resize.import_onnx(model))
    with pytest.raises(ZeroDivisionError):
        mlir_resize.compile_module(mlir_resize.import_onnx(model), fuse=False)
    monkeypatch.setattr(remembered, "_our_code", lambda: "another release")
    with pytest.raises(ZeroDivisionError):
        mlir_resize.compile_module(mlir_resize.import_onnx(model))


def test_a_module_from_the_cache_is_lowered_in_place_with_the_same_outcomes(examples):
    modules = [mlir_resize.import_onnx(examples / "decoder.onnx") for _ in range(2)]
    first, second = map(mlir_resize.compile_module, modules)
    assert first.outcomes == second.outcomes != ()
    assert str(modules[0]) == str(modules[1])


@pytest.mark.quick
def test_a_user_without_a_home_has_no_cache_and_no_error(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "MLIR_RESIZE_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert cache.cached(lambda: b"module", "key") == b"module"
    assert list(tmp_path.iterdir()) == []


def test_another_compiler_gets_no_module_from_the_cache(tmp_path, monkeypatch):
    def compilations(comment):
        script = f'#!/bin/sh\n# {comment}\necho "$@" >> {log}\nexec {real} "$@"\n'
        if not tool.exists() or tool.read_text() != script:
            tool.write_text(script)
            tool.chmod(0o755)
        log.write_text("")
        mlir_resize.compile_module(mlir_resize.import_onnx(model))
        return log.read_text().count("--iree-opt-level")

    real, tool, log = find_tool("iree-compile"), tmp_path / "iree-compile", tmp_path / "log"
    text = "main (float[2] x) => (float[4] y) { y = Resize (x, , s) }"
    mlir_resize.compile_module(mlir_resize.import_onnx(model := onnx_text(text, s=np.float32([2]))))
    monkeypatch.setenv("IREE_TOOL_PATH", str(tmp_path))
    assert [compilations(each) for each in ("first", "first", "built anew")] == [1, 0, 1]
