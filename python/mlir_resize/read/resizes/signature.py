"""What every frontend checks: the tensor types, and that lengths and scales make sense."""

import math
from dataclasses import replace

import numpy as np
from torch_mlir import ir

from mlir_resize.torch_ir.operands import Operands
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer
from resize_core.elements import ELEMENTS
from resize_core.failure import MAX_ELEMENTS, MAX_LENGTH, MAX_TABLE_ENTRIES, MatchFailure
from resize_core.quantities import (
    Condition,
    Quantity,
    all_of,
    any_of,
    certainly,
    clamp,
    equal,
    is_known,
)
from resize_core.spec import Axis, Resize, RunTimeCheck, checks_of

# A run-time table of no more taps than this needs no check beyond that of its length.
_FEW_TAPS = 4
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Signature:
    """The input and result of one op, and the conditions that were left to check at run time."""

    def __init__(self, op: ir.Operation, operands: Operands) -> None:
        if not len(op.operands) or len(op.results) != 1:
            raise MatchFailure("needs an input operand and exactly one result")
        self.operands = operands
        self._name = op_name(op)
        self._checks: list[RunTimeCheck] = []

        source = most_refined(op.operands[0])
        type_, shape = TensorType.of(source), self.operands.shape(source)
        if type_ is None or shape is None:
            origin = producer(source)
            raise MatchFailure(
                f"the input operand must be a ranked value tensor, but is {source.type}; "
                + (
                    "give it a shape"
                    if origin is None
                    else f"give the result of {op_name(origin)} a shape"
                )
            )
        if type_.element not in ELEMENTS:
            raise MatchFailure(
                f"the input operand has element type {type_.element}; "
                f"cast it to one of {', '.join(ELEMENTS)}"
            )
        self.shape, self.element = shape, ELEMENTS[type_.element]

        result = TensorType.of(op.results[0])
        if (
            result is None
            or result.element not in (type_.element, "unk")
            or (result.shape is not None and len(result.shape) != len(shape))
        ):
            raise MatchFailure(
                f"the result type {op.results[0].type} must have the rank and the element type "
                f"of the input, {source.type}"
            )
        self.declared = result.shape or (None,) * len(shape)

    def require(self, holds: Condition, rule: str, found: Quantity | None = None) -> None:
        told = f"{rule}, but is {found!s}" if found is not None and is_known(holds) else rule
        self._checks += checks_of(holds, self._name, told)

    def scale(self, scale: Quantity, name: str) -> Quantity:
        valid = all_of(scale > 0, scale <= _LARGEST_FLOAT32)
        self.require(valid, f"`{name}` must be positive and finite", scale)
        # Assertions can be compiled out, so a run-time value is made harmless as well.
        return scale if is_known(scale) else clamp(scale, 0.5 / MAX_LENGTH, 2.0 * MAX_LENGTH)

    def result_length(
        self, index: int, length: Quantity, source: str, agrees: Condition | None = None
    ) -> Quantity:
        """The length that `source` gives to an axis, made static by the result type if it can."""
        declared = self.declared[index]
        if declared is None:
            return length
        given = f" ({length})" if is_known(length) else ""
        self.require(
            equal(length, declared) if agrees is None else agrees,
            f"the result type has length {declared} on axis {index}, which contradicts "
            f"{source}{given}",
        )
        return declared

    def limited(self, index: int, length: Quantity, original: Quantity) -> Quantity:
        """`length`, the new length of a resized axis, once both are within the limit."""
        for side in (original, length):
            rule = f"the length of axis {index} must be at most the limit of {MAX_LENGTH}"
            self.require(side <= MAX_LENGTH, rule, side)
        return length if is_known(length) else clamp(length, 0, MAX_LENGTH)

    def resize(self, axes: list[Axis], fill: float = 0, by_passes: bool = False) -> Resize:
        for lengths in zip(*((axis.in_length, axis.out_length) for axis in axes), strict=True):
            count = math.prod(length for length in lengths if is_known(length))
            rule = f"the number of elements must be at most the limit of {MAX_ELEMENTS}"
            self.require(count <= MAX_ELEMENTS, rule, count)
        resize = Resize(tuple(axes), self.element, fill, by_passes)
        for index, axis in resize.resized_axes.items():
            self.require(
                any_of(axis.in_length > 0, equal(axis.out_length, 0)),
                f"axis {index} of the input must not be empty unless the result is",
            )
            if not axis.sampling.window.picks and self.element.kind == "bool":
                raise MatchFailure("a bool input has nothing to interpolate; use mode nearest")
            outputs, taps = axis.forward.out_length, axis.forward.taps
            if is_known(outputs) or not certainly(taps <= _FEW_TAPS):
                entries = outputs * taps
                rule = f"outputs × taps on axis {index} must be at most the limit of"
                self.require(entries <= MAX_TABLE_ENTRIES, f"{rule} {MAX_TABLE_ENTRIES}", entries)
        return replace(resize, checks=tuple(self._checks))


def keeps_length(in_length: Quantity, out_length: Quantity, scale: Quantity | None) -> Condition:
    """Whether an axis keeps its length. Most scales settle that before the lengths are known."""
    if not is_known(in_length) and scale is not None and is_known(scale) and not 1 <= scale < 2:
        return False
    return equal(in_length, out_length)


def check_count(items: list[Quantity], expected: int, name: str) -> None:
    if len(items) != expected:
        raise MatchFailure(f"`{name}` must have {expected} values, but has {len(items)}")


def check_one_of(first: object, second: object, names: tuple[str, str]) -> None:
    if (first is None) == (second is None):
        found = "neither is" if first is None else "both are"
        raise MatchFailure(f"needs exactly one of `{names[0]}` and `{names[1]}`, but {found} given")
