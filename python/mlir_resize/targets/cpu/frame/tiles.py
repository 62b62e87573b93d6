"""The arithmetic by which a workgroup finds its piece of the work, and its room on the stack."""

from dataclasses import dataclass
from typing import cast

from mlir_resize.builder.value import Type, Value
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.frame.sweep import Span
from resize_core.quantities import Q, Quantity, ceil_div, is_known, minimum

STACK_BYTES = 29 * 1024
"""IREE allows 32 KiB. The rest is for alignment, and for operands that repeat along a row."""
ALIGNMENT = 16
"""Rows on the stack are padded to a multiple of this many elements."""


def padded(length: Q) -> Q:
    return cast(Q, ceil_div(length, ALIGNMENT) * ALIGNMENT)


def unravel(number: Quantity, lengths: tuple[Quantity, ...]) -> list[Quantity]:
    digits = []
    for length in reversed(lengths):
        is_trivial = is_known(length) and length == 1
        digits.append(0 if is_trivial else number % length)
        number = number // length
    return digits[::-1]


def share(number: Quantity, count: Quantity, total: Quantity) -> tuple[Quantity, Quantity]:
    """The start and the stop of one of `count` nearly equal parts."""
    return number * total // count, (number + 1) * total // count


def piece(number: Quantity, size: Quantity, total: Quantity) -> Span:
    start = number * size
    divides = is_known(size, total) and total % size == 0
    return Span(start, start + size if divides else minimum(start + size, total))


@dataclass(frozen=True)
class Patch:
    """The part of each plane that a workgroup makes: a band of rows, and a tile of each row."""

    rows: Span
    outputs: Span
    most: tuple[int, int] = (0, 0)
    """A bound on the lengths of the two, where a patch has to fit the stack."""


class PatchBuffer:
    """One element on the stack for each element of a patch."""

    def __init__(self, element: Type, patch: Patch) -> None:
        self._pitch, self._patch = padded(patch.most[1]), patch
        self._buffer = Buffer.on_stack(patch.most[0] * self._pitch, element)

    def _place(self, row: Quantity, offset: Quantity) -> Quantity:
        return (row - self._patch.rows.start) * self._pitch - self._patch.outputs.start + offset

    def load(self, row: Quantity, offset: Quantity, lanes: int) -> Value:
        return self._buffer.load(self._place(row, offset), lanes)

    def store(self, row: Quantity, offset: Quantity, vector: Value) -> None:
        self._buffer.store(self._place(row, offset), vector)
