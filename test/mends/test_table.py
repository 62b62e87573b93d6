"""Each mend has a model that is right with it. `test/sweep.py` sees that model fail without it."""

import numpy as np
import pytest
import torch

import mlir_resize
from mlir_resize.mends import table
from support.models import Function, imported, onnx_text
from support.vetting import mends
from support.vetting.trials import verdicts_here

pytestmark = pytest.mark.filterwarnings("ignore:.*no resize")


@pytest.mark.quick
def test_every_mend_has_its_model():
    assert sorted([*mends.cases(), *mends.FOR_SPEED]) == sorted(each.name for each in table.MENDS)


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_the_models_are_right_with_their_mends(target):
    cases = {name: each for name, each in mends.cases().items() if each.target == target}
    kinds = {}
    # ONNX's functions and PyTorch's cannot share a module.
    for dialect in ("onnx.", "aten."):
        some = {name: each for name, each in cases.items() if each.op.startswith(dialect)}
        kinds |= zip(some, verdicts_here(list(some.values()), target), strict=True)
    wrong = {name: each for name, each in kinds.items() if each[0] != "right"}
    assert {name: kind for name, (kind, _) in wrong.items()} == (
        {"whole sequences": "refused"} if target == "iree-cpu" else {}
    ), wrong


def narrow_layers():
    weights = np.ones((4, 4, 1, 1), np.float16)
    text = "g (float16[1,4,8,8] x) => (float16[1,4,8,8] y) { a = Conv(x, w) y = Relu(a) }"
    return imported(onnx_text(text, w=weights), [])


def narrow_layer():
    layer = torch.nn.Conv2d(4, 4, 1).half()
    return imported(Function(lambda f, x: f(x), layer), [np.ones((1, 4, 8, 8), np.float16)])


def same_layer():
    text = """g (float[1,4,h,w] x) => (float[1,4,?,?] y) {
      y = Conv <auto_pad="SAME_UPPER", strides=[2,2]> (x, w) }"""
    return imported(onnx_text(text, w=np.ones((4, 4, 3, 3), np.float32)), [])


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "load", "fused"),
    [
        ("runs in f32", narrow_layers, "onnx.Relu"),
        ("convolutions in f32", narrow_layer, "aten.to.dtype"),
        ("Conv", same_layer, None),
    ],
)
def test_a_convolution_gets_a_kernel_only_with_its_mend(name, load, fused, monkeypatch):
    def gains():
        (outcome,) = mlir_resize.lower(load())
        return outcome.lowered and (fused is None or fused in outcome.fused)

    assert gains()
    monkeypatch.setattr(table, "MENDS", [each for each in table.MENDS if each.name != name])
    assert not gains()


@pytest.mark.quick
@pytest.mark.parametrize("name", [each for each in mends.FOR_SPEED if "pool" in each.lower()])
def test_a_global_pool_is_a_reduction_only_with_its_mend(name, monkeypatch):
    def has_a_pooling_op():
        model = Function(lambda x: torch.nn.functional.adaptive_avg_pool2d(x, 1))
        if name.startswith("Global"):
            model = onnx_text(f"g (float[1,4,8,8] x) => (float[1,4,1,1] y) {{ y = {name}(x) }}", 22)
        mlir_resize.lower(module := imported(model, [np.ones((1, 4, 8, 8), "f4")]), "linalg")
        return "linalg.pooling" in str(module)

    assert not has_a_pooling_op()
    monkeypatch.setattr(table, "MENDS", [each for each in table.MENDS if each.name != name])
    assert has_a_pooling_op()
