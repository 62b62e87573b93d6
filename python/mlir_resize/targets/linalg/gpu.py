"""The form for GPUs, where a thread makes one output and a pass over memory is what costs.

A small filter is one `linalg.generic` with its taps written out, which IREE fuses with the ops
after it. A wide one goes axis by axis.
"""

import math
from collections.abc import Sequence
from itertools import permutations

from mlir_resize.builder.tensors import Position, Tensor, empty, generic
from mlir_resize.builder.value import Value
from mlir_resize.targets.linalg import tables
from mlir_resize.targets.linalg.gather import blend_at
from mlir_resize.targets.linalg.step_types import StepTypes
from mlir_resize.targets.plan import Steps
from resize_core.quantities import Quantity, is_int, known
from resize_core.steps import Step

# Those of bicubic. The loads of neighbouring threads meet in the cache.
_MAX_TAPS_AT_ONCE = 16
_MANY_TAPS = 16
_MAX_PERMUTED = 4


def _taps(step: Step) -> int:
    return step.taps if is_int(step.taps) else _MANY_TAPS + 1


def is_small(steps: Steps) -> bool:
    return not steps[0].rounds and math.prod(map(_taps, steps)) <= _MAX_TAPS_AT_ONCE


def cheapest_order(steps: Steps) -> Steps:
    def loads_and_stores(order: Sequence[Step]) -> float:
        sizes = (math.prod(each.growth for each in order[: n + 1]) for n in range(len(order)))
        return sum(size * (_taps(step) + 2) for size, step in zip(sizes, order, strict=True))

    if steps[0].rounds or len(steps) > _MAX_PERMUTED:
        return steps
    return min(permutations(steps), key=loads_and_stores)


def at_once(steps: Steps, types: StepTypes, x: Tensor) -> Tensor:
    """One gather serves all axes. It looks static taps up in 32 bits, and computes others."""
    shape, precision = list(x.shape), types.element.precision
    for step in steps:
        shape[step.dimension] = step.axis.out_length
    sums = not all(step.is_selection for step in steps)

    def body(at: Position) -> Value:
        indices: dict[tuple[int, int], Value] = {}
        weights: dict[tuple[int, int], Quantity] = {}
        for step in steps:
            output, taps = at[step.dimension], range(known(step.taps))
            if step.table:
                found = [tables.index_column(step, tap)[[output]] for tap in taps]
                factors = (
                    []
                    if step.is_selection
                    else [tables.weight_column(step, tap, precision)[[output]] for tap in taps]
                )
            else:
                footprint = step.axis.footprint(output)
                found = [footprint.index(tap) for tap in taps]
                factors = [] if step.is_selection else footprint.weights(len(taps))
            indices |= {(step.dimension, tap): each for tap, each in enumerate(found)}
            weights |= {(step.dimension, tap): each for tap, each in enumerate(factors)}
        return blend_at(steps, types, x, at, indices, weights)

    return generic(empty(shape, types.result_type if sums else x.element), [], body)
