"""The maps between the layers of a network, and where an edge of the graph lies among them."""

from dataclasses import dataclass, replace

from resize_core.convolutions import ConvolutionAxis
from resize_core.quantisation import Encoding
from resize_core.quantities import Quantity, ceil_div
from resize_core.spec import RunTimeCheck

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
    element: str = "f32"
    depth: int = 1
    """The channels in one word: 4 as the bytes of a quantised map, and 2 as levels of 16 bits."""
    has_channels_last: bool = False

    @property
    def is_foreign(self) -> bool:
        """Whether it has one of the model's own layouts."""
        return self.is_planar or self.has_channels_last

    def words(self, lanes: int) -> int:
        """The distance from pixel to pixel."""
        if self.has_channels_last:
            return self.channels
        return 1 if self.is_planar else lanes // self.depth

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
    encoding: Encoding | None = None
    """The reals for which its bytes stand. Without this, a layer takes the words as they are."""

    @staticmethod
    def of(whole: Map, encoding: Encoding | None = None) -> "Piece":
        return Piece(whole, 0, len(whole.blocks), encoding=encoding)

    @property
    def blocks(self) -> tuple[int, ...]:
        return self.map.blocks[self.first : self.first + self.count]


@dataclass(frozen=True)
class Placement:
    """An edge as pieces of maps side by side. So a split or a concat only names blocks."""

    pieces: tuple[Piece, ...]
    extent: Extent
    checks: tuple[RunTimeCheck, ...] = ()

    @staticmethod
    def of(whole: Map, encoding: Encoding | None = None) -> "Placement":
        return Placement((Piece.of(whole, encoding),), whole.extent)

    @property
    def encoding(self) -> Encoding | None:
        """The one that all its pieces have, if there is such a one."""
        first, *others = (each.encoding for each in self.pieces)
        return first if all(each == first for each in others) else None

    def encoded(self, encoding: Encoding | None) -> "Placement":
        """The same bytes with another meaning."""
        return replace(self, pieces=tuple(replace(x, encoding=encoding) for x in self.pieces))

    @property
    def blocks(self) -> tuple[int, ...]:
        return tuple(count for piece in self.pieces for count in piece.blocks)
