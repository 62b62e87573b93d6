import os
import pty
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

from resize_tools.run.main import main
from support.networks import SegmentationHead
from support.onnx_node import OnnxCase

DYNAMIC = OnnxCase((1, 2, 5, 6), {"mode": "linear"}, scales=(1, 1, 2, 1.5), dynamic=(2, 3))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(DYNAMIC.model, "dynamic.onnx")
    np.save("x.npy", DYNAMIC.inputs()[0])


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_named_input_to_checked_output(target, capsys):
    assert (
        main(["dynamic.onnx", "-i", "x=x.npy", "-o", "y.npy", "--check", "--target", target]) == 0
    )
    assert capsys.readouterr().out == "y: 1x2x10x9 float32\ncheck: matches onnxruntime\n"
    np.testing.assert_allclose(np.load("y.npy"), DYNAMIC.expected(np.load("x.npy")), atol=1e-5)


def test_external_data_and_the_saved_files(examples, capsys):
    model = onnx.load(examples / "decoder.onnx")
    os.mkdir("my model")
    onnx.save(
        model, "my model/m.onnx", save_as_external_data=True, location="w", size_threshold=100
    )
    flags = ["--save-ir", "m.mlir", "--save-vmfb", "m.vmfb", "--check", "--benchmark"]
    assert main(["my model/m.onnx", *flags, "-o", "first.npy"]) == 0
    assert " ms " in capsys.readouterr().out
    assert main(["m.mlir", "-o", "second.npy"]) == 0
    np.testing.assert_array_equal(np.load("first.npy"), np.load("second.npy"))
    subprocess.run(["iree-run-module", "--module=m.vmfb", "--input=1x3x32x48xf32=1"], check=True)

    os.remove("my model/w")
    assert main(["my model/m.onnx"]) == 1
    assert "tensor 'w1' of my model/m.onnx" in capsys.readouterr().err


def test_an_exported_program_with_a_dynamic_height(capsys):
    dynamic = ({2: torch.export.Dim("height", min=8, max=512)},)
    example = (torch.randn(1, 3, 16, 20),)
    program = torch.export.export(SegmentationHead(4, 2).eval(), example, dynamic_shapes=dynamic)
    torch.export.save(program, "head.pt2")
    assert main(["head.pt2", "--dim", "x.2=37", "--check"]) == 0
    assert capsys.readouterr().out == "output0: 1x2x37x20 float32\ncheck: matches PyTorch\n"


def test_a_mismatch_exits_1(monkeypatch, capsys):
    wrong = np.zeros((1, 2, 10, 9), np.float32)
    monkeypatch.setattr("onnxruntime.InferenceSession.run", lambda *_: [wrong])
    assert main(["dynamic.onnx", "-i", "x.npy", "--check"]) == 1
    assert "y differs from onnxruntime: off by" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.onnx"], "cannot read absent.onnx: no such file"),
        (["x.npy"], "cannot tell the format of x.npy"),
        (["junk.onnx"], "cannot read junk.onnx as an ONNX model"),
        (["junk.pt2"], "cannot read junk.pt2 as an exported program"),
        (["junk.mlir"], "junk.mlir:1:1: error:"),
        (["dynamic.onnx"], "give --dim d2=N --dim d3=N, or an --input"),
        (["dynamic.onnx", "--dim", "depth=3"], "no dimension 'depth'"),
        (["dynamic.onnx", "-i", "image=x.npy"], "no input 'image'; it has x"),
        (["dynamic.onnx", "-i", "junk.onnx"], "cannot read junk.onnx as a .npy array"),
        (
            ["dynamic.onnx", "-i", "f64.npy"],
            "must be 1x2x?x? float32, but f64.npy holds 1x2x5x6 float64",
        ),
        (
            ["dynamic.onnx", "-i", "flat.npy"],
            "must be 1x2x?x? float32, but flat.npy holds 60 float32",
        ),
        (["dynamic.onnx", "-i", "x.npy", "--dim", "d2=9"], "x.npy makes d2 5, but it is 9 already"),
        (["dynamic.onnx", "-i", "x.npy", "--cpu", "abacus"], "Unknown CPU"),
        (["dynamic.onnx", "-i", "torn.npy"], "cannot read torn.npy as a .npy array"),
        (["dynamic.onnx", "--dim", "d2=9999999999", "--dim", "d3=9999999999"], "past the limit"),
    ],
)
def test_bad_input_gets_one_line(arguments, message, capfd, tmp_path):
    for suffix in ("onnx", "pt2", "mlir"):
        (tmp_path / f"junk.{suffix}").write_text("not a model at all")
    (tmp_path / "torn.npy").write_bytes((tmp_path / "x.npy").read_bytes().replace(b"}", b"{", 1))
    np.save("f64.npy", np.zeros((1, 2, 5, 6)))
    np.save("flat.npy", np.zeros(60, np.float32))
    assert main(arguments) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("package", "arguments", "extra"),
    [("onnxruntime", ["dynamic.onnx", "--check"], "check"), ("torch", ["model.pt2"], "torch")],
)
def test_a_missing_extra_is_named(package, arguments, extra, monkeypatch, capsys, tmp_path):
    (tmp_path / "model.pt2").touch()
    monkeypatch.setitem(sys.modules, package, None)
    assert main(arguments) == 1
    assert f"install mlir-resize with its [{extra}] extra" in capsys.readouterr().err


def test_a_terminal_sees_the_stages():
    screen, terminal = pty.openpty()
    subprocess.run(["resize-run", "dynamic.onnx", "-i", "x.npy"], stderr=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    assert shown.index("lowering...") < shown.index("compiling...") < shown.index("running...")
