"""Opt-in: our TOSA on Arm's reference model, and through Vela for Ethos-U."""

from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import mlir_resize
from resize_tools.tolerance import allowed_error, mismatch
from support import arm
from support.models import onnx_text
from support.node_tests import node_tests
from support.onnx_node import OnnxCase
from support.quantised import QuantisedCase

pytestmark = pytest.mark.arm


@pytest.fixture(scope="module")
def tools(root):
    return arm.install(root)


def serialize(tools, model, folder):
    module = mlir_resize.import_onnx(model)
    mlir_resize.lower(module, "tosa")
    return arm.Serialised(tools, module, folder)


def run_reference_model(tools, case, folder):
    (x,) = case.inputs()
    got = serialize(tools, case.model, folder).on_the_reference_model(x)
    expected = case.expected(x)
    allowed = allowed_error("copy" if case.copies else case.mode, x, expected)
    return mismatch(got, expected, allowed)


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
    [("ethos-u85", "nearest"), ("ethos-u85", "linear"), ("ethos-u55", "nearest")],
)
def test_vela_puts_int8_doubling_wholly_on_the_npu(tools, npu, mode, target, tmp_path):
    assert serialize(tools, doubling(mode, target).model, tmp_path).cycles(npu) > 0
