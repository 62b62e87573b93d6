"""Each mend has a model that is right with it. `test/sweep.py` sees that model fail without it."""

import os
import subprocess

import numpy as np
import pytest
import torch

import mlir_resize
from mlir_resize.compiler import platforms
from mlir_resize.mends import table
from support.models import Function, imported, onnx_text
from support.vetting import mends
from support.vetting.trials import verdicts_here

pytestmark = pytest.mark.filterwarnings("ignore:.*no resize")


@pytest.mark.quick
def test_every_mend_has_its_model():
    assert sorted([*mends.cases(), *mends.FOR_SPEED]) == sorted(each.name for each in table.MENDS)


@pytest.mark.slow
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


def without(name, monkeypatch):
    monkeypatch.setattr(table, "MENDS", [each for each in table.MENDS if each.name != name])


@pytest.mark.quick
def test_layers_of_f16_stay_in_f32_only_with_their_mend(monkeypatch):
    def casts():
        text = """g (float16[1,4,8,8] x) => (float16[1,4,8,8] y) {
          a = Conv(x, w)  b = Relu(a)  y = Conv(b, w) }"""
        model = onnx_text(text, w=np.ones((4, 4, 1, 1), "f2"))
        return sum(
            each.fused.count("aten.to.dtype") for each in mlir_resize.lower(imported(model, []))
        )

    assert casts() == 2
    without("runs in f32", monkeypatch)
    assert casts() == 4


@pytest.mark.quick
def test_a_layer_of_f16_gets_a_kernel_only_with_its_mend(monkeypatch):
    model = Function(lambda f, x: f(x), torch.nn.Conv2d(4, 4, 1).half())
    x = [np.ones((1, 4, 8, 8), np.float16)]
    assert mlir_resize.lower(imported(model, x))[0].lowered
    without("convolutions in f32", monkeypatch)
    assert not mlir_resize.lower(imported(model, x))[0].lowered


@pytest.mark.slow
@pytest.mark.parametrize("name", ["barriers", "bounds", "LayerNormalization"])
def test_a_dynamic_norm_compiles_at_the_first_try_only_with_its_mend(name, monkeypatch):
    lengths, tokens = "n", "a = Add(x, s)"
    if name == "bounds":
        lengths, tokens = "h,w", "rows = Reshape(x, flat)  a = Concat <axis=1> (first, rows)"
    text = f"""g (float[1,{lengths},384] x) => (float[1,?,384] y, float[1,?,384] z) {{
      {tokens}  b = LayerNormalization(a, s, s)  y = MatMul(b, w)  z = Add(a, y) }}"""
    numbers = {"s": np.ones(384, "f4"), "w": np.eye(384, dtype="f4")}
    model = onnx_text(text, flat=[1, -1, 384], first=np.ones((1, 1, 384), "f4"), **numbers)

    def compiles():
        module, platform = imported(model, []), platforms.Platform.cpu("x86-64-v3")
        # With kernels for the norm and the product, IREE would have nothing to fuse.
        mlir_resize.lower(module, lanes=8, fuse=False)
        flags = [*platform._tuned_for(module).flags, "-o", os.devnull]
        command = ["iree-compile", "-", *flags]
        run = subprocess.run(command, input=platforms.bytecode(module), capture_output=True)
        return run.returncode == 0

    assert compiles()
    without(name, monkeypatch)
    assert not compiles()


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
    without(name, monkeypatch)
    assert has_a_pooling_op()
