"""How a dispatch is cut into bands, and where the maps of one band lie in a workgroup's memory."""

import math
from dataclasses import dataclass

from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.memory import pitch_of
from mlir_resize.targets.cpu.network.dispatches import Dispatch
from mlir_resize.targets.cpu.network.layer import Layer, Lengths
from mlir_resize.targets.cpu.network.maps import Map
from resize_core.quantities import Quantity, ceil_div


@dataclass(frozen=True)
class Room:
    start: Quantity
    pitch: Quantity


class Bands:
    """This works alike outside a kernel, which asks for `floats`, and inside."""

    def __init__(self, dispatch: Dispatch, lanes: int, length: Lengths) -> None:
        self._lanes, reader = lanes, dispatch.ring_reader
        tiled = max(dispatch.late, key=lambda each: each.unit)
        self.unit = tiled.unit
        """A band has a whole multiple of this many rows."""
        self.size = tiled.band_size(lanes) or _pixels(dispatch, lanes)
        """The rough number of Winograd's tiles in a band or, without those, of pixels."""
        width = length(dispatch.result.extent.width)
        self.units = ceil_div(self.size, ceil_div(width, self.unit))
        """The most units in a band."""
        self.ring: Quantity = 0
        self.floats: Quantity = 0
        self.maps: dict[Map, Room] = {}
        self.sums: dict[Layer, Room] = {}
        self.rooms: dict[Layer, Quantity] = {}
        sections = [(dispatch.late, self.units * self.unit * width)]
        if reader:
            self.ring = (self.units * self.unit - 1) * reader.taps[0].stride + reader.taps[0].reach
            early_width = length(dispatch.early[-1].result.extent.width)
            sections.append((dispatch.early, self.ring * early_width))
        for layers, pixels in sections:
            self._place(layers, pixels, dispatch.result)
        for layers, pixels in sections:
            self.rooms |= {x: self._taken(x.room(self.size, pixels, length, lanes)) for x in layers}

    def _taken(self, floats: Quantity) -> Quantity:
        start, self.floats = self.floats, self.floats + floats
        return start

    def _place(self, layers: list[Layer], pixels: Quantity, result: Map) -> None:
        pitch = pitch_of(pixels, self._lanes)
        for made in (each.result for each in layers if each.result is not result):
            if made.is_planar:
                own = pitch_of(pixels // self._lanes + 2, self._lanes)
                self.maps[made] = Room(self._taken(own * made.channels), own)
            else:
                own = pitch_of(pixels // made.depth + (made.depth > 1), self._lanes)
                self.maps[made] = Room(self._taken(own * len(made.blocks)), own)
        for layer in (each for each in layers if each.keeps_sums):
            self.sums[layer] = Room(self._taken(pitch * len(layer.result.blocks)), pitch)


def _pixels(dispatch: Dispatch, lanes: int) -> int:
    def floats(layers: list[Layer]) -> int:
        maps, sums = [x.result for x in layers], [x.result for x in layers if x.keeps_sums]
        sizes = (x.channels if x.is_planar else len(x.blocks) * x.words(lanes) for x in maps)
        return sum(sizes) + sum(len(each.blocks) * lanes for each in sums)

    reader = dispatch.ring_reader
    strides = math.prod(each.stride for each in reader.taps) if reader else 0
    # The weights' outer loop reads a product's input once for each panel, so that has to stay too.
    read = max(x.source.count * lanes // x.source.map.depth for x in dispatch.late)
    fitting = costs.BAND_FLOATS // (read + floats(dispatch.late) + strides * floats(dispatch.early))
    return max(fitting, costs.FEWEST_BAND_PIXELS)
