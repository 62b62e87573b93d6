"""What an op is once it has been read. Nothing here says which framework it came from.

Axes count from the front, and every option that a record lacks had the value that changes nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from mlir_resize.graph.nodes import Edge, Record
from resize_core.convolutions import ConvolutionAxis, PixelShuffle
from resize_core.quantities import Quantity
from resize_core.samplers import Sampling
from resize_core.spec import Resize, RunTimeCheck
from resize_core.suppression import Overlap
from resize_core.tables import Array


@dataclass(frozen=True)
class Call:
    """A function of `language.functions`. Its operands are converted to the type of the result."""

    name: str
    operands: tuple["Term", ...]


@dataclass(frozen=True)
class Factor:
    """An operand that, if it is a single number, is not rounded to a 16-bit float first."""

    edge: Edge


Term: TypeAlias = "Call | Factor | Edge | float"
"""A plain number is an option of the op, such as a slope, and is never rounded to 16 bits."""


def operands_of(term: Term) -> Iterator[Edge]:
    if isinstance(term, Call):
        for each in term.operands:
            yield from operands_of(each)
    elif not isinstance(term, float):
        yield term.edge if isinstance(term, Factor) else term


@dataclass(frozen=True)
class Unary(Record):
    input: Edge


@dataclass(frozen=True)
class Resizing(Unary):
    resize: Resize


@dataclass(frozen=True)
class Elementwise(Record):
    """A cast or a copy has its operand as its whole term."""

    term: Term


@dataclass(frozen=True)
class Transpose(Unary):
    order: tuple[int, ...]


@dataclass(frozen=True)
class Reshape(Unary):
    """The result's type gives the new shape."""

    only_unit_axes: bool = False
    """Whether the op only adds or drops axes of length 1, and so keeps every dynamic length."""
    only_merges: bool = False
    sizes: tuple[Quantity, ...] = ()
    """The lengths that the op asks for, if its input has several dynamic ones. One may be −1."""


@dataclass(frozen=True)
class Slice(Unary):
    bounds: tuple[tuple[int, Quantity, Quantity], ...]
    """Axis, start and stop. As in Python, a bound may be negative or lie past the end."""


@dataclass(frozen=True)
class Pad(Unary):
    pads: tuple[tuple[int, int], ...]
    """The amounts before and after each axis. A negative one crops."""
    fill: float


@dataclass(frozen=True)
class Concat(Record):
    parts: tuple[Edge, ...]
    axis: int


@dataclass(frozen=True)
class Softmax(Unary):
    axis: int
    is_logarithm: bool
    spares_masked_rows: bool = False
    """Whether a row in which every score is −∞ gives zeros, and not NaN."""


@dataclass(frozen=True)
class Extremum(Unary):
    """An argmax, argmin, max or min along one axis."""

    axis: int
    keeps_axis: bool
    gives: tuple[Literal["index", "value"], ...]
    """What each of the op's results holds."""
    beats: Literal["gt", "ge", "lt", "le"]
    """How a later score has to compare to win."""
    nan_wins: bool
    """Whether the first NaN wins. If not, a NaN wins only in the first place."""


@dataclass(frozen=True)
class Convolution(Unary):
    weights: Edge
    bias: Edge | None
    in_channels: int
    out_channels: int
    taps: tuple[ConvolutionAxis, ...]
    groups: int = 1


@dataclass(frozen=True)
class Shuffle(Unary):
    """Moves channels into blocks of pixels."""

    shuffle: PixelShuffle


@dataclass(frozen=True)
class Linear(Unary):
    """A product with a matrix along the last axis, plus a bias."""

    weights: Edge
    bias: Edge | None = None
    outputs_first: bool = False


@dataclass(frozen=True)
class BatchNorm(Unary):
    """A batch norm with fixed statistics, along axis 1. A rewrite makes it elementwise."""

    scale: Edge | None
    bias: Edge | None
    mean: Edge
    variance: Edge
    epsilon: float


@dataclass(frozen=True)
class Sampler(Record):
    sampling: Sampling
    tensors: tuple[Edge, ...]
    """The input and its grid, or its boxes with their batch indices, or an affine grid's matrix."""
    size: tuple[Quantity, ...] = ()
    """The shape of the input that an affine grid is for."""


# The records from here on are read only around a sampler.


@dataclass(frozen=True)
class Select(Unary):
    """Takes one place of an axis, which it drops."""

    axis: int
    place: int


@dataclass(frozen=True)
class Split(Unary):
    axis: int
    lengths: tuple[int, ...]
    """The length of each of the op's results along the axis."""


@dataclass(frozen=True)
class Expand(Unary):
    """The result's type gives the new shape."""


@dataclass(frozen=True)
class Stack(Record):
    parts: tuple[Edge, ...]
    axis: int


@dataclass(frozen=True)
class Arange(Record):
    """The result's type gives its length."""

    start: int
    step: int


@dataclass(frozen=True)
class Sum(Unary):
    axes: tuple[int, ...]
    keeps_axes: bool


# The records from here on are read only for networks and NPUs, which take whole models.


@dataclass(frozen=True)
class Quantiser(Unary):
    """Turns reals into whole numbers or, if it `restores`, whole numbers into reals."""

    scale: Edge
    zero_point: Edge | None
    restores: bool
    axis: int = 0
    """The axis along which the scale varies, if it does."""
    bounds: tuple[int, int] | None = None
    """The least and the greatest whole number, where they are not those of its type."""


@dataclass(frozen=True)
class Pool(Unary):
    """A pool over the last axes."""

    takes_maximum: bool
    sizes: tuple[int, ...]
    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    pads: tuple[int, ...] | str = ()
    """The pads before each axis and then those after, or ONNX's name of a rule."""
    rounds_up: bool = False
    counts_pads: bool = False


@dataclass(frozen=True)
class Mean(Unary):
    """The result's type says whether the axes are kept."""

    axes: tuple[int, ...]


@dataclass(frozen=True)
class Take(Unary):
    """Picks places along some axes. The result's type gives the final shape."""

    picks: tuple[tuple[int, Callable[[Array], Array]], ...]
    """Each axis, with a function that chooses among the numbers of its places."""
    why_no_view: str


# The records from here on are a transformer's. Rewrites also make them of decomposed ops.


@dataclass(frozen=True)
class Moments(Unary):
    """Gives the variance without a correction, and then the mean. Both keep the axes."""

    axes: tuple[int, ...]


@dataclass(frozen=True)
class Magnitude(Unary):
    """The root of the sum of squares. It keeps the axes."""

    axes: tuple[int, ...]


@dataclass(frozen=True)
class Norm(Unary):
    """(x − mean) / √(variance + epsilon) · scale + bias, with moments over neighbouring axes."""

    axes: range
    epsilon: float
    centres: bool = True
    """If not, the mean is taken for 0, as in an RMS norm."""
    groups: int | None = None
    """If set, axis 1 is cut into so many groups. `scale` and `bias` then go along that axis."""
    scale: Edge | None = None
    bias: Edge | None = None


@dataclass(frozen=True)
class Heads:
    """The queries, the keys or the values of an attention, where they lie."""

    edge: Edge
    order: tuple[int, ...]
    """The axes of the edge: those of the batch, then the token's, and then the channel's."""
    batch: tuple[Quantity, ...]
    """The lengths against which those first axes broadcast."""
    least_magnitude: float | None = None
    """If set, each token is divided by its magnitude, or by this if that is less."""


@dataclass(frozen=True)
class Scoring:
    """One elementwise step between the first product of an attention and its softmax."""

    name: Literal["add", "sub", "mul", "div", "keep", "drop", "blank"]
    """`keep` and `drop` put `fill` where a mask is not set, and where it is. `blank` alone comes
    behind the softmax, and makes zeros of the rows that a mask names."""
    edge: Edge
    batch: tuple[Quantity, ...]
    fill: float = 0


@dataclass(frozen=True)
class Attention(Record):
    """softmax(steps(scale · queries · keysᵀ)) · values"""

    queries: Heads
    keys: Heads
    values: Heads
    scale: float
    steps: tuple[Scoring, ...]
    zeroes: Literal["", "masked", "nan"]
    """The rows that give 0 in place of NaN: those with only scores of −∞, or all."""
    batch: tuple[Quantity, ...]
    order: tuple[int, ...]
    """The result is [*batch, query, channel], transposed to this order."""
    checks: tuple[RunTimeCheck, ...]


# The records from here on pick elements by their values.


@dataclass(frozen=True)
class TopK(Unary):
    """Gives values and their indices, in order. NaN is largest, and of equals the first wins."""

    axis: int
    count: Quantity
    largest: bool


@dataclass(frozen=True)
class NonZero(Unary):
    by_rows: bool
    """Whether the coordinates of an element are a row of the result, and not a column."""


@dataclass(frozen=True)
class Compress(Unary):
    mask: Edge
    axes: range
    """The mask goes along these axes as if they were one, and they become one."""
    is_exact: bool
    """Whether the mask must have their shape. If not, it is a vector, and may be shorter."""


@dataclass(frozen=True)
class Suppression(Record):
    """Non-maximum suppression, of [batch, box, 4] by scores of [batch, class, box].

    Its result has a row of batch, class and box for each pick. Without those first two axes in its
    operands, it is only the boxes' numbers.
    """

    boxes: Edge
    scores: Edge
    rule: Overlap


View: TypeAlias = Transpose | Reshape | Slice
