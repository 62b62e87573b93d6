"""What the partitioner and the emitter ask of a layer. Each file in `layers` answers for one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, ClassVar

import numpy as np

from mlir_resize.builder.control import loop
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.memory import Finishing, Interval, Plane, Strip
from mlir_resize.targets.cpu.network.maps import POINTWISE, Map, Piece
from mlir_resize.targets.cpu.shared import Packing
from resize_core.convolutions import ConvolutionAxis
from resize_core.quantities import Quantity
from resize_core.tables import Array

Lengths = Callable[[Quantity], Quantity]
"""A function that gives the value of a planned length at the place where ops are being emitted."""


class Effort(Enum):
    """How much a layer computes for each element, which decides where it may be repeated."""

    COPY = auto()
    WINDOW = auto()
    PRODUCT = auto()


@dataclass(frozen=True, eq=False)
class Layer(ABC):
    pieces: tuple[Piece, ...]
    """The input. Only a gather takes several pieces, or doubled ones."""
    result: Map
    taps: tuple[ConvolutionAxis, ...] = POINTWISE
    """These tell which rows of the input a band of the result needs."""
    recipe: Recipe = field(default_factory=Recipe)
    operands: tuple[Piece, ...] = ()
    constants: tuple[Array, ...] = ()
    """The epilogue, with the other maps and the constants that it reads."""

    EFFORT: ClassVar[Effort] = Effort.COPY
    TAKES_WHOLE_IMAGES: ClassVar[bool] = False
    SPLITS_BY_CHANNELS: ClassVar[bool] = False
    """Whether threads may each make some of its output channels."""
    FOLLOWS_BLOCKS: ClassVar[bool] = False
    """Whether it makes just the blocks of `Turn.blocks`, each from the same block of its source."""

    @property
    def source(self) -> Piece:
        return self.pieces[0]

    @property
    def reads(self) -> tuple[Piece, ...]:
        return *self.pieces, *self.operands

    @property
    def is_pointwise(self) -> bool:
        return all(each.is_pointwise for each in self.taps)

    @property
    def is_export(self) -> bool:
        """Whether its result leaves the network, in the model's own layout."""
        return False

    @property
    def form(self) -> str:
        """The name of a convolution's algorithm, for `--explain`."""
        return ""

    @property
    def unit(self) -> int:
        """It makes a whole multiple of this many rows at a time."""
        return 1

    @property
    def weight_count(self) -> int:
        """The packed weights that should stay in the cache from one band to the next."""
        return 0

    @property
    def is_cheap(self) -> bool:
        """Whether it may stand before a halo, where two threads both make the rows between them."""
        return True

    @property
    def keeps_sums(self) -> bool:
        """Whether the epilogue is a pass of its own, over sums in the band's memory."""
        return self.recipe.is_long and self.EFFORT is not Effort.COPY

    def panel_blocks(self, machine: Machine) -> int:
        """The output blocks that are made together."""
        return 1

    def band_size(self, lanes: int) -> int | None:
        """The number of its units in a band, if the layer has to decide that."""
        return None

    def room(self, size: int, pixels: Quantity, length: Lengths, lanes: int) -> Quantity:
        """The floats that it needs for itself, in a band of this size and so many pixels."""
        return 0

    def pack(self, machine: Machine) -> Sequence[Packing]:
        """The weights, in the order of `Turn.weights`."""
        return ()

    @abstractmethod
    def emit(self, turn: "Turn", target: Strip, recipe: Recipe) -> None:
        """Emits the calls that make the rows of one band, and store them through `recipe`."""


def channels_in(blocks: Sequence[int], lanes: int) -> Array:
    """The channel in each lane of each block. A spare lane repeats its block's last."""
    ends = np.cumsum(blocks)[:, None]
    channels: Array = np.minimum(ends - np.array(blocks)[:, None] + np.arange(lanes), ends - 1)
    return channels


@dataclass(frozen=True)
class Turn:
    """One layer's turn in one band."""

    layer: Layer
    machine: Machine
    call: Callable[..., Any]
    """This calls a routine of the function's library."""
    planes: Callable[[Map], Plane]
    strips: Mapping[Map, Strip]
    """Where the band starts in each map that has the band's own rows."""
    constants: Buffer
    weights: Sequence[Buffer]
    room: Buffer
    band_size: int
    band: Interval
    width: Quantity
    pixels: Quantity
    panels: Interval
    blocks: Interval
    """The rows and their pixels, and the panels and blocks of channels, that are to be made."""

    @property
    def lanes(self) -> int:
        return self.machine.lanes()

    def plane(self, piece: Piece) -> Plane:
        whole = self.planes(piece.map)
        return replace(whole, strip=whole.strip.from_block(piece.first))

    def strip(self, piece: Piece) -> Strip:
        return self.strips[piece.map].from_block(piece.first)

    def finishing(self, recipe: Recipe) -> Finishing:
        pairs = zip(self.layer.operands, recipe.gates, strict=False)
        strips = tuple(self.plane(x).strip if gate else self.strip(x) for x, gate in pairs)
        return Finishing(strips, self.constants)

    def finish(self, source: Strip, target: Strip) -> None:
        """Applies the layer's epilogue as a pass of its own."""
        arguments = source, target, self.pixels, self.blocks, self.finishing(self.layer.recipe)
        self.call(finish, (self.lanes, self.layer.recipe), *arguments)


def finish(
    variant: tuple[int, Recipe],
    source: Strip,
    target: Strip,
    count: Quantity,
    blocks: Interval,
    finishing: Finishing,
) -> None:
    lanes, recipe = variant
    with loop(blocks.start, blocks.stop) as block:
        store, words = finishing.storer(recipe, target, block, lanes), lanes // recipe.depth(0)
        inputs = source.block(block)
        with loop(0, count) as pixel:
            store(inputs.load(pixel * words, words), pixel)
