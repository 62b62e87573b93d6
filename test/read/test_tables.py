"""Tap tables, applied in NumPy, against the frameworks. With no compiler, hundreds are cheap."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import interpolate

from mlir_resize.read import resizes
from mlir_resize.torch_ir.upstream import run_passes
from resize_core.failure import MatchFailure
from resize_core.periods import find_runs
from resize_core.steps import split_into_steps
from resize_tools.tolerance import allowed_error, mismatch
from support import generate
from support.aten import OPS, AtenCase
from support.batch import parse, tolerance_of
from support.onnx_node import OnnxCase
from support.tables import apply_tables, read, resizes_in

pytestmark = pytest.mark.quick

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
rngs = st.randoms(use_true_random=True)


def problem_with(case, expected=None):
    (x,) = case.inputs()
    expected = case.expected(x) if expected is None else expected
    return mismatch(apply_tables(read(case), x), expected, tolerance_of(case, x, expected))


@seeded
@given(rngs)
def test_aten_tables_match_pytorch(rng):
    case = generate.aten_case(rng, static=True)
    assert problem_with(case) is None, case


@seeded
@given(rngs)
def test_onnx_tables_match_onnxruntime(rng):
    case = generate.onnx_case(rng, static=True)
    assert problem_with(case) is None, case


@seeded
@given(rngs)
def test_gradients_match_autograd(rng):
    mode, rank, antialias = rng.choice(list(OPS.values()))
    shape = (1, 2, *(rng.randint(2, 20) for _ in range(rank)))
    options = {"mode": mode, "antialias": antialias}
    if rng.random() < 0.5:
        options["size"] = tuple(rng.randint(2, 30) for _ in range(rank))
    else:
        options["scale_factor"] = tuple(rng.choice([1.0, 1.04, 1.3, 2.0, 2.1]) for _ in range(rank))
    if "linear" in mode or mode == "bicubic":
        options["align_corners"] = rng.random() < 0.5
    case = AtenCase.of_interpolate(shape, backward=True, **options)
    x = torch.zeros(shape, requires_grad=True)
    interpolate(x, **options).backward(torch.from_numpy(case.inputs()[0]))
    assert problem_with(case, x.grad.numpy()) is None, case


@pytest.mark.parametrize(
    ("mode", "coordinates"),
    [
        *product(["nearest", "linear", "cubic"], ["half_pixel", "asymmetric"]),
        # torch-mlir refuses these with nearest.
        *product(["linear", "cubic"], ["pytorch_half_pixel", "align_corners"]),
    ],
)
@pytest.mark.parametrize("extent", [{"sizes": (1, 2, 9, 1)}, {"scales": (1, 1, 2.5, 0.6)}])
def test_interpolate_as_torch_mlir_writes_it_keeps_onnxs_meaning(mode, coordinates, extent):
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    if mode == "nearest":
        attributes["nearest_mode"] = "ceil" if coordinates == "asymmetric" else "round_prefer_floor"
    case = OnnxCase((1, 2, 5, 7), attributes, **extent)
    module = parse([case])
    run_passes(module.operation, "func.func(convert-torch-onnx-to-torch, canonicalize)")
    (op,) = resizes_in(module.operation)
    assert "__interpolate" in op.name
    (x,) = case.inputs()
    expected = case.expected(x)
    allowed = allowed_error("copy" if case.copies else mode, x, expected)
    assert mismatch(apply_tables(resizes.read(op), x), expected, allowed) is None


def test_nearest_picks_pytorchs_pixel_at_every_small_length():
    for mode in ("nearest", "nearest-exact"):
        lengths = [(a, b) for a in range(1, 48) for b in range(1, 48)]
        module = parse([AtenCase.of_interpolate((1, 1, a), mode, (b,)) for a, b in lengths])
        for (a, b), op in zip(lengths, resizes_in(module.operation), strict=True):
            x = np.arange(a, dtype=np.float32)[None, None]
            expected = interpolate(torch.from_numpy(x), b, mode=mode).numpy()
            assert (apply_tables(resizes.read(op), x) == expected).all(), (mode, a, b)


@seeded
@given(rngs)
def test_periodic_runs_give_back_their_table(rng):
    resize = read(generate.aten_case(rng, static=True, longest=40))
    for step in split_into_steps(resize):
        try:
            runs = find_runs(step, resize.element, 64)
        except MatchFailure:
            assert step.table.out_length > 48
            continue
        x = np.random.default_rng(0).uniform(-1, 1, step.table.in_length)
        tables = [step.table, *(run.implied_table() for run in runs)]
        expected, *parts = ((x[table.indices] * table.weights).sum(axis=1) for table in tables)
        length = max(step.table.in_length, step.table.out_length * step.axis.transposed)
        tolerance = 1e-11 if resize.element.name == "f64" else 2e-6 + 4e-7 * length
        np.testing.assert_allclose(np.concatenate(parts), expected, rtol=0, atol=tolerance)


def test_seven_to_fifteen_aligned_has_period_seven_and_stride_three():
    resize = read(AtenCase.of_interpolate((1, 1, 7), "linear", (15,), align_corners=True))
    (run,) = find_runs(*split_into_steps(resize), resize.element, 64)
    assert (run.period, run.stride, run.length) == (7, 3, 15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("length", "size", "aligned"), [(6_000_000, 6_000_005, False), (1_500_000, 3_000_000, True)]
)
def test_a_long_row_gets_no_period_that_it_lacks(length, size, aligned):
    resize = read(AtenCase.of_interpolate((1, 1, length), "linear", (size,), align_corners=aligned))
    with pytest.raises(MatchFailure, match="do not repeat"):
        find_runs(*split_into_steps(resize), resize.element, 64)
