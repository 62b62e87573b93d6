"""What the portable samplers and the kernels emit alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from torch_mlir import ir

from mlir_resize.builder import tensors
from mlir_resize.builder.casts import widen
from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Type, Value, coerce, create, int_type
from resize_core.elements import Element
from resize_core.quantities import (
    Precision,
    Quantity,
    any_of,
    cast,
    clamp,
    equal,
    is_known,
    known_real,
    maximum,
    select,
)
from resize_core.samplers import MAX_BOX, BoxSampling, BoxSide, joint_weights, longest_box


def real(number: Quantity, precision: Precision = np.float32) -> Quantity:
    return known_real(number) if is_known(number) else cast(number, precision)


def masked(x: Value, weight: Quantity) -> Value:
    """A tap of weight zero may lie outside the window, and be a NaN."""
    return select(equal(coerce(weight, x.type), 0), 0, x)


@dataclass(frozen=True)
class RoiBox:
    sampling: BoxSampling
    sides: Sequence[BoxSide]

    @staticmethod
    def of(
        sampling: BoxSampling, corners: Sequence[Value], lengths: Sequence[Quantity]
    ) -> "RoiBox":
        """`corners` are x and y of the first, and then of the second."""
        precision = np.float64 if corners[0].type.width > 32 else np.float32
        sides = [
            sampling.side(axis, corners[1 - axis], corners[3 - axis], real(length, precision))
            for axis, length in enumerate(lengths)
        ]
        return RoiBox(sampling, sides)

    def pooled(
        self,
        bins: Sequence[Quantity],
        read: Callable[[Quantity, Quantity], Sequence[Value]],
        types: Sequence[Type],
    ) -> list[Value]:
        """One bin. `read` gives values of these types for a row and a column of the input."""
        takes_max, start = self.sampling.takes_max, self.sides[0].start
        assert isinstance(start, Value)
        precision = np.float64 if start.type.width > 32 else np.float32
        totals = [Variable(coerce(-math.inf if takes_max else 0, each)) for each in types]
        heights, widths = (cast(side.samples, int) for side in self.sides)
        with loop(0, heights, carrying=totals) as y:
            rows = self.sides[0].taps(real(bins[0], precision), real(y, precision))
            with loop(0, widths, carrying=totals) as x:
                columns = self.sides[1].taps(real(bins[1], precision), real(x, precision))
                places = product(*([cast(t.index, int) for t in each] for each in (rows, columns)))
                weights = joint_weights([rows, columns])
                taps = [
                    [masked(value, weight) * weight for value in read(*place)]
                    for place, weight in zip(places, weights, strict=True)
                ]
                for total, (a, b, c, d) in zip(totals, zip(*taps, strict=True), strict=True):
                    if takes_max:
                        total.value = maximum(maximum(maximum(a, b), maximum(c, d)), total.value)
                    else:
                        total.value = total.value + ((a + b) + (c + d))
        count = self.sides[0].samples * self.sides[1].samples
        if takes_max:
            return [coerce(select(count > 0, x.value, 0), x.value.type) for x in totals]
        return [each.value * (1 / maximum(count, 1)) for each in totals]


def image_of(index: Value, batch: Quantity) -> Value:
    """A box's batch index, which `check_boxes` has checked unless assertions are compiled out."""
    if index.is_float:
        return cast(clamp(index, 0, real(batch - 1)), int)
    return clamp(index.to_index(), 0, batch - 1)


def check_boxes(
    sampling: BoxSampling,
    shape: Sequence[Quantity],
    boxes: Tensor,
    element: Element,
    images: Tensor | None,
) -> None:
    """Fails the run at a box that is of no image of the input, or that would take for ever."""
    (batch, _, *lengths), flag = shape, int_type(32)

    def body(at: tensors.Position, _: Value, faults: Value) -> Value:
        *own, x1, y1, x2, y2 = (widen(boxes[at[0], n], element) for n in range(4 + (not images)))
        index = images[(at[0],)].to_index() if images else own[0]
        limit = real(batch, element.precision) if index.is_float else batch
        faults = faults | select((index >= 0) & (index < limit), coerce(0, flag), 1)
        sizes = (sampling.extent(*each)[1] for each in ((y1, y2), (x1, x2)))
        limits = (longest_box(real(n, element.precision)) for n in lengths)
        is_huge = any_of(*(a > b for a, b in zip(sizes, limits, strict=True)))
        return faults if sampling.ratio else faults | select(is_huge, coerce(2, flag), 0)

    counted = tensors.zeros(boxes.shape[:1], flag)
    faults = tensors.generic(tensors.zeros((), flag), [(counted, [0])], body, reductions=1)[()]
    messages = (
        "RoiAlign: the batch index of a box is of no image in the input",
        f"RoiAlign: with an adaptive sampling ratio, a side of a box must be at most {MAX_BOX} "
        "pixels, or twice the input's; clip the boxes, or set `sampling_ratio`",
    )
    for bit, message in enumerate(messages[: 1 if sampling.ratio else 2], start=1):
        holds = coerce(equal(faults & bit, 0), int_type(1))
        create("cf.assert", [holds], msg=ir.StringAttr.get(message))
