"""Writes the first table of docs/support.md, from real runs of every op on every target."""

import random
from dataclasses import replace
from itertools import product

import numpy as np

import mlir_resize
from resize_tools.bench.report import table
from support import batch, samplers, spellings
from support.area import POOLS, AreaCase
from support.aten import OPS, VARIANTS, AtenCase
from support.graphs import Graph, Input
from support.onnx_node import OnnxCase
from sweep import HEADING, PAGE

LENGTHS = {1: ((19,), (8,)), 2: ((7, 19), (18, 8)), 3: ((4, 9, 5), (7, 4, 12))}
COLUMNS = [(target, False) for target in ("iree-cpu", "linalg", "tosa")]
COLUMNS += [(target, True) for target in ("iree-cpu", "linalg", "tosa")]
NAMES = {
    22: ("onnx.Conv", "onnx.ConvTranspose", "onnx.GridSample", "onnx.AffineGrid"),
    None: ("aten.conv", "aten.conv_transpose", "aten.grid_sampler", "aten.affine_grid_generator"),
}

INTRODUCTION = """# Supported ops

`python test/support_table.py` writes the table of our own ops. It runs one f32 case of each op
through IREE and compares it with PyTorch or onnxruntime. A cell names the form that was chosen and
gave the right numbers; other shapes may take other forms. "Dynamic" makes every length of the input
dynamic or, for a gradient, the batch and the channels. Convolutions and samplers keep their
channels. "Upstream" means that torch-mlir lowers the op.

Element types and limits are in [semantics.md](semantics.md).
"""


def onnx_cases():
    def case(opset, op="Resize", **attributes):
        return OnnxCase((1, 2, 7, 19), attributes, (1, 1, 2.5, 1.25), opset=opset, op=op)

    modes = ["nearest", "linear", "cubic"]
    cases = {f"Upsample {n}, {m}": case(n, "Upsample", mode=m) for n in (7, 9) for m in modes[:2]}
    cases |= {f"Resize 10, {mode}": case(10, mode=mode) for mode in modes[:2]}
    cases |= {f"Resize {n}, {mode}": case(n, mode=mode) for n in (11, 19) for mode in modes}
    for mode in modes[1:]:
        shrinking = replace(case(19, mode=mode, antialias=1), scales=(1, 1, 0.75, 0.375))
        cases[f"Resize 19, {mode}, antialias"] = shrinking
    crop = case(19, mode="linear", coordinate_transformation_mode="tf_crop_and_resize")
    cases["Resize 19, tf_crop_and_resize"] = replace(crop, roi=(0, 0, 0.25, -0.25, 1, 1, 1.25, 0.5))
    return {f"onnx.{name}": case for name, case in cases.items()}


def aten_cases():
    return {
        f"aten.{op}{variant}": AtenCase(op, variant, (2, 3, *LENGTHS[rank][0]), LENGTHS[rank][1])
        for op, (_, rank, _) in OPS.items()
        for variant in VARIANTS
    }


def area_cases():
    return {
        f"aten.{op}": AreaCase(op, (2, 3, *LENGTHS[rank][0]), LENGTHS[rank][1])
        for op, rank in POOLS.items()
    }


def column(cases, target, is_dynamic):
    if is_dynamic:
        ranks = [2 if getattr(c, "variant", "") == "_backward" else len(c.shape) for c in cases]
        cases = [
            replace(c, dynamic=tuple(range(rank))) for c, rank in zip(cases, ranks, strict=True)
        ]
    outcomes = mlir_resize.lower(batch.parse(cases), target, strict=False)
    lowered = [case for case, outcome in zip(cases, outcomes, strict=True) if outcome.lowered]
    assert batch.faults(lowered, target) == []
    return [outcome.form.split(" (")[0] if outcome.lowered else "refused" for outcome in outcomes]


def other_ops():
    """Graphs of one step by their names, in groups that are compiled together."""
    numbers, rng = np.random.default_rng(0), random.Random(0)

    def graph(opset, shape, step, out):
        g = Graph(opset, shape, "float32")
        g.add(*step, shape=out, error=g.rounded(2))
        return g

    def layer(opset, rank, length, **more):
        options = {"strides": [2] * rank, "pads": [1] * 2 * rank, "dilations": [1] * rank}
        weights = numbers.uniform(-0.02, 0.02, (4, 4, *[4] * rank)).astype("f4")
        step = "layer", weights, None, options | {"group": 1} | more
        return graph(opset, (2, 4, *[6] * rank), step, (2, 4, *[length] * rank))

    def sampler(opset, rank, mode, recipe="given"):
        out = 2, 4, *[5] * rank
        operands = [samplers.coordinates(numbers, (2, *out[2:], rank), "zeros", False)]
        if recipe == "affine":
            operands = [Input(numbers.random((2, rank, rank + 1), "f4"), (0,)), list(out)]
        step = "grid_sample", recipe, mode, "zeros", False, *operands
        return graph(opset, (2, 4, *[6] * rank), step, out)

    for opset, (convolve, transpose, sample, affine) in NAMES.items():
        yield {f"{convolve}, {n}-D": layer(opset, n, 3) for n in (1, 2, 3)}
        yield {
            f"{transpose}, {n}-D": layer(opset, n, 12, output_padding=[0] * n) for n in (1, 2, 3)
        }
        yield {
            f"{sample}, {rank}-D, {mode}": sampler(opset, rank, mode)
            for rank, mode in product((2, 3), samplers.MODES)
            if (rank, mode) != (3, "cubic")
        } | {f"{affine}, with its sampler": sampler(opset, 2, "linear", "affine")}
    boxes = Graph(20, (2, 4, 6, 6), "float32")
    samplers.roi_align(boxes, rng)
    yield {"onnx.RoiAlign": boxes}


def cells(graphs, target, is_dynamic):
    module = spellings.imported(graphs, (0, 2, 3, 4) * is_dynamic)
    try:
        compiled = mlir_resize.compile_module(module, target)
    except mlir_resize.ResizeError:
        return ["refused"] * len(graphs)
    got = compiled(*(x for graph in graphs for x in graph.inputs()))
    assert not any(spellings.problems(graphs, got if graphs[1:] else [got]))
    forms = [each.form.split(" (")[0] for each in compiled.outcomes if each.lowered]
    return forms[: len(graphs)] or ["upstream"] * len(graphs)


def rows_of(names, columns):
    """Ops of one family that get the same forms share a row."""
    alike = {}
    for name, *forms in zip(names, *columns, strict=True):
        alike.setdefault(tuple(forms), []).append(f"`{name}`")
    return [[", ".join(own), *forms] for forms, own in alike.items()]


def main():
    rows = []
    for cases in (onnx_cases(), aten_cases(), area_cases()):
        rows += rows_of(cases, [column(list(cases.values()), *each) for each in COLUMNS])
    for graphs in other_ops():
        rows += rows_of(graphs, [cells(list(graphs.values()), *each) for each in COLUMNS])
    header = ["Op", *(target + ", dynamic" * is_dynamic for target, is_dynamic in COLUMNS)]
    standings = "".join(PAGE.read_text().partition(HEADING)[1:])
    PAGE.write_text(f"{INTRODUCTION}\n{table(header, rows)}\n\n{standings}")


if __name__ == "__main__":
    main()
