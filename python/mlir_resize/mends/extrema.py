"""Gives an argmax or an argmin its framework's rule for NaN. torch-mlir's own has neither's.

Each NaN becomes the infinity that always wins, or the one that never does, and true infinities
become the largest finite numbers. IREE fuses that into the reduction.
"""

import math
from dataclasses import replace

import numpy as np
from torch_mlir import ir

from mlir_resize.frontends.neighbours import records, table
from mlir_resize.torch_ir import layout, ops
from mlir_resize.torch_ir.types import TensorType, most_refined
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.elements import ELEMENTS


def keep_nan_rules(module: ir.Operation) -> None:
    for op in ops_in(module):
        if (best := table.find(op, records.Extremum)) is None or "index" not in best.gives:
            continue
        x, result = most_refined(best.input), op.results[best.gives.index("index")]
        element = ELEMENTS.get(TensorType.ranked(x).element)
        if element and element.is_float and any(True for _ in result.uses):
            with ops.before(op):
                labels = _labels(ops.converted(x, "f64" if element.bits > 32 else "f32"), best)
                result.replace_all_uses_with(ops.as_type(labels, result.type))
            if len(op.results) == 1:
                op.erase()


def _labels(x: ir.Value, best: records.Extremum) -> ir.Value:
    type_, axis = TensorType.ranked(x), best.axis
    largest = float(np.finfo(ELEMENTS[type_.element].precision).max)
    winner = math.inf if best.beats.startswith("g") else -math.inf
    is_nan = ops.aten("ne.Tensor", [x, x], replace(type_, element="i1"))
    finite = ops.elementwise("clamp", x, -largest, largest)
    keys = ops.aten(
        "where.ScalarSelf", [is_nan, winner if best.nan_wins else -winner, finite], type_
    )

    takes_last = best.beats.endswith("e")
    kept = TensorType(layout.with_length(type_.shape, axis, 1), "si64")
    keys = layout.flipped(keys, [axis] * takes_last)
    labels = ops.aten("argmax" if winner > 0 else "argmin", [keys, axis, True], kept)
    if takes_last:
        last = ops.aten("sub.int", [ops.lengths(x)[axis], 1], ir.Type.parse("!torch.int"))
        labels = ops.converted(
            ops.elementwise("rsub.Scalar", ops.converted(labels, "si32"), last, 1), "si64"
        )
    if not best.nan_wins:
        labels = ops.aten("where.ScalarSelf", [layout.sliced(is_nan, axis, 0, 1), 0, labels], kept)
    if best.keeps_axis:
        return labels
    dropped = TensorType((*type_.shape[:axis], *type_.shape[axis + 1 :]), "si64")
    return ops.aten("squeeze.dim", [labels, axis], dropped)
