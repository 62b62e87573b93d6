from collections import Counter

import pytest
from torch import nn

import mlir_resize
from fuzz import run_batch
from support import generate
from support.arrays import random_array
from support.models import (
    ANY_SIZE,
    DYNAMIC_TARGETS,
    TARGETS,
    assert_right,
    checked,
    imported,
    slow_but_the_default,
)


def image(height, width):
    return [random_array((1, 3, height, width), "float32")]


@pytest.mark.parametrize("target", slow_but_the_default(TARGETS))
def test_random_pools(target):
    assert run_batch(0, target, Counter(), make=generate.area_case, size=8, guarded=True) == []


@pytest.mark.parametrize("target", TARGETS)
def test_area_at_a_fractional_ratio(target):
    (outcome,) = checked(nn.Upsample((7, 31), mode="area"), image(20, 24), target).outcomes
    assert target != "iree-cpu" or outcome.form.startswith("kernel")


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_area_is_not_fixed_at_the_examples_size(target):
    model, options = nn.Upsample((5, 4), mode="area"), {"dynamic_shapes": (ANY_SIZE,)}
    compiled = checked(model, image(40, 40), target, examples=image(14, 10), **options)
    assert_right(compiled, model, image(3, 333))


@pytest.mark.parametrize("target", TARGETS)
def test_a_global_mean_stays_upstreams(target):
    assert checked(nn.AdaptiveAvgPool2d(1), image(7, 7), target).outcomes == ()


def test_a_global_mean_becomes_a_reduction_and_not_a_pooling_op():
    module = imported(nn.AdaptiveAvgPool2d(1), image(7, 7))
    with pytest.warns(mlir_resize.ResizeWarning, match="no resize"):
        mlir_resize.lower(module, "linalg")
    assert "pooling" not in str(module)
    assert '"reduction"' in str(module)


def test_a_bare_pass_takes_pools_only_when_asked():
    module = imported(nn.AdaptiveAvgPool2d(3), image(7, 7))
    assert mlir_resize.ConvertResizeToLinalg().run(module) == []
    assert "adaptive_avg_pool2d" in str(module)
    assert len(mlir_resize.ConvertResizeToLinalg(pools=True).run(module)) == 1
    assert "adaptive_avg_pool2d" not in str(module)
