"""Grid samplers, affine grids and RoiAlign against their frameworks."""

from collections import Counter
from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from torch.nn.functional import affine_grid, grid_sample

import mlir_resize
from fuzz import run_samplers
from mlir_resize.runtime.arrays import as_array, to_torch
from resize_tools.bench.peers.exporters import export_onnx
from resize_tools.bench.workloads.samplers import SAMPLERS
from resize_tools.tolerance import mismatch
from support.arrays import dtype_of, random_array
from support.batch import compile_guarded
from support.models import (
    DYNAMIC_TARGETS,
    TARGETS,
    Function,
    assert_right,
    checked,
    expected_of,
    imported,
    onnx_text,
)
from support.samplers import PADDINGS

MODES = ("bilinear", "nearest", "bicubic")
IMAGE = random_array((2, 5, 6, 9), "float32")


def grid_of(*shape):
    """Sixteenths make many ties."""
    return np.float32(np.random.default_rng(0).integers(-40, 41, shape) / 16)


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_all_thirty_combinations_of_options(target):
    options = list(product(MODES, PADDINGS, (False, True)))

    def forward(image, grid, volume, points):
        flat = [grid_sample(image, grid, *each) for each in options]
        return *flat, *(grid_sample(volume, points, *x) for x in options if x[0] != "bicubic")

    volume = random_array((1, 2, 3, 4, 5), "float32")
    inputs = [IMAGE, grid_of(2, 3, 7, 2), volume, grid_of(1, 2, 3, 4, 3)]
    assert len(checked(Function(forward), inputs, target).outcomes) == 30


@pytest.mark.parametrize(
    ("seed", "options"), [(0, {}), (7, {"dynamic": True, "lanes": 8})], ids=str
)
def test_random_samplers_with_neighbours(seed, options):
    counts = Counter()
    assert run_samplers(seed, "iree-cpu", counts, guarded=True, **options) == []
    assert counts["kernels"] >= 4


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_every_float_type(target):
    arrays, allowed = [IMAGE, grid_of(2, 3, 19, 2)], {"float16": 4e-3, "bfloat16": 3e-2}
    allowed["float64"] = 1e-12
    sample = partial(grid_sample, align_corners=False)
    model = Function(lambda *xs: tuple(map(sample, xs[::2], xs[1::2])))
    inputs = [to_torch(x.astype(dtype_of(name))) for name in allowed for x in arrays]
    results = mlir_resize.compile_module(mlir_resize.import_torch(model, *inputs), target)(*inputs)
    for got, exact, name in zip(
        results, model(*(x.double() for x in inputs)), allowed, strict=True
    ):
        assert got.dtype == dtype_of(name)
        assert mismatch(got.astype("f8"), as_array(exact), allowed[name]) is None


@pytest.mark.parametrize("target", TARGETS)
def test_an_affine_grid_alone_with_sides_of_one(target):
    def forward(theta):
        return tuple(
            affine_grid(theta, (2, 1, *s), a) for s in [(1, 5), (4, 1)] for a in (False, True)
        )

    with pytest.warns(UserWarning, match="unit-size"):
        checked(Function(forward), [random_array((2, 2, 3), "float32")], target)


def roi_align(ratio=0, count="n"):
    return onnx_text(
        f"""main (float[2,5,6,9] x, float[{count},4] boxes, int64[{count}] images)
                => (float[{count},5,2,3] y) {{
            y = RoiAlign <output_height = 2, output_width = 3, sampling_ratio = {ratio}>
                (x, boxes, images)
        }}"""
    )


BOXES = np.float32(
    [[0.3, 1.2, 7.1, 5.6], [2, 2, 2, 2], [-30.2, -9.1, 40.3, 20.4], [5.1, 4, 1.2, 0]]
)


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_any_number_of_boxes_but_none_of_another_image_or_of_no_end(target):
    model, images = roi_align(), np.int64([0, 1, 1, 0])
    compiled = compile_guarded(imported(model, ()), target, guarded=True)
    for count in (3, 1):
        assert_right(compiled, model, [IMAGE, BOXES[:count], images[:count]])
    assert compiled(IMAGE, BOXES[:0], images[:0]).shape == (0, 5, 2, 3)
    assert not compiled(IMAGE, np.full_like(BOXES, np.nan), images).any()
    for index in (-1, 2, 2**32):
        with pytest.raises(mlir_resize.ResizeError, match="batch index of a box is of no image"):
            compiled(IMAGE, BOXES[:1], np.int64([index]))
    for side in (1e9, np.inf):
        with pytest.raises(mlir_resize.ResizeError, match="at most 4096 pixels"):
            compiled(IMAGE, np.float32([[0, 0, side, 3]]), images[:1])


def test_the_roi_align_of_torchvision_needs_no_torchvision():
    with torch.library._scoped_library("torchvision", "DEF") as library:
        library.define(
            "roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, "
            "SymInt pooled_width, int sampling_ratio, bool aligned) -> Tensor"
        )
        library.impl("roi_align", lambda x, rois, *_: x.new_empty(len(rois), 5, 2, 3), "Meta")
        model = Function(lambda *xs: torch.ops.torchvision.roi_align(*xs, 1.0, 2, 3, 2, True))
        inputs = [IMAGE, np.column_stack([np.float32([0, 1, 1, 0]), BOXES])]
        module = imported(model, inputs)
    (expected,) = expected_of(roi_align(2), [IMAGE, BOXES, np.int64([0, 1, 1, 0])])
    assert mismatch(mlir_resize.compile_module(module)(*inputs), expected, 1e-5) is None


@pytest.mark.parametrize("exporter", ["export", "dynamo", "legacy"])
@pytest.mark.parametrize("name", ["detector-attention", "rotation"])
def test_a_whole_pattern_is_one_kernel_that_stores_no_grid(name, exporter):
    graph = SAMPLERS[name]
    model, inputs = graph.module(), tuple(graph.inputs())
    if exporter == "export":
        module = mlir_resize.import_torch(model, *inputs)
    else:
        module = mlir_resize.import_onnx(export_onnx(model, inputs, exporter == "dynamo", 20))
    mlir_resize.lower(module)
    text = module.operation.get_asm(large_elements_limit=4)
    assert text.count('"flow.dispatch"') == 1
    assert not [op for op in ("mul", "sum", "cat", "slice") if f"aten.{op}" in text.lower()]
    assert not [op for op in ("Mul", "ReduceSum", "Split") if f'onnx.{op}"' in text]


def test_the_backend_takes_a_sampler_and_leaves_its_gradient_to_pytorch(monkeypatch):
    outcomes, compile_ = [], mlir_resize.api.Build.compile
    monkeypatch.setattr(
        mlir_resize.api.Build,
        "compile",
        lambda self, *a, **k: (outcomes.extend(self.outcomes), compile_(self, *a, **k))[1],
    )

    def turn(x, theta):
        return grid_sample(x, affine_grid(theta, x.shape, False), align_corners=False).relu()

    inputs = [to_torch(x).requires_grad_() for x in (IMAGE.copy(), grid_of(2, 2, 3) / 2.3)]
    ours, theirs = torch.compile(turn, backend="mlir_resize")(*inputs), turn(*inputs)
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)
    gradients = [torch.autograd.grad(y.sum(), inputs) for y in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)
    assert any("grid_sampler" in each.op and each.form.startswith("kernel") for each in outcomes)


def test_a_batch_of_one_that_is_transposed_among_the_points():
    def forward(x, grid):
        return grid_sample(x, grid, align_corners=True).transpose(0, 1)

    numbers = np.random.default_rng(0)
    inputs = [numbers.uniform(-1, 1, each).astype("f4") for each in [(1, 40, 3, 8), (1, 20, 37, 2)]]
    (outcome,) = checked(Function(forward), inputs).outcomes
    assert (outcome.form, len(outcome.fused)) == ("kernel (lanes of channels, copied)", 1)


def test_rows_of_points_that_are_no_whole_vector():
    model = Function(
        lambda x, *grids: tuple(grid_sample(x, each, align_corners=True) for each in grids)
    )
    checked(model, [IMAGE[:, :2].copy(), *(grid_of(2, 1, count, 2) for count in (4, 12, 20, 28))])
