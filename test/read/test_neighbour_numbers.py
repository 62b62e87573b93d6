"""Neighbours give their framework's numbers, whether they are fused or left to upstream."""

import random
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.functional import elu, interpolate, leaky_relu, pad

import mlir_resize
from fuzz import graph_faults, run_probes
from mlir_resize.language.functions import FUNCTIONS
from mlir_resize.read import onnx_ops
from support import probes
from support.arrays import random_array
from support.batch import compile_guarded
from support.models import ANY_SIZE, Function, assert_right, checked, imported, onnx_text

X = random_array((1, 4, 5, 16), "float32")
SPOILT = np.random.default_rng(0).choice(np.float32([0, 1, np.nan, np.inf, -np.inf]), (1, 4, 9, 21))


def larger(x):
    return interpolate(x, scale_factor=2.0)


def each_after_a_resize(*functions):
    """Separate inputs keep the resizes from being merged into one with several users."""
    return Function(lambda *xs: tuple(f(larger(x)) for f, x in zip(functions, xs, strict=True)))


@pytest.mark.slow
def test_every_row_of_the_table_is_taken_in_and_right(monkeypatch):
    called, rng = set(), random.Random(0)
    for name, function in FUNCTIONS.items():
        spy = partial(
            lambda name, function, *x: (called.add(name), function(*x))[1], name, function
        )
        monkeypatch.setitem(FUNCTIONS, name, spy)
    groups = {(None, False): probes.keys_of(None)}
    for key in probes.keys_of(24):
        rows = onnx_ops.ROWS[key]
        # One opset for each row. The last that it covers lets few models hold them all.
        for since, until in zip(rows, [*list(rows)[1:], 25], strict=True):
            opset = max(n for n in (8, 9, 10, 12, 17, 21, 24) if since <= n < until)
            # Bools are resized as bytes, which makes a pipeline convert the whole model first.
            groups.setdefault((opset, key.endswith(probes.LOGICAL)), []).append(key)
    for (opset, _), keys in groups.items():
        cases = [probes.probe(rng, opset, key, plain=True) for key in keys]
        compiled = compile_guarded(probes.imported(cases, as_written=True), "iree-cpu")
        got = compiled(*(each.x for each in cases))
        problems = probes.problems(cases, got if len(cases) > 1 else [got])
        assert [f"{a}: {b}" for a, b in zip(cases, problems, strict=True) if b] == []
        # A layer on the last axis, or a batch norm, is read too, but goes with no resize.
        resizes = compiled.outcomes[: len(cases)]
        left = {c.key for c, o in zip(cases, resizes, strict=True) if not o.fused}
        assert [key for key in left if not any(name in key for name in probes.NEVER_FUSED)] == []
    assert called == FUNCTIONS.keys()


@pytest.mark.slow
@pytest.mark.parametrize(("target", "options"), [("iree-cpu", {"guarded": True}), ("linalg", {})])
def test_random_operands_and_extreme_scalars(target, options):
    counts = Counter()
    assert [f for seed in (3, 4, 5) for f in run_probes(seed, target, counts, **options)] == []
    assert counts["graphs"] >= 25


@pytest.mark.parametrize("fuse", [True, False])
def test_a_scalar_keeps_its_value_until_the_type_is_known(fuse):
    halves, wide = (np.abs(X) * 9000).astype("f2"), torch.tensor(1e-6)
    cases = [
        (lambda y: y / 65535, halves, 1e-3),
        (lambda y: y * wide, halves, 5e-5),
        (lambda y: y.argmax(1) < 2**31, X, 0),
        (lambda y: y.argmax(1) > -(2**32), X, 0),
        (lambda y: y < 300, (np.abs(X) * 70).astype("u1"), 0),
        (lambda y: pad(y.long(), (1, 0), value=2**40), (np.abs(X) * 70).astype("u1"), 0),
        (elu, X * np.float32(1e-7), 1e-11),
        (lambda y: elu(y, np.inf), X.clip(0), 0),
        (lambda y: leaky_relu(y, np.inf), X.round(), 0),
    ]
    functions, inputs, allowed = zip(*cases, strict=True)
    model = each_after_a_resize(*functions)
    compiled = mlir_resize.compile_module(imported(model, inputs), fuse=fuse)
    assert_right(compiled, model, inputs, allowed)


@pytest.mark.parametrize("target", ["iree-cpu", "linalg"])
def test_a_nan_stays_one(target):
    x = SPOILT.copy()
    x.view(np.int32)[0, 0, 0, :2] = 0x7FFFFFFF, -1
    functions = [
        lambda y: y.bfloat16().float(),
        lambda y: y != y,
        lambda y: y == y,
        lambda y: y.clamp(0, 0.5),
        lambda y: torch.minimum(y, y.new_zeros(())),
        lambda y: y.argmin(1),
        lambda y: torch.stack(y.max(1), 0).float(),
    ]
    checked(each_after_a_resize(*functions), [x] * len(functions), target, allowed=0)


def test_the_bits_of_a_float_are_not_its_value():
    checked(each_after_a_resize(lambda y: y.view(torch.int32)), [X], allowed=0)


@pytest.mark.parametrize(
    ("target", "shape"), [("iree-cpu", "n,4,h,w"), ("linalg", "n,4,h,w"), ("tosa", "1,4,9,21")]
)
def test_an_onnx_argmax_keeps_its_rules_at_any_size(target, shape):
    model = onnx_text(
        f"""main (float[{shape}] x) => (int64[?,?,?] first, int64[?,?,?,?] last) {{
            a = Resize (x, , double)  first = ArgMax <axis = 1, keepdims = 0> (a)
            b = Resize (x, , triple)  last = ArgMin <axis = 1, select_last_index = 1> (b)
        }}""",
        double=np.float32([1, 1, 2, 2]),
        triple=np.float32([1, 1, 3, 3]),
    )
    outcomes = checked(model, [SPOILT], target, allowed=0).outcomes
    assert target != "iree-cpu" or [o.fused for o in outcomes] == [
        ("onnx.ArgMax",),
        ("onnx.ArgMin",),
    ]


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_pads_that_crop_or_lie_inside_a_pixel(target):
    def narrow(x):
        return interpolate(x.permute(0, 3, 1, 2), (9, 1), mode="bilinear").permute(0, 2, 3, 1)

    def forward(x, frame):
        y = pad(larger(x), (-1, 2, 0, -3), value=2.0)
        return y, pad(x, (1, -2, -1, 0)), pad(narrow(frame), (1, 1), value=5.0)

    checked(Function(forward), [X, random_array((2, 5, 19, 3), "float32")], target)


def test_a_pad_that_only_the_run_makes_negative():
    model = Function(lambda x: pad(larger(x), (0, 40 - 2 * x.shape[3], x.shape[2] - 6, 0)))
    compiled = checked(model, [X], dynamic_shapes=((ANY_SIZE,),))
    assert_right(compiled, model, [random_array((1, 4, 4, 19), "float32")])


def test_a_failure_of_ours_is_a_fault_of_the_fuzzer(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "relu", lambda x: x.no_such_thing)
    cases = [probes.probe(random.Random(0), None, "aten.relu", plain=True)]
    (fault,) = graph_faults(cases, probes.imported, probes.problems, "iree-cpu", Counter())
    assert ": mlir-resize failed on it (AttributeError" in fault


def test_pytorch_squeezes_no_dynamic_axis():
    """`import_torch` writes a squeeze as a view, but another importer leaves it as it is."""
    cases = [probes.Probe("aten.squeeze.dim", None, X, {"self": probes.MAIN, "dim": -1}, True)]
    load = partial(probes.imported, dynamic_axes=(2, 3), as_written=True)
    assert graph_faults(cases, load, probes.problems, "iree-cpu", counts := Counter()) == []
    assert counts["graphs"] == 1
