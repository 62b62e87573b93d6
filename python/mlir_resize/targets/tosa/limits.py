"""What TOSA 1.0 at level 8k cannot express, whatever the strategy."""

import math

from mlir_resize.targets.plan import StaticSteps
from mlir_resize.targets.tosa.gather import MAX_UNROLLED_TAPS
from resize_core.failure import MatchFailure
from resize_core.quantities import is_known, known
from resize_core.spec import Resize

_MAX_RANK = 6
_MAX_BYTES = 2**31 - 1
_WAY_OUT = "or use --convert-resize-to-linalg"


def check_resize(resize: Resize) -> None:
    for index, axis in enumerate(resize.axes):
        if not is_known(axis.in_length, axis.out_length):
            raise MatchFailure(
                f"TOSA needs static lengths, but axis {index} is dynamic; "
                f"fix the input shape and the sizes, {_WAY_OUT}"
            )
    for index, axis in enumerate(resize.axes):
        if not axis.is_static:
            raise MatchFailure(
                f"TOSA needs constant scales and roi, but those of axis {index} are known only at "
                f"run time; make them constants, {_WAY_OUT}"
            )
    if resize.checks:
        raise MatchFailure(
            f"TOSA cannot check at run time that `sizes` or `scales` agree with the result type; "
            f"make them constants, {_WAY_OUT}"
        )
    element = resize.element
    if element.bits == 64:
        narrower = element.name.replace("64", "32")
        raise MatchFailure(f"TOSA 1.0 has no {element.name}; cast to {narrower}, {_WAY_OUT}")
    if resize.is_empty:
        raise MatchFailure(f"TOSA has no empty tensors; drop the op, {_WAY_OUT}")
    if len(resize.axes) > _MAX_RANK:
        raise MatchFailure(f"TOSA has no rank above {_MAX_RANK}; merge some axes, {_WAY_OUT}")


def check_steps(resize: Resize, steps: StaticSteps) -> None:
    filters = not all(step.is_selection for step in steps)
    if filters and resize.element.name in ("si32", "ui32"):
        raise MatchFailure(
            f"TOSA sums in f32, which does not hold every {resize.element.name}; "
            f"cast to 16 bits or to float, {_WAY_OUT}"
        )
    shape = list(map(known, resize.in_shape))
    largest = math.prod(shape)
    for step in steps:
        shape[step.dimension] = step.table.out_length
        taps = step.taps if step.taps > MAX_UNROLLED_TAPS else 1
        largest = max(largest, math.prod(shape) * taps)
    widens = filters or resize.element.name == "bf16"
    _check_bytes(largest * (4 if widens else -(-resize.element.bits // 8)), "")


def check_indices(resize: Resize, steps: StaticSteps) -> None:
    """A gather has an i32 for each output of each row, which can outweigh narrow elements."""
    shape = list(map(known, resize.in_shape))
    for step in steps:
        shape[step.dimension] = step.table.out_length
        count = math.prod(shape[: step.dimension + 1])
        _check_bytes(4 * count, f", which the i32 indices of axis {step.dimension} would be")


def _check_bytes(size: int, which: str) -> None:
    if size > _MAX_BYTES:
        raise MatchFailure(
            f"TOSA's level 8k has no tensor of 2 GiB{which}; split the batch, {_WAY_OUT}"
        )
