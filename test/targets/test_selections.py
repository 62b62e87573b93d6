"""The last steps of a detector, and what becomes of lengths that depend on the data."""

import random
import subprocess

import numpy as np
import onnx
import pytest
import torch

import mlir_resize
from resize_tools.run.main import main as resize_run
from resize_tools.tolerance import mismatch
from support import selections, torchvision
from support.batch import compile_guarded
from support.detectors import two_stages
from support.models import (
    DYNAMIC_TARGETS,
    Function,
    assert_right,
    checked,
    expected_of,
    imported,
    onnx_text,
)

RNG = np.random.default_rng(0)
SCORES = RNG.standard_normal((5, 40), "f4")
BOXES = np.sort(RNG.uniform(0, 9, (40, 2, 2)), 1).reshape(40, 4).astype("f4")


@pytest.mark.parametrize(
    ("target", "dynamic"), [("iree-cpu", False), ("iree-cpu", True), ("linalg", True)]
)
def test_random_selections_match_onnxruntime(target, dynamic):
    rng = random.Random(dynamic)
    cases = [selections.Selection(rng, f"s{n}") for n in range(14)]
    assert selections.problems(cases, dynamic, target, guarded=True) == [[]] * len(cases)


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_pytorchs_spellings_also_where_nothing_is_picked(target):
    def forward(x, boxes):
        mask = x > 1
        picked = x[mask], boxes[mask[0]], x[:, mask[1]], boxes[mask[2], 1], x.masked_select(mask[3])
        return *picked, mask.nonzero(), *x.topk(3, 0, False), x.half().topk(7).values

    model, inputs = Function(forward), [np.where(SCORES < -2, np.nan, SCORES), BOXES]
    lengths = (({1: torch.export.Dim.AUTO}, {0: torch.export.Dim.AUTO}),)
    compiled = checked(model, inputs, target, 0, dynamic_shapes=lengths)
    assert_right(compiled, model, [SCORES[:, :9] / 9, BOXES[:9]], 0)


def test_the_nms_of_torchvision():
    model = Function(lambda boxes, scores: torchvision.nms(boxes, scores, 0.3))
    oracle = onnx_text(
        """g (float[1,40,4] b, float[1,1,40] s) => (int64[?,3] y) {
          y = NonMaxSuppression(b, s, k, t) }""",
        k=[40],
        t=np.float32([0.3]),
    )
    (expected,) = expected_of(oracle, [BOXES[None], SCORES[None, :1]])
    got = mlir_resize.compile_module(imported(model, [BOXES, SCORES[0]]))(BOXES, SCORES[0])
    assert mismatch(got, expected[:, 2], 0) is None


def test_a_count_past_the_length_is_an_error():
    model = onnx_text(
        "g (float[n] x, int64[1] k) => (float[?] y, int64[?] i) { y, i = TopK(x, k) }"
    )
    compiled = checked(model, [SCORES[0], np.int64([4])])
    with pytest.raises(mlir_resize.ResizeError, match=r"onnx.TopK: `k` must be from 0 to"):
        compiled(SCORES[0], np.int64([41]))


@pytest.mark.quick
def test_tosa_refuses_with_the_node_named():
    model = onnx_text("g (float[4] x) => (int64[1,?] y) { [finds] y = NonZero(x) }")
    with pytest.raises(mlir_resize.LoweringError, match=r"finds: error: onnx.NonZero: TOSA has no"):
        mlir_resize.lower(mlir_resize.import_onnx(model), "tosa")


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_a_count_flows_through_a_mask_head_zero_included(target):
    model, picture = two_stages()
    compiled = compile_guarded(mlir_resize.import_onnx(model), target, guarded=True)
    assert [len(compiled(x)[0]) > 1 for x in (picture, picture * 0)] == [True, False]
    for x in (picture, picture * 0):
        assert_right(compiled, model, [x], 1e-4)


@pytest.mark.filterwarnings("ignore:.*no resize")
@pytest.mark.parametrize(
    ("target", "picked"),
    [
        ("iree-cpu", "k = Compress<axis=0>(x, keep)"),
        ("linalg", "i = Cast<to=7>(keep)  j = ReduceSum(i)  k = Slice(x, first, j, first)"),
    ],
    ids=["Compress", "Slice"],
)
def test_a_count_of_zero_is_reshaped_and_compared(target, picked):
    """Exporters write `view(x.size(0), -1)` and torchvision's test for no boxes so."""
    model = onnx_text(
        "g (float[3,4,6] x, bool[3] keep) => (float[?,?] flat, float[?,?] rows, float[?,4,6] y) {"
        + picked
        + """ a = Relu(k)  n = Shape<end=1>(a)
          s = Concat<axis=0>(n, all)  flat = Reshape(a, s)
          m = Mul(n, four)  t = Concat<axis=0>(m, six)  rows = Reshape(k, t)
          count = Size(flat)  is_empty = Equal(count, none)
          y = If(is_empty) <then_branch = yes () => (float[3,4,6] b) { b = Neg(x) },
                            else_branch = no () => (float[?,4,6] c) { c = Abs(k) }> }""",
        all=[24],
        four=[4],
        six=[6],
        first=[0],
        none=0,
    )
    x = BOXES[:18].reshape(3, 4, 6)
    compiled = checked(model, [x, np.zeros(3, bool)], target, 0)
    assert_right(compiled, model, [x, np.array([True, False, True])], 0)


@pytest.mark.slow
def test_a_detector_passes_the_check_and_runs_under_a_plain_iree_run_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, picture = two_stages()
    onnx.save(model, "m.onnx")
    for x in (picture, picture * 0):
        np.save("x.npy", x)
        assert resize_run(["m.onnx", "-i", "x.npy", "--check", "--save-vmfb", "m.vmfb"]) == 0
        command = ["iree-run-module", "--module=m.vmfb", "--input=@x.npy", "--output=@y.npy"]
        subprocess.run([*command, "--output=", "--output="], check=True)
        assert mismatch(np.load("y.npy"), expected_of(model, [x])[0], 1e-4) is None


LOOPS = {
    "a count": ("n, yes", "d = Identity(c)"),
    "a condition": (", yes", "t = ReduceMax<keepdims=0>(b)  d = Less(t, limit)"),
    "both": ("n, yes", "t = ReduceMax<keepdims=0>(b)  d = Less(t, limit)"),
}


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
@pytest.mark.parametrize("kind", LOOPS)
def test_a_loop_stacks_what_each_turn_gives(kind, target):
    first, condition = LOOPS[kind]
    model = onnx_text(
        f"""g (float[1,1,h,4] x, int64 n)
          => (float[1,1,h,4] y, float[?,1,1,?,8] z, int64[?] turns) {{
          y, z, turns = Loop({first}, x) <body = step (int64 i, bool c, float[1,1,h,4] a)
              => (bool d, float[1,1,h,4] b, float[1,1,?,8] large, int64 j) {{
            b = Add(a, a)  {condition}  large = Resize(b, , twice)  j = Identity(i) }}> }}""",
        yes=np.bool_(True),
        limit=np.float32(100),
        twice=np.float32([1, 1, 2, 2]),
    )
    x = abs(BOXES[None, None, :3])
    compiled = checked(model, [x, np.array(3)], target)
    assert_right(compiled, model, [x[:, :, :2] / 64, np.array(20)])
    assert len(compiled(x, np.array(0))[2]) == (4 if kind == "a condition" else 0)


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_a_loop_keeps_two_tensors_of_dynamic_lengths_apart(target):
    model = onnx_text(
        """g (float[h,w] x, int64 n) => (float[h,w] y) {
          p = Abs(x)  s = Shape(x)  q = ConstantOfShape(s)
          unused, z = Loop(n, yes, p, q) <body = step (int64 i, bool c, float[h,w] a, float[h,w] b)
              => (bool d, float[h,w] e, float[h,w] f) {
            t = ReduceMax<keepdims=0>(a)  d = Less(t, limit)  e = Sin(b)  f = Softmax(a) }>
          y = Neg(z) }""",
        yes=np.bool_(True),
        limit=np.float32(9),
    )
    checked(model, [SCORES, np.array(3)], target)
