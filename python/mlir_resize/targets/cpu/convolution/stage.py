"""Copies what a tile reads into its planes, with the zeros of the padding around it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.tensors import Tensor, entry
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer, every, multiply_add
from mlir_resize.targets.cpu.convolution.schedule import (
    Schedule,
    Scratch,
    Tile,
    Tiling,
    dot,
    joint_table,
    strides,
)
from mlir_resize.targets.cpu.frame.source import Source
from mlir_resize.targets.cpu.frame.sweep import Span, clear, copy_transposed, sweep
from resize_core.convolutions import Convolution
from resize_core.phases import Combination
from resize_core.quantities import Quantity, all_of, clamp, is_known, minimum

Terms = Sequence[tuple[Quantity, Quantity]]
"""A `Combination` that may be known only at run time."""


@dataclass(frozen=True)
class Workspace:
    """What the three steps share."""

    convolution: Convolution
    schedule: Schedule
    tiling: Tiling
    layout: Scratch
    memory: Buffer


@contextmanager
def loops(counts: Sequence[Quantity]) -> Iterator[list[Quantity]]:
    with ExitStack() as stack:
        yield [stack.enter_context(loop(0, count)) for count in counts]


def combined(terms: Terms, load: Callable[[Quantity], Value]) -> Value:
    """The first factor of every combination is 1."""
    total = load(terms[0][0])
    for index, factor in terms[1:]:
        if is_known(factor) and factor in (1, -1):
            total = total + load(index) if factor == 1 else total - load(index)
        else:
            total = multiply_add(load(index), factor, total)
    return total


def terms_at(
    by_axis: Sequence[Sequence[Combination]], number: Quantity, distances: Sequence[Quantity]
) -> Terms:
    """One row of the `joint_table`, with the indices of each term as one distance in memory."""
    indices, factors = joint_table(by_axis)
    return [
        (
            sum(entry(indices[:, n, axis], number) * d for axis, d in enumerate(distances)),
            float(own[0]) if (own == own[0]).all() else Tensor.of(own)[(number,)],
        )
        for n, own in enumerate(factors.T)
    ]


def stage(space: Workspace, source: Source, tile: Tile) -> None:
    schedule, layout = space.schedule, space.layout

    def lengths(counts: Sequence[Quantity]) -> list[Quantity]:
        pairs = zip(counts, schedule.phases, strict=True)
        return [(n + (each.halo - 1)) * each.step + each.window for n, each in pairs]

    pitches, needed = strides(lengths(space.tiling.sizes)), lengths(tile.counts)
    with loop(0, schedule.inputs) as channel:
        plane = channel * layout.plane_pitch
        position = tile.image, tile.group * schedule.inputs + channel
        start = plane if schedule.keeps_input else layout.padded
        _pad(space, source, tile, position, space.memory.at(start), needed, pitches)
        if not schedule.keeps_input:
            _split(space, tile, space.memory.at(start), pitches, space.memory.at(plane))


def stage_pixels(space: Workspace, source: Source, tile: Tile) -> None:
    """Stages a 1×1 convolution's input whose channels lie side by side, as the rows of `source`."""
    schedule, lanes, pitch = space.schedule, space.schedule.lanes, space.layout.plane_pitch
    *tops, left = tile.starts
    with loops(tile.counts[:-1]) as places, loop(0, tile.counts[-1], lanes) as x:
        rows = [top + place for top, place in zip(tops, places, strict=True)]
        target = space.memory.at(dot(places, space.tiling.strides[:-1]) + x)
        # The lanes past the end of a row repeat its last pixel. The next row overwrites them.
        columns = [left + minimum(x + n, tile.counts[-1] - 1) for n in range(lanes)]
        loads = [source.row((tile.image, *rows, column)) for column in columns]
        with loop(0, schedule.inputs, lanes) as step:
            first = minimum(step, schedule.inputs - lanes)
            pixels = [load(tile.group * schedule.inputs + first, lanes) for load in loads]
            copy_transposed(pixels, target, first, pitch)


def _pad(
    space: Workspace,
    source: Source,
    tile: Tile,
    position: tuple[Quantity, ...],
    target: Buffer,
    lengths: Sequence[Quantity],
    pitches: Sequence[Quantity],
) -> None:
    """Zeros are stored in whole vectors. What they overrun is written after them."""
    schedule, (*heights, width) = space.schedule, space.convolution.in_shape[2:]
    *tops, left = (n * e.step + e.origin for n, e in zip(tile.starts, schedule.phases, strict=True))
    span = Span(clamp(left, 0, width), clamp(left + lengths[-1], 0, width))
    with loops(lengths[:-1]) as places:
        rows = [top + place for top, place in zip(tops, places, strict=True)]
        line = target.at(dot(places, pitches[:-1]))
        fill = partial(clear, line, schedule.lanes)

        def copy() -> None:
            fill(0, clamp(0 - left, 0, lengths[-1]))
            load = source.row((*position, *rows))
            sweep(span, schedule.lanes, load, line.at(0 - left).store, unroll=2)
            fill(clamp(width - left, 0, lengths[-1]), lengths[-1])

        inside = all_of(*(all_of(y >= 0, y < n) for y, n in zip(rows, heights, strict=True)))
        branch(inside, copy, partial(fill, 0, lengths[-1]))


def _split(
    space: Workspace, tile: Tile, padded: Buffer, pitches: Sequence[Quantity], planes: Buffer
) -> None:
    schedule, (*outer, last) = space.schedule, space.schedule.phases
    per_plane, lanes = schedule.inputs * space.layout.plane_pitch, schedule.lanes
    *heights, width = (n + each.halo for n, each in zip(tile.counts, schedule.phases, strict=True))
    with loop(0, math.prod(schedule.plane_counts[:-1])) as number:
        terms = terms_at([each.planes for each in outer], number, pitches[:-1])
        with loops(heights) as places, loop(0, width, lanes) as x:
            rows = [place * each.step for place, each in zip(places, outer, strict=True)]
            first = padded.at(dot(rows, pitches[:-1]) + x * last.step)
            target = planes.at(number * (len(last.planes) * per_plane))
            target = target.at(dot(places, space.tiling.strides[:-1]) + x)

            @cache
            def run(start: int) -> Value:
                return combined(terms, lambda at: first.load(at + start, lanes * last.step))

            @cache
            def inputs(offset: int) -> Value:
                return every(run(offset - offset % last.step), offset % last.step, last.step)

            for plane, combination in enumerate(last.planes):
                target.store(plane * per_plane, combined(combination, inputs))  # type: ignore[arg-type]
