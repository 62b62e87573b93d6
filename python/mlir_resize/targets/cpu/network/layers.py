"""The layers of a network, and the maps between them."""

from dataclasses import dataclass, field

from resize_core.convolutions import ConvolutionAxis
from resize_core.quantities import Quantity, ceil_div
from resize_core.tables import Array

POINTWISE = ConvolutionAxis(1), ConvolutionAxis(1)


@dataclass(frozen=True, eq=False)
class Extent:
    batch: Quantity
    height: Quantity
    width: Quantity
    typical: tuple[int, int]
    """The height and the width, or guesses where they are known only at run time."""

    @property
    def typical_pixels(self) -> int:
        return self.typical[0] * self.typical[1]


@dataclass(frozen=True, eq=False)
class Map:
    """Images as [batch, block, height, width, lane] or, if planar, in the model's own layout."""

    extent: Extent
    blocks: tuple[int, ...]
    """The channels that each block holds. Its other lanes may hold anything, even NaN."""
    is_planar: bool = False

    @property
    def channels(self) -> int:
        return sum(self.blocks)


def blocks_of(channels: int, lanes: int) -> tuple[int, ...]:
    return tuple(min(lanes, channels - n * lanes) for n in range(ceil_div(channels, lanes)))


@dataclass(frozen=True)
class Piece:
    """Some neighbouring blocks of a map."""

    map: Map
    first: int
    count: int
    doublings: tuple[int, int] = (0, 0)
    """How often a nearest resize has doubled the height, and the width."""

    @staticmethod
    def of(whole: Map) -> "Piece":
        return Piece(whole, 0, len(whole.blocks))

    @property
    def blocks(self) -> tuple[int, ...]:
        return self.map.blocks[self.first : self.first + self.count]


@dataclass(frozen=True)
class Formula:
    """Elementwise steps, without their numbers. Layers with equal formulas share their code.

    Value 0 is the layer's own. Then come the other operands, the constants, and the steps' results.
    """

    steps: tuple[tuple[str, tuple[int, ...]], ...] = ()
    gates: tuple[bool, ...] = ()
    """For each other operand, whether it has one number for each channel of an image."""
    constants: int = 0


@dataclass(frozen=True)
class Epilogue:
    formula: Formula = Formula()
    operands: tuple[Piece, ...] = ()
    constants: tuple[Array, ...] = ()
    """Each constant has a number for each channel."""


@dataclass(frozen=True, eq=False)
class Layer:
    pieces: tuple[Piece, ...]
    """The input. Only a `Gather` takes several pieces, or doubled ones."""
    result: Map
    taps: tuple[ConvolutionAxis, ...] = POINTWISE
    epilogue: Epilogue = field(default_factory=Epilogue)

    @property
    def source(self) -> Piece:
        return self.pieces[0]

    @property
    def is_pointwise(self) -> bool:
        return all(each.is_pointwise for each in self.taps)


class Transposition(Layer):
    """Turns a planar map into blocks, or blocks into a planar map."""


class Gather(Layer):
    """Lays its pieces side by side, once for each tap. Of a planar map it makes a planar one."""


class Elementwise(Layer):
    """Only has an epilogue."""


class Mean(Layer):
    """The mean of each channel of each image."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels(Layer):
    """An argmax or an argmin over the channels. Its result is one plane of i64."""

    beats: str
    nan_wins: bool


class MaxPool(Layer):
    """Its pads are lower than any number."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Layer):
    weights: Array
    """[outputs, inputs of one group, height, width]"""
    gain: Array
    """A factor for the weights of each output. Packing applies it, which spares a copy."""
    bias: Array


class Depthwise(Weighted):
    """A convolution of each channel alone."""


class Product(Weighted):
    """A 1×1 convolution. Any other becomes one after a `Gather` of its taps."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Winograd(Weighted):
    """A 3×3 convolution by F(tile × tile, 3 × 3)."""

    tile: int
