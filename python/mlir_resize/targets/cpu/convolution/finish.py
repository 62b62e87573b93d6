"""Turns a tile's sums into rows of the output, and hands those to the ops behind them."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer, interleaved
from mlir_resize.targets.cpu.convolution.schedule import Tile, dot, strides
from mlir_resize.targets.cpu.convolution.stage import Terms, Workspace, combined, loops, terms_at
from mlir_resize.targets.cpu.frame.access import Position
from mlir_resize.targets.cpu.frame.sweep import Load, Span
from mlir_resize.targets.cpu.frame.tiles import unravel
from resize_core.quantities import Quantity, all_of, clamp


def finish(space: Workspace, tile: Tile, put: Callable[[Position, Span, Load], None]) -> None:
    """`put` takes a part of a row."""
    schedule, layout, convolution = space.schedule, space.layout, space.convolution
    (*outer, last), (*heights, width) = schedule.phases, convolution.out_shape[2:]
    periods = [len(each.outputs) for each in schedule.phases]
    *tops, left = (
        start * period - first
        for start, period, first in zip(tile.starts, periods, convolution.firsts, strict=True)
    )
    span = Span(clamp(left, 0, width), clamp(left + tile.counts[-1] * periods[-1], 0, width))
    per_product = schedule.outputs * layout.sum_pitch
    distances = [each * per_product for each in strides(schedule.product_counts)[:-1]]
    with loop(0, schedule.outputs) as channel, loop(0, math.prod(periods[:-1])) as number:
        terms = terms_at([each.outputs for each in outer], number, distances)
        phases = unravel(number, tuple(periods[:-1]))
        with loops(tile.counts[:-1]) as places:
            rows = [
                top + place * period + phase
                for top, place, period, phase in zip(tops, places, periods, phases, strict=False)
            ]
            first = layout.sums + channel * layout.sum_pitch
            sums = space.memory.at(first + dot(places, space.tiling.strides[:-1]))

            def row() -> None:
                position = tile.image, tile.group * schedule.outputs + channel, *rows
                if len(last.products) == 1:
                    put(position, span, partial(_across_rows, terms, sums.at(0 - left)))
                    return
                line = space.memory.at(layout.row)
                _interleave(space, tile.counts[-1], partial(_across_rows, terms, sums), line)
                put(position, span, line.at(0 - left).load)

            pairs = zip(rows, heights, strict=True)
            branch(all_of(*(all_of(y >= 0, y < height) for y, height in pairs)), row)


def _across_rows(terms: Terms, sums: Buffer, offset: Quantity, lanes: int) -> Value:
    return combined(terms, lambda at: sums.load(at + offset, lanes))


def _interleave(space: Workspace, count: Quantity, load: Load, line: Buffer) -> None:
    last, lanes = space.schedule.phases[-1], space.schedule.lanes
    per_product = space.schedule.outputs * space.layout.sum_pitch
    with loop(0, count, lanes) as x:
        product: Any = cache(lambda number: load(x + number * per_product, lanes))
        vectors = interleaved([combined(each, product) for each in last.outputs])
        for number, vector in enumerate(vectors):
            line.store(x * len(vectors) + number * lanes, vector)
