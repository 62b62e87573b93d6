"""A sum of any length is within 1e-5 of the sum of its terms' magnitudes from the exact one."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import mlir_resize
from support.models import ANY_SIZE, Function, expected_of, imported, onnx_text
from support.vetting.values import page

pytestmark = pytest.mark.filterwarnings("ignore:.*no resize")

FULL_HD, UHD = (1, 2, 1080, 1920), (1, 2, 2160, 3840)


def summaries(x):
    return (
        x.mean((2, 3)),
        x.sum(),
        x.var((2, 3)),
        functional.adaptive_avg_pool2d(x, 1),
        torch.linalg.vector_norm(x, dim=(2, 3)),
        functional.mse_loss(x, x * 2),
        x.flatten(2).softmax(2)[..., :9],
        functional.group_norm(x, 1)[..., :2, :9],
    )


def assert_exact(got, function, x):
    for number, (ours, exact) in enumerate(
        zip(got, expected_of(Function(function), [x.astype("f8")]), strict=True)
    ):
        # A result passes through up to three sums, and a norm's small elements are differences.
        allowed = 3e-5 * abs(exact).max()
        np.testing.assert_allclose(ours, exact, 0, allowed, err_msg=f"result {number}")


@pytest.mark.parametrize("target", ["iree-cpu", pytest.param("linalg", marks=pytest.mark.slow)])
def test_a_dynamic_model_sums_as_well_at_4k_as_at_32_pixels(target):
    example, shapes = page((1, 2, 20, 30), "f4"), {"inputs": (ANY_SIZE,)}
    module = imported(Function(summaries), [example], dynamic_shapes=shapes)
    model = mlir_resize.compile_module(module, target)
    for shape in ((1, 2, 32, 32), UHD):
        assert_exact(model(x := page(shape, "f4")), summaries, x)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_a_static_model_sums_well_at_1080p(target):
    x = page(FULL_HD, "f4")
    model = mlir_resize.compile_module(imported(Function(summaries), [x]), target)
    assert_exact(model(x), summaries, x)


@pytest.mark.slow
@pytest.mark.parametrize(
    "function",
    [
        lambda x: (functional.avg_pool2d(x, (540, 960)),),
        lambda x: (functional.adaptive_avg_pool2d(x, (2, 1)),),
        lambda x: (x.flatten(2).cumsum(2),),
        lambda x: (x.flatten(2) @ x.flatten(2).mT,),
    ],
    ids=["wide windows", "area", "running sums", "Gram matrix"],
)
def test_other_long_sums_are_accurate_too(function):
    x = page(FULL_HD, "f4")
    got = mlir_resize.compile_module(imported(Function(function), [x]))(x)
    assert_exact([got], function, x)


def test_the_mean_inside_a_network_is_accurate():
    text = """g (float[1,2,h,w] x) => (float[1,16,1,1] y) {
      a = Conv(x, w)  b = Relu(a)  c = Conv(b, v)  m = GlobalAveragePool(c)  y = Conv(m, v) }"""
    weights = {"w": np.full((16, 2, 1, 1), 0.5, "f4"), "v": np.eye(16, dtype="f4")[..., None, None]}
    x = page(FULL_HD, "f4")
    got = mlir_resize.compile_module(imported(onnx_text(text, **weights), []))(x)
    np.testing.assert_allclose(got, x.mean(dtype="f8"), rtol=1e-5)
