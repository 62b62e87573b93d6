"""The GPU form. Tests marked `vulkan` run it, and Mesa's software device serves for that."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import interpolate

import mlir_resize
from fuzz import run_batch
from resize_tools.bench.peers import frameworks
from resize_tools.bench.workloads.resizes import DEFAULT_WORKLOADS, load_workloads
from support import generate
from support.aten import AtenCase, overloads
from support.batch import faults, parse
from support.models import Function, assert_right, imported
from support.node_tests import node_tests

CHIPS = {"cuda": "sm_80", "hip": "gfx942", "vulkan": "rdna3"}
SMALL = AtenCase.of_interpolate((1, 2, 4, 4), "bilinear", (7, 7))


@pytest.mark.slow
def test_the_form_is_right_on_a_cpu():
    assert run_batch(2, "linalg", Counter(), strategy="gpu") == []


@pytest.mark.parametrize("device", CHIPS)
def test_a_doubling_and_an_add_are_one_dispatch(device, tmp_path):
    model = Function(lambda x, y: interpolate(x, scale_factor=2.0, mode="bilinear") + y)
    module = imported(model, [np.ones((2, 8, n, n), "f4") for n in (32, 64)])
    path = tmp_path / "statistics.json"
    flags = [f"--iree-scheduling-dump-statistics-{o}" for o in (f"file={path}", "format=json")]
    mlir_resize.compile_module(module, device=device, chip=CHIPS[device], flags=flags)
    assert json.loads(path.read_text())["stream-aggregate"]["execution"]["dispatch-count"] == 1


def test_a_missing_driver_gets_one_line(monkeypatch):
    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "")
    for device in ("cuda", "hip"):
        compiled = mlir_resize.compile_module(parse([SMALL]), device=device, chip=CHIPS[device])
        with pytest.raises(
            mlir_resize.ResizeError, match=f"^there is no {device} device here: .*$"
        ):
            compiled(*SMALL.inputs())


def test_a_chip_that_iree_does_not_describe_is_refused():
    with pytest.raises(mlir_resize.ResizeError, match="sm_80 runs on later ones"):
        mlir_resize.compile_module(parse([SMALL]), device="cuda", chip="sm_90")


def test_cpu_kernels_are_refused_for_a_gpu():
    module = parse([SMALL])
    mlir_resize.lower(module)
    with pytest.raises(mlir_resize.ResizeError, match="holds CPU kernels"):
        mlir_resize.compile_module(module, device="cuda")


@pytest.mark.vulkan
def test_the_node_tests_on_vulkan():
    assert faults([test.frozen() for test in node_tests()], "linalg", device="vulkan") == []


@pytest.mark.vulkan
def test_the_overloads_on_vulkan():
    assert faults(overloads(), "linalg", device="vulkan") == []


@pytest.mark.vulkan
@pytest.mark.parametrize("make", [generate.aten_case, generate.onnx_case, generate.area_case])
def test_random_resizes_on_vulkan(make):
    def without_f64(rng, is_static, longest, wide_types):
        return make(rng, is_static, longest, wide_types=False)

    assert run_batch(0, "linalg", Counter(), make=without_f64, device="vulkan") == []


@pytest.mark.vulkan
@pytest.mark.parametrize("target", ["linalg", "tosa"])
def test_a_softmax_after_a_resize_on_vulkan(target):
    model = Function(lambda x: interpolate(x, scale_factor=2.0, mode="bilinear").softmax(1))
    x = np.random.default_rng(0).standard_normal((2, 19, 4, 4), "f4")
    compiled = mlir_resize.compile_module(imported(model, [x]), target, device="vulkan")
    assert_right(compiled, model, [x])


@pytest.mark.vulkan
def test_labels_of_a_transposed_frame_on_vulkan():
    model = Function(lambda x: x.permute(0, 3, 1, 2).float().softmax(1).argmax(1))
    x = np.random.default_rng(2).integers(0, 256, (2, 1, 3, 25), "u1")
    assert_right(mlir_resize.compile_module(imported(model, [x]), device="vulkan"), model, [x])


@pytest.mark.vulkan
def test_convolutions_and_batch_norms_on_vulkan():
    torch.manual_seed(0)
    layers = [nn.Upsample(scale_factor=3.0), nn.Conv2d(4, 7, 2, padding=(0, 2)), nn.BatchNorm2d(7)]
    model, x = nn.Sequential(*layers).eval(), np.random.default_rng(0).random((2, 4, 2, 15), "f4")
    compiled = mlir_resize.compile_module(imported(model, [x]), device="vulkan", fuse=False)
    for _ in range(2):
        assert_right(compiled, model, [x])


def test_a_depthwise_convolution_is_refused_for_vulkan():
    model = nn.Sequential(nn.Upsample(scale_factor=2.0), nn.Conv2d(4, 4, 3, groups=4))
    module = imported(model, [np.ones((1, 4, 5, 5), "f4")])
    with pytest.raises(mlir_resize.ResizeError, match="depthwise convolutions wrong on Vulkan"):
        mlir_resize.compile_module(module, device="vulkan")


@pytest.mark.vulkan
def test_code_for_another_chip_is_not_run():
    """No device has both Mali's subgroups of 16 threads and Adreno's of 64."""
    with pytest.raises(mlir_resize.ResizeError, match="has no subgroups of"):
        for chip in ("valhall4", "adreno"):
            mlir_resize.compile_module(parse([SMALL]), device="vulkan", chip=chip)(*SMALL.inputs())


@pytest.mark.vulkan
@pytest.mark.parametrize("device", ["cuda", "hip"])
def test_every_workload_compiles(device):
    for work in load_workloads(DEFAULT_WORKLOADS):
        module = frameworks.mlir_module(work, work.make_input())
        assert mlir_resize.compile_module(module, device=device, chip=CHIPS[device]).outcomes
