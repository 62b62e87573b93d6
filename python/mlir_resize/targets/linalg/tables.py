"""A step's table as tensors: constants, or the same formula evaluated at run time."""

from collections.abc import Callable

import numpy as np

from mlir_resize.builder.tensors import Position, Tensor, empty, generic, zeros
from mlir_resize.builder.value import Type, Value, coerce, float_type, int_type
from resize_core.quantities import Precision, Quantity, known
from resize_core.steps import Step
from resize_core.windows import Footprint, normalised


def index_column(step: Step, tap: int) -> Tensor:
    """The input that this tap reads, for each output."""
    if step.table:
        return Tensor.of(step.table.indices[:, tap].astype(np.int32))
    return _computed(step, (), int_type(32), lambda taps, _: taps.index(tap))


def weight_column(step: Step, tap: int, precision: Precision) -> Tensor:
    if step.table:
        return Tensor.of(step.table.weights[:, tap].astype(precision))
    return _computed(
        step, (), float_type(precision), lambda taps, _: taps.weights(known(step.taps))[tap]
    )


def index_matrix(step: Step) -> Tensor:
    """Outputs × taps."""
    if step.table:
        return Tensor.of(step.table.indices.astype(np.int32))
    return _computed(step, (step.taps,), int_type(32), lambda taps, at: taps.index(at[1]))


def weight_matrix(step: Step, precision: Precision) -> Tensor:
    if step.table:
        return Tensor.of(step.table.weights.astype(precision))
    real = float_type(precision)
    raw = _computed(step, (step.taps,), real, lambda taps, at: taps.raw_weight(at[1]))
    # Only antialiasing and area make a run-time table this wide. Both have weights that sum to 1.
    totals = generic(
        zeros(raw.shape[:1], real), [(raw, (0, 1))], lambda _, w, total: total + w, reductions=1
    )
    inputs = [(raw, (0, 1)), (totals, (0,))]
    return generic(empty(raw.shape, real), inputs, lambda _, w, total: normalised(w, total))


def _computed(
    step: Step,
    trailing: tuple[Quantity, ...],
    element: Type,
    entry: Callable[[Footprint, Position], Quantity],
) -> Tensor:
    def body(at: Position) -> Value:
        return coerce(entry(step.axis.footprint(at[0]), at), element)

    return generic(empty((step.axis.out_length, *trailing), element), [], body)
