"""The files that the tools read and write: where a model's data may lie, and what is refused."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import mlir_resize
from resize_tools.opt.main import main as resize_opt
from resize_tools.run.main import main as resize_run
from support.arrays import random_array
from support.models import onnx_text


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """Every tensor is external, the scales too."""
    monkeypatch.chdir(tmp_path)
    text = "g (float[1,32,5,5] x) => (float[1,8,6,6] y) { a = Conv (x, w)  y = Resize (a, , s) }"
    made = onnx_text(text, w=random_array((8, 32, 3, 3), "float32"), s=np.float32([1, 1, 2, 2]))
    onnx.save(made, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_model_in_a_hugging_face_cache_opens_and_is_checked(link):
    """The hub's client leaves each file as a link to a blob."""
    for folder in ("blobs", "snapshots/main"):
        os.makedirs(folder)
    for number, name in enumerate(("m.onnx", "m.data")):
        os.rename(name, f"blobs/{number}")
        link(Path(f"blobs/{number}").absolute(), f"snapshots/main/{name}")
    assert "onnx.Resize" in str(mlir_resize.import_onnx("snapshots/main/m.onnx"))
    assert resize_run(["snapshots/main/m.onnx", "--check"]) == 0


@pytest.mark.quick
@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("location", "../m.data", "outside the model's folder"),
        ("location", "inner/../../m.data", "outside the model's folder"),
        ("location", "{folder}/m.data", "outside the model's folder"),
        ("location", "gone.data", "is missing"),
        ("length", str(2**50), "its data ends at"),
    ],
)
def test_external_data_that_is_not_there_to_be_read(tmp_path, key, value, message):
    model = onnx.load("m.onnx", load_external_data=False)
    os.makedirs("own/inner")
    os.link("m.data", "own/m.data")
    (entry,) = (each for each in model.graph.initializer[0].external_data if each.key == key)
    entry.value = value.format(folder=tmp_path)
    Path("own/m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(mlir_resize.ResizeError, match=f"tensor 'w'.*{message}"):
        mlir_resize.import_onnx("own/m.onnx")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--save-vmfb m.onnx", "writes no .onnx file"),
        ("--save-vmfb m.data", "would replace the model"),
        ("--save-ir alias", "would replace the model"),
        ("-o alias", "would replace the model"),
        ("--save-ir out --save-vmfb ./out", "would replace another output"),
        ("-o y.npz", "has no format .npz"),
        ("--save-ir m.tosa", "writes no .tosa file"),
    ],
)
def test_an_output_that_would_mislead_or_destroy_is_refused(flags, message, capsys):
    os.symlink("m.onnx", "alias")
    before = {each: each.read_bytes() for each in Path().iterdir()}
    assert resize_run(["m.onnx", *flags.split()]) == 1
    assert message in capsys.readouterr().err
    assert {each: each.read_bytes() for each in Path().iterdir()} == before


def test_bytecode_goes_into_a_file_that_is_named_so():
    assert resize_run(["m.onnx", "--compile-only", "--save-ir", "a.mlirbc"]) == 0
    assert resize_opt(["a.mlirbc", "-o", "b.mlirbc"]) == 0
    assert {Path(each).read_bytes()[:4] for each in ("a.mlirbc", "b.mlirbc")} == {b"ML\xefR"}


@pytest.mark.quick
def test_resize_opt_knows_a_model_from_text_in_another_encoding(capsys):
    Path("m.onnx").rename("model")
    assert resize_opt(["model"]) == 1
    assert "is a model, and not MLIR; name an ONNX one *.onnx" in capsys.readouterr().err


def test_a_module_with_tosas_resize_is_not_said_to_have_none(capsys):
    assert resize_run(["m.onnx", "--target", "tosa", "--compile-only", "--save-ir", "a.mlir"]) == 0
    assert "tosa.resize" in Path("a.mlir").read_text()
    assert resize_opt(["a.mlir", "--convert-resize-to-linalg", "--explain"]) == 0
    assert "has no resize" not in capsys.readouterr().err
