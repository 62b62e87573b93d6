"""Opt-in: whole int8 models through Vela, and on Arm's reference model."""

import os
import random
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from onnxruntime.quantization.shape_inference import quant_pre_process
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed

import mlir_resize
from mlir_resize.compiler.interface import public_functions
from resize_tools.bench.workloads import small_models, zoo
from resize_tools.run.edges import Edges
from support import arm, int8_graphs, int8_limits, int8_models, partly_quantised
from support.onnx_node import run_onnxruntime

pytestmark = [pytest.mark.arm, pytest.mark.filterwarnings("ignore:the weights of a transposed")]

# Thousands of cycles, as docs/npus.md lists them. The estimates move a little with the weights.
CYCLES = {
    "unet": {"ethos-u85": 3919, "ethos-u55": 6454},
    "segmenter": {"ethos-u85": 2200, "ethos-u55": 3853},
    "detector": {"ethos-u85": 1369, "ethos-u55": 2846},
    "upscaler": {"ethos-u85": 2889, "ethos-u55": 4795},
}


@pytest.fixture(scope="module")
def tools(root):
    return arm.install(root)


def serialised(tools, module, chip, folder):
    (original,) = public_functions(module).values()
    mlir_resize.lower(module, npu=chip, channels_last=True)
    return arm.Serialised(tools, module, folder), Edges(original, module)


def assert_as_close(model, edges, x, theirs, exact):
    (stored,) = edges.encoded([x])
    (ours,) = edges.decoded([model.on_the_reference_model(stored)])
    assert np.abs(ours - exact).mean() <= 1.15 * np.abs(theirs - exact).mean()


@pytest.mark.parametrize("form", int8_models.FORMATS)
@pytest.mark.parametrize("name", small_models.MODELS)
def test_a_model_is_wholly_on_each_chip_and_as_close_to_floats(tools, name, form, tmp_path):
    network, (x, *examples) = small_models.trained(name)
    int8_models.export(network, x, tmp_path / "f32.onnx")
    int8_models.quantise(tmp_path / "f32.onnx", tmp_path / "int8.onnx", examples, form)
    quantised, exact = onnx.load(tmp_path / "int8.onnx"), network(x).detach().numpy()
    (theirs,) = run_onnxruntime(quantised, [x.numpy()])
    for chip, thousands in CYCLES[name].items():
        model, edges = serialised(tools, mlir_resize.import_onnx(quantised), chip, tmp_path)
        cycles = model.cycles(chip)
        assert form != "int8" or cycles <= 1050 * thousands
        assert_as_close(model, edges, x.numpy(), theirs, exact)


@pytest.mark.parametrize("chip", arm.SYSTEMS)
def test_a_pt2e_program_is_wholly_on_the_chip_and_as_close_to_floats(tools, chip, tmp_path):
    network, (x, *examples) = small_models.trained("segmenter")
    program = int8_models.quantised_program(network, tuple(examples))
    with torch.no_grad():
        exact, theirs = network(x).numpy(), program.module()(x).numpy()
    model, edges = serialised(tools, mlir_resize.import_torch(program), chip, tmp_path)
    assert model.cycles(chip) > 0
    assert_as_close(model, edges, x.numpy(), theirs, exact)


def test_a_published_text_detector_is_wholly_on_the_u85(tools, tmp_path):
    published = zoo.MODELS["text-detector-4"]
    model, page = published.load(), published.page()
    make_input_shape_fixed(model.graph, "x", page.shape)
    model = onnx.version_converter.convert_version(model, 13)
    quant_pre_process(model, tmp_path / "f32.onnx", skip_symbolic_shape=True)
    int8_models.quantise(tmp_path / "f32.onnx", tmp_path / "int8.onnx", [page])
    module = mlir_resize.import_onnx(tmp_path / "int8.onnx")
    assert serialised(tools, module, "ethos-u85", tmp_path)[0].cycles("ethos-u85") > 0


@pytest.mark.parametrize("chip", arm.SYSTEMS)
@pytest.mark.parametrize("kind", [int8_graphs.Graph, partly_quantised.Graph], ids=lambda x: x.KIND)
@pytest.mark.parametrize("seed", range(50))
def test_vela_takes_a_fuzzed_graph(tools, seed, kind, chip, tmp_path):
    module, options = (graph := kind(random.Random(seed))).lowered(chip, shows_steps=seed % 3 == 0)
    try:
        outcomes = mlir_resize.lower(module, strict=False, **options)
        refusals = [each.reason for each in outcomes if each.refused]
    except mlir_resize.LoweringError as error:
        # The quantiser may leave every op in floats, and then the model is refused as a whole.
        refusals = [str(error)]
    if refusals:
        assert all(graph.may_be_refused(chip, each) for each in refusals)
    else:
        assert arm.Serialised(tools, module, tmp_path).cycles(chip) >= 0


@pytest.mark.parametrize("chip", arm.SYSTEMS)
@pytest.mark.parametrize("name", int8_limits.MODELS)
def test_a_model_at_a_limit_is_on_the_chip_and_right(tools, name, chip, tmp_path):
    model = int8_limits.MODELS[name]()
    module = mlir_resize.import_onnx(model)
    mlir_resize.lower(module, npu=chip)
    serialised = arm.Serialised(tools, module, tmp_path)
    assert serialised.cycles(chip) >= 0
    # Unlike IREE, the reference model fails where a rescale leaves its range.
    assert int8_limits.error_of(model, serialised.on_the_reference_model) <= 1


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        ("chips.MAX_CHANNELS", "a product of 100,000 inputs"),
        ("copies.MAX_CHANNELS", "a max pool of 70,000 channels"),
        ("copies.MAX_TRANSPOSED", "a transpose of a long axis"),
        ("copies.MAX_TRANSPOSED", "a batch of large images"),
    ],
)
def test_vela_fails_without_a_limit(tools, limit, name, tmp_path, monkeypatch):
    monkeypatch.setattr(f"mlir_resize.targets.npu.{limit}", 2**30)
    module = mlir_resize.import_onnx(int8_limits.MODELS[name]())
    mlir_resize.lower(module, npu="ethos-u55")
    with pytest.raises(AssertionError, match="could not run on NPU"):
        arm.Serialised(tools, module, tmp_path).cycles("ethos-u55")


def test_the_example_ends_in_a_report_of_vela(tools, examples, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tools), prepend=os.pathsep)
    command = [sys.executable, examples / "int8_to_tosa.py"]
    assert b"CPU operators = 0 " in subprocess.check_output(command, cwd=tmp_path)
