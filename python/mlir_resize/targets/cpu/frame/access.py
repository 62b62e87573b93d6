"""Finds the elements of a `View` in memory, and loads a row of them in the cheapest way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from mlir_resize.builder.control import loop
from mlir_resize.builder.value import Value, int_type
from mlir_resize.builder.vectors import Buffer, bitcast, from_lanes, joined, shuffle
from mlir_resize.language.expressions import Shape, View
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.tiles import unravel
from resize_core.quantities import Quantity, certainly, equal, is_int, known

Position: TypeAlias = tuple[Quantity, ...]
"""A row, by an index for each group of outer axes."""
Kind: TypeAlias = Literal["broadcast", "contiguous", "strided", "repeating", "planar", "gather"]

_MAX_VECTOR = 256
REPEATING_BYTES = 4 * _MAX_VECTOR + 128
"""The stack that one operand may take."""


@dataclass(frozen=True)
class RowAxes:
    """How a kernel walks a tensor."""

    outer: tuple[tuple[int, ...], ...]
    """The axes that each index of a `Position` runs through."""
    row: tuple[int, ...]
    """The axes that run along a row."""


@dataclass(frozen=True)
class _Digit:
    """An index that counts to `length` in steps of one dimension, or of none."""

    length: Quantity
    dimension: int | None


class Addressing:
    """Works alike on planned lengths and on those inside a kernel."""

    def __init__(self, view: View, shape: Shape, axes: RowAxes) -> None:
        """`shape` is that of the axes of `view`, on its own side of the producer."""
        self._view, self._shape = view, shape
        self._outer = list(map(self._digits, axes.outer))
        self._row = self._digits(axes.row)

    def _digits(self, axes: Sequence[int]) -> list[_Digit]:
        view, digits = self._view, list[_Digit]()
        for axis in axes:
            run: Sequence[int | None] = view.axes[axis] or [None]
            for d in run if not certainly(equal(self._shape[axis], 1)) else ():
                length = self._shape[axis] if d is None or len(run) == 1 else view.shape[d]
                if digits and self._adjoin(digits[-1].dimension, d):
                    outer = digits.pop()
                    digits.append(_Digit(outer.length * length, d))
                else:
                    digits.append(_Digit(length, d))
        return digits

    def _adjoin(self, outer: int | None, inner: int | None) -> bool:
        if outer is None or inner is None:
            return outer is inner
        between = self._view.shape[outer + 1 : inner]
        is_next = outer < inner and all(certainly(equal(length, 1)) for length in between)
        if strides := self._view.strides:
            is_next = certainly(equal(strides[outer], strides[inner] * self._view.shape[inner]))
        return is_next and inner not in dict(self._view.starts)

    def _stride(self, dimension: int | None) -> Quantity:
        return 0 if dimension is None else self._view.stride(dimension)

    def _offset(self, digits: Sequence[_Digit], index: Quantity) -> Quantity:
        places = unravel(index, tuple(digit.length for digit in digits[1:]))
        places = [index // math.prod(digit.length for digit in digits[1:]), *places]
        pairs = zip(places, digits, strict=False)
        return sum(
            place * self._stride(d.dimension) for place, d in pairs if d.dimension is not None
        )

    def start(self, position: Position) -> Quantity:
        return self._view.origin + sum(map(self._offset, self._outer, position))

    def along(self, offset: Quantity) -> Quantity:
        return self._offset(self._row, offset)

    @property
    def row_stride(self) -> Quantity:
        return self._stride(self._outer[-1][-1].dimension) if self._outer[-1] else 0

    @property
    def kind(self) -> Kind:
        strides = [self._stride(digit.dimension) for digit in self._row]
        lead = strides[0] if strides and is_int(strides[0]) else None
        if len(strides) < 2:
            if not strides or lead in (0, 1):
                return "broadcast" if lead == 0 else "contiguous"
            is_near = lead is not None and lead <= costs.WIDEST_SHUFFLED_STRIDE
            return "strided" if is_near else "gather"
        if len(strides) > 2 or not certainly(self._row[1].length < 8):
            return "gather"
        if lead == 0 and all(d.dimension is None for digits in self._outer for d in digits):
            return "repeating"
        return "planar" if lead == 1 else "gather"

    @property
    def cost(self) -> float:
        """The cost of a vector that may start inside a pixel. A planar operand then gathers."""
        return costs.LOADS["gather" if self.kind == "planar" else self.kind]

    @property
    def period(self) -> int:
        """The elements of a pixel, where those do not lie side by side in memory."""
        return known(self._row[1].length) if self.kind in ("planar", "repeating") else 1


class Access(Addressing):
    def __init__(
        self, view: View, shape: Shape, axes: RowAxes, buffer: Buffer, repeats: bool = True
    ) -> None:
        """An access without `repeats` takes no stack, and its `buffer` stays the tensor's own."""
        super().__init__(view, shape, axes)
        self.buffer = buffer
        self._kind = "gather" if self.kind == "repeating" and not repeats else self.kind
        if self._kind == "repeating":
            # An operand such as a mean for each colour is written out once, and loaded as a row.
            length, start = _MAX_VECTOR + self.period, self.start((0,) * len(self._outer))
            self.buffer = Buffer.on_stack(length, buffer.memory.element)
            with loop(0, length) as place:
                self.buffer.store(place, buffer.load(start + self.along(place), 1))

    def load(self, position: Position, offset: Quantity, lanes: int, whole_pixels: bool) -> Value:
        """`whole_pixels` promises that `offset` and `lanes` are multiples of `period`."""
        buffer, kind, period = self.buffer, self._kind, self.period
        if kind == "repeating":
            return buffer.load(offset % period, lanes)
        start = self.start(position)
        if kind == "broadcast":
            one = buffer.load(start, 1)
            return shuffle(one, one, [0] * lanes)
        if kind == "contiguous" or lanes == 1:
            return buffer.load(start + self.along(offset), lanes)
        if kind == "strided":
            return self._strided(start + self.along(offset), known(self.along(1)), lanes)
        if kind == "planar" and whole_pixels:
            count, first = lanes // period, start + offset // period
            planes = [buffer.load(first + self.along(n), count) for n in range(period)]
            both = joined(planes + planes[:1] * ((1 << (period - 1).bit_length()) - period))
            return shuffle(both, both, [n % period * count + n // period for n in range(lanes)])
        return from_lanes([buffer.scalar(start + self.along(offset + n)) for n in range(lanes)])

    def _strided(self, first: Quantity, stride: int, lanes: int) -> Value:
        """Two loads, of which the second ends on the last element, so that none passes it."""
        if lanes > 8 and lanes % 2 == 0:
            half = lanes // 2
            return joined([self._strided(first + n * stride, stride, half) for n in (0, half)])
        span = (lanes - 1) * stride + 1
        size = 1 << (span.bit_length() - 1)
        low, high = (self.buffer.load(first + at, size) for at in (0, span - size))
        places = [n * stride for n in range(lanes)]
        places = [p if p < span // 2 else p + 2 * size - span for p in places]
        if low.element.width > 8:
            return shuffle(low, high, places)
        # Bytes are spread over the lanes that they will be widened to. A shuffle to half a register
        # would become SSE4a's insertq, which stalls between AVX instructions.
        spread = shuffle(low, high, [place for place in places for _ in range(4)])
        return bitcast(spread, int_type(32)).convert("arith.trunci", low.element)

    def store(
        self, position: Position, offset: Quantity, vector: Value, ahead: Quantity | None
    ) -> None:
        """Stores into a contiguous row, and fetches the cache lines `ahead` elements further."""
        at = self.start(position) + offset
        if ahead is not None:
            self.buffer.prefetch(at + ahead, vector.lanes or 1, to_write=True)
        self.buffer.store(at, vector)

    def prefetch(self, position: Position, offset: Quantity, lanes: int, ahead: Quantity) -> None:
        if self._kind in ("contiguous", "strided"):
            first = self.start(position) + self.along(offset) + ahead
            self.buffer.prefetch(first, max(known(self.along(lanes)), 1), to_write=False)
