"""By default, an output of a convolution depends on the inputs in its own window alone."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import mlir_resize
from support.models import ANY_SIZE, Function, assert_right, expected_of, imported


def dense(count, channels=32, **options):
    layers = [nn.Conv2d(channels, channels, 3, padding=1, **options) for _ in range(count)]
    return nn.Sequential(*(each for layer in layers for each in (layer, nn.Tanh())))


def behind(mode, factor, layer):
    return nn.Sequential(nn.Upsample(scale_factor=factor, mode=mode), layer)


IMAGE, SIGNAL, VOLUME = (1, 32, 22, 26), (1, 32, 90), (1, 32, 7, 12, 14)
LAYERS = {
    "a network": (lambda: dense(3), IMAGE),
    "a network with a doubling": (
        lambda: nn.Sequential(dense(2), behind("nearest", 2.0, dense(1))),
        IMAGE,
    ),
    "a network with a stride and a depthwise layer": (
        lambda: nn.Sequential(dense(1, stride=2), dense(1, groups=32), nn.Conv2d(32, 20, 1)),
        IMAGE,
    ),
    "a lone 3×3": (lambda: dense(1), IMAGE),
    "a lone 2×3": (lambda: nn.Conv2d(32, 32, (2, 3)), IMAGE),
    "groups": (lambda: dense(1, groups=2), IMAGE),
    "a stride and a dilation": (lambda: nn.Conv2d(32, 9, (5, 3), (2, 1), 2, (1, 2)), IMAGE),
    "a signal": (lambda: nn.Conv1d(32, 32, 3), SIGNAL),
    "a volume": (lambda: nn.Conv3d(32, 32, 3, padding=1), VOLUME),
    "even phases": (lambda: nn.ConvTranspose2d(32, 32, 4, 2, 1), IMAGE),
    "uneven phases": (lambda: nn.ConvTranspose2d(32, 32, (3, 5), 2, 1), IMAGE),
    "three taps in a phase": (lambda: nn.ConvTranspose1d(32, 32, 6, 2, 2), SIGNAL),
    "a shuffle": (lambda: nn.Sequential(dense(1), nn.PixelShuffle(2)), IMAGE),
    "moved before a doubling": (lambda: behind("nearest", 2.0, dense(1)), IMAGE),
    "moved before a tripling": (lambda: behind("nearest", 3.0, dense(1)), IMAGE),
    "moved before a filter": (lambda: behind("bilinear", 2.0, dense(1)), IMAGE),
}


def leaks(name, **options):
    """How many outputs change with one input that is not in their window."""
    torch.manual_seed(0)
    make, shape = LAYERS[name]
    model, x = make().eval(), np.random.default_rng(0).standard_normal(shape, "f4")
    compiled = mlir_resize.compile_module(imported(model, [x]), **options)
    plain, count = compiled(x), 0
    # The places differ in their parity, and so in their part in a tile of Winograd's.
    for offset, number in enumerate([np.nan, np.inf, 1e30, np.nan]):
        place = (0, 3, *(n // 2 + (offset >> axis) % 2 for axis, n in enumerate(shape[2:])))
        marked, changed = x.copy(), x.copy()
        marked[place], changed[place] = np.nan, number
        is_reached, got = np.isnan(expected_of(model, [marked])[0]), compiled(changed)
        assert 0 < is_reached.mean() < 0.5
        assert number == number or np.isnan(got[is_reached]).all()
        count += (got != plain)[~is_reached].sum()
    return count


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=pytest.mark.slow if n % 4 else ()) for n, x in enumerate(LAYERS)]
)
def test_an_input_changes_no_bit_outside_its_windows(name):
    assert leaks(name) == 0


@pytest.mark.slow
def test_the_larger_tile_reaches_further():
    assert leaks("a network", form="winograd-4x4") > 0


@pytest.mark.parametrize("dynamic_shapes", [None, ((ANY_SIZE,),)])
def test_a_blank_region_stays_blank_behind_a_normalisation(dynamic_shapes):
    torch.manual_seed(0)
    model = Function(lambda f, x: F.normalize(f(x), dim=1), dense(3, bias=False))
    x = np.random.default_rng(0).standard_normal((1, 32, 48, 48), "f4")
    x[..., 9:31, 14:37] = 0
    compiled = mlir_resize.compile_module(imported(model, [x], dynamic_shapes=dynamic_shapes))
    assert_right(compiled, model, [x], 1e-4)
