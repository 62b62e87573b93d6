"""Models as their makers ship them, through `resize-run`."""

import subprocess

import numpy as np
import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

import mlir_resize
from resize_tools.bench.workloads import zoo
from support import detectors
from support.onnx_node import run_onnxruntime

pytestmark = pytest.mark.published


def sampled(*names):
    """Every model, of which a run with `--sample` takes only these."""
    return [pytest.param(n, marks=() if n in names else pytest.mark.whole) for n in zoo.MODELS]


def check(name, folder, *options):
    onnx.save(zoo.MODELS[name].load(), model := folder / "model.onnx")
    np.save(page := folder / "page.npy", zoo.MODELS[name].page())
    command = ["resize-run", model, "-i", page, "--check", *options]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert "check: matches onnxruntime" in run.stdout


def in_f16(model):
    """The model as onnxruntime's f16 converter writes it, with inputs and outputs of f32."""
    copy = onnx.load_from_string(model.SerializeToString())
    # Weights that an old file lists among its inputs would stay f32, and the file with them.
    weights = {each.name for each in copy.graph.initializer}
    for each in [each for each in copy.graph.input if each.name in weights]:
        copy.graph.input.remove(each)
    return convert_float_to_float16(copy, keep_io_types=True)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_as_published(name, tmp_path):
    check(name, tmp_path)


@pytest.mark.parametrize("name", sampled("text-reader-4"))
def test_at_static_lengths(name, tmp_path):
    check(name, tmp_path, "--static")


@pytest.mark.parametrize("name", sampled("centerface"))
def test_in_f16(name):
    model, page = zoo.MODELS[name].load(), zoo.MODELS[name].page()
    narrow = in_f16(model)
    got = mlir_resize.compile_module(mlir_resize.import_onnx(narrow))(page)
    results = got if isinstance(got, tuple) else [got]
    runs = results, run_onnxruntime(narrow, [page]), run_onnxruntime(model, [page])
    for ours, theirs, exact in zip(*runs, strict=True):
        assert np.abs(ours - exact).mean() <= 3 * np.abs(theirs - exact).mean()


@pytest.mark.whole
def test_yolo_with_suppression_on_a_page_and_on_nothing(tmp_path):
    model, page = detectors.yolo_with_suppression(least=2e-3), zoo.MODELS["yolov8n"].page()
    onnx.save(model, tmp_path / "m.onnx")
    counts = []
    for x in (page, np.full_like(page, 0.5)):
        np.save(tmp_path / "x.npy", x)
        for command in (
            "resize-run m.onnx -i x.npy --check --save-vmfb m.vmfb",
            "iree-run-module --module=m.vmfb --input=@x.npy --output=@y.npy --output=",
        ):
            subprocess.run(command.split(), cwd=tmp_path, check=True)
        counts.append(len(np.load(tmp_path / "y.npy")))
    assert counts[0] > counts[1] == 0
