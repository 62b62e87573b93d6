"""Chains that use a value twice or hold an empty one, and numbers at the ends of their range."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn.functional import conv2d, conv_transpose2d, grid_sample, interpolate

import mlir_resize
from support import batch
from support.models import Function, assert_right, checked, imported
from support.vetting.further import noise

WEIGHTS = torch.from_numpy(noise(16, 16, 3, 3)) / 12


def sampled(x, grid):
    return grid_sample(x, grid, padding_mode="border", align_corners=False)


@pytest.mark.parametrize("channels", [1, 3])
def test_samples_may_be_their_own_weights(channels):
    def forward(x, grid):
        a, b, c = (sampled(x, grid * factor) for factor in (1, 0.5, 0.25))
        return a.pow(2).sum(-1), (b * b).sum(-1), (c * c.sigmoid()).sum(-1)

    compiled = checked(
        Function(forward), [noise(2, channels, 12, 20), noise(2, 30, 4, 2)], allowed=1e-4
    )
    assert [each.lowered for each in compiled.outcomes] == [True] * 3


def test_two_crops_of_one_root_are_combined():
    def forward(x):
        made = conv2d(x, WEIGHTS), conv_transpose2d(x, WEIGHTS, stride=2), interpolate(x, (9, 13))
        return tuple(y[..., 1:] - y[..., :-1] for y in made)

    checked(Function(forward), [noise(2, 16, 6, 10)], allowed=1e-4)


def test_a_concatenation_may_have_empty_parts():
    def forward(x):
        layer, enlarged = conv2d(x, WEIGHTS, padding=1), interpolate(x, (6, 20))
        return torch.cat([layer, x[:, 16:]], 1), torch.cat([x[..., :0], enlarged, x], 3)

    checked(Function(forward), [noise(2, 16, 6, 10)], allowed=1e-4)


def test_an_infinite_bias_stays_its_own_channels():
    bias = torch.zeros(16).index_put([torch.tensor([3, 9])], torch.tensor([-np.inf, np.inf]))
    model = Function(lambda x, b: (conv2d(x, WEIGHTS, bias, padding=1), conv2d(x, WEIGHTS, b)))
    compiled = checked(model, [noise(2, 16, 12, 20), bias.numpy()], allowed=1e-4)
    assert {"Winograd" in each.form for each in compiled.outcomes} == {True}


def test_the_direct_form_keeps_an_infinity_where_it_belongs():
    model, x = Function(lambda x: conv2d(x, WEIGHTS.abs(), padding=1)), noise(2, 16, 12, 20)
    x[0, 0, 5, 5] = np.inf
    compiled = mlir_resize.compile_module(imported(model, [x]), form="direct")
    assert_right(compiled, model, [x], allowed=1e-4)


def test_functions_of_f64_are_exact_at_whole_powers_and_right_far_from_zero():
    def forward(tens, twos, angles):
        enlarged = interpolate(tens, scale_factor=2.0)
        return enlarged.log10(), twos.log2(), angles.sin(), angles.cos(), angles.tan().tanh()

    powers = np.arange(-22, 23.0)[None, None]
    inputs = [10.0**powers, 2.0 ** (powers * 40), np.array([0, 1e-9, np.pi, -7.5, 1e6, 3e11])]
    checked(Function(forward), inputs, allowed=(0, 0, 1e-14, 1e-14, 1e-12))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_sampler_needs_no_flag_of_ours(dtype):
    inputs = [noise(1, 3, 40, 64).astype(dtype), noise(1, 40, 64, 2).astype(dtype)]
    compiled = batch.compile_guarded(imported(Function(sampled), inputs), "iree-cpu", plain=True)
    expected = sampled(*(torch.from_numpy(x).float() for x in inputs)).numpy()
    np.testing.assert_allclose(
        compiled(*inputs), expected, 0, 1e-4 if dtype is np.float32 else 4e-3
    )


def test_packing_takes_at_most_three_times_the_weights():
    program = """if True:
        import numpy, onnx, mlir_resize, re, pathlib
        def bytes_at(key):
            return 1024 * int(re.findall(key + r":\\s+(\\d+)", open("/proc/self/status").read())[0])
        model = onnx.parser.parse_model('''<ir_version: 10, opset_import: ["": 20]>
            g (float[1,1024,16,16] x) => (float[1,2048,16,16] y) {
              y = Conv<pads=[1,1,1,1]>(x,k) }''')
        weights = numpy.ones((2048, 1024, 3, 3), "f4")
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "k"))
        module, lower = mlir_resize.import_onnx(model), mlir_resize.lower
        pathlib.Path("/proc/self/clear_refs").write_text("5")
        before = bytes_at("VmRSS")
        assert lower(module, lanes=8)[0].lowered
        print((bytes_at("VmHWM") - before) / weights.nbytes)"""
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert 1 < float(run.stdout) <= 3
