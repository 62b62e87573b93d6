"""Convolutions of every kind against their frameworks."""

import warnings
from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn

import mlir_resize
from fuzz import run_convolutions
from support.arrays import random_array
from support.batch import compile_guarded
from support.models import (
    ANY_SIZE,
    TARGETS,
    Function,
    assert_right,
    checked,
    imported,
    onnx_text,
)


@pytest.mark.parametrize(
    ("target", "seed", "options"),
    [
        ("iree-cpu", 0, {"guarded": True, "lanes": 4}),
        ("iree-cpu", 1, {"guarded": True, "lanes": 8, "dynamic": True}),
        ("iree-cpu", 4, {"guarded": True, "lanes": 16}),
        ("linalg", 2, {}),
        ("tosa", 5, {}),
    ],
    ids=str,
)
def test_random_convolutions_with_neighbours(target, seed, options):
    counts = Counter()
    assert run_convolutions(seed, target, counts, **options) == []
    assert counts["kernels" if target == "iree-cpu" else "graphs"] == 5


def test_one_compilation_serves_every_size_by_winograd_and_by_phases():
    torch.manual_seed(0)
    layers = nn.Conv2d(32, 32, 3, padding=1), nn.ReLU(), nn.ConvTranspose2d(32, 3, 4, 2, 1)
    model = Function(lambda whole, x: whole(x), nn.Sequential(*layers))
    module = imported(
        model, [random_array((1, 32, 8, 9), "float32")], dynamic_shapes=((ANY_SIZE,),)
    )
    compiled = compile_guarded(module, "iree-cpu", guarded=True)
    first, second = (each.form for each in compiled.outcomes)
    assert "Winograd" in first and "4 phases" in second
    for size in [(2, 2), (3, 517), (131, 5), (67, 70)]:
        assert_right(compiled, model, [random_array((1, 32, *size), "float32")], 1e-4)


def test_the_code_does_not_grow_with_the_image():
    model = Function(lambda layer, x: layer(x), nn.ConvTranspose2d(8, 8, 4, 2, 1))

    def ops_at(side):
        module = mlir_resize.import_torch(model, torch.empty(1, 8, side, side))
        mlir_resize.lower(module)
        return str(module).count("\n")

    assert ops_at(2048) < 1.2 * ops_at(200)


@pytest.mark.parametrize("target", TARGETS)
def test_a_depth_to_space_alone_keeps_the_order_of_its_mode(target):
    model = onnx_text(
        """main (float[2,12,3,5] x) => (float[2,3,6,10] y, float[2,3,6,10] z) {
            y = DepthToSpace <blocksize = 2, mode = "CRD"> (x)
            z = DepthToSpace <blocksize = 2, mode = "DCR"> (x)
        }"""
    )
    checked(model, [random_array((2, 12, 3, 5), "float32")], target, allowed=0)


def test_a_convolution_of_another_type_stays_and_is_no_cause_for_a_warning():
    model = onnx_text(
        "main (double[1,2,5,5] x) => (double[1,2,3,3] y) { y = Conv (x, w) }",
        w=np.ones((2, 2, 3, 3), "f8"),
    )
    with warnings.catch_warnings(action="error"):
        (outcome,) = mlir_resize.lower(imported(model, ()))
    assert not (outcome.lowered or outcome.refused)
    assert "the kernel is for f32, and this is f64" in outcome.reason
