"""Respells the pads that upstream fails on: one that may be negative, and one of another pad."""

from functools import reduce

import numpy as np
from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.mends.formulas import formula
from mlir_resize.read.function import record_of
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.lengths import Length, larger, require_at_most, static
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import TensorType, producer
from resize_core.elements import ELEMENTS

OPS = ("aten.constant_pad_nd",)


@formula
def split(x: TorchTensor, amounts: list[Length], fill: float) -> TorchTensor | None:
    """Splits a pad into one that only grows and some crops, since torch-mlir's pad cannot crop."""
    # IREE's host code can narrow a fill only if that loses nothing.
    held = ELEMENTS[x.element].held(fill) if isinstance(fill, float) and fill == fill else fill
    if held in (fill, None) and all(isinstance(each, int) and each >= 0 for each in amounts):
        return None
    pads = dict(
        zip(reversed(range(x.rank)), zip(amounts[::2], amounts[1::2], strict=True), strict=False)
    )

    def cropped(x: TorchTensor, axis: int) -> TorchTensor:
        start, tail = (larger(-each, 0) for each in pads[axis])
        if static(start) == static(tail) == 0:
            return x
        count = x.length(axis) - (start + tail)
        require_at_most(0, count, "a pad crops more than there is")
        return x.sliced(axis, start, count)

    # A crop at one end may reach into the pad at the other, and then has to come second.
    early = [
        axis for axis, pair in pads.items() if all(isinstance(n, int) and n <= 0 for n in pair)
    ]
    grown = [(larger(a, 0), larger(b, 0)) for a, b in reversed(pads.values())]
    y = reduce(cropped, early, x).padded(grown, fill if held is None else held)
    return reduce(cropped, [axis for axis in pads if axis not in early], y)


def merge(op: ir.Operation) -> bool:
    """IREE fails to compile an elementwise op that two pads follow. They become one, and masks."""
    outer = record_of(op, records.Pad)
    inner = outer and record_of(producer(outer.input.value), records.Pad)
    if not (outer and inner and (type_ := TensorType.of(op.result)) and type_.shape):
        return False
    borders = {axis: pair for axis, pair in enumerate(outer.pads) if any(pair)}
    masked = {} if outer.fill == inner.fill else borders
    if any(type_.shape[axis] is None for axis in masked):
        return False
    with ops.before(op):
        amounts = np.add(outer.pads, inner.pads)[::-1].ravel().tolist()
        y = ops.aten("constant_pad_nd", [inner.input.as_value(), amounts, _fill(inner)], type_)
        for axis, (before, after) in masked.items():
            shape = [n or 1 if d == axis else 1 for d, n in enumerate(type_.shape)]
            inside = np.pad(np.ones(shape[axis] - before - after, np.int32), (before, after))
            marks = ops.literal(inside.reshape(shape))
            mask = ops.aten("ne.Scalar", [marks, 0], TensorType(tuple(shape), "i1"))
            y = ops.aten("where.ScalarOther", [mask, y, _fill(outer)], type_)
    ops.replace_op(op, y)
    return True


def _fill(pad: records.Pad) -> int | float:
    return pad.fill if isinstance(pad.fill, int) else float(pad.fill)
