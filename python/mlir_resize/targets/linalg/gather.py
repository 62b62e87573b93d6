"""Applies any table: a `linalg.generic` that reads its taps with `tensor.extract`."""

from collections.abc import Sequence

from mlir_resize.builder.tensors import Position, Tensor, empty, generic, zeros
from mlir_resize.builder.value import Value
from mlir_resize.targets.linalg import tables
from mlir_resize.targets.linalg.conversion import Conversion
from resize_core.arithmetic import Quantity, equal, is_known, select
from resize_core.steps import Step

# More taps than this become a reduction loop.
_MAX_UNROLLED_TAPS = 8


def select_all(steps: Sequence[Step], x: Tensor) -> Tensor:
    """Nearest along any number of axes is one copy."""
    shape = list(x.shape)
    for step in steps:
        shape[step.dimension] = step.axis.out_length
    inputs = [(tables.index_column(step, 0), (step.dimension,)) for step in steps]

    def body(at: Position, *picked: Value) -> Value:
        moved = {step.dimension: index for step, index in zip(steps, picked, strict=True)}
        return _read(x, at, moved)

    return generic(empty(shape, x.element), inputs, body)


def apply(step: Step, conversion: Conversion, x: Tensor) -> Tensor:
    if step.is_selection:
        return conversion.write_all(select_all([step], x))
    shape = x.shape_with(step.dimension, step.axis.out_length)
    precision = conversion.element.precision

    def term(at: Position, index: Value, weight: Value) -> Quantity:
        product = conversion.read(_read(x, at, {step.dimension: index})) * weight
        has_empty_rows = step.table and step.table.has_empty_rows
        return select(equal(weight, 0), 0, product) if has_empty_rows else product

    if not is_known(step.taps) or step.taps > _MAX_UNROLLED_TAPS:
        matrices = tables.index_matrix(step), tables.weight_matrix(step, precision)
        sums = generic(
            zeros(shape, conversion.wide_type),
            [(matrix, (step.dimension, len(shape))) for matrix in matrices],
            lambda at, index, weight, total: total + term(at, index, weight),
            reductions=1,
        )
        return conversion.write_all(sums)

    def unrolled(at: Position, *entries: Value) -> Value:
        terms = [term(at, *pair) for pair in zip(entries[::2], entries[1::2], strict=True)]
        return conversion.write(sum(terms[1:], terms[0]))

    columns = [
        (column, (step.dimension,))
        for tap in range(step.taps)
        for column in (tables.index_column(step, tap), tables.weight_column(step, tap, precision))
    ]
    return generic(empty(shape, conversion.result_type), columns, unrolled)


def _read(x: Tensor, at: Position, moved: dict[int, Value]) -> Value:
    return x[[moved[d].to_index() if d in moved else at[d] for d in range(len(x.shape))]]
