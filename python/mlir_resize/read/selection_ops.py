"""The rows of the ops that pick elements by their values, as at the end of a detector."""

from typing import TypeVar

import numpy as np

from mlir_resize.graph.records import Compress, NonZero, Suppression, TopK
from mlir_resize.read.operand import Operand
from mlir_resize.read.readers import Row
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, clamp
from resize_core.suppression import Overlap

T = TypeVar("T")

_NO_LIMIT = 2**31 - 1


def _one(operand: Operand, default: T) -> Quantity | T:
    if len(items := operand.numbers()) > 1:
        raise MatchFailure(f"`{operand.name}` is not one number")
    return items[0] if items else default


def _top(x: Operand, k: Operand, axis: int, largest: int) -> TopK:
    if (count := _one(k, None)) is None:
        raise MatchFailure("`k` is not one number")
    return TopK(x.edge, x.axis(axis) if x.rank else 0, count, bool(largest))


def _compress(input: Operand, condition: Operand, *, axis: int | None = None) -> Compress:
    if condition.rank != 1:
        raise MatchFailure("its condition is no vector")
    axes = range(input.rank) if axis is None else range(input.axis(axis), input.axis(axis) + 1)
    return Compress(input.edge, condition.edge, axes, is_exact=False)


def _by_a_mask(self: Operand, indices: Operand) -> Compress:
    """A mend has turned every other use of masks into indices."""
    *before, mask = indices.tensors()
    axes = range(len(before), len(before) + mask.rank)
    if any(before) or not 0 < len(axes) <= self.rank - len(before):
        raise MatchFailure("its mask has more axes than its input, or stands beside indices")
    return Compress(self.edge, mask.edge, axes, is_exact=True)


def _suppression(
    boxes: Operand,
    scores: Operand,
    max_output_boxes_per_class: Operand,
    iou_threshold: Operand,
    score_threshold: Operand,
    *,
    center_point_box: int = 0,
) -> Suppression:
    if (boxes.rank, scores.rank) != (3, 3):
        raise MatchFailure("its boxes and its scores must have rank 3")
    most = clamp(_one(max_output_boxes_per_class, 0), 0, _NO_LIMIT)
    limits = _one(iou_threshold, np.float32(0)), most, _one(score_threshold, None)
    rule = Overlap("centre" if center_point_box else "corners", *limits)
    return Suppression(boxes.edge, scores.edge, rule)


def _torchvision_nms(dets: Operand, scores: Operand, iou_threshold: Operand) -> Suppression:
    """It compares a float with a double, which is to compare with the next float below that."""
    if (dets.rank, scores.rank) != (2, 1):
        raise MatchFailure("it needs a matrix of boxes and a vector of scores")
    threshold = np.float32(given := min(iou_threshold.constant(), 1))
    threshold = np.nextafter(threshold, np.float32(-1)) if float(threshold) > given else threshold
    return Suppression(dets.edge, scores.edge, Overlap("ordered corners", threshold, _NO_LIMIT))


ONNX: dict[str, dict[int, Row]] = {
    "onnx.TopK": {10: lambda x, k, *, axis=-1, largest=1, _sorted=1: _top(x, k, axis, largest)},
    "onnx.NonZero": {9: lambda x: NonZero(x.edge, by_rows=False)},
    "onnx.Compress": {9: _compress},
    "onnx.NonMaxSuppression": {10: _suppression},
}
ATEN: dict[str, Row] = {
    "aten.topk": lambda self, k, dim, largest, _sorted: _top(
        self, k, dim.constant(), largest.constant()
    ),
    "aten.nonzero": lambda self: NonZero(self.edge, by_rows=True),
    "torchvision.nms": _torchvision_nms,
}
BY_A_MASK: dict[str, Row] = dict.fromkeys(
    ("aten.index.Tensor", "aten.index.Tensor_hacked_twin"), _by_a_mask
)
"""These are ours only where an index is a mask."""
