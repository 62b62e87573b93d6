"""An If whose branches differ in rank, as exporters write a squeeze of a dynamic axis."""

import numpy as np
import onnx
import pytest

import mlir_resize
from resize_tools.run.main import main as resize_run
from support.models import checked, onnx_text

pytestmark = pytest.mark.filterwarnings("ignore:the module has no resize", "ignore:no test of ours")

SQUEEZE = """If (c) <
    then_branch = a () => (float[?] t) { t = Squeeze (x, first) },
    else_branch = b () => (float[?, ?] e) { e = Identity (x) }>"""
BY_A_LENGTH = "s = Shape (x)  n = Gather (s, zero)  c = Equal (n, one)"
NUMBERS = {"zero": np.int64(0), "one": np.int64(1), "first": np.int64([0]), "yes": np.True_}


def model(body):
    return onnx_text(f"g (float[h, 3] x) => (float y) {{ {body} }}", 17, **NUMBERS, two=np.int64(2))


def unranked(body):
    (made := model(body)).graph.output[0].type.tensor_type.ClearField("shape")
    return made


@pytest.mark.parametrize("height", [1, 2])
@pytest.mark.parametrize(
    "body",
    [
        f"{BY_A_LENGTH}  y = {SQUEEZE}",
        f"s = Shape (x)  n = ReduceMin <keepdims = 0> (s)  c = LessOrEqual (n, one)  y = {SQUEEZE}",
        f"""y = Loop (two, yes, x) <body = turn (int64 i, bool go, float[h, 3] v) =>
            (bool on, float[h, 3] w) {{
                on = Identity (go)  {BY_A_LENGTH.replace("(x)", "(v)")}
                u = {SQUEEZE.replace("(x", "(v")}  w = Add (v, u) }}>""",
    ],
    ids=["a length", "the least length", "in a loop"],
)
def test_the_given_shapes_pick_the_branch(body, height):
    with pytest.raises(mlir_resize.ResizeError, match="give the input shapes, which pick"):
        mlir_resize.import_onnx(unranked(body))
    checked(unranked(body), [np.ones((height, 3), "f4")], shapes={"x": (height, 3)})


def test_resize_run_takes_the_lengths_that_it_is_given(tmp_path, capsys):
    onnx.save(unranked(f"{BY_A_LENGTH}  y = {SQUEEZE}"), tmp_path / "m.onnx")
    assert resize_run([str(tmp_path / "m.onnx"), "--dim", "h=1", "--check"]) == 0
    assert "compiled for the given lengths alone" in capsys.readouterr().err


@pytest.mark.quick
def test_no_shapes_are_asked_for_where_the_data_picks_the_branch():
    body = f"m = ReduceMax <keepdims = 0> (x)  c = Cast <to = 9> (m)  y = {SQUEEZE}"
    with pytest.raises(mlir_resize.ResizeError, match="only the run tells which is taken"):
        mlir_resize.import_onnx(unranked(body))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("Mine", "is no op of the standard; write it"),
        ("mine.Op", "but of the domain 'mine'; write it"),
        ("com.microsoft.BiasSplitGelu", "'com.microsoft'; export without onnxruntime's optimiser"),
    ],
)
def test_an_unknown_op_is_called_so(op, message):
    text = f"g (float[2] x) => (float[2] y) {{ a = {op} (x)  y = Relu (a) }}"
    with pytest.raises(mlir_resize.ResizeError, match=message):
        mlir_resize.import_onnx(onnx_text(text, domains=["mine", "com.microsoft"]))
