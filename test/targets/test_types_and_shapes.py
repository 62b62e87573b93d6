import numpy as np
import pytest
from onnx import parser

import mlir_resize
from support.arrays import ELEMENT_NAMES
from support.aten import AtenCase
from support.batch import compile_cases, faults, parse
from support.models import slow_but_the_default
from support.onnx_node import OnnxCase, run_onnxruntime

TARGETS = ["iree-cpu", "linalg"]
interpolate = AtenCase.of_interpolate


class CubicInFloat64(OnnxCase):
    def expected(self, x):
        """`onnx.reference` makes its cubic weights in f32. PyTorch has the same filter in f64."""
        return interpolate(self.shape, "bicubic", self.sizes[2:], dtype="float64").expected(x)


@pytest.mark.parametrize("target", slow_but_the_default([*TARGETS, "tosa"]))
def test_every_element_type(target):
    lacking = {"nearest": ("64",), "cubic": ("64", "int32")} if target == "tosa" else {}
    kinds = {("cubic", "float64"): CubicInFloat64}
    cases = [
        kinds.get((mode, dtype), OnnxCase)(
            (1, 2, 5, 21), {"mode": mode}, sizes=(1, 2, 8, 17), dtype=dtype
        )
        for dtype in ELEMENT_NAMES
        for mode in ("nearest", "cubic")
        if not dtype.endswith(lacking.get(mode, ())) and (mode, dtype) != ("cubic", "bool")
    ]
    if target != "tosa":
        cases.append(
            interpolate((1, 2, 5, 21), "lanczos", (8, 17), antialias=True, dtype="float64")
        )
    assert faults(cases, target) == []


@pytest.mark.parametrize("target", TARGETS)
def test_wide_integers_are_copied_exactly_and_saturate(target):
    attributes = {"mode": "cubic", "coordinate_transformation_mode": "asymmetric"}
    dtypes = ["int32", "uint32", "int64", "uint64"]
    cases = [OnnxCase((4,), a, sizes=(8,), dtype=t) for t in dtypes for a in ({}, attributes)]
    compiled = compile_cases(cases, target)
    for number, dtype in enumerate(dtypes):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        x = np.array([low, low, high, high], dtype)
        nearest, cubic = (
            compiled.bind(x, function=f"case{2 * number + n}").results() for n in (0, 1)
        )
        assert nearest.tolist() == x.repeat(2).tolist()
        assert (cubic[1], cubic[5]) == (low, high)


@pytest.mark.parametrize("target", TARGETS)
def test_empty_batches(target):
    static, dynamic = (interpolate((0, 2, 3, 4), "bilinear", (5, 6), dynamic=d) for d in [(), (0,)])
    assert faults([static, dynamic], target) == []


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_run_time_indices_keep_pytorchs_float_arithmetic(target):
    cases = [
        interpolate((1, 1, a), mode, (b,), dynamic=(2,))
        for mode in ("nearest", "nearest-exact")
        for a, b in [(26, 22), (14, 23), (62, 14), (2, 82), (46, 90)]
    ]
    cases += [
        interpolate((1, 1, 100), "nearest", scale_factor=s, dynamic=(2,)) for s in (0.29, 0.57)
    ]
    assert faults(cases, target) == []


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("operand", "values", "message"),
    [
        ("scales", [(1, 0), (1, -2), (np.nan, 1), (1, np.inf)], "`scales` must be positive"),
        ("scales", [(1, 1e12)], "limit"),
        ("sizes", [(3, 0), (-1, 4)], "`sizes` must be positive"),
        ("sizes", [(3, 2**40)], "limit"),
    ],
)
def test_bad_run_time_values_are_errors(target, operand, values, message):
    case = OnnxCase((3, 4), {"mode": "linear"}, runtime_operands=True, **{operand: (3, 4)})
    compiled, (x, good) = compile_cases([case], target), case.inputs()
    for bad in values:
        with pytest.raises(mlir_resize.ResizeError, match=message):
            compiled(x, np.array(bad, good.dtype))
    assert compiled(x, good).size > 0


CONTROL_FLOW = """
<ir_version: 10, opset_import: ["" : 19]>
main (float[1, 1, 4, 6] x, bool flag) => (float[1, 1, 8, 12] y, float[1, 1, 4, 6] z) {
    twice = Constant <value = float[4] {1, 1, 2, 2}> ()
    half = Constant <value = float[4] {1, 1, 0.5, 0.5}> ()
    count = Constant <value = int64 {3}> ()
    yes = Constant <value = bool {1}> ()
    y = If (flag) <
        then_branch = a () => (float[1, 1, 8, 12] p) { p = Resize <mode = "cubic"> (x, , twice) },
        else_branch = b () => (float[1, 1, 8, 12] q) { q = Resize <mode = "nearest"> (x, , twice) }
    >
    z = Loop (count, yes, x) <
        body = c (int64 i, bool on, float[1, 1, 4, 6] v) => (bool still, float[1, 1, 4, 6] w) {
            still = Identity (on)
            u = Resize <mode = "linear"> (v, , twice)
            w = Resize <mode = "cubic"> (u, , half)
        }
    >
}
"""


@pytest.mark.parametrize("target", TARGETS)
def test_resizes_inside_if_and_loop(target):
    model = parser.parse_model(CONTROL_FLOW)
    compiled = mlir_resize.compile_module(mlir_resize.import_onnx(model), target)
    assert len(compiled.outcomes) == 4
    x = np.random.default_rng(0).random((1, 1, 4, 6), np.float32)
    for flag in (np.array(True), np.array(False)):
        for got, expected in zip(compiled(x, flag), run_onnxruntime(model, [x, flag]), strict=True):
            np.testing.assert_allclose(got, expected, rtol=0, atol=1e-5)


def test_constants_do_not_grow_with_the_tensor():
    def size(batch, target):
        module = parse([interpolate((batch, 8, 50, 50), "bicubic", (77, 77))])
        mlir_resize.lower(module, target)
        return len(str(module))

    for target in (*TARGETS, "tosa"):
        assert size(900, target) < 1.1 * size(2, target)
