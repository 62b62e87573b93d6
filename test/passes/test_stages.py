"""A pipeline shows its stages, says why a group ends, and treats both ways in alike."""

import subprocess
from contextlib import contextmanager

import numpy as np
import onnx
import pytest
from torch_mlir.passmanager import PassManager

import mlir_resize
from mlir_resize.api import Build
from mlir_resize.compiler import platforms
from mlir_resize.compiler.failures import ToolFailure
from support.models import assert_right, onnx_text

STAGES = ["inline-bodies", "mend-imported", "refine-shapes", "read", "rewrite", "partition", "emit"]
STAGES += ["mend-the-rest", "hand-to-iree"]
X = np.random.default_rng(0).standard_normal((1, 16, 8, 8), "f4")


def opt(*arguments):
    return subprocess.run(["resize-opt", *arguments], capture_output=True, text=True, check=True)


@pytest.mark.quick
def test_planning_changes_no_ir(examples):
    module, changed = mlir_resize.import_onnx(examples / "decoder.onnx"), {}

    @contextmanager
    def watch(stage):
        before = str(module)
        yield
        changed[stage] = str(module) != before

    mlir_resize.ResizeToIreeCpuPipeline().run(module, watch=watch)
    assert list(changed) == STAGES
    assert [changed[each] for each in ("read", "partition", "emit")] == [False, False, True]


@pytest.mark.quick
def test_resize_opt_reads_a_model_and_shows_each_stage(examples):
    flags = "--resize-to-iree-cpu-pipeline", "--mlir-print-ir-after-all", "--mlir-timing"
    run, help_ = opt(examples / "decoder.onnx", *flags), opt("--help").stdout
    assert "flow.dispatch" in run.stdout
    assert [run.stderr.count(f"-pipeline/{each}") for each in STAGES] == [2] * len(STAGES)
    assert [each for each in STAGES if f"\n  {each} " not in help_] == []


@pytest.mark.quick
def test_a_pass_manager_gets_a_pass_for_each_stage(examples):
    module, outcomes = mlir_resize.import_onnx(examples / "decoder.onnx"), []
    passes = PassManager("builtin.module", module.context)
    mlir_resize.ResizeToIreeCpuPipeline().add_to(passes, outcomes.append)
    assert str(passes).count("resize-to-iree-cpu-pipeline/") == len(STAGES)
    passes.run(module.operation)
    assert outcomes == mlir_resize.lower(mlir_resize.import_onnx(examples / "decoder.onnx"))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("body", "end"),
    [
        ("y = Resize (x, , twice)", "its result is returned"),
        ("a = Resize (x, , twice)  y = Log (a)", "onnx.Log cannot join: this op is not known"),
        (
            "a = Conv(x, w) b = Conv(a, w) c = Conv(b, w) d = Floor(c) y = Resize(d, , twice)",
            "it leaves the network, since onnx.Floor cannot join: it has jumps",
        ),
    ],
)
def test_an_outcome_says_why_its_group_ends(body, end):
    text = f"g (float[1,16,8,8] x) => (float[1,16,16,16] y) {{ {body} }}"
    model = onnx_text(text, twice=np.float32([1, 1, 2, 2]), w=X.reshape(-1, 16, 1, 1)[:16])
    ends = [each.end for each in mlir_resize.lower(mlir_resize.import_onnx(model)) if each.end]
    assert ends[0].startswith(end)


def test_a_build_says_which_fallback_it_took(examples, monkeypatch, empty_cache):
    def fuses_badly(tool, source, flags, *limit, run=platforms._iree_tool):
        if len(source) > 99 and not any("aggressive-fusion" in each for each in flags):
            raise ToolFailure(tool, 1, "error: out of luck")
        return run(tool, source, flags, *limit)

    monkeypatch.setattr(platforms, "_iree_tool", fuses_badly)
    for _ in ("compiled", "from the cache"):
        module = mlir_resize.import_onnx(examples / "enlarge.onnx")
        (build := Build(module, "iree-cpu", platforms.Platform.cpu(), remembers=True)).compile()
        (line,) = build.fallbacks
        assert "out of luck" in line and "aggressive-fusion=false" in line


def test_ir_from_torch_mlirs_importer_gets_the_mends_of_onnxruntimes_ops(tmp_path):
    """That importer gives their results no types, and the ops behind them wrong ones."""
    model = onnx_text(
        """g (float[1,16,8,8] x) => (float[1,16,16,16] y) {
        q = QuantizeLinear (x, s, z)  a = QLinearConv (q, s, z, w, s, z, one, z)
        b = com.microsoft.QLinearAdd (a, one, z, a, one, z, one, z)  c = DequantizeLinear (b, s, z)
        d = com.microsoft.Gelu (c)  e = Resize (d, , twice)  y = com.microsoft.QuickGelu (e) }""",
        13,
        ["com.microsoft"],
        s=np.float32(0.125),
        one=np.float32(1),
        z=np.uint8(128),
        w=np.arange(256, dtype=np.uint8).reshape(16, 16, 1, 1) % 9 + 124,
        twice=np.float32([1, 1, 2, 2]),
    )
    onnx.save(model, path := tmp_path / "m.onnx")
    subprocess.run(["torch-mlir-import-onnx", path, "-o", tmp_path / "m.mlir"], check=True)
    assert_right(mlir_resize.compile_module(tmp_path / "m.mlir"), model, [X])
