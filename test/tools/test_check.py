"""`resize-run --check` passes right results, and fails ones that are only a little wrong."""

import numpy as np
import onnx
import pytest

from mlir_resize.runtime.model import BoundCall
from resize_tools.run import oracles
from resize_tools.run.check import Comparison
from resize_tools.run.main import main
from support.models import onnx_text

TAILS = {
    "floats": ("float", "y = Relu (a)"),
    "labels": ("int64", "y = ArgMax <axis = 1> (a)"),
    "mask": ("uint8", "b = Greater (a, step) y = Cast <to = 2> (b)"),
    "quantised": (
        "float",
        "b = QuantizeLinear (a, step, zero) y = DequantizeLinear (b, step, zero)",
    ),
}


@pytest.fixture
def check(tmp_path, monkeypatch):
    def run(kind, error, *flags):
        element, tail = TAILS[kind]
        model = onnx_text(
            f"""main (float[1,4,6,6] x) => ({element}[?,?,?,?] y) {{
                a = Resize <mode = "linear"> (x, , scales)  {tail}
            }}""",
            scales=np.float32([1, 1, 2.5, 2.5]),
            step=np.float32(0.05),
            zero=np.int8(0),
        )
        onnx.save(model, tmp_path / "model.onnx")

        def spoilt(call):
            result = results(call)
            result.flat[7] += error
            return result

        monkeypatch.setattr(BoundCall, "results", spoilt)
        return main([str(tmp_path / "model.onnx"), "--check", *flags])

    results = BoundCall.results
    return run


@pytest.mark.parametrize(
    ("kind", "harmless", "wrong", "message"),
    [
        ("floats", 1e-6, 2e-3, "off by 0.002"),
        ("labels", 0, 1, "1 of 225 labels differ"),
        ("mask", 0, 1, "1 of 900 labels differ"),
        ("quantised", 0.05, 0.1, "quantisation step of 0.05"),
    ],
)
def test_each_kind_of_output_has_its_own_rule(check, capsys, kind, harmless, wrong, message):
    assert check(kind, harmless) == 0
    assert check(kind, wrong) == 1
    assert message in capsys.readouterr().err


def test_given_tolerances_override(check):
    assert check("floats", 0.01, "--atol", "0.02") == 0
    assert check("floats", 1e-5, "--atol", "0", "--rtol", "1e-9") == 1


@pytest.mark.parametrize(
    ("product", "left", "right"),
    [
        ("QLinearConv (x, one, xz, w, one, wz, step, xz)", "uint8", "int8"),
        ("QLinearConv (x, one, xz, w, one, wz, step, xz)", "int8", "int8"),
        ("QLinearMatMul (x, one, xz, w, one, wz, step, xz)", "uint8", "int8"),
        ('com.microsoft.QGemm (x, one, xz, w, one, wz, "", step, xz)', "uint8", "int8"),
        ("MatMulInteger (x, w)", "uint8", "int8"),
        ("ConvInteger (x, w, xz, wz)", "int8", "uint8"),
    ],
)
def test_the_oracle_does_not_saturate_sums_of_bytes(tmp_path, product, left, right):
    """Only a CPU without VNNI shows the fault."""
    shape = (32, 32, 1, 1) if "Conv" in product else (32, 32)
    x, w = (np.full(shape, np.iinfo(dtype).max, dtype) for dtype in (left, right))
    is_scaled, step = "step" in product, np.float32(2**14)
    constants = {"w": w, "xz": np.zeros((), left), "wz": np.zeros((), right), "step": step}
    result = f"{left if is_scaled else 'int32'}[{','.join('?' * x.ndim)}]"
    text = f"g ({left}{list(shape)} x) => ({result} y) {{ y = {product} }}"
    model = onnx_text(text, domains=["com.microsoft"], one=np.float32(1), **constants)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=512)
    (y,) = oracles.of_onnx(str(tmp_path / "m.onnx"), ["x"]).outputs([x])
    total = 32 * int(x.max()) * int(w.max())
    np.testing.assert_array_equal(y, round(total / step) if is_scaled else total)


@pytest.mark.parametrize(
    ("body", "x", "wrong"),
    [
        ("y = Sigmoid (x)", -12, 2e-6),
        ("a = Sigmoid (x)  y = Transpose (a)", -14, 2e-6),
        ("a = Sigmoid (x)  b = Mul (a, a)  y = Sqrt (b)", 0, 1e-4),
        ("a = Sigmoid (x)  y = Mul (a, tiny)", -12, 2e-12),
        ("y = Gelu (x)", -5, 1e-5),
        ("y = Mul (x, tiny)", 1, 1e-9),
    ],
)
def test_a_tiny_score_is_judged_against_the_rounding_of_its_op(
    tmp_path, monkeypatch, body, x, wrong
):
    text = f"main (float[1] x) => (float[1] y) {{ {body} }}"
    onnx.save(onnx_text(text, 20, tiny=np.float32(1e-6)), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.float32([x]))
    command, results = (
        [str(tmp_path / "m.onnx"), "-i", str(tmp_path / "x.npy"), "--check"],
        BoundCall.results,
    )
    assert main(command) == 0
    monkeypatch.setattr(BoundCall, "results", lambda call: results(call) + np.float32(wrong))
    assert main(command) == 1


def test_a_failed_check_still_prints_the_profile_and_saves_nothing(check, capsys, tmp_path):
    assert check("floats", 1, "--profile", "-o", str(tmp_path / "y.npy")) == 1
    assert "ms in dispatches" in capsys.readouterr().out
    assert not (tmp_path / "y.npy").exists()


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda rows: rows[[0, 2, 1, 3]], None),
        (lambda rows: np.stack([*rows[:3], np.float32([8, 9])]), None),
        (lambda rows: rows * [[1], [3], [-1], [9]], "3 of its 4 results are not"),
        (lambda rows: rows[:1], "it has 1 results, where onnxruntime has 4"),
    ],
    ids=["equals change places", "another of equals is last", "wrong rows", "too few"],
)
@pytest.mark.quick
def test_picks_are_judged_as_sets_where_their_scores_tie(tmp_path, change, problem):
    text = "g (float[6] x) => (float[4,2] y) { v, i = TopK(x, k)  y = Gather(rows, i) }"
    rows = np.arange(12, dtype="f4").reshape(6, 2)
    onnx.save(onnx_text(text, k=[4], rows=rows), tmp_path / "m.onnx")
    check = Comparison(
        oracles.of_onnx(str(tmp_path / "m.onnx"), ["x"]), [np.float32([9, 7, 7, 5, 5, 1])]
    )
    found = check.problem(0, change(rows[:4]).astype("f4"))
    assert found is None if problem is None else problem in found
