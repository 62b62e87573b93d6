"""Whole int8 models as integer TOSA, run through IREE."""

import random
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

import mlir_resize
from mlir_resize.language import functions
from mlir_resize.language.array_functions import FUNCTIONS
from mlir_resize.targets.npu.chips import CHIPS
from resize_tools.bench.workloads import small_models
from resize_tools.run.main import main as resize_run
from support import int8_graphs, int8_models, partly_quantised
from support.models import onnx_text

pytestmark = pytest.mark.filterwarnings("ignore:the weights of a transposed")

QUANTISERS = {"s": np.float32(0.05), "z": np.int8(-3)}


def around(body, outputs="int8[1, 4, 8, 8] y", **constants):
    """A model whose `body` makes `result` of `real`."""
    return onnx_text(
        f"""main (int8[1, 4, 8, 8] x) => ({outputs}) {{
            real = DequantizeLinear (x, s, z)
            {body}
            y = QuantizeLinear (result, s, z)
        }}""",
        **QUANTISERS,
        **constants,
    )


def lowered(model, chip="ethos-u55", **options):
    module = mlir_resize.import_onnx(model)
    return module, mlir_resize.lower(module, npu=chip, **options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A small segmenter in floats and in each format of onnxruntime's quantiser."""
    folder = tmp_path_factory.mktemp("segmenter")
    network, (x, *examples) = small_models.trained("segmenter", 64)
    int8_models.export(network, x, folder / "f32.onnx")
    for form in int8_models.FORMATS:
        int8_models.quantise(folder / "f32.onnx", folder / f"{form}.onnx", examples, form)
    np.save(folder / "x.npy", x.numpy())
    return folder


@pytest.mark.parametrize("name", int8_graphs.MAKERS)
def test_each_kind_of_op_is_within_a_step_of_onnxruntime(name):
    number, make = list(int8_graphs.MAKERS).index(name), int8_graphs.MAKERS[name]
    graph = int8_graphs.Graph(random.Random(number), [make, make])
    assert graph.problem(list(CHIPS)[number % 2]) is None, str(graph)


@pytest.mark.parametrize("seed", range(8))
def test_a_graph_that_is_partly_in_floats_is_right_or_refused(seed):
    graph, chip = partly_quantised.Graph(random.Random(seed)), list(CHIPS)[seed % 2]
    try:
        assert graph.problem(chip) is None, str(graph)
    except mlir_resize.LoweringError as error:
        assert graph.may_be_refused(chip, str(error))


@pytest.mark.slow
@pytest.mark.parametrize("form", int8_models.FORMATS)
def test_a_whole_model_passes_the_check_by_both_rules(files, form, capsys):
    command = [str(files / f"{form}.onnx"), "-i", str(files / "x.npy"), "--check"]
    command += ["--npu", "ethos-u55", "--channels-last"]
    assert resize_run(command) == 0
    assert "input x: 1x64x64x3 int8, scale 0.003921569, zero point -128" in capsys.readouterr().out
    assert resize_run([*command, "--reference", str(files / "f32.onnx")]) == 0


@pytest.mark.slow
def test_a_good_int8_model_passes_the_check_on_the_cpu(files):
    assert resize_run([str(files / "int8.onnx"), "-i", str(files / "x.npy"), "--check"]) == 0


@pytest.mark.slow
def test_the_check_fails_a_model_whose_tables_are_wrong(files, monkeypatch, capsys):
    monkeypatch.setitem(FUNCTIONS, "hardsigmoid", lambda x, *_: np.clip(x / 5 + 0.4, 0, 1))
    command = [str(files / "int8.onnx"), "-i", str(files / "x.npy"), "--check", "--no-cache"]
    assert resize_run([*command, "--npu", "ethos-u85"]) == 1
    assert "over one quantisation step" in capsys.readouterr().err


@pytest.mark.slow
def test_channels_stay_last_between_layers(files):
    module, _ = lowered(files / "int8.onnx", channels_last=True)
    assert "tosa.transpose" not in str(module)
    assert "xf32" not in str(module)


@pytest.mark.slow
def test_a_pt2e_program_opens_in_a_new_process_and_passes_the_check(tmp_path):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3, padding=1), nn.PReLU(8), nn.MaxPool2d(2), nn.Conv2d(8, 8, 1)
    network = nn.Sequential(*layers, nn.PixelShuffle(2), nn.Flatten(), nn.Linear(512, 40)).eval()
    examples = torch.randn(8, 3, 16, 16).split(1)
    torch.export.save(int8_models.quantised_program(network, examples), tmp_path / "model.pt2")
    command = ["resize-run", tmp_path / "model.pt2", "--npu", "ethos-u85", "--check"]
    assert b"check: matches PyTorch" in subprocess.check_output(command)


@pytest.mark.quick
def test_one_error_names_every_op_that_cannot_go_on_the_chip():
    body = """
        [floats] mixed = Conv (real, w)
        [sine] shares = Sin (mixed)
        whole = QuantizeLinear (shares, s, z)
        again = DequantizeLinear (whole, s, z)
        weights = DequantizeLinear (stored, s)
        [unquantised] total = Conv (again, weights)
        result = Tanh (total)"""
    with pytest.raises(mlir_resize.LoweringError) as error:
        lowered(around(body, w=np.ones((4, 4, 1, 1), "f4"), stored=np.ones((4, 4, 1, 1), "i1")))
    reasons = {each.location: each.message for each in error.value.diagnostics[:-1]}
    assert list(reasons) == ["floats", "sine", "unquantised"]
    assert "weights are left in floats" in reasons["floats"]
    assert "cut the model" in reasons["sine"]
    assert "have the quantiser quantise it" in reasons["unquantised"]


@pytest.mark.quick
def test_a_limit_of_one_chip_is_no_refusal_on_the_other():
    model = onnx_text(
        "main (int8[1, 200, 2, 2] x) => (int64[1, 1, 2, 2] y) { y = ArgMax <axis = 1> (x) }"
    )
    module, (outcome,) = lowered(model, strict=False)
    assert "ethos-u55 takes 127" in outcome.reason
    assert "onnx.ArgMax" in str(module)
    assert "tosa.argmax" in str(lowered(model, "ethos-u85")[0])


@pytest.mark.quick
@pytest.mark.parametrize(
    ("mode", "factor", "chip", "form"),
    [
        ("nearest", 2, "ethos-u55", "int8 resize"),
        ("nearest", 3, "ethos-u55", "int8 copies"),
        ("nearest", 3, "ethos-u85", "int8 resize"),
        ("linear", 2, "ethos-u55", "int8 phases"),
        ("linear", 2, "ethos-u85", "int8 resize"),
        ("cubic", 2, "ethos-u85", "int8 phases"),
    ],
)
def test_a_resize_gets_the_form_that_its_chip_takes(mode, factor, chip, form):
    outputs = f"int8[1, 4, {8 * factor}, {8 * factor}] y"
    scales = np.float32([1, 1, factor, factor])
    model = around(f'result = Resize <mode = "{mode}"> (real, , scales)', outputs, scales=scales)
    assert [each.form for each in lowered(model, chip)[1]] == [form]


@pytest.mark.quick
def test_sizes_that_an_exporter_computes_from_shapes_are_folded():
    body = """
        shape = Shape (real)
        kept = Slice (shape, zero, two)
        sizes = Concat <axis = 0> (kept, sides)
        result = Resize (real, , , sizes)"""
    numbers = {"zero": np.int64([0]), "two": np.int64([2]), "sides": np.int64([16, 16])}
    module, _ = lowered(around(body, "int8[1, 4, 16, 16] y", **numbers))
    assert "tosa.resize" in str(module)


@pytest.mark.quick
def test_without_the_option_float_convolutions_get_a_warning():
    body = "weights = DequantizeLinear (w, s)\n result = Conv (real, weights)"
    module = mlir_resize.import_onnx(around(body, w=np.ones((4, 4, 1, 1), "i1")))
    with pytest.warns(mlir_resize.ResizeWarning, match="--npu"):
        mlir_resize.lower(module, "tosa")


@pytest.mark.quick
def test_every_function_of_a_kernel_has_a_table_too():
    assert FUNCTIONS.keys() == functions.FUNCTIONS.keys()
