"""Convolutions that move to the small side of a resize, and those that stay."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import interpolate

import mlir_resize
from fuzz import run_graphs
from mlir_resize.api import Build
from mlir_resize.compiler.platforms import Platform
from resize_tools.bench.workloads.graphs import BLOCKS
from support import graphs
from support.arrays import random_array
from support.exporters import importer
from support.models import ANY_SIZE, TARGETS, Function, assert_right, checked, imported, onnx_text


def noise(*shape):
    return [random_array(shape, "float32")]


def has_moved(compiled):
    return any("at the low resolution" in str(outcome.fused) for outcome in compiled.outcomes)


def larger(x):
    return interpolate(x, scale_factor=2.0, mode="bilinear")


@pytest.mark.slow
@pytest.mark.parametrize("name", BLOCKS)
def test_blocks_at_odd_sizes(name):
    module = BLOCKS[name].module()
    shapes = [
        (*shape[:2], shape[2] // 5 * 2 + 1, shape[3] // 4 + 3) for shape in BLOCKS[name].shapes
    ]
    # ONNX has no pool whose windows are uneven.
    shapes = [(1, 128, 18, 30)] if name == "pooling-head" else shapes
    inputs = tuple(torch.randn(shape) for shape in shapes)
    exporters = ["export", "legacy-17", "dynamo-21"]
    builds = [Build(importer(x, module, inputs)(), "iree-cpu", Platform.cpu()) for x in exporters]
    assert list(map(has_moved, builds)) == [True] * 3
    compiled = builds[list(BLOCKS).index(name) % 3].compile()
    assert_right(compiled, module, [x.numpy() for x in inputs], allowed=5e-5)


@pytest.mark.slow
def test_random_blocks():
    counts, options = Counter(), {"make": graphs.block, "guarded": True}
    assert [f for seed in range(2) for f in run_graphs(seed, "iree-cpu", counts, **options)] == []
    assert counts["moved convolutions"] >= 2


@pytest.mark.parametrize(
    ("mode", "layer", "lengths"),
    [
        ("linear", nn.Conv1d(48, 8, 7, padding=9, dilation=3), (33,)),
        ("bicubic", nn.Conv2d(48, 8, (2, 5), padding="same"), (5, 9)),
        ("area", nn.Conv2d(48, 8, 3, padding=4, bias=False), (5, 9)),
        ("trilinear", nn.Conv3d(48, 4, 3, padding=(1, 0, 2)), (3, 4, 5)),
    ],
    ids=str,
)
def test_borders_are_exact_in_every_rank(mode, layer, lengths):
    model = nn.Sequential(nn.Upsample([3 * n + 1 for n in lengths], mode=mode), layer)
    assert has_moved(checked(model, noise(2, 48, *lengths)))


def normalised(channels):
    norm = nn.BatchNorm2d(channels).eval()
    for each in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        each.data.uniform_(0.5, 2)
    return norm


POINTWISE = {
    "batch norm and concat": Function(
        lambda norm, layer, x: layer(norm(torch.cat([larger(x), larger(x[:, :8]).relu()], 1))),
        normalised(72),
        nn.Conv2d(72, 16, 1),
    ),
    "linear": Function(lambda layer, x: layer(larger(x).permute(0, 2, 3, 1)), nn.Linear(64, 16)),
    "shrink": Function(lambda layer, x: interpolate(layer(x), (3, 4)), nn.Conv2d(64, 96, 1)),
}


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", POINTWISE)
def test_pointwise_layers_move_on_every_target(name, target):
    assert has_moved(checked(POINTWISE[name], noise(1, 64, 7, 9), target))


@pytest.mark.parametrize(
    ("mode", "size", "moves"), [("bilinear", 1, True), ("nearest", 3, True), ("bilinear", 3, False)]
)
def test_at_dynamic_lengths_a_wide_layer_moves_only_across_nearest(mode, size, moves):
    options = {"examples": noise(1, 48, 6, 8), "dynamic_shapes": (ANY_SIZE,)}
    model = nn.Sequential(nn.Upsample(scale_factor=2.0, mode=mode), nn.Conv2d(48, 16, size))
    assert has_moved(checked(model, noise(1, 48, 5, 11), **options)) == moves


@pytest.mark.parametrize(
    ("forward", "layer", "reason"),
    [
        (lambda f, x: f(larger(x)), nn.Conv2d(32, 32, 3, groups=32), "grouped or depthwise"),
        (lambda f, x: f(larger(x)), nn.Conv2d(32, 32, 3, stride=2), "it has a stride"),
        (lambda f, x: f(larger(x[:, :2])), nn.Conv2d(2, 64, 3), "with 2 channels in and 64 out"),
        (lambda f, x: f(larger(x).relu()), nn.Conv2d(32, 32, 1), "aten.relu stands in between"),
        (lambda f, x: f(y := larger(x)) + y, nn.Conv2d(32, 32, 1), "has another user"),
        (lambda f, x: f(larger(x)), nn.Conv2d(32, 4, 3, dilation=5), "skip pixels"),
        (lambda f, x: f(interpolate(x, (24, 6))), nn.Linear(6, 2), "whose length the resize sets"),
        (lambda f, x: f(larger(x.half())), nn.Conv2d(32, 32, 1).half(), "f16 would be rounded"),
    ],
)
def test_a_convolution_that_stays_says_why(forward, layer, reason):
    module = imported(Function(forward, layer), noise(1, 32, 6, 6))
    before = str(module)
    (outcome,) = mlir_resize.ReorderResizeAndConvolution(strict=True).run(module)
    assert reason in outcome.declined[0]
    assert not outcome.lowered
    assert str(module) == before


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (
            'b = Resize <coordinate_transformation_mode = "tf_crop_and_resize"> (x, roi, double)',
            "crop",
        ),
        (
            "a = Resize (x, , double) q = QuantizeLinear (a, step) b = DequantizeLinear (q, step)",
            "stands in between",
        ),
    ],
)
def test_onnx_ops_with_which_the_algebra_fails(body, reason):
    model = onnx_text(
        f"main (float[1,32,6,6] x) => (float[?,?,?,?] y) {{ {body} y = Conv (b, w) }}",
        double=np.float32([1, 1, 2, 2]),
        roi=np.float32([0, 0, -1, 0, 1, 1, 1, 2]),
        step=np.float32(0.1),
        w=noise(32, 32, 1, 1)[0],
    )
    outcome, _ = checked(model, noise(1, 32, 6, 6)).outcomes
    assert reason in outcome.declined[0]


def test_a_large_shift_does_not_cancel_when_it_moves():
    def forward(norm, layer, x):
        joined = torch.cat([larger(x), interpolate(x, scale_factor=2.0)], 1)
        return layer(norm((joined - 30000) / 1000))

    model = Function(forward, normalised(64), nn.Conv2d(64, 16, 1))
    assert has_moved(checked(model, [noise(1, 32, 6, 7)[0] * 1000 + 30000], allowed=1e-4))


@pytest.mark.parametrize("dilation", [2, 4])
def test_a_nan_reaches_only_the_outputs_whose_taps_hold_it(dilation):
    (x,), layer = noise(1, 48, 12, 20), nn.Conv2d(48, 8, 3, padding=dilation, dilation=dilation)
    x[0, 0, 6, 9] = np.nan
    assert has_moved(checked(nn.Sequential(nn.Upsample(scale_factor=2.0), layer), [x])) == (
        dilation == 2
    )


@pytest.mark.parametrize("shape", [(0,), (1, 0, 12, 14)])
def test_an_empty_part_of_a_concatenation(shape):
    model = Function(
        lambda f, x: f(torch.cat([larger(x), torch.empty(shape)], 1)), nn.Conv2d(32, 8, 1)
    )
    assert has_moved(checked(model, noise(1, 32, 6, 7)))
