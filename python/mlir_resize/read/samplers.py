"""Reads grid samplers, affine grids and RoiAlign in every spelling, and checks their shapes."""

import math
from collections.abc import Sequence
from typing import Any

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node, element_of
from mlir_resize.language.expressions import Shape, View, WholeSampler
from mlir_resize.read.operand import Operand
from resize_core.failure import MAX_ELEMENTS, MatchFailure
from resize_core.filters import LINEAR, cubic
from resize_core.quantities import Condition, all_of, any_of, clamp, equal, is_int
from resize_core.samplers import (
    MAX_BOX,
    MAX_SAMPLED_LENGTH,
    AffineMap,
    BoxSampling,
    GridSampling,
    Padding,
)
from resize_core.spec import RunTimeCheck, checks_of

FILTERS = (LINEAR, None, cubic(-0.75))
PADDINGS: tuple[Padding, ...] = ("zeros", "border", "reflection")
"""Both are in the order in which PyTorch numbers them."""
MAX_TAPS = 256


def _place(name: str, value: object, choices: Sequence[object]) -> int:
    if value not in choices:
        raise MatchFailure(f"its `{name}` is {value!r}; use one of {', '.join(map(str, choices))}")
    return choices.index(value)


def aten_grid_sample(
    input: Operand,
    grid: Operand,
    interpolation_mode: Operand,
    padding_mode: Operand,
    align_corners: Operand,
) -> records.Sampler:
    mode, padding = (
        _place(each.name, each.constant(), range(3)) for each in (interpolation_mode, padding_mode)
    )
    sampling = GridSampling(FILTERS[mode], PADDINGS[padding], bool(align_corners.constant()))
    return records.Sampler(sampling, (input.edge, grid.edge))


def onnx_grid_sample(
    x: Operand, grid: Operand, mode: str, padding: str, aligned: int, modes: Sequence[str]
) -> records.Sampler:
    kind = PADDINGS[_place("padding_mode", padding, PADDINGS)]
    sampling = GridSampling(
        FILTERS[_place("mode", mode, modes)], kind, bool(aligned), rounds_first=True
    )
    return records.Sampler(sampling, (x.edge, grid.edge))


def affine_grid(theta: Operand, size: Operand, aligned: int) -> records.Sampler:
    return records.Sampler(AffineMap(bool(aligned)), (theta.edge,), tuple(size.numbers()))


def onnx_roi_align(
    x: Operand,
    rois: Operand,
    batch_indices: Operand,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> records.Sampler:
    choices = "output_half_pixel", "half_pixel"
    aligned = _place("coordinate_transformation_mode", coordinate_transformation_mode, choices)
    takes_max = _place("mode", mode, ("avg", "max"))
    numbers = output_height, output_width, sampling_ratio, spatial_scale
    return _roi_align((x, rois, batch_indices), aligned, takes_max, *numbers)


def torchvision_roi_align(
    input: Operand,
    rois: Operand,
    spatial_scale: Operand,
    pooled_height: Operand,
    pooled_width: Operand,
    sampling_ratio: Operand,
    aligned: Operand,
) -> records.Sampler:
    numbers = pooled_height.constant(), pooled_width.constant(), max(sampling_ratio.constant(), 0)
    return _roi_align((input, rois), aligned.constant(), False, *numbers, spatial_scale.constant())


def _roi_align(
    tensors: Sequence[Operand], aligned: int, takes_max: int, *numbers: Any
) -> records.Sampler:
    height, width, ratio, scale = numbers
    if min(height, width) < 1 or ratio < 0 or max(height, width) * max(ratio, 1) > MAX_BOX:
        raise MatchFailure(
            f"it has {height}×{width} bins and a sampling ratio of {ratio}, where a side may have "
            f"from 1 to {MAX_BOX} samples"
        )
    sampling = BoxSampling((height, width), ratio, float(scale), bool(aligned), bool(takes_max))
    return records.Sampler(sampling, tuple(each.edge for each in tensors))


class Checked:
    """A sampler's operands as whole tensors, with what is left to check at run time."""

    def __init__(self, node: Node) -> None:
        record = node.read(records.Sampler)
        self._name, self.checks, self.edges = node.name, list[RunTimeCheck](), record.tensors
        views = []
        for number, edge in enumerate(self.edges):
            element = element_of(edge)
            if not edge.has_rank or element.is_float != (number < 2) or element.kind == "bool":
                raise MatchFailure(
                    f"operand {number} is {edge.value.type}; make it a tensor of known rank, "
                    f"and of {'floats' if number < 2 else 'integers'}"
                )
            views.append(View.whole(element, number, edge.lengths))
        shapes = [each.shape for each in views]
        if isinstance(record.sampling, AffineMap):
            result = self._affine(shapes[0], record.size)
        elif isinstance(record.sampling, GridSampling):
            result = self._grid(record.sampling, *shapes)
        else:
            result = self._boxes(record.sampling, *shapes)
        self._check_declared(node.output, result, views[0].element.name)
        self.sampler = WholeSampler(record.sampling, tuple(views), shapes[0], result)

    def require(self, holds: Condition, rule: str) -> None:
        self.checks += checks_of(holds, self._name, rule)

    def _affine(self, theta: Shape, size: Shape) -> Shape:
        rank = len(size) - 2
        self.require(
            rank in (2, 3) and len(theta) == 3, "it needs 4 or 5 sizes, and a batch of matrices"
        )
        fits = all_of(*map(equal, theta, (size[0], rank, rank + 1)))
        self.require(fits, f"`theta` must have the shape batch × {rank} × {rank + 1}")
        for length in size[2:]:
            in_range = all_of(length >= 0, length <= MAX_SAMPLED_LENGTH)
            self.require(in_range, f"a size must be from 0 to the limit of {MAX_SAMPLED_LENGTH}")
        return theta[0], *(clamp(n, 0, MAX_SAMPLED_LENGTH) for n in size[2:]), rank

    def _grid(self, sampling: GridSampling, x: Shape, grid: Shape) -> Shape:
        rank = len(x) - 2
        self.require(rank > 0 and len(grid) == len(x), "its grid must have the rank of its input")
        self.require(equal(grid[-1], rank), f"each point of its grid must have {rank} coordinates")
        self.require(equal(grid[0], x[0]), "its grid and its input must have the same batch")
        self.require(sampling.count**rank <= MAX_TAPS, f"a point may have at most {MAX_TAPS} taps")
        self._check_image(x)
        return *x[:2], *grid[1:-1]

    def _boxes(self, sampling: BoxSampling, x: Shape, boxes: Shape, *images: Shape) -> Shape:
        self.require(len(x) == 4 and len(boxes) == 2, "it needs a batch of images and one of boxes")
        self.require(equal(boxes[1], 5 - len(images)), f"a box must have {5 - len(images)} numbers")
        for each in images:
            fits = len(each) == 1 and equal(each[0], boxes[0])
            self.require(fits, "it needs one batch index for each box")
        self.require(any_of(x[0] > 0, equal(boxes[0], 0)), "it has boxes, but no image")
        self._check_image(x)
        return boxes[0], x[1], *sampling.bins

    def _check_image(self, x: Shape) -> None:
        rule = f"each side of its input must be from 1 to the limit of {MAX_SAMPLED_LENGTH}"
        self.require(all_of(*(all_of(n > 0, n <= MAX_SAMPLED_LENGTH) for n in x[2:])), rule)

    def _check_declared(self, result: Edge, shape: Shape, element: str) -> None:
        rule = f"its result type {result.value.type} contradicts its operands"
        declared = result.shape if result.has_rank else (None,) * len(shape)
        self.require(result.element in (element, "unk") and len(declared) == len(shape), rule)
        pairs = zip(shape, declared, strict=True)
        self.require(all_of(*(equal(own, n) for own, n in pairs if n is not None)), rule)
        count = math.prod(filter(is_int, shape))
        self.require(count <= MAX_ELEMENTS, f"its result may have at most {MAX_ELEMENTS} elements")
