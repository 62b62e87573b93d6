"""Attention, norms, and the way between tokens and convolutions."""

import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import mlir_resize
from support import attentions
from support.batch import compile_guarded
from support.models import ANY_SIZE, Function, assert_right, checked, imported, onnx_text

pytestmark = pytest.mark.filterwarnings("ignore:the module has no resize")


def noise(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, "f4")


def forms(compiled):
    return [each.form for each in compiled.outcomes]


@pytest.mark.parametrize(
    ("route", "dynamic", "options"),
    [
        ("export", True, {}),
        ("torchscript", False, {"lanes": 16}),
        pytest.param("dynamo", True, {"lanes": 4}, marks=pytest.mark.slow),
        pytest.param("dynamo-23", False, {}, marks=pytest.mark.slow),
    ],
)
def test_each_exporters_spelling_gets_the_kernel(route, dynamic, options):
    rng = random.Random(7)
    cases = [kind(rng) for kind in (attentions.Attention, attentions.Norm) * 4]
    problems, outcomes = attentions.problems(cases, route, dynamic, guarded=True, **options)
    assert problems == [[]] * len(cases)
    kinds = [each.form for each in outcomes]
    assert kinds.count("kernel (attention)") == 4
    assert kinds.count("kernel (norm)") + kinds.count("kernel (softmax)") == 4


def test_a_wholly_masked_row_is_what_its_spelling_makes_of_it():
    def forward(x, mask):
        plain = (x @ x.mT).masked_fill(~mask, -torch.inf).softmax(-1) @ x
        return plain, F.scaled_dot_product_attention(x, x, x, mask)

    mask = noise(20, 20) > 0
    mask[3] = False
    compiled = checked(Function(forward), inputs := [noise(2, 20, 6), mask])
    plain, spared = compiled(*inputs)
    assert np.isnan(plain[:, 3]).all() and not spared[:, 3].any()
    assert forms(compiled) == ["kernel (attention)"] * 2


def test_heads_are_read_and_written_in_place():
    layer = nn.TransformerEncoderLayer(48, 4, 64, batch_first=True, activation="gelu").train()
    attention = Function(lambda f, x: f(x, x, x, need_weights=False)[0], layer.self_attn)
    model = onnx_text(
        """g (float[1,n,48] x) => (float[1,n,48] y) {
          a = Reshape(x, split)  q = Transpose<perm=[0,2,1,3]>(a)  k = Transpose<perm=[0,2,3,1]>(a)
          s = MatMul(q, k)  p = Softmax(s)  o = MatMul(p, q)  t = Transpose<perm=[0,2,1,3]>(o)
          y = Reshape(t, joined) }""",
        split=[1, -1, 4, 12],
        joined=[1, -1, 48],
    )
    module = mlir_resize.import_onnx(model)
    assert_right(mlir_resize.compile_module(module, cache=False), model, [noise(1, 21, 48)], 1e-4)
    assert "transpose" not in str(module) and str(module).count("flow.dispatch") == 1
    assert "kernel (attention)" in forms(checked(attention, [noise(2, 9, 48)]))


def test_a_spelling_that_is_not_recognised_stays_right_and_says_why():
    model = Function(lambda x: ((x @ x.mT).tanh() * 5).softmax(-1) @ x)
    (outcome,) = checked(model, [noise(2, 9, 4)]).outcomes
    assert outcome.form == "kernel (softmax)"
    assert "aten.tanh stands before it" in outcome.declined[0]


@pytest.mark.parametrize(
    "almost",
    [
        lambda x: (x - x.mean(1, True)) / ((x - x.mean(2, True)).pow(2).mean(2, True) + 1).sqrt(),
        lambda x: (d := x - x.mean(1, True)) / (d.pow(2).mean(2, True) + 1).sqrt(),
        lambda x: (d := x - x.mean(2, True)) * (2 / (d.pow(2).mean(2, True) + 1).sqrt()),
        lambda x: (x - x.mean(2, True)) * (x.var(2, keepdim=True) + 1).rsqrt(),
    ],
)
def test_what_is_almost_a_norm_keeps_its_own_numbers(almost):
    checked(Function(almost), [noise(3, 9, 9)])


@pytest.mark.parametrize("channels", [16, 21])
def test_a_map_goes_to_tokens_and_back_without_a_transpose(channels):
    def forward(first, widen, depthwise, narrow, x):
        batch, _, height, width = (x := first(x)).shape
        y = widen(x.flatten(2).transpose(1, 2)).transpose(1, 2).reshape(batch, -1, height, width)
        return narrow(F.gelu(depthwise(y).flatten(2).transpose(1, 2)))

    wide = 2 * channels
    layers = nn.Conv2d(3, channels, 3, 2), nn.Linear(channels, wide)
    model = Function(
        forward, *layers, nn.Conv2d(wide, wide, 3, 1, 1, groups=wide), nn.Linear(wide, 16)
    )
    module = imported(model, [noise(2, 3, 20, 30)], dynamic_shapes=((ANY_SIZE,),))
    compiled = compile_guarded(module, "iree-cpu", guarded=True)
    assert_right(compiled, model, [noise(2, 3, 11, 37)])
    (depthwise,) = (each for each in compiled.outcomes if "depthwise" in each.form)
    assert {"aten.permute", "aten.gelu"} <= set(depthwise.fused)


@pytest.mark.quick
def test_twelve_layers_compile_as_one():
    def kernels(count):
        layers = [
            nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 32), nn.GELU()) for _ in range(count)
        ]
        mlir_resize.lower(module := imported(nn.Sequential(*layers).eval(), [noise(1, 9, 32)]))
        return str(module).count("func.func"), str(module).count("flow.dispatch")

    assert kernels(12) == (kernels(3)[0], 24)
