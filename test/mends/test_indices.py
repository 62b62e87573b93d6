"""No index reads or writes outside its tensor."""

import subprocess

import numpy as np
import onnx
import pytest
import torch

import mlir_resize
from support.models import Function, assert_right, imported, onnx_text

pytestmark = pytest.mark.filterwarnings("ignore:.*no resize")

TABLE = np.arange(10, dtype="f4").reshape(5, 2)
GATHER = onnx_text("g (int64[3] i) => (float[3,2] y) { [looks_up] y = Gather(t, i) }", t=TABLE)


@pytest.mark.parametrize(
    ("op", "node"),
    [
        ("Gather", "z = Gather(t, i)  y = Flatten(z)"),
        ("GatherElements", "y = GatherElements(t, i)"),
        ("GatherND", "z = GatherND(t, i)  y = Flatten(z)"),
        ("ScatterElements", "y = ScatterElements(t, i, row)"),
        ("ScatterND", "y = ScatterND(t, i, one)"),
    ],
)
def test_an_index_outside_its_axis_is_an_error_that_names_the_node(op, node):
    text = f"g (int64[1,2] i) => (float[?,?] y) {{ [indexes] {node} }}"
    model = onnx_text(text, t=TABLE, row=-TABLE[:1], one=np.float32([-1]))
    compiled = mlir_resize.compile_module(imported(model, []))
    for index in (5, -6, 2**30):
        with pytest.raises(mlir_resize.ResizeError, match=f"indexes: an index of onnx.{op} lies"):
            compiled(np.int64([[index, 1]]))
    assert_right(compiled, model, [np.int64([[-5, 1]])])


def test_pytorchs_embedding_takes_no_negative_index():
    model = Function(lambda f, i: f(i), torch.nn.Embedding(5, 2))
    compiled = mlir_resize.compile_module(imported(model, [np.int64([0, 4])]))
    with pytest.raises(mlir_resize.ResizeError, match=r"an index of aten\.embedding lies"):
        compiled(np.int64([0, -1]))


def test_the_command_ends_with_an_error_and_not_a_crash(tmp_path):
    onnx.save(GATHER, tmp_path / "m.onnx")
    np.save(tmp_path / "i.npy", np.int64([0, 1, 2**30]))
    command = ["resize-run", tmp_path / "m.onnx", "-i", tmp_path / "i.npy"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, "looks_up" in run.stderr) == (1, True)


def test_tosa_has_no_errors_and_clamps():
    model = onnx_text("g (int32[3] i) => (float[3,2] y) { y = Gather(t, i) }", t=TABLE)
    got = mlir_resize.compile_module(imported(model, []), "tosa")(np.int32([-1, 5, 99]))
    np.testing.assert_array_equal(got, TABLE[[4, 4, 4]])


@pytest.mark.quick
def test_a_constant_index_is_checked_at_once():
    model = onnx_text("g (float[5,2] t) => (float[1,2] y) { y = Gather(t, i) }", i=[5])
    with pytest.raises(mlir_resize.LoweringError, match="lies outside its axis"):
        mlir_resize.lower(imported(model, []))


@pytest.mark.quick
@pytest.mark.parametrize(("classes", "is_checked"), [(5, False), (6, True)])
def test_a_label_needs_no_check_if_the_table_has_a_row_for_each(classes, is_checked):
    text = f"""g (float[3,{classes}] x) => (float[3,2] y) {{
      i = ArgMax <axis=1, keepdims=0> (x)  y = Gather(t, i) }}"""
    mlir_resize.lower(module := imported(onnx_text(text, t=TABLE), []))
    assert ("lies outside" in str(module)) == is_checked
