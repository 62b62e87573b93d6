"""Each form and order of the CPU kernel, at odd lengths, with guards around every buffer."""

import multiprocessing

import numpy as np
import pytest
from torch_mlir import ir

import mlir_resize
from mlir_resize.api import Build
from mlir_resize.compiler.platforms import Platform
from mlir_resize.targets.cpu.resize.choose import EXACT_FORMS
from resize_tools.tolerance import mismatch
from support.aten import AtenCase
from support.batch import compile_cases, compile_guarded, faults_of, parse, tolerance_of
from support.forms import PLANAR, check_every_form
from support.guards import crash_outside_buffers
from support.tables import apply_tables, read

interpolate = AtenCase.of_interpolate


@pytest.mark.slow
@pytest.mark.parametrize("machine", [{"cpu": "x86-64"}, *({"lanes": n} for n in (8, 16))], ids=str)
def test_every_form_is_right_and_stays_inside_its_buffers(machine):
    check_every_form(lambda cases: compile_cases(cases, "iree-cpu", guarded=True, **machine))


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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "antialias"), [("bilinear", False), ("bicubic", True)])
def test_one_compilation_serves_every_photo(mode, antialias):
    def case(height, width, **options):
        shape = (1, 2, height, width)
        return interpolate(shape, mode, (11, 37), antialias=antialias, dtype="uint8", **options)

    compiled = compile_cases([case(2, 2, dynamic=(2, 3))], "iree-cpu", guarded=True)
    for lengths in [(1, 1), (11, 37), (900, 30001), *((n // 3, n) for n in range(3, 200, 7))]:
        assert faults_of(compiled, [case(*lengths)]) == []


def test_threads_give_the_same_bits():
    case = interpolate((2, 8, 90, 120), "bicubic", (301, 255), backward=True)
    alone, shared = (
        mlir_resize.compile_module(parse([case]), driver=driver)(*case.inputs())
        for driver in ("local-sync", "local-task")
    )
    np.testing.assert_array_equal(alone, shared)


@pytest.mark.slow
def test_every_form_and_order_can_be_forced_on_the_same_cases():
    cases = [
        interpolate((1, 2, 9, 37), "bicubic", (21, 83)),
        interpolate((1, 1, 41, 203), "bilinear", (9, 13), antialias=True),
        interpolate((1, 2, 3, 5), "bilinear", (7, 7)),
        interpolate((1, 1, 9, 21), "bilinear", (20, 21)),
        interpolate((1, 1, 5, 31), "bilinear", (9, 67), dynamic=(3,)),
    ]
    taken, texts = [], []
    for form in EXACT_FORMS:
        outcomes = mlir_resize.lower(parse(cases), form=form, strict=False, lanes=8)
        legal = [case for case, each in zip(cases, outcomes, strict=True) if each.lowered]
        taken += legal[:1]
        texts += [(form, case.function(f"case{len(taken) - 1}")) for case in legal[:1]]
    assert {form.split("-")[0] for form, _ in texts} == {f.split("-")[0] for f in EXACT_FORMS}
    # One module collects them all, since a compilation costs more than any case.
    module = parse([])
    for form, text in texts:
        own = ir.Module.parse(text, module.context)
        module.body.append(own.body.operations[0])
        mlir_resize.ConvertResizeToIreeCpu(form=form, lanes=8, strict=True).run(module)
    assert faults_of(compile_guarded(module, None, guarded=True), taken) == []
