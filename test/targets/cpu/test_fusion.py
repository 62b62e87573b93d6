"""The numbers and the dispatches of fused chains. lit has each reason against a fusion."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.nn.functional import interpolate

import mlir_resize
from fuzz import run_graphs
from resize_tools.bench.peers.graphs import problem_with
from resize_tools.bench.workloads.graphs import CHAINS
from support import graphs
from support.arrays import random_array
from support.batch import compile_guarded, faults
from support.exporters import importer
from support.models import (
    ANY_SIZE,
    Function,
    assert_right,
    checked,
    expected_of,
    imported,
    onnx_text,
)
from support.onnx_node import OnnxCase


def noise(*shape):
    return random_array(shape, "float32")


def larger(x, mode="bilinear"):
    return interpolate(x, scale_factor=2.0, mode=mode)


def with_statistics(module, folder, runs=True):
    path = folder / "statistics.json"
    options = [f"--iree-scheduling-dump-statistics-{o}" for o in (f"file={path}", "format=json")]
    options += [] if runs else ["--compile-to=stream"]
    compiled = mlir_resize.compile_module(module, flags=options)
    return compiled, json.loads(path.read_text())["stream-aggregate"]["execution"]


@pytest.mark.slow
@pytest.mark.parametrize("name", CHAINS)
def test_each_chain_is_one_dispatch_from_every_exporter(name, tmp_path):
    module, inputs = CHAINS[name].module(), tuple(CHAINS[name].inputs())
    arrays = [x.numpy() for x in inputs]
    (expected,) = expected_of(module, arrays)
    # The legacy exporter has no antialiasing.
    exporters = ["export", "dynamo-21", *["legacy-17"] * (name != "classifier-input")]
    for exporter in exporters:
        # Only one of them is compiled to the end, since their kernels are alike.
        runs = exporter == exporters[list(CHAINS).index(name) % len(exporters)]
        compiled, execution = with_statistics(importer(exporter, module, inputs)(), tmp_path, runs)
        assert not runs or problem_with(compiled(*arrays), expected, arrays) is None, exporter
        # IREE counts the result's buffer too.
        assert execution["transient-memory-size"] == expected.nbytes, exporter
        assert execution["dispatch-count"] == 1, exporter


@pytest.mark.slow
@pytest.mark.parametrize("fuse", [True, False])
def test_random_chains(fuse):
    counts, options = Counter(), {"make": graphs.chain, "guarded": True, "fuse": fuse}
    assert [f for seed in range(2) for f in run_graphs(seed, "iree-cpu", counts, **options)] == []
    assert counts["graphs"] == 10
    assert (counts["fused ops"] > 15) if fuse else counts["fused ops"] == 0


def test_random_chains_with_dynamic_lengths():
    counts, options = Counter(), {"make": graphs.chain, "guarded": True, "dynamic": True}
    assert [f for seed in range(2) for f in run_graphs(seed, "iree-cpu", counts, **options)] == []
    assert counts["fused ops"] > 8


def test_activations_far_from_zero():
    names = "gelu silu hardswish hardsigmoid leaky_relu relu6 elu softplus mish tanh"
    functions = [getattr(functional, name) for name in names.split()]
    functions += [lambda y: functional.gelu(y, approximate="tanh"), lambda y: (1 - y) ** 2]
    model = Function(lambda x: tuple(each(larger(x + n)) for n, each in enumerate(functions)))
    x = noise(1, 2, 5, 19) * 8
    x.flat[:2] = 120, -120
    compiled = checked(model, [x], allowed=2e-5 * 130)
    assert {bool(outcome.fused) for outcome in compiled.outcomes} == {True}


@pytest.mark.parametrize("framework", ["PyTorch", "ONNX", "ONNX, last index"])
def test_argmax_keeps_its_frameworks_rule_for_ties_and_nan(framework):
    x = np.random.default_rng(0).choice(np.float32([0, 1, np.nan, np.inf, -np.inf]), (1, 4, 9, 21))
    model = Function(lambda x: larger(x, "nearest").argmax(1))
    if framework != "PyTorch":
        last = int("last" in framework)
        model = onnx_text(
            f"""main (float[1,4,9,21] x) => (int64[?,?,?] y) {{
                a = Resize (x, , double)
                y = ArgMax <axis = 1, keepdims = 0, select_last_index = {last}> (a)
            }}""",
            double=np.float32([1, 1, 2, 2]),
        )
    assert checked(model, [x], allowed=0).outcomes[0].fused


def test_labels_and_best_scores_of_a_volume():
    model = Function(
        lambda x: (larger(x, "trilinear").argmax(1), larger(-x, "trilinear").max(1)[0])
    )
    compiled = checked(model, [noise(2, 5, 6, 7, 90)])
    assert {bool(outcome.fused) for outcome in compiled.outcomes} == {True}


def test_a_last_tile_narrower_than_four_vectors():
    """168 labels are cut into 112 and 56."""
    model, inputs = Function(lambda x: larger(x, "nearest").argmax(1)), [noise(1, 3, 6, 84)]
    compiled = compile_guarded(imported(model, inputs), "iree-cpu", lanes=16)
    assert_right(compiled, model, inputs, allowed=0)


MEAN = torch.tensor([0.4, 0.5, 0.6]).view(3, 1, 1)
DYNAMIC = {
    "frame": lambda x: interpolate(x.permute(0, 3, 1, 2) * 2, (12, 20), mode="bilinear") - MEAN,
    "labels": lambda x: larger(x).softmax(1).argmax(1),
    "padded": lambda x: functional.pad(larger(x)[..., 1:, 2:], (1, 2, 3, 0), value=7.0).relu(),
    "sum": lambda x: larger(x) + larger(x.abs(), "bicubic"),
}


@pytest.mark.parametrize("name", DYNAMIC)
def test_dynamic_lengths_fuse(name):
    def inputs(batch, height, width):
        return [
            noise(*((batch, height, width, 3) if name == "frame" else (batch, 3, height, width)))
        ]

    axes = (0, 1, 2) if name == "frame" else (0, 2, 3)
    model, shapes = Function(DYNAMIC[name]), ((dict.fromkeys(axes, torch.export.Dim.AUTO),),)
    module = imported(model, inputs(2, 10, 14), dynamic_shapes=shapes)
    compiled = compile_guarded(module, "iree-cpu", guarded=True)
    assert len({outcome.form for outcome in compiled.outcomes}) == 1
    assert len(compiled.outcomes[0].fused) >= 2
    for lengths in [(2, 10, 14), (3, 5, 4), (2, 41, 333)]:
        assert_right(compiled, model, inputs(*lengths), allowed=2e-4)


def test_a_value_with_another_user_is_still_right():
    def forward(x):
        before = x.abs()
        y = larger(before)
        return (y + 1).relu(), y, before

    (outcome,) = checked(Function(forward), [noise(1, 2, 5, 19)]).outcomes
    assert outcome.fused == ()
    assert sum("another user" in reason for reason in outcome.declined) == 2


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_views_cost_nothing_on_any_target(target):
    def forward(x):
        return larger(x.permute(0, 3, 1, 2))[:, :, 1:-1].permute(0, 2, 3, 1)

    (outcome,) = checked(Function(forward), [noise(1, 5, 9, 12)], target).outcomes
    assert outcome.fused == ("aten.permute", "aten.slice.Tensor", "aten.permute")


def test_more_values_than_one_dispatch_takes():
    def labels(*maps):
        size = 2 * maps[0].shape[2], 2 * maps[0].shape[3]
        return sum(interpolate(each, size, mode="bilinear") for each in maps).argmax(1)

    inputs = [noise(1, 5, 40 >> n, 56 >> n) for n in range(4)]
    compiled = checked(Function(labels), inputs, allowed=0, dynamic_shapes=((ANY_SIZE,) * 4,))
    assert {"aten.argmax" in outcome.fused for outcome in compiled.outcomes} == {True}


def test_more_values_than_the_dispatch_of_one_resize_takes():
    attributes = {"mode": "linear", "antialias": 1, "exclude_outside": 1}
    attributes["coordinate_transformation_mode"] = "half_pixel_symmetric"
    options = {"sizes": (2, 2, 20, 3), "dynamic": (2, 3), "runtime_operands": True}
    assert faults([OnnxCase((2, 2, 8, 3), attributes, **options)], "iree-cpu", guarded=True) == []


def test_more_tensors_than_one_dispatch_takes():
    model = Function(lambda x, *others: sum(others, larger(x)))
    (outcome,) = checked(
        model, [noise(1, 1, 4, 9), *[noise(1, 1, 8, 18)] * 40], allowed=1e-4
    ).outcomes
    assert "more tensors than a dispatch takes" in str(outcome.declined)
