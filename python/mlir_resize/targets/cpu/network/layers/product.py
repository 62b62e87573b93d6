"""A convolution as a matrix product, in which a network spends most of its time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlir_resize.builder.control import loop
from mlir_resize.builder.vectors import (
    Buffer,
)
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.graph.walks import leads_to
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.memory import (
    Finishing,
    Interval,
    Strip,
    in_tiles,
)
from mlir_resize.targets.cpu.microkernel import Microkernel
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layer import Effort, Layer, Turn, channels_in
from mlir_resize.targets.cpu.network.layers.gather import (
    Gather,
    PlanarGather,
)
from mlir_resize.targets.cpu.network.layers.weighted import (
    Taps,
    Weighted,
    add,
    numbers_of,
)
from mlir_resize.targets.cpu.network.maps import POINTWISE, Map, Placement, blocks_of
from mlir_resize.targets.cpu.shared import Packing
from resize_core.failure import MatchFailure
from resize_core.quantities import (
    Quantity,
    cast,
    ceil_div,
    is_int,
)
from resize_core.tables import Array


def source_of(network: Network, node: Node, record: records.Convolution) -> Placement:
    """The input of a dense convolution. A stem reads the planes of its few channels as they are."""
    weights, _ = numbers_of(node, record)
    is_thin = 2 * record.out_channels < network.lanes and weights[0, 0].size > 1
    is_thin = is_thin and not leads_to(node, records.Extremum)
    # The kernel for one convolution shuffles as it stores, and leaves no lanes idle.
    if is_thin or leads_to(node, records.Shuffle):
        raise MatchFailure("a kernel of its own does better")
    if (x := network.placements.get(record.input)) is None:
        is_stem = record.in_channels < network.lanes
        x = network.planar(record.input) if is_stem else network.blocked(record.input, node)
    if sum(x.blocks) != record.in_channels:
        raise MatchFailure("its input has the wrong number of channels")
    return x


def take(network: Network, node: Node, record: records.Convolution) -> bool:
    x = network.reals(source_of(network, node, record), node)
    return add(network, node, windows_of(network, node, x, record.taps), POINTWISE, MatrixProduct)


def windows_of(network: Network, node: Node, x: Placement, taps: Taps, pad: int = 0) -> Placement:
    """A map that has the whole window at each pixel. `pad` is each byte outside the image."""
    if all(each.is_pointwise for each in taps):
        return x
    extent, checks = network.extents.convolved(x.extent, taps)
    count, first = taps[0].count * taps[1].count, x.pieces[0].map
    layer: Layer = Gather(x.pieces, Map(extent, x.blocks * count, depth=first.depth), taps, pad=pad)
    if first.is_planar:
        blocks = blocks_of(first.channels * count, network.lanes)
        layer = PlanarGather(x.pieces, Map(extent, blocks, is_planar=True), taps, pad=pad)
    return network.add(Member(layer, node, x.checks + checks))


class MatrixProduct(Weighted):
    """A 1×1 convolution. Any other becomes one after a gather of its taps."""

    EFFORT, SPLITS_BY_CHANNELS = Effort.PRODUCT, True

    @property
    def form(self) -> str:
        return "direct"

    @property
    def weight_count(self) -> int:
        return int(self.weights.size)

    @property
    def is_cheap(self) -> bool:
        return sum(self.source.blocks) <= costs.MOST_REPEATED_DEPTH

    def panel_blocks(self, machine: Machine) -> int:
        return self.microkernel(machine).vectors

    def microkernel(self, machine: Machine) -> Microkernel:
        return Microkernel.of(len(self.result.blocks), machine)

    @property
    def input_blocks(self) -> tuple[int, ...]:
        return (self.source.map.channels,) if self.source.map.is_planar else self.source.blocks

    def _inputs(self, lanes: int) -> Array:
        """The channel that each line of a panel is for."""
        if self.source.map.is_planar:
            return np.arange(self.source.map.channels)
        return channels_in(self.input_blocks, lanes).ravel()

    def pack(self, machine: Machine) -> Sequence[Packing]:
        return [self.panels(machine, np.ones((1, 1)), self.bias), self.block_sizes]

    @property
    def block_sizes(self) -> Packing:
        return Packing.of(-(-np.array(self.input_blocks) // self.source.map.depth))

    def panels(self, machine: Machine, transform: Array, bias: Array) -> Packing:
        """`transform` makes the matrices of several products from those of the taps."""
        kernel, inputs = self.microkernel(machine), self._inputs(machine.lanes())
        outputs = channels_in(self.result.blocks, kernel.lanes).ravel()
        shape = len(transform), ceil_div(len(outputs), kernel.width), 1 + len(inputs), kernel.width

        def columns(lanes: Array) -> Array:
            with np.errstate(all="ignore"):
                own = self.weights[outputs[lanes]] * self.gain[outputs[lanes], None, None, None]
                taps = own.transpose(2, 3, 1, 0).reshape(transform.shape[1], -1)
                taps = transform.astype(np.float32) @ taps if transform.size > 1 else taps
            matrices: Array = taps.reshape(len(transform), -1, kernel.width)[:, inputs]
            return matrices

        return Packing(
            math.prod(shape), lambda x: kernel.pack(columns, bias[outputs], x.reshape(shape))
        )

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        self.multiply(turn, turn.strip(self.source), target, turn.pixels, recipe)

    def multiply(
        self,
        turn: Turn,
        source: Strip,
        target: Strip,
        count: Quantity,
        recipe: Recipe,
        number: Quantity = 0,
        finishing: Finishing | None = None,
    ) -> None:
        """`number` says which matrix it is, where the layer has packed several."""
        kernel, outputs = self.microkernel(turn.machine), len(self.result.blocks)
        size = kernel.panel_size(len(self._inputs(turn.lanes)) // self.source.map.depth)
        panels = turn.weights[0].at(number * (ceil_div(outputs, kernel.vectors) * size))
        matrix = Matrix(panels, size, turn.weights[1], len(self.input_blocks), outputs)
        # A gate has one pixel, and so needs no code for more.
        kernel = replace(kernel, rows=1) if is_int(count) and count == 1 else kernel
        rest = count, matrix, turn.panels, finishing or turn.finishing(recipe)
        turn.call(multiply, (kernel, self.source.map.is_planar, recipe), source, target, *rest)


def pack_alike(products: Sequence[MatrixProduct], machine: Machine) -> Sequence[Packing]:
    """Packs products of one shape as the numbered matrices of the first."""
    packed = [each.pack(machine) for each in products]

    def fill(part: Array) -> None:
        for (panels, _), share in zip(packed, np.split(part, len(packed)), strict=True):
            panels.fill(share)

    return Packing(packed[0][0].size * len(packed), fill), packed[0][1]


@dataclass(frozen=True)
class Matrix:
    panels: Buffer
    panel_size: Quantity
    channels: Buffer
    """The number of words with channels in each input block."""
    inputs: Quantity
    outputs: Quantity
    """The numbers of blocks."""


def multiply(
    variant: tuple[Microkernel, bool, Recipe],
    source: Strip,
    target: Strip,
    count: Quantity,
    matrix: Matrix,
    panels: Interval,
    finishing: Finishing,
) -> None:
    """The variant also says whether the source is planar."""
    kernel, reads_planes, recipe = variant
    lanes, width = kernel.lanes, kernel.width
    per_pixel, per_channel = (1, source.pitch) if reads_planes else (kernel.words, 1)
    with loop(panels.start, panels.stop) as number:
        first_block = kernel.first_output(number, matrix.outputs * lanes) // lanes
        panel = matrix.panels.at(number * matrix.panel_size)

        def tile(first: Quantity, pixels: int) -> None:
            own = replace(kernel, rows=pixels)
            sums = own.start(panel)
            carried = [each for row in sums for each in row]
            with loop(0, matrix.inputs, carrying=carried) as block:
                inputs = source.block(block).at(first * per_pixel)
                weights = panel.at(width + block * (kernel.words * width))
                if pixels > 1 and not reads_planes:
                    # The blocks are more streams than the hardware's own prefetcher follows.
                    inputs.prefetch(pixels * per_pixel, pixels * per_pixel, to_write=False)
                channels = cast(matrix.channels.scalar(block), int)
                with loop(0, channels, carrying=carried) as channel:
                    here = inputs.at(channel * per_channel)
                    own.step(
                        sums, weights.at(channel * width), lambda n: here.scalar(n * per_pixel)
                    )
            places = [first + pixel for pixel in range(pixels)]
            for n in range(kernel.vectors):
                store = finishing.storer(recipe, target, first_block + n, lanes)
                for place, totals in zip(places, sums, strict=True):
                    store(totals[n].value, place)

        in_tiles(count, kernel.rows, tile)
