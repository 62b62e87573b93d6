"""The routines that multiply by no weights: copies, transposes, means, labels and epilogues."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlir_resize.builder.control import Variable, branch, loop
from mlir_resize.builder.value import Value, coerce, constant, index, int_type, vector_type
from mlir_resize.builder.vectors import Buffer, every, filled, from_lanes, interleaved, lane
from mlir_resize.language.functions import wins
from mlir_resize.targets.cpu.frame.sums import total
from mlir_resize.targets.cpu.frame.sweep import Span, clear, copy_transposed, sweep
from mlir_resize.targets.cpu.network.layers import Formula
from mlir_resize.targets.cpu.network.routines.memory import Operands, Plane, Range, Strip, mask_of
from mlir_resize.targets.cpu.network.routines.windows import Taps, inside
from resize_core.quantities import Quantity, cast, ceil_div, maximum, minimum, select


@dataclass(frozen=True)
class Windows:
    rows: Taps
    columns: Taps
    band: Range
    width: Quantity
    """The rows and the width of the result."""


def gather(
    lanes: int,
    source: Plane,
    target: Strip,
    windows: Windows,
    blocks: Quantity,
    blocks_per_tap: Quantity,
    doublings: tuple[Quantity, Quantity],
) -> None:
    rows, columns, band, width = windows.rows, windows.columns, windows.band, windows.width
    zeros, (down, across) = filled(0, lanes), map(index, doublings)
    with loop(0, blocks) as block, loop(band.start, band.stop) as y, loop(0, rows.count) as row:
        top = y * rows.stride - rows.before + row * rows.dilation
        is_inside = (top >= 0) & (top < index(source.height) << down)
        inputs = source.row(index(maximum(top, 0)) >> down, lanes).block(block)
        with loop(0, columns.count) as column:
            left = column * columns.dilation - columns.before
            span = inside(
                left, columns.stride, width, select(is_inside, index(source.width) << across, 0)
            )
            output = target.block((row * columns.count + column) * blocks_per_tap + block)
            output = output.at((y - band.start) * width * lanes)
            for start, stop in ((0, span.start), (span.stop, width)):
                with loop(start, stop) as x:
                    output.store(x * lanes, zeros)
            with loop(span.start, span.stop) as x:
                place = index(left + x * columns.stride) >> across
                output.store(x * lanes, inputs.load(place * lanes, lanes))


def gather_planes(
    variant: tuple[int, int],
    source: Plane,
    target: Strip,
    windows: Windows,
    channels: Quantity,
    line: Buffer,
) -> None:
    """The variant is the lanes and the stride. A row overruns into the next, which comes later."""
    (lanes, stride), rows, columns, band = variant, windows.rows, windows.columns, windows.band
    fill, end = partial(clear, line, lanes), columns.before + source.width
    length = windows.width * stride + columns.count * columns.dilation
    with loop(0, channels) as channel, loop(band.start, band.stop) as y, loop(0, rows.count) as row:
        top = y * rows.stride - rows.before + row * rows.dilation

        def copy() -> None:
            fill(0, columns.before)
            inputs = source.row(top, 1).block(channel)
            sweep(
                Span(0, source.width), lanes, inputs.load, line.at(columns.before).store, unroll=1
            )
            fill(end, length)

        branch((top >= 0) & (top < source.height), copy, lambda: fill(0, length))
        with loop(0, columns.count) as column:
            output = target.block((row * columns.count + column) * channels + channel)
            output = output.at((y - band.start) * windows.width)
            with loop(0, windows.width, lanes) as x:
                run = line.load(x * stride + column * columns.dilation, lanes * stride)
                output.store(x, every(run, 0, stride))


def transpose(
    variant: tuple[int, bool],
    blocked: Strip,
    planar: Strip,
    count: Quantity,
    blocks: Range,
    channels: Quantity,
) -> None:
    """The variant is the lanes, and whether the planar map is the target."""
    lanes, to_planes = variant
    with loop(blocks.start, blocks.stop) as block:
        pixels, first = blocked.block(block), block * lanes

        def squares() -> None:
            # A lane past the last channel stands for that channel, which is stored after it.
            planes = [planar.block(minimum(first + n, channels - 1)) for n in range(lanes)]
            with loop(0, count, lanes) as step:
                square = pixels.at((x := minimum(step, count - lanes)) * lanes)
                if to_planes:
                    rows = interleaved([square.load(n * lanes, lanes) for n in range(lanes)])
                    for plane, vector in reversed(list(zip(planes, rows, strict=True))):
                        plane.store(x, vector)
                else:
                    copy_transposed([each.load(x, lanes) for each in planes], square, 0, lanes)

        def singly() -> None:
            with loop(0, count) as x, loop(0, minimum(channels - first, lanes)) as n:
                ends = pixels.at(x * lanes + n), planar.block(first + n).at(x)
                ends[to_planes].store(0, ends[not to_planes].load(0, 1))

        branch(count >= lanes, squares, singly)


def finish(
    variant: tuple[int, Formula],
    source: Strip,
    target: Strip,
    count: Quantity,
    blocks: Range,
    operands: Operands,
) -> None:
    lanes, formula = variant
    with loop(blocks.start, blocks.stop) as block:
        function = operands.finisher(formula, block, lanes)
        inputs, output = source.block(block), target.block(block)
        with loop(0, count * lanes, lanes) as offset:
            output.store(offset, function(inputs.load(offset, lanes), offset))


def average(lanes: int, source: Plane, target: Strip, blocks: Range) -> None:
    with loop(blocks.start, blocks.stop) as block:

        def of_a_row(y: Quantity, block: Quantity = block) -> Value:
            inputs = source.row(y, lanes).block(block)
            return total(source.width, lambda x: inputs.load(x * lanes, lanes), lanes)

        sums = total(source.height, of_a_row, lanes)
        target.block(block).store(0, sums / cast(source.height * source.width, np.float32))


def label(
    variant: tuple[int, str, bool],
    source: Strip,
    target: Strip,
    count: Quantity,
    channels: Quantity,
) -> None:
    """The variant is the lanes, and the rule of `wins`."""
    lanes, beats, nan_wins = variant
    with loop(0, count, lanes) as first:
        places = [minimum(first + n, count - 1) * lanes for n in range(lanes)]
        best = Variable(from_lanes([source.memory.scalar(each) for each in places]))
        winner = Variable(constant(0, vector_type(lanes, int_type(32))))
        with loop(0, ceil_div(channels, lanes), carrying=[best, winner]) as block:
            square = [source.block(block).load(each, lanes) for each in places]
            for n, scores in enumerate(interleaved(square)):
                channel = block * lanes + n
                leads = wins(scores, best.value, beats, nan_wins) & mask_of(
                    channel < channels, lanes
                )
                best.value = select(leads, scores, best.value)
                winner.value = select(leads, coerce(channel, winner.value.type), winner.value)
        labels = winner.value.convert("arith.extui", int_type(64))

        def singly() -> None:
            with loop(0, count - first) as n:
                target.memory.store_scalar(first + n, lane(labels, n))

        branch(first + lanes <= count, lambda: target.memory.store(first, labels), singly)
