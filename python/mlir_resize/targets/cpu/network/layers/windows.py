"""Depthwise convolutions and max pools, which slide a window over each block alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.value import Value, index
from mlir_resize.builder.vectors import (
    Buffer,
    filled,
    multiply_add,
)
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.language.functions import FUNCTIONS
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.memory import (
    Finishing,
    Interval,
    Plane,
    Strip,
    in_tiles,
    mask_of,
)
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layer import Effort, Layer, Turn, channels_in
from mlir_resize.targets.cpu.network.layers.gather import (
    WindowAxis,
    inside,
)
from mlir_resize.targets.cpu.network.layers.weighted import (
    Weighted,
    add,
    check_window,
    numbers_of,
)
from mlir_resize.targets.cpu.network.maps import Map
from mlir_resize.targets.cpu.shared import Packing
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.quantities import (
    Quantity,
    clamp,
    maximum,
    select,
)


def take_depthwise(network: Network, node: Node, record: records.Convolution) -> bool:
    if not record.groups == record.in_channels == record.out_channels > 1:
        return False
    numbers_of(node, record)
    return add(network, node, network.blocked(record.input, node), record.taps, Depthwise)


def take_pool(network: Network, node: Node, pool: records.Pool) -> bool:
    amounts = () if isinstance(pool.pads, str) else pool.pads
    steps = pool.sizes, pool.dilations, pool.strides
    if not pool.takes_maximum or pool.rounds_up or node.outputs[1:]:
        raise MatchFailure("it averages, rounds its lengths up, or gives indices")
    if set(map(len, (*steps, amounts[2:]))) != {2} or min(map(min, steps)) < 1:
        raise MatchFailure("it leaves an option out")
    pads = zip(amounts[:2], amounts[2:], strict=True)
    check_window(
        taps := tuple(map(ConvolutionAxis, pool.sizes, pool.dilations, pads, pool.strides))
    )
    network.inside(pool.input)
    x = network.blocked(pool.input, node)
    if math.prod(pool.sizes) > costs.MOST_POOLED_AT_ONCE and min(pool.sizes) > 1:
        # The maximum of a window is that of the maxima of its rows.
        across, taps = (ConvolutionAxis(1), taps[1]), (taps[0], ConvolutionAxis(1))
        extent, checks = network.extents.convolved(x.extent, across)
        rows = MaxPool((network.piece(x, node),), Map(extent, x.blocks), across)
        x = network.add(Member(rows, node, x.checks + checks))
    extent, checks = network.extents.convolved(x.extent, taps)
    epilogue = network.epilogue(node.output, extent, sum(x.blocks), node.readers, is_weighted=False)
    layer = MaxPool((), Map(extent, x.blocks), taps)
    network.end(Member(layer, node, x.checks + checks, (node,)), x, epilogue)
    return True


class MaxPool(Layer):
    """Its pads are lower than any number."""

    EFFORT = Effort.WINDOW

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        _slide(turn, target, recipe, None)


class Depthwise(Weighted):
    EFFORT = Effort.WINDOW

    @property
    def form(self) -> str:
        return "depthwise"

    def pack(self, machine: Machine) -> Sequence[Packing]:
        taps = np.vstack([self.bias, self.weights.reshape(len(self.bias), -1).T * self.gain])
        return [
            Packing.of(taps[:, channels_in(self.result.blocks, machine.lanes())].swapaxes(0, 1))
        ]

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        _slide(turn, target, recipe, turn.weights[0])


@dataclass(frozen=True)
class Slider:
    lanes: int
    pixels: int
    columns: ConvolutionAxis
    takes_maximum: bool
    recipe: Recipe


def _slide(turn: Turn, target: Strip, recipe: Recipe, weights: Buffer | None) -> None:
    layer, pixels = turn.layer, costs.WINDOW_PIXELS[turn.machine.registers]
    slider = Slider(turn.lanes, pixels, layer.taps[1], weights is None, recipe)
    where = turn.plane(layer.source), target, turn.width, turn.band, layer.source.count
    rest = WindowAxis.of(layer.taps[0]), weights or turn.constants, turn.finishing(recipe)
    turn.call(slide, slider, *where, *rest)


def slide(
    slider: Slider,
    source: Plane,
    target: Strip,
    width: Quantity,
    band: Interval,
    blocks: Quantity,
    rows: WindowAxis,
    weights: Buffer,
    finishing: Finishing,
) -> None:
    """`weights` has, for each block, its bias and then its taps."""
    lanes, columns = slider.lanes, slider.columns
    (before, after), pad = columns.pads, filled(-math.inf if slider.takes_maximum else 0, lanes)
    line = source.width * lanes
    with loop(0, blocks) as block, loop(band.start, band.stop) as y:
        own = weights.at(block * (rows.count * columns.count + 1) * lanes)
        top, plane = y * rows.stride - rows.before, source.strip.block(block)
        taps = inside(top, rows.dilation, rows.count, source.height)
        first_row = maximum(top + taps.start * rows.dilation, 0) % source.ring
        start = (y - band.start) * width

        def tile(first: Quantity, pixels: int) -> None:
            left = first * columns.stride - before
            reach = (pixels - 1) * columns.stride + columns.reach
            # Only the outermost columns of a tile can lie in the pad.
            edges = {
                n: (
                    clamp(left + n, 0, source.width - 1) * lanes,
                    _is_inside(left + n, source, lanes),
                )
                for n in range(reach)
                if n < before or n >= reach - after
            }
            bias = pad if slider.takes_maximum else own.load(0, lanes)
            sums, row = [Variable(bias) for _ in range(pixels)], Variable(index(first_row))
            with loop(taps.start, taps.stop, carrying=[*sums, row]) as tap:
                inputs, factors = (
                    plane.at(row.value * line),
                    own.at((tap * columns.count + 1) * lanes),
                )
                middle, loaded = inputs.at(left * lanes), {}
                for n in range(reach):
                    if not (readers := _readers(n, pixels, columns)):
                        continue
                    if n in edges:
                        x = select(edges[n][1], inputs.load(edges[n][0], lanes), pad)
                    else:
                        x = middle.load(n * lanes, lanes)
                    for pixel, column in readers:
                        total = sums[pixel]
                        if slider.takes_maximum:
                            total.value = FUNCTIONS["max"](total.value, x)
                            continue
                        if column not in loaded:
                            loaded[column] = factors.load(column * lanes, lanes)
                        total.value = multiply_add(x, loaded[column], total.value)
                later = row.value + rows.dilation
                row.value = select(later >= source.ring, later - source.ring, later)
            store, place = finishing.storer(slider.recipe, target, block, lanes), start + first
            for pixel, total in enumerate(sums):
                store(total.value, place + pixel)

        in_tiles(width, slider.pixels, tile)


def _is_inside(x: Quantity, source: Plane, lanes: int) -> Value:
    return mask_of((x >= 0) & (x < source.width), lanes)


def _readers(place: int, pixels: int, columns: ConvolutionAxis) -> list[tuple[int, int]]:
    """The pixels of a tile that read one of its input columns, each with its tap."""
    found = (
        (divmod(place - n * columns.dilation, columns.stride), n) for n in range(columns.count)
    )
    return [(pixel, n) for (pixel, rest), n in found if not rest and 0 <= pixel < pixels]
