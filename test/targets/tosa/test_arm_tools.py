"""Opt-in: our TOSA on Arm's reference model, and through Vela for Ethos-U."""

import re
import subprocess
import venv
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import mlir_resize
from resize_tools.files import print_mlir
from resize_tools.tolerance import allowed_error, mismatch
from support.models import onnx_text
from support.node_tests import node_tests
from support.onnx_node import OnnxCase
from support.quantised import QuantisedCase

pytestmark = pytest.mark.arm

PACKAGES = ["tosa-tools~=2026.11.0", "ethos-u-vela~=5.2.0"]


@pytest.fixture(scope="module")
def tools(root):
    """They pin an older NumPy than ours, so they live apart."""
    folder = root / "build" / "arm-venv"
    venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *PACKAGES], check=True)
    return folder / "bin"


def serialize(tools, model, folder):
    module = mlir_resize.import_onnx(model)
    mlir_resize.lower(module, "tosa")
    (folder / "model.mlir").write_text(print_mlir(module))
    command = [tools / "tosa-translate", "--serialize", "model.mlir", "-o", "model.tosa"]
    subprocess.run(command, cwd=folder, check=True)


def run_reference_model(tools, case, folder):
    serialize(tools, case.model, folder)
    (x,) = case.inputs()
    np.save(folder / "x.npy", x)
    command = [tools / "tosa_reference_model", "--tosa_file=model.tosa"]
    command += ["--ifm_name=TosaInput_0", "--ifm_file=x.npy"]
    command += ["--ofm_name=TosaOutput_0", "--ofm_file=y.npy"]
    subprocess.run(command, cwd=folder, check=True)
    expected = case.expected(x)
    allowed = allowed_error("copy" if case.copies else case.mode, x, expected)
    return mismatch(np.load(folder / "y.npy"), expected, allowed)


@pytest.mark.parametrize("test", node_tests(), ids=repr)
def test_the_reference_model_agrees_on_the_node_tests(tools, test, tmp_path):
    assert run_reference_model(tools, test.frozen(), tmp_path) is None


def test_the_reference_model_picks_our_pixels_in_bfloat16(tools, tmp_path):
    model = onnx_text(
        """main (float[1,1,224,224] x) => (float[1,1,513,513] y) {
            narrow = Cast <to = 16> (x)
            larger = Resize (narrow, , , sizes)
            y = Cast <to = 1> (larger)
        }""",
        sizes=np.int64([1, 1, 513, 513]),
    )
    plain = OnnxCase((1, 1, 224, 224), sizes=(1, 1, 513, 513))
    x = plain.inputs()[0].astype(ml_dtypes.bfloat16).astype(np.float32)
    case = SimpleNamespace(model=model, inputs=lambda: [x], expected=plain.expected, copies=True)
    assert run_reference_model(tools, case, tmp_path) is None


def doubling(mode, target=(0.05, -3)):
    return QuantisedCase((1, 8, 16, 16), (1, 8, 32, 32), {"mode": mode}, target=target)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("target", [(0.05, -3), (0.031, 17)], ids=["same", "rescaled"])
def test_the_reference_model_agrees_on_int8(tools, mode, target, tmp_path):
    assert run_reference_model(tools, doubling(mode, target), tmp_path) is None


@pytest.mark.parametrize("target", [(0.05, -3), (0.031, 17)], ids=["same", "rescaled"])
@pytest.mark.parametrize(
    ("npu", "mode"),
    [("ethos-u85-256", "nearest"), ("ethos-u85-256", "linear"), ("ethos-u55-128", "nearest")],
)
def test_vela_puts_int8_doubling_wholly_on_the_npu(tools, npu, mode, target, tmp_path):
    serialize(tools, doubling(mode, target).model, tmp_path)
    command = [tools / "vela", "model.tosa", "--accelerator-config", npu]
    log = subprocess.run(
        command, cwd=tmp_path, check=True, text=True, stdout=subprocess.PIPE
    ).stdout
    assert "CPU operators = 0 " in log
    assert re.search(r"NPU operators = [1-9]", log)
