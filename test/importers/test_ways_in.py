"""Other people's flows. In each, a resize is seen to be lowered and the numbers match."""

import subprocess

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch_mlir import fx
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

import mlir_resize
from resize_tools.run.main import main
from support.arrays import random_array
from support.models import Function, assert_right, expected_of, imported

X = random_array((1, 3, 32, 48), "float32")


def decoder():
    return nn.Sequential(nn.Conv2d(3, 4, 1), nn.Upsample(scale_factor=1.5, mode="bilinear")).eval()


@pytest.fixture
def external(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--externalize-params", "--num-elements-threshold=10", "--save-params-to=w.irpa"]
    subprocess.run(
        ["iree-import-onnx", examples / "decoder.onnx", "-o", "m.mlir", *flags], check=True
    )
    return onnx.load(examples / "decoder.onnx")


@pytest.mark.parametrize("target", ["iree-cpu", "linalg"])
def test_external_parameters_in_the_api(external, target):
    module = mlir_resize.import_mlir("m.mlir")
    compiled = mlir_resize.compile_module(module, target, parameters={"model": "w.irpa"})
    assert [each.op for each in compiled.outcomes].count("onnx.Resize") == 2
    assert_right(compiled, external, [X])


def test_external_parameters_in_the_tools(external, capsys):
    command = [
        "resize-opt",
        "m.mlir",
        "--resize-to-iree-cpu-pipeline",
        "--explain",
        "-o",
        "low.mlir",
    ]
    assert "kernel" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    np.save("x.npy", X)
    assert main(["low.mlir", "--parameters", "w.irpa", "-i", "x.npy", "-o", "y.npy"]) == 0
    np.testing.assert_allclose(np.load("y.npy"), expected_of(external, [X])[0], rtol=0, atol=1e-5)
    assert main(["low.mlir"]) == 1
    assert "give --parameters model=FILE.irpa" in capsys.readouterr().err
    assert main(["low.mlir", "--parameters", "x.npy"]) == 1
    assert "cannot read x.npy as parameters" in capsys.readouterr().err


def test_turbine(tmp_path):
    from iree.turbine import aot

    model, path = decoder(), tmp_path / "w.irpa"
    aot.externalize_module_parameters(model)
    aot.save_module_parameters(path, model)
    with mlir_resize.whole_resizes() as ops, aot.extend_aot_decompositions(remove_ops=ops):
        exported = aot.export(model, torch.from_numpy(X))
    for source in (exported, exported.mlir_module):
        compiled = mlir_resize.compile_module(source, parameters={"model": path})
        assert compiled.outcomes[0].form.startswith("kernel")
        assert_right(compiled, model, [X])
    with pytest.raises(mlir_resize.ResizeError, match="convert it with import_mlir"):
        mlir_resize.lower(exported.mlir_module)


def test_torch_mlirs_own_export():
    model, x = decoder(), torch.from_numpy(X)
    with mlir_resize.whole_resizes() as ops:
        table = {op: rule for op, rule in get_decomposition_table().items() if op not in ops}
        module = fx.export_and_import(make_fx(model)(x), x, decomposition_table=table)
    compiled = mlir_resize.compile_module(module)
    assert compiled.outcomes[0].form.startswith("kernel")
    assert_right(compiled, model, [X])


def test_a_module_with_no_resize_says_so():
    module = imported(nn.ReLU(), [X])
    for flag in ("--resize-to-iree-cpu-pipeline", "--convert-resize-to-linalg --explain"):
        command = ["resize-opt", *flag.split()]
        run = subprocess.run(command, input=str(module), capture_output=True, text=True, check=True)
        assert run.stderr.count("no resize; if the model has one, its exporter may have") == 1
    with pytest.warns(mlir_resize.ResizeWarning, match="decomposed"):
        mlir_resize.lower(module)


@pytest.mark.parametrize("size", [1, 3])
def test_a_convolution_moves_with_weights_from_an_archive(tmp_path, size):
    from iree.turbine import aot

    def forward(layer, x, skip):
        return layer(torch.cat([nn.functional.interpolate(x, scale_factor=2.0), skip], 1))

    model, path = Function(forward, nn.Conv2d(68, 32, size, padding=size // 2)), tmp_path / "w.irpa"
    inputs = [random_array(shape, "float32") for shape in [(1, 64, 12, 16), (1, 4, 24, 32)]]
    aot.externalize_module_parameters(model)
    aot.save_module_parameters(path, model)
    with mlir_resize.whole_resizes() as ops, aot.extend_aot_decompositions(remove_ops=ops):
        exported = aot.export(model, *map(torch.from_numpy, inputs))
    compiled = mlir_resize.compile_module(exported, parameters={"model": path})
    assert "at the low resolution" in str([outcome.fused for outcome in compiled.outcomes])
    assert_right(compiled, model, inputs)


def test_flags_reach_iree_compile(examples, tmp_path, capsys):
    model, flag = str(examples / "decoder.onnx"), "--iree-hal-dump-executable-sources-to"
    assert main([model, f"{flag}={tmp_path / 'a b'}", "-X=--iree-opt-level=O0", "--check"]) == 0
    assert list((tmp_path / "a b").glob("*.mlir"))
    assert main([model, "--iree-no-such-flag"]) == 1
    assert "iree-no-such-flag" in capsys.readouterr().err
