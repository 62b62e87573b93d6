"""What a pipeline says of the ops that are known to fail, and of those that nothing has tested."""

import warnings

import numpy as np
import onnx
import pytest
import torch

import mlir_resize
from mlir_resize.standings import Standing, refusals, standing_of
from mlir_resize.standings.vetted import VETTED
from support.models import TARGETS, Function, imported, onnx_text
from support.vetting import graphs, standard

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("ignore:.*no resize")]

REFUSED = onnx_text(
    """g (float[1,12,12] x, int64[2] axes) => (float[?,?,?,?] y, int64[?,?] z, float[?,?,?] w) {
      [folds] y = Col2Im <strides=[2,2]> (x, size, block)
      [pads] w = Pad(x, pads, , axes)
      [finds] z = Unique(y)
    }""",
    size=[6, 8],
    block=[2, 2],
    pads=[1, 1, 1, 1],
)


@pytest.mark.parametrize("target", TARGETS)
def test_every_refused_node_is_named_at_once_with_where_to_cut(target):
    with pytest.raises(mlir_resize.LoweringError) as caught:
        mlir_resize.lower(mlir_resize.import_onnx(REFUSED), target)
    *errors, note = caught.value.diagnostics
    named = [(each.location, each.message.partition(":")[0]) for each in errors]
    assert named == [("folds", "onnx.Col2Im"), ("pads", "onnx.Pad"), ("finds", "onnx.Unique")]
    assert str(note).startswith(
        "folds: note: compile the part before this op, or the one after finds"
    )


def test_a_pipeline_that_is_not_strict_reports_each_refusal_once():
    outcomes = mlir_resize.lower(mlir_resize.import_onnx(REFUSED), strict=False)
    assert [each.location for each in outcomes if each.refused] == ["folds", "pads", "finds"]


def test_a_bare_pass_takes_what_a_pipeline_refuses():
    module = mlir_resize.import_onnx(REFUSED)
    before = str(module)
    assert mlir_resize.ConvertResizeToLinalg(strict=True).run(module) == []
    assert str(module) == before


def test_unknown_ops_get_one_warning_and_vetted_ones_none():
    x = [np.ones((3, 3), "f4")]
    with warnings.catch_warnings(record=True, action="always") as caught:
        mlir_resize.lower(imported(Function(lambda x: x.exp2().relu().exp2().signbit()), x))
        mlir_resize.lower(imported(Function(lambda x: (x @ x).relu().sum(0)), x))
    (text,) = [str(each.message) for each in caught if "no test" in str(each.message)]
    assert "lowers aten.exp2, aten.signbit; " in text
    assert "--check" in text


def test_every_vetted_onnx_op_has_trials():
    vetted = {op for op in VETTED if op.startswith("onnx.")}
    assert vetted - {*standard.FAMILY_OF, *graphs.OPS} == set()


def test_no_op_of_onnx_and_no_core_op_of_pytorch_is_unknown():
    ops = {f"onnx.{each.name}" for each in onnx.defs.get_all_schemas() if not each.domain}
    for name in torch._C._dispatch_get_all_op_names():
        packet, _, overload = name.removeprefix("aten::").partition(".")
        if name.startswith("aten::"):
            tags = getattr(getattr(torch.ops.aten, packet), overload or "default").tags
            ops |= {f"aten.{packet}"} if torch.Tag.core in tags else set()
    assert {"onnx.Gemm", "aten.addmm"} < ops
    assert {op for op in ops if standing_of(op) is Standing.UNKNOWN} == set()


def test_the_manual_lists_every_standing(root):
    lines = (root / "docs" / "support.md").read_text().split("- **")
    for op in (op for op in (*VETTED, *refusals.ALWAYS) if op.startswith(("onnx.", "aten."))):
        if (standing := standing_of(op)) is not Standing.OURS:
            dialect, name = op.split(".")
            (line,) = (
                each for each in lines if each.startswith(f"{standing.title()}, `{dialect}`")
            )
            assert name in line.replace(",", " ").replace(".", " ").split()
