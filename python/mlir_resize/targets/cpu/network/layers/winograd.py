"""A 3×3 convolution by Winograd's F(tile × tile, 3 × 3): two transforms with products in between.

Each transform is two passes along one axis, with a few lines of memory between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from mlir_resize.builder.control import loop
from mlir_resize.builder.value import Value, float_type, int_type
from mlir_resize.builder.vectors import (
    Buffer,
    bitcast,
    filled,
    multiply_add,
)
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.memory import (
    Finishing,
    Interval,
    Plane,
    Strip,
    mask_of,
    pitch_of,
)
from mlir_resize.targets.cpu.network.builder import Network
from mlir_resize.targets.cpu.network.layer import Lengths, Turn, channels_in
from mlir_resize.targets.cpu.network.layers.product import MatrixProduct, source_of
from mlir_resize.targets.cpu.network.layers.weighted import (
    add,
    numbers_of,
)
from mlir_resize.targets.cpu.network.maps import Placement
from mlir_resize.targets.cpu.shared import Packing
from resize_core.quantities import (
    Quantity,
    ceil_div,
    clamp,
    minimum,
    select,
)
from resize_core.tables import Array
from resize_core.winograd import TILES, minimal_filter


def take(network: Network, node: Node, record: records.Convolution) -> bool:
    if not _applies(record):
        return False
    x, (weights, _) = source_of(network, node, record), numbers_of(node, record)
    _, tile = fastest_tile(network, record, x)
    if not tile or x.pieces[0].map.is_planar or not np.isfinite(weights).all():
        return False
    return add(network, node, x, record.taps, partial(Winograd, tile=tile))


def fastest_tile(
    network: Network, record: records.Convolution, x: Placement, gain: float = 1, largest: int = 4
) -> tuple[float, int]:
    """The cycles, and the tile, which is 0 for the direct form. `gain` is the products' speed."""
    inputs, outputs, taps = record.in_channels, record.out_channels, record.taps
    height, width = network.extents.convolved(x.extent, taps)[0].typical
    in_blocks, out_blocks = (ceil_div(each, network.lanes) for each in (inputs, outputs))
    product = inputs * out_blocks / costs.FMAS_PER_CYCLE / gain
    fetch = inputs * out_blocks * network.lanes * costs.STREAMED_WEIGHT / gain

    def cycles(tile: int) -> float:
        if not tile:
            count = taps[0].count * taps[1].count
            return count * (height * width * (product + in_blocks * costs.COPY) + fetch)
        tiles = ceil_div(height, tile) * ceil_div(width, tile)
        transforms = in_blocks * costs.SPREAD + out_blocks * costs.COLLECT
        return (tile + 2) ** 2 * (tiles * (product + transforms) + fetch)

    tiles = TILES if 9 * inputs * outputs <= costs.MOST_QUADRUPLED_WEIGHTS else TILES[:1]
    largest = min(largest, network.largest_tile) if _applies(record) else 0
    return min((cycles(each), each) for each in (0, *tiles) if each <= largest)


def _applies(record: records.Convolution) -> bool:
    return all((each.count, each.stride, each.dilation) == (3, 1, 1) for each in record.taps)


@dataclass(frozen=True, eq=False, kw_only=True)
class Winograd(MatrixProduct):
    tile: int

    @property
    def form(self) -> str:
        return f"Winograd {self.tile}×{self.tile}"

    @property
    def unit(self) -> int:
        return self.tile

    @property
    def weight_count(self) -> int:
        return int(self.weights.size) // 9 * (self.tile + 2) ** 2

    @property
    def is_cheap(self) -> bool:
        return False

    @property
    def keeps_sums(self) -> bool:
        return False

    def band_size(self, lanes: int) -> int:
        floats = (self.tile + 2) ** 2 * len(self.source.blocks + self.result.blocks) * lanes
        return clamp(2 * costs.BAND_FLOATS // floats, costs.FEWEST_TILES, costs.MOST_TILES)

    def room(self, size: int, pixels: Quantity, length: Lengths, lanes: int) -> Quantity:
        return (
            self._transformed_size(size, lanes) + (size * self.tile + 2) * (self.tile + 2) * lanes
        )

    def _transformed_size(self, tiles: int, lanes: int) -> int:
        blocks = len(self.source.blocks + self.result.blocks)
        return (self.tile + 2) ** 2 * (blocks * (2 * tiles + 1) + 2) * lanes

    def pack(self, machine: Machine) -> Sequence[Packing]:
        weigh = minimal_filter(self.tile).weigh
        panels = self.panels(machine, np.kron(weigh, weigh), np.zeros_like(self.bias))
        bias = self.bias[channels_in(self.result.blocks, machine.lanes())]
        return [panels, self.block_sizes, Packing.of(bias)]

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        tile, lanes, (top, left) = self.tile, turn.lanes, (each.pads[0] for each in self.taps)
        height, across = turn.band.stop - turn.band.start, ceil_div(turn.width, tile)
        most, products = ceil_div(across, ceil_div(across, turn.band_size)), (tile + 2) ** 2
        lines = turn.room.at(self._transformed_size(turn.band_size, lanes))
        depth = self.source.map.depth
        with loop(0, across, most) as first:
            rows, columns = ceil_div(height, tile), minimum(most, across - first)
            pitch, blocks = (
                pitch_of(rows * columns, lanes),
                (self.source.count, len(self.result.blocks)),
            )
            sizes = [pitch_of(pitch // lanes * each, lanes) for each in blocks]
            inputs = Transformed(Strip(turn.room, pitch), sizes[0])
            sums = Transformed(inputs.strip.at(sizes[0] * products), sizes[1])
            patch = Tiles(turn.band.start - top, first * tile - left, rows, columns)
            arguments = turn.plane(self.source), inputs, patch, self.source.count, lines
            turn.call(spread, Transform(lanes // depth, tile, Recipe(), depth > 1), *arguments)
            with loop(0, products) as n:
                ends = inputs.strip.at(n * inputs.pitch), sums.strip.at(n * sums.pitch)
                self.multiply(turn, *ends, rows * columns, Recipe(), n)
            turn.call(
                collect,
                Transform(lanes, tile, recipe, depth > 1),
                *(sums, target, (height, turn.width), Tiles(0, first * tile, rows, columns)),
                *(turn.blocks, lines, turn.weights[2], turn.finishing(recipe)),
            )


@dataclass(frozen=True)
class Transform:
    lanes: int
    tile: int
    recipe: Recipe
    is_whole: bool
    """Whether the inputs are levels of 16 bits, and the sums i32."""

    def times(
        self, matrix: Array, vectors: Sequence[Value], groups: Sequence[range], bits: int
    ) -> list[Value]:
        typed = [bitcast(x, int_type(bits)) for x in vectors] if self.is_whole else vectors
        return [bitcast(each, float_type()) for each in _times(matrix, typed, groups)]

    @property
    def points(self) -> int:
        return self.tile + 2


@dataclass(frozen=True)
class Tiles:
    """Some rows and columns of tiles."""

    top: Quantity
    left: Quantity
    rows: Quantity
    columns: Quantity


@dataclass(frozen=True)
class Transformed:
    """The tiles of a patch, as one strip for each product."""

    strip: Strip
    pitch: Quantity
    """The distance from one product to the next."""


def spread(
    transform: Transform,
    source: Plane,
    target: Transformed,
    patch: Tiles,
    blocks: Quantity,
    lines: Buffer,
) -> None:
    lanes, tile, points = transform.lanes, transform.tile, transform.points
    matrix, groups = minimal_filter(tile).spread, [range(n, points, 2) for n in (0, 1)]
    length, zeros = patch.columns * tile + 2, filled(0, lanes)
    start, stop = (clamp(end - patch.left, 0, length) for end in (0, source.width))
    for span in ((0, start * points), (stop * points, length * points)):
        with loop(*span) as n:
            lines.store(n * lanes, zeros)
    with loop(0, blocks) as block, loop(0, patch.rows) as row:
        ys = [patch.top + row * tile + n for n in range(points)]
        masks = [mask_of((y >= 0) & (y < source.height), lanes) for y in ys]
        inputs = [source.row(clamp(y, 0, source.height - 1), lanes).block(block) for y in ys]
        with loop(start, stop) as x:
            offset, output = (patch.left + x) * lanes, lines.at(x * (points * lanes))
            pairs = zip(masks, inputs, strict=True)
            column = [select(mask, each.load(offset, lanes), zeros) for mask, each in pairs]
            for n, vector in enumerate(transform.times(matrix, column, groups, 16)):
                output.store(n * lanes, vector)
        tiles = target.strip.block(block).at(row * patch.columns * lanes)
        with loop(0, points) as line, loop(0, patch.columns) as x:
            window = lines.at((x * (tile * points) + line) * lanes)
            output = tiles.at(line * points * target.pitch + x * lanes)
            vectors = [window.load(n * points * lanes, lanes) for n in range(points)]
            for n, vector in enumerate(transform.times(matrix, vectors, groups, 16)):
                output.store(n * target.pitch, vector)


def collect(
    transform: Transform,
    source: Transformed,
    target: Strip,
    size: tuple[Quantity, Quantity],
    patch: Tiles,
    blocks: Interval,
    lines: Buffer,
    bias: Buffer,
    finishing: Finishing,
) -> None:
    """`size` is the height and the width of the target, which the last tiles may pass."""
    lanes, tile, points, (height, width) = transform.lanes, transform.tile, transform.points, size
    matrix = minimal_filter(tile).collect
    groups = [range(1), *(range(n, n + 2) for n in range(1, tile, 2)), range(tile + 1, points)]
    with loop(blocks.start, blocks.stop) as block, loop(0, patch.rows) as row:
        tiles = source.strip.block(block).at(row * patch.columns * lanes)
        with loop(0, points) as line, loop(0, patch.columns) as x:
            inputs = tiles.at(line * points * source.pitch + x * lanes)
            window = lines.at((x * (tile * points) + line) * lanes)
            vectors = [inputs.load(n * source.pitch, lanes) for n in range(points)]
            for n, vector in enumerate(transform.times(matrix, vectors, groups, 32)):
                window.store(n * points * lanes, vector)
        store = finishing.storer(transform.recipe, target, block, lanes)
        # A row past the last stands for the last, which is stored after it.
        ys = [minimum(patch.top + row * tile + n, height - 1) for n in range(tile)]
        starts, own = [y * width + patch.left for y in ys], bias.load(block * lanes, lanes)
        with loop(0, minimum(patch.columns * tile, width - patch.left)) as x:
            column = [lines.load((x * points + n) * lanes, lanes) for n in range(points)]
            made = transform.times(matrix, column, groups, 32)
            for start, vector in zip(starts[::-1], made[::-1], strict=True):
                store(vector if transform.is_whole else vector + own, start + x)


def _times(matrix: Array, vectors: Sequence[Value], groups: Sequence[range]) -> list[Value]:
    """Rows that weigh one group of columns alike, up to a factor, share that sum."""

    @cache
    def shared(terms: tuple[tuple[int, float], ...]) -> Value:
        return _weighted([(vectors[column], factor) for column, factor in terms])

    def parts(row: Array) -> list[tuple[Value, float]]:
        used = (columns for group in groups if (columns := [n for n in group if row[n]]))
        return [
            (shared(tuple((n, float(row[n] / row[each[-1]])) for n in each)), float(row[each[-1]]))
            for each in used
        ]

    return [_weighted(parts(row)) for row in matrix]


def _weighted(terms: Sequence[tuple[Value, float]]) -> Value:
    (total, factor), *others = sorted(terms, key=lambda term: term[1] != 1)
    total = total * factor
    for vector, factor in others:
        if abs(factor) == 1:
            total = total + vector if factor == 1 else total - vector
        else:
            total = multiply_add(vector, factor, total)
    return total
