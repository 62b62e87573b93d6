"""Which axes a sampler's kernel takes for points and for channels, and how many of each at once."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mlir_resize.language.expressions import Expression, Sampled, Shape, View, leaves
from mlir_resize.language.region import Region
from mlir_resize.language.strides import digits, stride_of
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.access import REPEATING_BYTES, Addressing, RowAxes
from mlir_resize.targets.cpu.frame.endings import ending_of
from mlir_resize.targets.cpu.frame.tiles import STACK_BYTES
from mlir_resize.targets.cpu.machine import Machine
from resize_core.failure import MatchFailure
from resize_core.filters import LINEAR
from resize_core.quantities import Quantity, ceil_div, certainly, equal, is_int

_MAX_TAPS = 64


@dataclass(frozen=True)
class Channels:
    """The axis whose elements are the lanes."""

    axis: int
    lanes: int
    block: int
    """The number of channels that are sampled together."""
    copied: tuple[bool, ...]
    """Whether each term's block is first copied so that its channels lie side by side."""

    def __str__(self) -> str:
        return f"lanes of channels, {'copied' if any(self.copied) else 'in place'}"

    @staticmethod
    def of(
        axis: int, count: Quantity, copied: Sequence[bool], machine: Machine, most: int
    ) -> "Channels":
        if not is_int(count) or count < costs.FEWEST_CHANNEL_LANES:
            raise MatchFailure(
                f"it needs a static number of channels, from {costs.FEWEST_CHANNEL_LANES} on"
            )
        lanes = min(machine.lanes(), 1 << (count.bit_length() - 1))
        blocks = range(max(min(most, count) // lanes, 1) * lanes, 0, -lanes)
        # The last block overlaps the one before it.
        block = min(blocks, key=lambda each: ceil_div(count, each) * (each + lanes))
        return Channels(axis, lanes, block, tuple(copied))


@dataclass(frozen=True)
class Schedule:
    points: tuple[int, ...]
    """The axes along which a table runs."""
    chunk: int
    """The most points in it."""
    shared: tuple[int, ...]
    """The axes along which the positions stay the same."""
    channels: Channels | None

    def __str__(self) -> str:
        return str(self.channels or "lanes of points")

    def output_axes(self, rank: int) -> RowAxes:
        is_last = self.channels and self.channels.axis > self.points[-1]
        return along((self.channels.axis,) if self.channels and is_last else self.points, rank)


def along(row: Sequence[int], rank: int) -> RowAxes:
    return RowAxes(tuple((axis,) for axis in range(rank) if axis not in row), tuple(row))


def runs_through(expressions: Iterable[Expression], axis: int) -> bool:
    return any(view.axes[axis] for each in expressions for view in leaves(each, View))


def columns(term: Sampled) -> tuple[int, int]:
    """The offsets and the weights of one sample. Linear taps adjoin, and so need one offset."""
    taps: int = term.sampling.count ** len(term.lengths)
    return 1 if term.sampling.filter is LINEAR else taps, taps


def best_schedule(region: Region, terms: Sequence[Sampled], machine: Machine) -> Schedule:
    shape, rank = region.shape, len(region.shape)
    if any(columns(term)[1] > _MAX_TAPS for term in terms):
        raise MatchFailure(f"a point has over {_MAX_TAPS} taps")
    positions = [each for term in terms for each in term.by_point]
    long = [axis for axis in range(rank) if not certainly(equal(shape[axis], 1))]
    shared = tuple(axis for axis in long if not runs_through(positions, axis))
    moving = [axis for axis in long if runs_through((term.image for term in terms), axis)]
    channels = _channels(shape, terms, [a for a in shared if a in moving], moving, machine)
    if channels and channels.axis == long[-1]:
        rows: list[tuple[int, ...]] = [(a,) for a in range(channels.axis) if a not in moving]
    else:
        rows = [tuple(range(first, rank)) for first in range(max(moving, default=-1) + 1, rank)]
    rows = [row for row in rows if _is_stored_in_order(region, Schedule(row, 0, shared, channels))]
    if not rows:
        raise MatchFailure("its rows are neither points nor enough channels")

    def operands(row: tuple[int, ...]) -> list[Addressing]:
        axes = Schedule(row, 0, shared, channels).output_axes(rank)
        found = [Addressing(view, shape, axes) for view in leaves(region.body, View)]
        for term in terms:
            views = [view for each in term.by_point for view in leaves(each, View)]
            found += [Addressing(v, (*shape, term.points), along(row, rank + 1)) for v in views]
        return found

    def cost(row: tuple[int, ...]) -> float:
        length, lanes = _typical(math.prod(shape[axis] for axis in row)), machine.lanes()
        per_vector = costs.POINTS + sum(each.cost for each in operands(row))
        return (ceil_div(length, lanes) * per_vector + costs.CHUNK_START) / length

    row = min(rows, key=cost)
    stack = STACK_BYTES - REPEATING_BYTES * sum(each.kind == "repeating" for each in operands(row))
    words = sum(term.points * sum(columns(term)) for term in terms)
    if channels and channels.axis < row[-1]:
        words += 2 * channels.block * len(terms)
    chunk = min((stack - 256 * len(terms)) // (4 * words), costs.MOST_POINTS) // 16 * 16
    if chunk < 16:
        raise MatchFailure("the taps of its points do not fit a workgroup's stack")
    return Schedule(row, chunk, shared, channels)


def _typical(length: Quantity) -> int:
    return length if is_int(length) else costs.TYPICAL_POINTS


def _is_stored_in_order(region: Region, schedule: Schedule) -> bool:
    rank, ending = len(region.shape), ending_of(region)
    axes = schedule.output_axes(rank)
    try:
        ending.check(axes)
    except MatchFailure:
        return False
    return region.ending is None or axes.row[-1] == rank - 1


def _channels(
    shape: Shape,
    terms: Sequence[Sampled],
    axes: Sequence[int],
    moving: Sequence[int],
    machine: Machine,
) -> Channels | None:
    if not axes:
        return None
    axis = max(axes, key=lambda each: _typical(shape[each]))
    if any(len(digits(term.image, axis, shape[axis])) > 1 for term in terms):
        return None
    copied = [not certainly(equal(stride_of(t.image, axis, shape[axis]), 1)) for t in terms]
    points = math.prod(length for each, length in enumerate(shape) if each not in moving)
    samples = points * sum(term.points for term in terms)
    pixels = sum(math.prod(t.lengths) for t, copies in zip(terms, copied, strict=True) if copies)
    if certainly(samples < pixels * costs.SAMPLES_PER_COPIED_PIXEL):
        return None
    if any(copied) and not certainly(shape[axis] >= costs.FEWEST_COPIED_CHANNELS):
        return None
    most = costs.COPIED_BLOCK if any(copied) else costs.BLOCK_VECTORS * machine.lanes()
    if not certainly(shape[axis] >= costs.FEWEST_CHANNEL_LANES):
        return None
    return Channels.of(axis, shape[axis], copied, machine, most)
