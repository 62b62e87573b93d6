"""Applies any table: a `linalg.generic` that reads its taps with `tensor.extract`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mlir_resize.builder.tensors import Position, Tensor, around, empty, generic, restored, zeros
from mlir_resize.builder.value import Value
from mlir_resize.targets.linalg import tables
from mlir_resize.targets.linalg.step_types import StepTypes
from resize_core.quantities import Quantity, equal, is_known, known, select
from resize_core.steps import Step

# More taps than this become a reduction loop.
_MAX_UNROLLED_TAPS = 8
_MAX_TAPS_AT_ONCE = 4


def is_better_at_once(steps: Sequence[Step]) -> bool:
    """Nearest is one copy. A narrow shrink reads less in one pass than in a pass per axis."""
    if all(step.is_selection for step in steps):
        return True
    if not all(is_known(step.taps) and step.growth < 1 for step in steps):
        return False
    return bool(math.prod(step.taps for step in steps) <= _MAX_TAPS_AT_ONCE)


def apply(step: Step, types: StepTypes, x: Tensor) -> Tensor:
    if is_known(step.taps) and step.taps <= _MAX_UNROLLED_TAPS:
        return at_once([step], types, x)
    # Backends unroll a reduction along every parallel loop, so it gets few of them.
    sums = _reduced(replace(step, dimension=1), types, around(x, step.dimension))
    return types.write_all(restored(sums, x, step.dimension))


def at_once(steps: Sequence[Step], types: StepTypes, x: Tensor) -> Tensor:
    """One generic for all of `steps`, with their taps written out."""
    shape, precision = list(x.shape), types.element.precision
    indices, weights = {}, {}
    for step in steps:
        shape[step.dimension] = step.axis.out_length
        for tap in range(known(step.taps)):
            indices[step.dimension, tap] = tables.index_column(step, tap)
            if not step.is_selection:
                weights[step.dimension, tap] = tables.weight_column(step, tap, precision)
    # Only if an index is extracted can the vectoriser see that it holds for a whole row.
    passed = [key for key in indices if key[0] == len(shape) - 1]
    inputs = [(indices[key], key[:1]) for key in passed]
    inputs += [(column, key[:1]) for key, column in weights.items()]

    def body(at: Position, *operands: Value) -> Value:
        given = dict(zip(passed, operands, strict=False))
        factors = dict(zip(weights, operands[len(passed) :], strict=True))
        found = {
            key: given[key] if key in given else column[[at[key[0]]]]
            for key, column in indices.items()
        }
        return blend_at(steps, types, x, at, found, factors)

    result = generic(empty(shape, types.result_type if weights else x.element), inputs, body)
    return types.write_all(result)


def blend_at(
    steps: Sequence[Step],
    types: StepTypes,
    x: Tensor,
    at: Position,
    indices: Mapping[tuple[int, int], Value],
    weights: Mapping[tuple[int, int], Quantity],
) -> Value:
    """One output. Indices and weights are by dimension and tap. Nearest has no weights."""

    def blend(remaining: Sequence[Step], moved: dict[int, Value]) -> Value:
        if not remaining:
            return types.read(_read(x, at, moved)) if weights else _read(x, at, moved)
        step, *rest = remaining
        keys = [(step.dimension, tap) for tap in range(known(step.taps))]
        terms = [blend(rest, moved | {step.dimension: indices[key]}) for key in keys]
        if not step.is_selection:
            terms = [_weighed(step, t, weights[k]) for t, k in zip(terms, keys, strict=True)]
        return sum(terms[1:], terms[0])

    return types.write(blend(steps, {})) if weights else blend(steps, {})


def _reduced(step: Step, types: StepTypes, x: Tensor) -> Tensor:
    def add(at: Position, index: Value, weight: Value, total: Value) -> Value:
        return total + _weighed(step, types.read(_read(x, at, {step.dimension: index})), weight)

    matrices = tables.index_matrix(step), tables.weight_matrix(step, types.element.precision)
    return generic(
        zeros(x.shape_with(step.dimension, step.axis.out_length), types.wide_type),
        [(matrix, (step.dimension, len(x.shape))) for matrix in matrices],
        add,
        reductions=1,
    )


def _weighed(step: Step, element: Value, weight: Quantity) -> Value:
    product = element * weight
    has_empty_rows = step.table and step.table.has_empty_rows
    return select(equal(weight, 0), 0, product) if has_empty_rows else product


def _read(x: Tensor, at: Position, moved: dict[int, Value]) -> Value:
    return x[[moved[d].to_index() if d in moved else at[d] for d in range(len(x.shape))]]
