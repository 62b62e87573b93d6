"""Floats far from zero, on a boundary or constant, where torch-mlir, TOSA or IREE is wrong."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import mlir_resize
from resize_core.domains import within_a_turn
from support.models import (
    DYNAMIC_TARGETS,
    TARGETS,
    Function,
    checked,
    expected_of,
    imported,
    onnx_text,
    slow_but_the_default,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*(no resize|no test of ours)")

SIZES = np.geomspace(1e-9, 1e8, 2000, dtype=np.float32)
ANGLES = np.concatenate([SIZES, -SIZES])


def assert_each_is_close(function, inputs, target, rtol=2e-6):
    """The bound is relative to each element, so that a large one hides no small one."""
    model = Function(function)
    got = mlir_resize.compile_module(imported(model, inputs), target)(*inputs)
    for own, expected in zip(got, expected_of(model, inputs), strict=True):
        np.testing.assert_allclose(own, expected, rtol)


@pytest.mark.quick
def test_taking_off_whole_turns_keeps_the_sine():
    reduced = within_a_turn(ANGLES)
    assert reduced.dtype == np.float32
    np.testing.assert_allclose(np.sin(reduced, dtype="f8"), np.sin(ANGLES, dtype="f8"), 0, 2e-6)


@pytest.mark.parametrize("target", slow_but_the_default(TARGETS))
def test_sines_of_large_phases_and_a_sinc_of_tiny_ones(target):
    checked(Function(lambda x: (x.sin(), x.cos(), x.sin() / x)), [ANGLES], target, allowed=2e-6)


def test_a_sine_in_the_body_of_a_loop():
    text = """g (float[4000] x) => (float[4000] y) {
      y = Loop (twice, always, x) <body = step (int64 i, bool on, float[4000] a) =>
        (bool again, float[4000] b) { again = Identity(on)  b = Sin(a) }> }"""
    checked(onnx_text(text, twice=np.int64(2), always=np.array(True)), [ANGLES])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("target", slow_but_the_default(DYNAMIC_TARGETS))
def test_hyperbolic_functions_and_their_parts_keep_their_digits(target, dtype):
    def forward(x, small):
        near = small.atanh(), small.tanh(), small.expm1(), small.log1p()
        return x.asinh(), x.acosh(), (small * 80).sinh(), (small * 80).cosh(), *near

    wide = np.concatenate([ANGLES, [1e30, -1e30, np.inf, -np.inf]]).astype(dtype)
    inputs = [wide, ANGLES[np.abs(ANGLES) < 1].astype(dtype)]
    assert_each_is_close(forward, inputs, target, 2e-6 if dtype == "f4" else 1e-13)


@pytest.mark.parametrize("target", TARGETS)
def test_whole_quotients_and_their_remainders(target):
    def forward(x, y):
        cut = x // y, x.div(y, rounding_mode="trunc"), (x / y).ceil(), (x / y).int(), x / y == 1
        return *cut, x % y, x.fmod(y), x // 41, x.fmod(-41)

    y = np.arange(1, 101, dtype="f4")
    checked(Function(forward), [y * np.float32([[1], [2], [-3], [-2.5]]), y], target, allowed=0)


def test_a_mod_of_floats_truncates_only_with_fmod():
    text = """g (float[2] x) => (float[2] floored, float[2] truncated) {
      floored = Mod(x, three)  truncated = Mod <fmod=1> (x, three) }"""
    model = onnx_text(text, 28, three=np.float32(3))
    got = mlir_resize.compile_module(imported(model, []))(x := np.float32([-7, 1e9]))
    np.testing.assert_array_equal(got, [np.mod(x, 3), np.fmod(x, 3)])


def test_powers_of_negative_numbers_on_tosa():
    def forward(x, y):
        return x**4, x**5, x**-3, x**2.5, x**y, (-2) ** y, 2**y

    inputs = [np.float32([-3, -0.5, 0, 1, 2, -2]), np.float32([3, 2, 0, np.inf, -1, 0.5])]
    assert_each_is_close(forward, inputs, "tosa", 1e-5)


@pytest.mark.parametrize("target", slow_but_the_default(TARGETS))
def test_a_bound_is_rounded_to_the_tensors_type(target):
    model = Function(lambda x, h: (x > 0.1, x == 0.3, x < 0.7, h == 0.3, h > 0.7))
    checked(model, [np.float32([0.1, 0.3, 0.7]), np.float16([0.1, 0.3, 0.7])], target)


@pytest.mark.parametrize("target", slow_but_the_default(TARGETS))
def test_arithmetic_on_constants(target):
    def forward(x):
        made = []
        for c in (torch.full_like(x, -2.5), torch.ones(2)):
            made += [c * -1, c + -1, c.add(c, alpha=-3), c < 0, c > -3, c % 2, c % -3, c.fmod(2)]
            made += [c.sign(), functional.softplus(c), functional.elu(c), functional.celu(c)]
        n = torch.full((2,), -7, dtype=torch.int32)
        return tuple(x * each for each in (*made, n // 2, n % 2, n > -7.5))

    checked(Function(forward), [np.float32([1.25, 2.5])], target)


def test_a_scaled_elu_keeps_the_digits_of_tiny_numbers():
    def forward(x):
        return torch.ops.aten.elu(x, 1.5, 2, 3), functional.selu(x)

    assert_each_is_close(forward, [np.float32([-1e-8, -1e-4, -2, 3])], "iree-cpu")
