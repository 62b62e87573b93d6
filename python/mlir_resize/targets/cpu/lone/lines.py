"""The lines of a tensor along which a norm or a softmax works, a vector at a time.

Along the last axes a vector is a part of one line. Along any other, each lane is a line of its own.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mlir_resize.builder.control import Variable, branch, loop
from mlir_resize.builder.value import (
    Value,
    coerce,
    float_type,
    int_type,
    vector_constant,
    vector_type,
)
from mlir_resize.builder.vectors import Buffer, filled, joined, part, reduced
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.sums import total
from mlir_resize.targets.cpu.frame.tiles import share
from mlir_resize.targets.cpu.memory import Spot
from resize_core.quantities import Quantity, ceil_div, is_int, maximum, select


@dataclass(frozen=True)
class Line(ABC):
    number: Quantity
    first: Quantity
    length: Quantity
    lanes: int

    @abstractmethod
    def sums(self, terms: Callable[[Spot], Sequence[Value]], count: int) -> list[Value]:
        """So many sums along the line, each in the lanes that it is for."""

    @abstractmethod
    def largest(self, memory: Buffer) -> Value:
        """A NaN passes it by."""

    @abstractmethod
    def each(self, body: Callable[[Spot], None]) -> None: ...

    def _parts(self, whole: Value, count: int) -> list[Value]:
        return [part(whole, n * self.lanes, self.lanes) for n in range(count)]


class Row(Line):
    def sums(self, terms: Callable[[Spot], Sequence[Value]], count: int) -> list[Value]:
        lanes, whole = self.lanes, self.length // self.lanes
        found = total(whole, lambda n: joined(terms(self._spot(n * lanes))), count * lanes)
        parts = self._parts(found, count)
        if rest := self._rest:
            parts = [x + self._only(rest, y, 0) for x, y in zip(parts, terms(rest), strict=True)]
        return [coerce(reduced("add", each), each.type) for each in parts]

    def largest(self, memory: Buffer) -> Value:
        best = Variable(filled(-math.inf, self.lanes))
        with loop(0, self.length - self.length % self.lanes, self.lanes, [best]) as place:
            best.value = maximum(self._spot(place).load(memory), best.value)
        if rest := self._rest:
            best.value = maximum(self._only(rest, rest.load(memory), -math.inf), best.value)
        return coerce(reduced("maxnumf", best.value), best.value.type)

    def each(self, body: Callable[[Spot], None]) -> None:
        with loop(0, self.length - self.length % self.lanes, self.lanes) as place:
            body(self._spot(place))
        if rest := self._rest:
            body(rest)

    def _spot(self, place: Quantity, count: Quantity | None = None) -> Spot:
        return Spot(self.first + place, place, self.lanes, count)

    @property
    def _rest(self) -> Spot | None:
        count = self.length % self.lanes
        return None if is_int(count) and not count else self._spot(self.length - count, count)

    def _only(self, rest: Spot, x: Value, otherwise: float) -> Value:
        numbers = vector_constant(np.arange(self.lanes), int_type(32))
        return select(numbers < (0 if rest.count is None else rest.count), x, otherwise)


@dataclass(frozen=True)
class Columns(Line):
    pitch: Quantity
    count: Quantity | None

    def sums(self, terms: Callable[[Spot], Sequence[Value]], count: int) -> list[Value]:
        found = total(self.length, lambda n: joined(terms(self._spot(n))), count * self.lanes)
        return self._parts(found, count)

    def largest(self, memory: Buffer) -> Value:
        best = Variable(filled(-math.inf, self.lanes))
        with loop(0, self.length, carrying=[best]) as place:
            best.value = maximum(self._spot(place).load(memory), best.value)
        return best.value

    def each(self, body: Callable[[Spot], None]) -> None:
        with loop(0, self.length) as place:
            body(self._spot(place))

    def _spot(self, place: Quantity) -> Spot:
        return Spot(self.first + place * self.pitch, place, self.lanes, self.count)


@dataclass(frozen=True)
class Walk:
    """What a routine's code has to know of the lines."""

    lanes: int
    is_last: bool
    length: int | None
    """The length of a line, where that is static and short."""


@dataclass(frozen=True)
class Lines:
    """A tensor as [outer, length, inner], and one workgroup's part in it."""

    outer: Quantity
    length: Quantity
    inner: Quantity
    number: Quantity = 0
    workgroups: Quantity = 1

    @staticmethod
    def of(shape: Sequence[Quantity], axes: range) -> "Lines":
        parts = shape[: axes.start], shape[axes.start : axes.stop], shape[axes.stop :]
        return Lines(*map(math.prod, parts))

    def kind(self, lanes: int) -> Walk:
        short = self.length if is_int(self.length) and self.length <= costs.SHORT_LINE else None
        return Walk(lanes, is_int(self.inner) and self.inner == 1, short)

    def each(self, walk: Walk, body: Callable[[Line], None]) -> None:
        lanes, length = walk.lanes, walk.length or self.length
        across = 1 if walk.is_last else ceil_div(self.inner, lanes)
        with loop(*share(self.number, self.workgroups, self.outer * across)) as number:
            if walk.is_last:
                body(Row(number, number * length, length, lanes))
                return
            outer, column = number // across, number % across * lanes
            line = outer, outer * length * self.inner + column, length, lanes, self.inner
            left = self.inner - column
            branch(
                left >= lanes,
                lambda: body(Columns(*line, None)),
                lambda: body(Columns(*line, left)),
            )


def in_all_lanes(x: Quantity, lanes: int) -> Value:
    return coerce(x, vector_type(lanes, float_type()))
