"""An error names the op at fault, its place in the user's model, and what to try."""

import re

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import interpolate

import mlir_resize
from mlir_resize.compiler import cache, platforms
from mlir_resize.compiler.failures import ToolFailure
from mlir_resize.standings import refusals
from support.aten import AtenCase
from support.batch import parse
from support.models import Function, imported, onnx_text

SMALL = AtenCase.of_interpolate((1, 2, 4, 4), "bilinear", (7, 7))


class Arctangent(nn.Module):
    def forward(self, x):
        return interpolate(x, scale_factor=2.0).atan()


def test_a_function_that_iree_lacks_is_found_in_the_users_code():
    line = Arctangent.forward.__code__.co_firstlineno + 1
    message = rf"test_errors.py:{line}:1: error: aten.atan: .* no atan in f64; compute it in f32"
    with pytest.raises(mlir_resize.LoweringError, match=message):
        mlir_resize.compile_module(imported(Arctangent(), [np.ones((1, 1, 4))]))


def test_a_layer_of_pytorchs_own_is_placed_by_its_name():
    model = nn.Sequential(nn.Identity(), nn.Upsample(scale_factor=2.0))
    (outcome,) = mlir_resize.lower(imported(model, [np.ones((1, 1, 4), "f4")]))
    assert outcome.location == "1.upsample_nearest1d"


def test_an_onnx_op_that_iree_cannot_compile_is_named_by_its_node():
    model = onnx_text(
        "main (float[4] x) => (float[?] y) { a = Resize (x, , s) [culprit] y = Theirs (a) }",
        s=np.float32([2]),
    )
    with pytest.raises(mlir_resize.LoweringError, match=r"^culprit: error: onnx.Theirs: .*; write"):
        mlir_resize.compile_module(mlir_resize.import_onnx(model))


def test_an_op_that_leaves_only_a_constant_behind_is_still_named(monkeypatch):
    monkeypatch.delitem(refusals.ALWAYS, "onnx.Col2Im")
    text = """main (float[1,12,12] x) => (float[1,3,6,8] y) {
      a = Relu(x) [culprit] y = Col2Im <strides=[2,2]> (a, size, block) }"""
    model = onnx_text(text, size=[6, 8], block=[2, 2])
    with pytest.raises(
        mlir_resize.LoweringError, match=r"^culprit: error: onnx.Col2Im: "
    ) as caught:
        mlir_resize.compile_module(mlir_resize.import_onnx(model))
    assert not re.search("constant|unknown|input shapes", str(caught.value))


def test_a_compile_is_stopped_at_its_limit_which_can_be_lifted():
    with pytest.raises(mlir_resize.ResizeError, match=r"stopped after 0.001 s; .* time_limit"):
        mlir_resize.compile_module(parse([SMALL]), cache=False, time_limit=0.001)
    assert mlir_resize.compile_module(parse([SMALL]), cache=False, time_limit=0).vmfb


def test_the_retry_without_tuning_warns(monkeypatch, empty_cache):
    def fails_at_o3(tool, source, flags, *limit):
        if "--iree-opt-level=O3" in flags and len(source) > 99:
            raise ToolFailure(tool, 1, "error: out of luck")
        return run(tool, source, flags, *limit)

    run = platforms._iree_tool
    monkeypatch.setattr(platforms, "_iree_tool", fails_at_o3)
    model = Function(lambda x: interpolate(x, scale_factor=2.0))
    program = torch.export.export(
        nn.Sequential(nn.Upsample(scale_factor=2.0)), (torch.ones(1, 1, 4),)
    )
    with pytest.warns(mlir_resize.ResizeWarning, match=r"O3 \(out of luck\).*slower"):
        compiled = mlir_resize.compile_module(mlir_resize.import_torch(program))
    assert compiled(np.ones((1, 1, 4), "f4")).shape == model(torch.ones(1, 1, 4)).shape


@pytest.mark.parametrize(
    ("dynamic", "cpu", "own", "expected"),
    [
        ((3,), "x86-64-v3", [], ["peel"]),
        ((3,), "x86-64-v3", ["mask"], ["mask"]),
        ((3,), "x86-64-v4", [], []),
        ((), "x86-64-v3", [], []),
    ],
)
def test_dynamic_rows_are_peeled_on_avx2(monkeypatch, dynamic, cpu, own, expected):
    option, given = "--iree-llvmcpu-vector-pproc-strategy=", []
    platform = platforms.Platform.cpu(cpu, flags=[option + each for each in own])
    assert platform.lanes >= 8
    monkeypatch.setattr(
        platforms, "_iree_tool", lambda _, __, flags, *___: given.extend(flags) or b""
    )
    with cache.switched(False):
        platform.compile(
            parse([AtenCase.of_interpolate((1, 2, 4, 4), "nearest", (7, 7), dynamic=dynamic)])
        )
    assert [each.removeprefix(option) for each in given if option in each] == expected


def test_what_a_report_raises_stays_the_callers():
    with pytest.raises(ZeroDivisionError):
        mlir_resize.ConvertResizeToLinalg().run(parse([SMALL]), lambda _: 1 / 0)


@pytest.mark.parametrize(
    "flag", ["--iree-hal-target-device=vulkan", "--iree-hal-target-backends=vulkan-spirv"]
)
def test_vulkan_is_guarded_however_it_was_chosen(flag):
    model = nn.Sequential(nn.Upsample(scale_factor=2.0), nn.Conv2d(4, 4, 3, groups=4))
    with pytest.raises(mlir_resize.ResizeError, match="depthwise convolutions wrong on Vulkan"):
        mlir_resize.compile_module(imported(model, [np.ones((1, 4, 5, 5), "f4")]), flags=[flag])


def test_a_callers_own_vulkan_features_join_ours():
    theirs = "--iree-vulkan-target-features=spirv:v1.5,cap:Shader"
    (features,) = [
        each
        for each in platforms.Platform.gpu("vulkan", None, [theirs]).flags
        if "features" in each
    ]
    assert features.startswith(theirs)
    assert "cap:Int8" in features


@pytest.mark.parametrize(
    ("status", "log"),
    [(1, 'loc("culprit"): error: out of luck'), (-11, "")],
    ids=["error", "crash"],
)
def test_an_op_that_we_declined_and_iree_fails_on_gives_our_reason(monkeypatch, status, log):
    def fails(tool, source, *rest, run=platforms._iree_tool):
        if len(source) > 99:
            raise ToolFailure(tool, status, log)
        return run(tool, source, *rest)

    monkeypatch.setattr(platforms, "_iree_tool", fails)
    text = "main (double[1,2,4,4] x) => (double[1,2,2,2] y) { [culprit] y = Conv (x, k) }"
    module = mlir_resize.import_onnx(onnx_text(text, k=np.ones((2, 2, 3, 3))))
    with pytest.raises(mlir_resize.ResizeError, match=r"culprit: note: onnx.Conv .* since .*f64"):
        mlir_resize.compile_module(module, cache=False)
