"""A value that no quantiser has seen gets a range that holds it, or its op is refused."""

import numpy as np
import onnx
import pytest

import mlir_resize
from mlir_resize.compiler.interface import public_functions
from mlir_resize.targets.npu.function import _Walk
from resize_core.quantisation import Encoding
from resize_tools.run.edges import Edges
from resize_tools.run.main import main as resize_run
from support import int8_limits
from support.int8_limits import in_int8, levels
from support.models import onnx_text
from support.onnx_node import run_onnxruntime

X = np.random.default_rng(0).uniform(-3, 3, (1, 4, 8, 8)).astype("f4")
QUANTISED = "q = QuantizeLinear (x, s, z)  a = DequantizeLinear (q, s, z)"
OTHER = "m = Transpose <perm = [0, 1, 3, 2]> (a)"
POOL = "AveragePool <kernel_shape = [4, 4], strides = [4, 4]>"


def ending_in(body, step):
    """`body` makes `b` of `x`, and a quantiser of this step follows."""
    text = f"""main (float[1, 4, 8, 8] x) => (float[?, ?, ?, ?] y) {{
        {body}  whole = QuantizeLinear (b, t, z)  y = DequantizeLinear (whole, t, z) }}"""
    numbers = {
        "s": 0.025,
        "fine": 0.012,
        "tiny": 1e-4,
        "t": step,
        "five": 5,
        "shrink": [1, 1, 0.25, 0.25],
    }
    numbers = {name: np.float32(each) for name, each in numbers.items()}
    pads = np.int64([0, 0, 2, 2, 0, 0, 2, 2])
    return onnx_text(text, **numbers, z=np.int8(0), least=np.int8(-128), pads=pads)


def steps_off(model, step):
    module = mlir_resize.import_onnx(model)
    (original,) = public_functions(module).values()
    compiled = mlir_resize.compile_module(module, npu="ethos-u55")
    (ours,) = (edges := Edges(original, module)).decoded([compiled(*edges.encoded([X]))])
    return np.abs(ours - run_onnxruntime(model, [X])[0]).max() / step


@pytest.mark.parametrize(
    ("body", "step"),
    [
        (f"{QUANTISED} {OTHER} d = Sub (a, m)  r = Relu (d)  b = {POOL} (r)", 0.015),
        (f"{QUANTISED} {OTHER} d = Mul (a, m)  b = GlobalAveragePool (d)", 0.008),
        (f"{QUANTISED} {OTHER} d = Add (a, m)  b = Tanh (d)", 0.02),
        (f"{QUANTISED} d = Pad (a, pads, five)  b = {POOL} (d)", 0.035),
        (f"{QUANTISED} e = Exp (a)  d = Concat <axis = 3> (a, e)  b = {POOL} (d)", 0.05),
        (f'{QUANTISED} {OTHER} d = Max (a, m)  b = Resize <mode = "linear"> (d, , shrink)', 0.02),
    ],
    ids=["a difference", "a product", "a sum", "a pad", "a concat", "a maximum"],
)
def test_a_range_is_derived_from_the_operands(body, step):
    assert steps_off(ending_in(body, step), step) < 2.01


@pytest.mark.parametrize("order", [1, -1])
def test_an_input_serves_all_its_quantisers(order):
    rectified = (
        "r = Relu (x)  p = QuantizeLinear (r, fine, least)  c = DequantizeLinear (p, fine, least)"
    )
    body = " ".join([rectified, QUANTISED][::order]) + " b = Add (a, c)"
    assert steps_off(ending_in(body, 0.05), 0.05) < 1.01


@pytest.mark.quick
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"b = {POOL} (x)", "an input that no quantiser has seen"),
        ('b = Resize <mode = "linear"> (x, , shrink)', "an input that no quantiser has seen"),
        (f"{QUANTISED} d = Div (five, a)  b = {POOL} (d)", "Div: its result is left in floats"),
        (
            f"{QUANTISED} {OTHER} c = Mul (a, m)  d = Mul (c, m)  e = Mul (d, a)  b = Tanh (e)",
            r"off by \d+\.\d of its steps",
        ),
        (
            f"{QUANTISED} p = QuantizeLinear (x, tiny, z)  c = DequantizeLinear (p, tiny, z) "
            "b = Add (a, c)",
            "give the input one quantiser",
        ),
    ],
    ids=["a pool", "a resize", "no bound", "too coarse", "distant quantisers"],
)
def test_a_value_with_no_good_range_is_refused(body, reason):
    with pytest.raises(mlir_resize.LoweringError, match=reason):
        mlir_resize.lower(mlir_resize.import_onnx(ending_in(body, 0.01)), npu="ethos-u55")


@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=() if "mean" in x else pytest.mark.slow) for x in int8_limits.MODELS],
)
def test_a_model_at_a_limit_is_within_a_step(name):
    model = int8_limits.MODELS[name]()
    compiled = mlir_resize.compile_module(mlir_resize.import_onnx(model), npu="ethos-u55")
    assert int8_limits.error_of(model, compiled) <= 1


@pytest.mark.quick
@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (in_int8([1, 4, 4, 4], "b = Conv (a, v)", w=levels(4, 4, 1, 1), t=1e-9), "too fine"),
        (in_int8([1, 140_000], "b = MatMul (a, v)", w=np.full((140_000, 1), 127, "i1")), "32 bits"),
        (in_int8([1, 1, 9000], "b = Conv (a, v)", w=levels(1, 1, 9000)), "TOSA takes 8192"),
    ],
    ids=["a rescale", "a sum", "a window"],
)
def test_what_leaves_tosas_range_is_refused(model, reason):
    with pytest.raises(mlir_resize.LoweringError, match=reason):
        mlir_resize.lower(mlir_resize.import_onnx(model), npu="ethos-u85")


FROM_LAST = "r = Relu (a)  c = Transpose <perm = [0, 3, 1, 2]> (r)"
MOVED, LAST = "NHWC, where the model has NCHW", "NHWC, as in the model"


@pytest.mark.parametrize(
    ("shape", "body", "given", "made"),
    [
        ([1, 3, 12, 8], "b = Conv (a, v)", f"1x12x8x3 {MOVED}", f"1x12x8x4 {MOVED}"),
        ([1, 12, 8, 3], f"{FROM_LAST} b = Conv (c, v)", f"1x12x8x3 {LAST}", f"1x12x8x4 {MOVED}"),
        (
            [1, 12, 8, 3],
            f"{FROM_LAST} d = Conv (c, v)  b = Transpose <perm = [0, 2, 3, 1]> (d)",
            f"1x12x8x3 {LAST}",
            f"1x12x8x4 {LAST}",
        ),
        ([1, 6, 4, 3], "b = Resize (a, , k)", f"1x6x4x3 {LAST}", f"1x12x8x3 {LAST}"),
        (
            [1, 6, 4, 1],
            "c = Reshape (a, planar)  b = MaxPool <kernel_shape = [2, 2]> (c)",
            f"1x6x4x1 {LAST}",
            f"1x5x3x1 {MOVED}",
        ),
    ],
    ids=["neither", "the input", "both", "a resize", "one channel"],
)
def test_channels_that_are_last_already_stay_last(shape, body, given, made, tmp_path, capsys):
    constants = {"k": np.float32([1, 2, 2, 1]), "planar": np.int64([1, 1, 6, 4])}
    onnx.save(in_int8(shape, body, w=levels(4, 3, 1, 1), **constants), path := tmp_path / "m.onnx")
    assert resize_run([str(path), "--npu", "ethos-u55", "--channels-last", "--check"]) == 0
    lines = capsys.readouterr().out.replace(" int8, scale 1.0, zero point 0,", "").splitlines()
    assert lines[:2] == [f"input x: {given}", f"output y: {made}"]


def test_the_check_gives_the_oracle_the_users_own_input(tmp_path, monkeypatch, capsys):
    """An input's encoding that is too narrow clips it, which the check has to see."""
    onnx.save(ending_in(f"{QUANTISED} b = Relu (a)", 0.025), path := tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", X)
    command = [str(path), "--npu", "ethos-u55", "-i", str(tmp_path / "x.npy"), "--check"]
    assert resize_run(command) == 0
    monkeypatch.setattr(
        _Walk, "shared_encodings", lambda walk: dict.fromkeys(walk._wanted, Encoding(0.002))
    )
    assert resize_run([*command, "--no-cache"]) == 1
    assert "over one quantisation step" in capsys.readouterr().err
