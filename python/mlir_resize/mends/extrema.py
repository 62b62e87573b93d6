"""Gives an argmax or an argmin its framework's rule for NaN. torch-mlir's own has neither's."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Position, Tensor, generics, reshaped, zeros
from mlir_resize.builder.value import Value, coerce, float_type, int_type
from mlir_resize.graph import records
from mlir_resize.language import functions
from mlir_resize.mends.formulas import is_used
from mlir_resize.read.function import record_of
from mlir_resize.torch_ir import bridge, layout, ops
from mlir_resize.torch_ir.types import TensorType
from resize_core.elements import ELEMENTS
from resize_core.quantities import equal, select

OPS = ("onnx.ArgMax", "onnx.ArgMin", "aten.argmax", "aten.argmin", "aten.max", "aten.min")


def is_miscounted(best: records.Extremum) -> bool:
    """torch-mlir finds the last of equal scores only along an axis of static length."""
    return best.beats.endswith("e") and best.input.shape[best.axis] is None


def by_a_loop(op: ir.Operation) -> bool:
    def labels(x: ir.Value, best: records.Extremum, wanted: TensorType) -> ir.Value:
        reduce, wide = partial(_by_a_loop, best), replace(wanted, element="si64")
        x = x if ELEMENTS[TensorType.ranked(x).element].is_float else ops.converted(x, "si64")
        return bridge.through_builtin(x, reduce, ELEMENTS["si64"], wide.to_ir())

    return _relabel(op, labels, takes_integers=True)


def by_keys(op: ir.Operation) -> bool:
    """Finds the labels with an argmax over changed scores, for a target that has no loops."""
    return _relabel(op, lambda x, best, _: _by_keys(ops.converted(x, "f32"), best))


def _relabel(
    op: ir.Operation,
    labels_of: Callable[[ir.Value, records.Extremum, TensorType], ir.Value],
    takes_integers: bool = False,
) -> bool:
    if (best := record_of(op, records.Extremum)) is None or "index" not in best.gives:
        return False
    x, result = best.input, op.results[best.gives.index("index")]
    element, wanted = ELEMENTS.get(x.element), TensorType.of(result)
    is_needed = element and (element.is_float or (takes_integers and is_miscounted(best)))
    if not (is_needed and wanted and is_used(result)):
        return False
    with ops.before(op):
        labels = labels_of(x.as_value(), best, wanted)
        # torch-mlir's Hardmax asks for labels of 32 bits.
        if wanted.element == "si32":
            labels = ops.converted(labels, "si32")
        result.replace_all_uses_with(ops.as_type(labels, result.type))
    if len(op.results) == 1:
        op.erase()
    return True


def _by_a_loop(best: records.Extremum, x: Tensor) -> Tensor:
    rank, axis = len(x.shape), best.axis
    shape, wide = x.shape_with(axis), x.element if x.element.width >= 32 else float_type()

    def body(at: Position, score: Value, leader: Value, label: Value) -> list[Value]:
        score, place = score.convert("arith.extf", wide), at[rank - 1]
        wins = equal(place, 0) | functions.wins(score, leader, best.beats, best.nan_wins)
        return [select(wins, score, leader), select(wins, coerce(place, label.type), label)]

    loops = [*range(axis), rank - 1, *range(axis, rank - 1)]
    _, labels = generics([zeros(shape, wide), zeros(shape, int_type(64))], [(x, loops)], body, 1)
    return reshaped(labels, x.shape_with(axis, 1)) if best.keeps_axis else labels


def _by_keys(x: ir.Value, best: records.Extremum) -> ir.Value:
    """Each NaN becomes the infinity that always wins, or the one that never does.

    True infinities become finite, so that they tie with neither, nor with the number from which
    IREE starts its search.
    """
    type_, axis = TensorType.ranked(x), best.axis
    largest = float(np.nextafter(np.finfo(np.float32).max, np.float32(0)))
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
        last = ops.whole("sub", ops.lengths(x)[axis], 1)
        labels = ops.converted(
            ops.elementwise("rsub.Scalar", ops.converted(labels, "si32"), last, 1), "si64"
        )
    if not best.nan_wins:
        labels = ops.aten("where.ScalarSelf", [layout.sliced(is_nan, axis, 0, 1), 0, labels], kept)
    if best.keeps_axis:
        return labels
    dropped = TensorType((*type_.shape[:axis], *type_.shape[axis + 1 :]), "si64")
    return ops.aten("squeeze.dim", [labels, axis], dropped)
