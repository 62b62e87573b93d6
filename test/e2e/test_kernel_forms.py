"""Each form and order of the CPU kernel, at odd lengths, with guards around every buffer."""

import multiprocessing
import re
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

import mlir_resize
from mlir_resize.api import Build
from mlir_resize.runtime.compiler import Platform
from resize_tools.tolerance import mismatch
from support.aten import AtenCase
from support.batch import compile_cases, faults_of, parse, tolerance_of
from support.guards import crash_outside_buffers
from support.onnx_node import OnnxCase
from support.tables import apply_tables, read

interpolate = AtenCase.of_interpolate
ANTIALIASED = {"mode": "cubic", "antialias": 1}

PLANAR = [
    interpolate((2, 3, 3, 2), "bilinear", (7, 1)),
    interpolate((3, 5, 3, 5), "bilinear", (7, 7)),
    interpolate((1, 2, 23, 37), "bicubic", (51, 83)),
    interpolate((1, 2, 61, 59), "bilinear", (29, 37), dtype="float16"),
    interpolate((1, 1, 9, 2001), "bicubic", (35, 8004), dtype="bfloat16"),
    interpolate((1, 1, 19, 3003), "bilinear", (7, 1001)),
    interpolate((1, 2, 131), "linear", scale_factor=300.0),
    interpolate((1, 1, 9, 1777), "bilinear", (21, 4099)),
    interpolate((1, 1, 4099), "nearest", (9001,), dtype="uint8"),
    interpolate((1, 1, 40009), "linear", (3001,)),
    interpolate((1, 2, 91, 9001), "bilinear", (11, 307), antialias=True),
    interpolate((1, 1, 45, 703), "lanczos", (13, 37), antialias=True, dtype="uint8"),
    interpolate((1, 2, 5, 7, 19), "trilinear", (11, 9, 41)),
    interpolate((1, 2, 4, 9, 5), "trilinear", (7, 4, 12), backward=True),
    interpolate((1, 1, 50, 4001), "bilinear", (9, 1003), backward=True),
    interpolate((1, 2, 9, 33), "bilinear", (77, 299), backward=True),
    interpolate((2, 2, 9, 1301), "bilinear", scale_factor=2.0, dynamic=(0, 2, 3)),
    interpolate((1, 2, 3, 2), "bicubic", (5, 3), dynamic=(2, 3)),
    interpolate((1, 2, 41, 203), "bicubic", (9, 31), antialias=True, dynamic=(2, 3)),
    interpolate((1, 2, 41, 23), "bilinear", (9, 5), antialias=True, dynamic=(2, 3), dtype="uint8"),
    *(
        interpolate((1, 1, 5, n), "bilinear", (9, 67), dynamic=(3,))
        for n in (1, 31, 99, 170, 240, 999)
    ),
]
INTERLEAVED = [
    OnnxCase((1, 7, 9, 37), {"mode": "linear"}, sizes=(1, 15, 19, 37)),
    OnnxCase((1, 31, 29, 19), ANTIALIASED, sizes=(1, 7, 5, 19), dtype="uint8"),
    OnnxCase((1, 7, 9, 5), {"mode": "linear"}, scales=(1, 2, 2, 1), dynamic=(3,)),
    OnnxCase((1, 11, 1503, 3), {"mode": "linear"}, sizes=(1, 5, 501, 3), dtype="uint8"),
    OnnxCase((1, 95, 2003, 3), ANTIALIASED, sizes=(1, 13, 223, 3), dtype="uint8"),
    OnnxCase((1, 9, 303, 3), ANTIALIASED, sizes=(1, 5, 23, 3)),
    OnnxCase((1, 9, 33, 3), {"mode": "linear"}, sizes=(1, 19, 45, 3), dynamic=(1, 2)),
]
FORMS = {
    "copy",
    "shuffle",
    "shuffle loop",
    "plane shuffle",
    "lookup",
    "computed lookup",
    "computed edges",
    "formula",
    "dot",
    "byte dot",
}
ORDERS = {"cached rows", "rows blended first", "staged"}


def departures_from_the_tables(compiled, cases):
    """Far tighter than the published tolerance, which allows for the frameworks' coordinates."""
    found = []
    for number, case in enumerate(cases):
        (x,) = case.inputs()
        got = compiled.bind(x, function=f"case{number}").results().astype(np.float64)
        form = compiled.outcomes[number].form
        resize = read(replace(case, dynamic=()))
        expected = apply_tables(resize, x, rounds=", then" in form).astype(np.float64)
        error = np.abs(got - expected)
        if x.dtype.kind == "u":
            # Only a sum next to a tie may round the other way.
            is_right = error.max() <= 2 and error.mean() < 0.03
        else:
            # A period may stand for coordinates that f32 has rounded.
            drift = 1.2e-7 * max(x.shape) * ("shuffle loop" in form)
            is_right = error.max() <= (16 * 2**-23 + drift + ulp(x)) * np.abs(expected).max()
        found += (
            [] if is_right else [f"{case}: off by {error.max():g}, {error.mean():g} on average"]
        )
    return found


def ulp(x):
    return float(ml_dtypes.finfo(x.dtype).eps)


@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_every_form_is_right_and_stays_inside_its_buffers(lanes):
    used = set()
    for cases in (PLANAR, INTERLEAVED):
        compiled = compile_cases(cases, "iree-cpu", lanes=lanes, guarded=True)
        assert faults_of(compiled, cases) == []
        assert departures_from_the_tables(compiled, cases) == []
        for outcome in compiled.outcomes:
            used.update(", ".join(re.findall(r"kernel \((.*?)\)", outcome.form)).split(", "))
    assert used == FORMS | ORDERS


def run_with_short_buffers():
    module = parse(PLANAR[:1])
    build = Build(module, "iree-cpu", Platform.cpu())
    crash_outside_buffers(module, shrink=1)
    build.compile()(*PLANAR[0].inputs())


def test_the_guards_go_off():
    process = multiprocessing.get_context("spawn").Process(target=run_with_short_buffers)
    process.start()
    process.join()
    assert process.exitcode < 0


@pytest.mark.parametrize(
    ("target", "options"),
    [("iree-cpu", {}), ("linalg", {}), ("linalg", {"strategy": "gather"}), ("tosa", {})],
)
def test_an_infinity_spoils_only_the_outputs_whose_window_holds_it(target, options):
    cases = [case for case in PLANAR if case.dtype == "float32" and not case.dynamic]
    cases += [interpolate((1, 1, 9, 40), "bicubic", scale_factor=2.0)]
    compiled = compile_cases(cases, target, **options)
    for number, case in enumerate(cases):
        (x,) = case.inputs()
        x.flat[[0, x.size // 2 + 3, -1]] = np.inf, np.nan, -np.inf
        got = compiled.bind(x, function=f"case{number}").results()
        expected = case.expected(x)
        clean, allowed = np.isfinite(expected), tolerance_of(case, x, expected)
        assert mismatch(got[clean], expected[clean], allowed) is None, case
        # A framework also spreads them through weights of zero, so the table is the judge here.
        with np.errstate(invalid="ignore"):
            reached = ~np.isfinite(apply_tables(read(case), x))
        assert not np.isfinite(got[reached]).any(), case


@pytest.mark.parametrize(
    ("mode", "scale"), [("bicubic", 1.5), ("bicubic", 2.0), ("nearest", 4.0), ("bilinear", 0.5)]
)
def test_one_compilation_serves_every_length(mode, scale):
    anything = interpolate((1, 1, 2, 2), mode, scale_factor=scale, dynamic=(0, 1, 2, 3))
    compiled = compile_cases([anything], "iree-cpu", guarded=True)
    for shape in [(2, 3, 70, 6), (1, 1, 5, 5001), *((1, 1, 3, width) for width in range(2, 90))]:
        assert faults_of(compiled, [interpolate(shape, mode, scale_factor=scale)]) == []


def test_threads_give_the_same_bits():
    case = interpolate((2, 8, 90, 120), "bicubic", (301, 255), backward=True)
    alone, shared = (
        mlir_resize.compile_module(parse([case]), driver=driver)(*case.inputs())
        for driver in ("local-sync", "local-task")
    )
    np.testing.assert_array_equal(alone, shared)
