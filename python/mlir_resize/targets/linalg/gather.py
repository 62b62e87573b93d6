"""Applies any table: a `linalg.generic` that reads its taps with `tensor.extract`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mlir_resize.builder.tensors import (
    Operand,
    Position,
    Tensor,
    around,
    empty,
    generic,
    restored,
    zeros,
)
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
    dimensions = [step.dimension for step in steps]
    columns = [(tables.index_column(step, 0), step.dimension) for step in steps]

    def body(at: Position, indices: Sequence[Value]) -> Value:
        return _read(x, at, dict(zip(dimensions, indices, strict=True)))

    return _gathered(empty(shape, x.element), columns, [], body)


def apply(step: Step, conversion: Conversion, x: Tensor) -> Tensor:
    if step.is_selection:
        return conversion.write_all(select_all([step], x))
    if is_known(step.taps) and step.taps <= _MAX_UNROLLED_TAPS:
        return _unrolled(step, conversion, x)
    # Backends unroll a reduction along every parallel loop, so it gets few of them.
    sums = _reduced(replace(step, dimension=1), conversion, around(x, step.dimension))
    return conversion.write_all(restored(sums, x, step.dimension))


def _term(
    step: Step, conversion: Conversion, x: Tensor, at: Position, index: Value, weight: Value
) -> Quantity:
    product = conversion.read(_read(x, at, {step.dimension: index})) * weight
    has_empty_rows = step.table and step.table.has_empty_rows
    return select(equal(weight, 0), 0, product) if has_empty_rows else product


def _reduced(step: Step, conversion: Conversion, x: Tensor) -> Tensor:
    matrices = tables.index_matrix(step), tables.weight_matrix(step, conversion.element.precision)
    return generic(
        zeros(x.shape_with(step.dimension, step.axis.out_length), conversion.wide_type),
        [(matrix, (step.dimension, len(x.shape))) for matrix in matrices],
        lambda at, index, weight, total: total + _term(step, conversion, x, at, index, weight),
        reductions=1,
    )


def _unrolled(step: Step, conversion: Conversion, x: Tensor) -> Tensor:
    shape, precision = (
        x.shape_with(step.dimension, step.axis.out_length),
        conversion.element.precision,
    )
    taps, dimension = range(step.taps), step.dimension
    columns = [(tables.index_column(step, tap), dimension) for tap in taps]
    weights = [(tables.weight_column(step, tap, precision), (dimension,)) for tap in taps]

    def unrolled(at: Position, indices: Sequence[Value], *factors: Value) -> Value:
        terms = [
            _term(step, conversion, x, at, *pair) for pair in zip(indices, factors, strict=True)
        ]
        return conversion.write(sum(terms[1:], terms[0]))

    return _gathered(empty(shape, conversion.result_type), columns, weights, unrolled)


def _gathered(
    output: Tensor,
    columns: Sequence[tuple[Tensor, int]],
    inputs: Sequence[Operand],
    body: Callable[..., Value],
) -> Tensor:
    """`body` gets the position, an index from each column, and then an element of each input."""
    if any(dimension == len(output.shape) - 1 for _, dimension in columns):
        count, operands = len(columns), [(column, (dimension,)) for column, dimension in columns]
        return generic(
            output, [*operands, *inputs], lambda at, *each: body(at, each[:count], *each[count:])
        )
    # Only if an index is extracted can the vectoriser see that it holds for a whole row.
    return generic(
        output, inputs, lambda at, *each: body(at, [c[[at[d]]] for c, d in columns], *each)
    )


def _read(x: Tensor, at: Position, moved: dict[int, Value]) -> Value:
    return x[[moved[d].to_index() if d in moved else at[d] for d in range(len(x.shape))]]
