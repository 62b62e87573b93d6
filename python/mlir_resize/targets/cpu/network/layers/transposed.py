"""A transposed convolution, as one plain convolution for each phase of its output.

With 4 taps at stride 2 and a pad of 1, output 2n is made of inputs n − 1 and n by taps 3 and 1, and
output 2n + 1 of inputs n and n + 1 by taps 2 and 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np

from mlir_resize.builder.control import loop
from mlir_resize.graph import records
from mlir_resize.graph.constants import levels_of
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.levels import Dot
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.memory import Finishing, Interval, Strip, pitch_of
from mlir_resize.targets.cpu.network.builder import Network
from mlir_resize.targets.cpu.network.layer import Effort, Lengths, Turn
from mlir_resize.targets.cpu.network.layers import integers
from mlir_resize.targets.cpu.network.layers.gather import WindowAxis, Windows, gather, padding
from mlir_resize.targets.cpu.network.layers.product import MatrixProduct, pack_alike
from mlir_resize.targets.cpu.network.layers.weighted import Weighted, add, numbers_of
from mlir_resize.targets.cpu.network.maps import Map, Piece
from mlir_resize.targets.cpu.shared import Packing
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, ceil_div


def take(network: Network, node: Node, record: records.Convolution) -> bool:
    if not record.taps[0].transposed:
        return False
    # Phases with fewer taps than others would need zero weights, which would spread a NaN.
    is_even = all(
        x.count % x.stride == 0 and x.dilation == 1 and x.pads[0] >= 0 for x in record.taps
    )
    if record.groups > 1 or not is_even:
        raise MatchFailure("it has groups, or its phases differ in their windows")
    numbers_of(node, record)
    x, found = network.inside(record.input), levels_of(record.weights, axis=1)
    if sum(x.blocks) != record.in_channels:
        raise MatchFailure("its input has the wrong number of channels")
    if 2 * record.out_channels < network.lanes:
        raise MatchFailure("a kernel of its own does better")
    if not (
        found and (encoding := x.encoding) and (dot := integers.fastest_dot(network, found[0]))
    ):
        return add(network, node, x, record.taps, Transposed)
    weights, scales = found
    kind = partial(
        Transposed,
        weights=weights,
        bias=np.zeros(len(weights)),
        dot=dot,
        zero=dot.zero_of(encoding),
    )
    x = integers.operands_of(network, node, x, dot)
    return integers.add(network, node, x, record.taps, kind, scales * np.float32(encoding.scale))


@dataclass(frozen=True, eq=False, kw_only=True)
class Transposed(Weighted):
    dot: Dot | None = None
    zero: int = 0
    """With an integer instruction, this is the input that stands for the real 0."""

    EFFORT, SPLITS_BY_CHANNELS = Effort.PRODUCT, True

    @property
    def form(self) -> str:
        phases = f"{count} phases" if (count := len(self._phases)) > 1 else "1 phase"
        return phases + (f", {self.dot.name}" if self.dot else "")

    @property
    def unit(self) -> int:
        return self.taps[0].stride

    @property
    def weight_count(self) -> int:
        return sum(each.weight_count for each in self._phases)

    @property
    def is_cheap(self) -> bool:
        return False

    @property
    def keeps_sums(self) -> bool:
        return False

    @cached_property
    def _phases(self) -> list[MatrixProduct]:
        """Each of these reads the gathered windows of one phase."""
        extent, phases = self.result.extent, list[MatrixProduct]()
        for rows, columns in product(*(map(partial(_taps, x), range(x.stride)) for x in self.taps)):
            weights = self.weights[:, :, rows][..., columns]
            windows = Map(
                extent, self.source.blocks * weights[0, 0].size, depth=self.source.map.depth
            )
            kind = partial(integers.IntegerProduct, dot=self.dot) if self.dot else MatrixProduct
            bias = integers.start_of(weights, self.zero) if self.dot else self.bias
            phases.append(
                kind((Piece.of(windows),), self.result, weights=weights, bias=bias, gain=self.gain)
            )
        return phases

    def panel_blocks(self, machine: Machine) -> int:
        return self._phases[0].panel_blocks(machine)

    def band_size(self, lanes: int) -> int:
        floats = (
            self._phases[0].source.count + len(self.result.blocks) * len(self._phases)
        ) * lanes
        return max(costs.BAND_FLOATS // floats, costs.FEWEST_BAND_PIXELS)

    def room(self, size: int, pixels: Quantity, length: Lengths, lanes: int) -> Quantity:
        width = length(self.result.extent.width)
        places = pixels // (width * self.unit) * ceil_div(width, self.taps[1].stride)
        return pitch_of(places, lanes) * (self._phases[0].source.count + len(self.result.blocks))

    def pack(self, machine: Machine) -> Sequence[Packing]:
        return [*pack_alike(self._phases, machine), padding(self.zero % 256)]

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        (down, across), band, lanes, first = self.taps, turn.band, turn.lanes, self._phases[0]
        with loop(0, down.stride) as row, loop(0, across.stride) as column:
            rows = Interval(band.start // down.stride, ceil_div(band.stop - row, down.stride))
            height, width = rows.stop - rows.start, ceil_div(turn.width - column, across.stride)
            sums = Strip(turn.room, pitch_of(height * width, lanes))
            inputs = Strip(sums.block(len(self.result.blocks)), sums.pitch)
            windows = Windows(_window(down, row), _window(across, column), rows, width)
            rest = windows, self.source.count, self.source.count, (0, 0), turn.weights[2]
            turn.call(
                gather, (lanes, self.source.map.depth), turn.plane(self.source), inputs, *rest
            )
            first.multiply(
                turn, inputs, sums, height * width, Recipe(), row * across.stride + column
            )
            grid = Grid(
                row * turn.width + column, height, width, down.stride * turn.width, across.stride
            )
            turn.call(
                scatter, (lanes, recipe), sums, target, grid, turn.blocks, turn.finishing(recipe)
            )


def _taps(axis: ConvolutionAxis, phase: int) -> range:
    """The taps of one phase, in the order of their inputs."""
    return range((phase + axis.pads[0]) % axis.stride, axis.count, axis.stride)[::-1]


def _window(axis: ConvolutionAxis, phase: Quantity) -> WindowAxis:
    count = axis.count // axis.stride
    return WindowAxis(count, 1, 1, count - 1 - (phase + axis.pads[0]) // axis.stride)


@dataclass(frozen=True)
class Grid:
    """The pixels of one phase, among those of a band."""

    first: Quantity
    height: Quantity
    width: Quantity
    down: Quantity
    across: Quantity
    """The distances from row to row, and from column to column."""


def scatter(
    variant: tuple[int, Recipe],
    sums: Strip,
    target: Strip,
    grid: Grid,
    blocks: Interval,
    finishing: Finishing,
) -> None:
    lanes, recipe = variant
    with loop(blocks.start, blocks.stop) as block:
        store, own = finishing.storer(recipe, target, block, lanes), sums.block(block)
        with loop(0, grid.height) as y, loop(0, grid.width) as x:
            store(
                own.load((y * grid.width + x) * lanes, lanes),
                grid.first + y * grid.down + x * grid.across,
            )
