"""How a block is cut into bands, and where the maps of one band lie in a workgroup's memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.network.blocks import Block
from mlir_resize.targets.cpu.network.layers import (
    Depthwise,
    Gather,
    Layer,
    Map,
    MaxPool,
    Product,
    Winograd,
)
from resize_core.quantities import Quantity, ceil_div, clamp


@dataclass(frozen=True)
class Room:
    start: Quantity
    pitch: Quantity


def pitch_of(pixels: Quantity, lanes: int) -> Quantity:
    """Blocks that are an odd number of vectors apart fall into different sets of the cache."""
    return (pixels | 1) * lanes  # type: ignore[operator]


def keeps_sums(layer: Layer) -> bool:
    """Whether the epilogue is a pass of its own, which reads the sums from the band's memory."""
    steps = layer.epilogue.formula.steps
    is_long = sum(costs.STEPS.get(name, 1) for name, _ in steps) > costs.MOST_STEPS_IN_REGISTERS
    return is_long and isinstance(layer, Product | Depthwise | MaxPool)


class Bands:
    """Works alike outside a kernel, which asks for `size`, and inside."""

    def __init__(self, block: Block, lanes: int, length: Callable[[Quantity], Quantity]) -> None:
        self._lanes, winograd, reader = lanes, block.winograd, block.ring_reader
        self.unit = winograd.tile if winograd else 1
        """A band has a whole multiple of this many rows."""
        self.tiles = _tiles(winograd, lanes) if winograd else _pixels(block, lanes)
        """The rough number of Winograd's tiles in a band or, without those, of pixels."""
        width = length(block.result.extent.width)
        self.units = ceil_div(self.tiles, ceil_div(width, self.unit))
        """The most units in a band."""
        self.ring: Quantity = 0
        self.size: Quantity = 0
        self.maps: dict[Map, Room] = {}
        self.sums: dict[Layer, Room] = {}
        self.lines: dict[Layer, Quantity] = {}
        sections = [(block.late, self.units * self.unit * width)]
        if reader:
            self.ring = (self.units * self.unit - 1) * reader.taps[0].stride + reader.taps[0].reach
            sections.append((block.early, self.ring * length(block.early[-1].result.extent.width)))
        for layers, pixels in sections:
            self._place(layers, pixels, block.result)
        for layer in block.layers:
            if isinstance(layer, Gather) and layer.result.is_planar:
                columns = layer.taps[1]
                spare = sum(columns.pads) + columns.reach + columns.stride * (2 * lanes + 1)
                vectors = ceil_div(length(layer.source.map.extent.width) + spare, lanes)
                self.lines[layer] = self._taken(vectors * lanes)
        if winograd:
            points, blocks = winograd.tile + 2, len(winograd.source.blocks + winograd.result.blocks)
            line = (self.tiles * winograd.tile + 2) * points
            self.transformed = self._taken(points**2 * (blocks * (2 * self.tiles + 1) + 2) * lanes)
            self.lines[winograd] = self._taken(line * lanes)

    def _taken(self, floats: Quantity) -> Quantity:
        start, self.size = self.size, self.size + floats
        return start

    def _place(self, layers: list[Layer], pixels: Quantity, result: Map) -> None:
        pitch, count = pitch_of(pixels, self._lanes), 0
        for layer in layers:
            made = layer.result
            if made is not result and made.is_planar:
                own = pitch_of(pixels // self._lanes + 2, self._lanes)
                self.maps[made] = Room(self._taken(own * made.channels), own)
        rooms: list[tuple[dict[Any, Room], object, Map]] = [
            *(
                (self.maps, x.result, x.result)
                for x in layers
                if x.result is not result and not x.result.is_planar
            ),
            *((self.sums, x, x.result) for x in layers if keeps_sums(x)),
        ]
        for table, key, made in rooms:
            table[key] = Room(self.size + pitch * count if count else self.size, pitch)
            count += len(made.blocks)
        self._taken(pitch * count)


def _pixels(block: Block, lanes: int) -> int:
    def floats(layers: list[Layer]) -> int:
        maps = [*(x.result for x in layers), *(x.result for x in layers if keeps_sums(x))]
        return sum(x.channels if x.is_planar else len(x.blocks) * lanes for x in maps)

    strides = math.prod(each.stride for each in block.ring_reader.taps) if block.ring_reader else 0
    # The weights' outer loop reads a product's input once for each group, so that has to stay too.
    read = max(len(each.source.blocks) for each in block.late) * lanes
    fitting = costs.BAND_FLOATS // (read + floats(block.late) + strides * floats(block.early))
    return max(fitting, costs.FEWEST_BAND_PIXELS)


def _tiles(layer: Winograd, lanes: int) -> int:
    floats = (layer.tile + 2) ** 2 * len(layer.source.blocks + layer.result.blocks) * lanes
    return clamp(2 * costs.BAND_FLOATS // floats, costs.FEWEST_TILES, costs.MOST_TILES)
