"""Values and options at which torch-mlir or IREE differs from the framework."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import mlir_resize
from support.models import (
    DYNAMIC_TARGETS,
    Function,
    checked,
    expected_of,
    imported,
    onnx_text,
    slow_but_the_default,
)
from support.vetting.further import noise

pytestmark = pytest.mark.filterwarnings("ignore:.*no resize")

ODD = np.float32([-np.inf, np.inf, np.nan, -0.0, 0.5, 1, 2.5, 10] * 4)
on_every_target = pytest.mark.parametrize("target", slow_but_the_default(DYNAMIC_TARGETS))


@on_every_target
def test_pytorchs_arithmetic_at_the_edges_of_the_numbers(target):
    def edges(x):
        floors = x // 0.1, x // 3
        bools = torch.add(x > 0, x > 1, alpha=-1)
        return x**2.5, functional.gelu(x), *floors, functional.leaky_relu(x, torch.inf), bools

    checked(Function(edges), [ODD], target, allowed=(1e-3, 1e-5, 0, 0, 0, 0))


@on_every_target
def test_onnxs_arithmetic_at_the_edges_of_the_numbers(target):
    text = """g (float[32] x) => (float[32] a, float[32] b, float[32] c, float[32] d) {
      a = Pow(x, e)  b = Pow(x, half)  c = Sign(x)  d = Clip(x, half) }"""
    checked(onnx_text(text, e=np.float32(2.5), half=np.float32(0.5)), [ODD], target, 1e-3)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_sine_is_right_for_an_angle_of_any_size(dtype):
    powers = np.arange(np.finfo(dtype).maxexp - 2)
    x = np.ldexp(np.random.default_rng(0).uniform(-2, 2, len(powers)), powers).astype(dtype)
    checked(Function(lambda x: (x.sin(), x.cos())), [x], allowed=20 * np.finfo(dtype).eps)


def test_pytorchs_defaults_and_amounts():
    def model(x):
        rolls = x.roll(19, 1), x.roll(-40), x.roll((4, -17), (0, 1))
        return functional.rms_norm(x, (16,)), *rolls, torch.arange(0, x.shape[0], 0.1)

    x = noise(9, 16) * np.float32([[1], [1e-4], [0]] * 3)
    checked(Function(model), [x], dynamic_shapes={"inputs": ({0: torch.export.Dim.AUTO},)})


def test_a_product_of_int8_matrices_wraps():
    checked(Function(torch.mm), [noise(7, 9, dtype="i1"), noise(9, 7, dtype="i1")], allowed=0)


@pytest.mark.parametrize("rows", ["3", "n"])
def test_onnxs_options_on_both_routes(rows):
    text = f"""g (float[{rows},4] x) => (float[?,4] a, float[?,1] b, float[?,4] c, float[?,4] d)
    {{
      a = Gemm <alpha=0.5> (x, w)  far = Mul(x, many)  b = ReduceLogSumExp <axes=[1]> (far)
      c = Einsum <equation="ab,bc"> (x, w)  z = Add(x, last)
      d = CumSum <exclusive=1> (z, one) }}"""
    constants = {"w": noise(4, 4), "many": np.float32(800), "last": np.float32([0, 0, 0, 1e9])}
    checked(
        onnx_text(text, 17, one=1, **constants), [noise(3, 4)], allowed=(1e-5, 1e-3, 1e-5, 1e-5)
    )


def test_a_power_of_integers_is_whole():
    text = "g (int64[4] x) => (int64[4] y, int64[4] z) { y = Pow(x, e)  z = Pow(x, f) }"
    model = onnx_text(text, e=[2, 3, 5, 0], f=np.float32([2, 3, 5, 0.5]))
    checked(model, [np.int64([3, -3, 7, 48])], allowed=0)


def test_half_of_a_negative_gap_rounds_towards_zero():
    text = """g (float[n] x) => (float[?] y) {
      s = Shape(x)  l = Gather(s, zero)  gap = Sub(two, l)  half = Div(gap, two)
      rest = Sub(gap, half)  a = Unsqueeze(half, first)  b = Unsqueeze(rest, first)
      p = Concat <axis=0> (a, b)  y = Pad(x, p) }"""
    checked(onnx_text(text, zero=0, two=2, first=[0]), [noise(5)])


def test_a_stale_output_shape_does_not_cut_a_slice():
    text = """g (float[h,w] x) => (float[2,3] y) {
      s = Shape(x)  e = Div(s, two)  y = Slice(x, zero, e) }"""
    x = noise(8, 10)
    got = mlir_resize.compile_module(imported(onnx_text(text, two=[2, 2], zero=[0, 0]), []))(x)
    np.testing.assert_array_equal(got, x[:4, :5])


@pytest.mark.parametrize(
    "function",
    [
        'F <m: string = "linear"> (p, k) => (q) { q = Resize <mode: string = @m> (p, , k) }',
        "F (p, k) => (q) { q = com.microsoft.Gelu(p) }",
    ],
    ids=["defaults of attributes", "Microsoft's ops"],
)
def test_a_local_function_means_what_its_body_says(function):
    text = f"""g (float[1,2,3,3] x) => (float[?,?,?,?] y) {{ y = local.F(x, s) }}
      <domain: "local", opset_import: ["": 19, "com.microsoft": 1]> {function}"""
    model = onnx_text(text, domains=["local", "com.microsoft"], s=np.float32([1, 1, 2, 2]))
    checked(model, [noise(1, 2, 3, 3)])


@pytest.mark.quick
def test_an_activation_that_torch_mlir_lacks_is_refused():
    text = """g (float[2,1,2] x) => (float[?,?,?,?] y) {
      y = LSTM <hidden_size=3, activations=["HardSigmoid", "Tanh", "Tanh"]> (x, w, r) }"""
    model = onnx_text(text, w=noise(1, 12, 2), r=noise(1, 12, 3))
    with pytest.raises(mlir_resize.LoweringError, match="activation HardSigmoid"):
        mlir_resize.lower(imported(model, []))


def test_a_qlinear_op_without_its_last_zero_point_keeps_its_sign():
    text = "g (int8[2,8] x) => (int8[2,8] y) { y = com.microsoft.QLinearAdd(x, s, z, x, s, z, t) }"
    numbers = {"s": np.float32(0.05), "z": np.int8(0), "t": np.float32(0.1)}
    model, x = onnx_text(text, 13, ["com.microsoft"], **numbers), noise(2, 8, dtype="i1")
    assert (expected_of(model, [x])[0] < 0).any()
    checked(model, [x], allowed=0)
