"""How a convolution is cut into tiles, and where the values of one tile lie.

A tile's positions are numbered row after row, halo included. A tap is then one distance for the
whole tile, and the loop that multiplies never sees the end of a row, however narrow the map is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.tiles import ALIGNMENT, padded, unravel
from resize_core.convolutions import Convolution
from resize_core.phases import Combination, Phases
from resize_core.quantities import Quantity, ceil_div, clamp, is_int, maximum, minimum, select
from resize_core.tables import Array


@dataclass(frozen=True)
class Bundle:
    """Products that read the same planes at the same shifts, and so are one matrix product."""

    reads: tuple[tuple[tuple[int, int], ...], ...]
    """The plane and the shift of each tap, on each axis."""
    products: tuple[tuple[int, ...], ...]
    """The number of each product, on each axis."""


@dataclass(frozen=True)
class Schedule:
    phases: tuple[Phases, ...]
    inputs: int
    outputs: int
    lanes: int
    block: int
    vectors: int
    """The microkernel keeps sums for `block` output channels by `vectors` vectors of positions."""
    positions: int
    """The rough number of positions in a tile."""

    @property
    def is_winograd(self) -> bool:
        return any(len(plane) > 1 for each in self.phases for plane in each.planes)

    def __str__(self) -> str:
        phases = math.prod(len(each.outputs) for each in self.phases)
        form = "Winograd" if self.is_winograd else "direct"
        return f"{form}, {phases} phase{'s' * (phases > 1)}, {self.block}×{self.vectors} sums"

    @cached_property
    def bundles(self) -> list[Bundle]:
        by_axis = []
        for each in self.phases:
            alike: dict[tuple[tuple[int, int], ...], list[int]] = {}
            for number, one in enumerate(each.products):
                alike.setdefault(one.reads, []).append(number)
            by_axis.append(alike.items())
        return [
            Bundle(*(tuple(product(*part)) for part in zip(*picked, strict=True)))
            for picked in product(*by_axis)
        ]

    def blocks(self, bundle: Bundle) -> int:
        """How many blocks the bundle's output channels fill."""
        return ceil_div(len(bundle.products) * self.outputs, self.block)

    @property
    def plane_counts(self) -> tuple[int, ...]:
        return tuple(len(each.planes) for each in self.phases)

    @property
    def product_counts(self) -> tuple[int, ...]:
        return tuple(len(each.products) for each in self.phases)

    @property
    def keeps_input(self) -> bool:
        return all(each.keeps_input for each in self.phases)

    @property
    def widest(self) -> int:
        """The most positions in a row of a tile."""
        halo = self.phases[-2].halo if len(self.phases) > 1 else 0
        return max(self.positions // max(costs.ROWS_PER_HALO * halo, 1), 4 * self.lanes)


def strides(lengths: Sequence[Quantity]) -> list[Quantity]:
    return [math.prod(lengths[axis + 1 :]) for axis in range(len(lengths))]


def dot(indices: Sequence[Quantity], factors: Sequence[Quantity]) -> Quantity:
    return sum(index * factor for index, factor in zip(indices, factors, strict=True))


def joint_table(by_axis: Sequence[Sequence[Combination]]) -> tuple[Array, Array]:
    """The terms' indices and their factors, for each choice of one combination on each axis."""
    joint = [list(product(*picked)) for picked in product(*by_axis)]
    indices = np.zeros((len(joint), max(map(len, joint)), len(by_axis)), np.int64)
    factors = np.zeros(indices.shape[:2], np.float32)
    for number, terms in enumerate(joint):
        # A spare term repeats the first. Its factor of zero then brings in no foreign NaN.
        indices[number] = [index for index, _ in terms[0]]
        indices[number, : len(terms)] = [[index for index, _ in term] for term in terms]
        factors[number, : len(terms)] = [math.prod(f for _, f in term) for term in terms]
    return indices, factors


@dataclass(frozen=True)
class Tile:
    image: Quantity
    group: Quantity
    starts: list[Quantity]
    counts: list[Quantity]
    """The number of the tile's positions on each axis."""


class Tiling:
    """Works alike on planned lengths and on those inside a kernel."""

    def __init__(self, schedule: Schedule, convolution: Convolution) -> None:
        self._schedule, self._convolution = schedule, convolution
        self._firsts: list[Quantity] = []
        self.totals: list[Quantity] = []
        for phases, first, length in zip(
            schedule.phases, convolution.firsts, convolution.out_shape[2:], strict=True
        ):
            self._firsts.append(first // len(phases.outputs))
            self.totals.append(ceil_div(first + length, len(phases.outputs)) - self._firsts[-1])
        self.sizes = self._sizes()
        self.counts = [ceil_div(*each) for each in zip(self.totals, self.sizes, strict=True)]
        self.extents = [n + each.halo for n, each in zip(self.sizes, schedule.phases, strict=True)]
        self.strides = strides(self.extents)
        """The distance between neighbouring positions of a plane, on each axis."""

    def _sizes(self) -> list[Quantity]:
        """Tiles of equal size, and an even number of them, keep two threads equally busy."""

        def shared(total: Quantity, most: Quantity, is_even: bool) -> Quantity:
            count = maximum(ceil_div(total, most), 1)
            count = select(count > 1, count + count % 2, count) if is_even else count
            return maximum(ceil_div(total, count), 1)

        schedule, (*outer, row) = self._schedule, self.totals
        width = shared(row, schedule.widest, not outer)
        if not outer:
            return [width]
        most = clamp(
            schedule.positions // (width + schedule.phases[-1].halo), 1, schedule.positions
        )
        return [*[1] * (len(outer) - 1), shared(outer[-1], most, True), width]

    @property
    def parallel(self) -> list[Quantity]:
        """The numbers of images, of groups, and of tiles in each."""
        return [self._convolution.in_shape[0], self._convolution.groups, math.prod(self.counts)]

    def tile(self, number: Quantity) -> Tile:
        lengths = (self._convolution.groups, *self.counts)
        group, *places = unravel(number, lengths)
        tile = Tile(number // math.prod(lengths), group, [], [])
        for place, first, size, total in zip(
            places, self._firsts, self.sizes, self.totals, strict=True
        ):
            divides = is_int(size) and is_int(total) and total % size == 0
            tile.starts.append(first + place * size)
            tile.counts.append(size if divides else minimum(size, total - place * size))
        return tile

    def span(self, counts: Sequence[Quantity]) -> Quantity:
        """The distance from the first position of a tile to just past its last."""
        return dot([count - 1 for count in counts], self.strides) + 1


@dataclass(frozen=True)
class Scratch:
    """A workgroup's memory, in floats. It is the same for every length that the run may bring."""

    plane_pitch: int
    """The distance from one input channel to the next, and on into the next plane."""
    sum_pitch: int
    """The distance from one output channel to the next, and on into the next product."""
    sums: int
    padded: int
    """One channel of the input, on its way into the planes."""
    row: int
    """One row of the output, once its phases are interleaved."""
    size: int

    @staticmethod
    def of(schedule: Schedule, tiling: Tiling) -> "Scratch":
        *outer, last = schedule.phases
        if is_int(whole := math.prod(tiling.extents)):
            plane, span = whole, int(tiling.span(tiling.sizes))  # type: ignore[call-overload]
        else:
            width = schedule.widest + last.halo
            span = max(schedule.positions, width) if outer else width
            plane = span + (outer[-1].halo * width if outer else 0)
            plane *= math.prod(each.halo + 1 for each in outer[:-1])
        # A vector may run past the end of any of these.
        slack = max(last.step, len(last.outputs)) * 2 * ALIGNMENT
        plane_pitch, sum_pitch = _odd_lines(plane + schedule.lanes), _odd_lines(span)
        sums = math.prod(schedule.plane_counts) * schedule.inputs * plane_pitch + slack
        # The rows that only fill up a block all go to one spare row.
        stop = sums + (math.prod(schedule.product_counts) * schedule.outputs + 1) * sum_pitch
        spread = math.prod(max(each.step, each.window) for each in schedule.phases)
        row = stop + padded(0 if schedule.keeps_input else plane * spread + slack)
        size = row + padded(schedule.widest * len(last.outputs) + slack)
        return Scratch(plane_pitch, sum_pitch, sums, stop, row, size)


def _odd_lines(length: int) -> int:
    """Rows that are an odd number of cache lines apart fall into different sets of the cache."""
    return (ceil_div(length, ALIGNMENT) | 1) * ALIGNMENT
