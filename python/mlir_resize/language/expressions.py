"""A tensor as a formula over resizes and other tensors, for one element at a time.

Every leaf of an expression has the axes of the whole. So a transpose or a crop is no node. It sinks
to the leaves, where it changes how a tensor is indexed, or which rows of a table are kept.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, TypeVar

from resize_core.convolutions import Convolution, PixelShuffle
from resize_core.elements import ELEMENTS, Element
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, certainly
from resize_core.samplers import GridSampling, Sampling
from resize_core.spec import Axis, Resize, SampledAxis

T = TypeVar("T")
Shape: TypeAlias = tuple[Quantity, ...]
PREVIOUS = -1
"""The source that the kernel before has made, where one op takes several."""
RAMP = -2
"""The source of a view of no tensor, whose element at each offset is that offset."""


@dataclass(frozen=True, eq=False)
class View:
    """A tensor in memory, seen through transposes, crops and broadcasts."""

    element: Element
    source: int
    shape: Shape
    """The tensor's own."""
    axes: tuple[tuple[int, ...], ...]
    """The tensor's dimensions that each axis runs through. A broadcast axis has none."""
    starts: tuple[tuple[int, Quantity], ...] = ()
    """The dimensions that are cropped, each with where a crop starts."""
    strides: Shape | None = None
    """If set, `shape` is no longer the tensor's own, and these are the steps of its dimensions."""

    @staticmethod
    def whole(element: Element, source: int, shape: Shape) -> "View":
        return View(element, source, shape, tuple((d,) for d in range(len(shape))))

    def stride(self, dimension: int) -> Quantity:
        return self.strides[dimension] if self.strides else math.prod(self.shape[dimension + 1 :])

    @property
    def origin(self) -> Quantity:
        return sum(start * self.stride(dimension) for dimension, start in self.starts)

    @property
    def is_whole(self) -> bool:
        return not self.starts and self.axes == tuple((d,) for d in range(len(self.shape)))


@dataclass(frozen=True, eq=False)
class Number:
    element: Element
    value: Any
    """A length may be known only at run time."""


@dataclass(frozen=True, eq=False)
class Apply:
    """An elementwise function of `language.functions`."""

    element: Element
    name: str
    operands: tuple["Expression", ...]


class Produced:
    """What a kernel's own loops make. Each kind of root has a subclass."""

    @property
    def element(self) -> Element:
        return self.sources[0].element

    @property
    def sources(self) -> tuple["Expression", ...]:
        """The expressions that the kernel loads."""
        raise NotImplementedError

    def reordered(self, order: tuple[int | None, ...]) -> "Expression":
        raise MatchFailure("its kernel stores its axes in their own order")

    def cropped(self, axis: int, start: Quantity, length: Quantity) -> "Expression":
        raise MatchFailure("its kernel makes all of its result")


@dataclass(frozen=True, eq=False)
class Resized(Produced):
    resize: Resize
    source: "Expression"
    """What is resized, over the axes of the resize's input."""

    @property
    def element(self) -> Element:
        return self.resize.element

    @property
    def sources(self) -> tuple["Expression", ...]:
        return (self.source,)

    def reordered(self, order: tuple[int | None, ...]) -> "Resized":
        resize = self.resize
        resized = [axis for axis in order if axis in resize.resized_axes]
        if len(resized) < len(resize.resized_axes):
            raise MatchFailure("it drops a resized axis")
        if resize.rounds_between_passes and resized != list(resize.resized_axes):
            raise MatchFailure("it would change the order in which the passes are rounded")
        resize = replace(resize, axes=_picked(resize.axes, order, Axis(1, 1)))
        return Resized(resize, reordered(self.source, order))

    def cropped(self, axis: int, start: Quantity, length: Quantity) -> "Resized":
        resize, source = self.resize, self.source
        old: SampledAxis | None = resize.resized_axes.get(axis)
        if old is None:
            new, source = Axis(length, length), cropped(source, axis, start, length)
        elif old.transposed or old.sampling.crops:
            raise MatchFailure("a gradient or a crop has no table to slice")
        else:
            new = replace(
                old, out_length=length, sliced=(old.first_output + start, old.whole_length)
            )
        axes = (*resize.axes[:axis], new, *resize.axes[axis + 1 :])
        return Resized(replace(resize, axes=axes), source)


@dataclass(frozen=True, eq=False)
class Convolved(Produced):
    convolution: Convolution
    source: "Expression"
    """What is convolved, over the axes of the convolution's input."""
    weights: int
    bias: int | None
    """The numbers of two whole tensors."""
    has_fixed_weights: bool

    @property
    def sources(self) -> tuple["Expression", ...]:
        return (self.source,)

    def reordered(self, order: tuple[int | None, ...]) -> "Expression":
        is_same = order == tuple(range(len(self.convolution.out_shape)))
        return self if is_same else super().reordered(order)

    def cropped(self, axis: int, start: Quantity, length: Quantity) -> "Convolved":
        return replace(self, convolution=self.convolution.cropped(axis, start, length))


@dataclass(frozen=True, eq=False)
class Sampled(Produced):
    """A grid sampler, or the weighted sum of a few of its samples.

    Its operands have the axes of the whole, and then some of their own. So which axis holds the
    channels and which the points shows only in what the operands run through.
    """

    sampling: GridSampling
    source: "Expression"
    """A view. Its own axes are those that are sampled."""
    lengths: Shape
    coordinates: tuple["Expression", ...]
    """The coordinate along each of `lengths`. A coordinate's own axis is the one that is summed."""
    points: int = 1
    factor: "Expression | None" = None
    """The weight of each sample in the sum."""

    @property
    def image(self) -> View:
        assert isinstance(self.source, View)
        return self.source

    @property
    def by_point(self) -> tuple["Expression", ...]:
        return (*self.coordinates, *filter(None, [self.factor]))

    @property
    def sources(self) -> tuple["Expression", ...]:
        return (self.source, *self.by_point)

    def changed(self, change: Callable[["Expression", Shape], "Expression"]) -> "Sampled":
        """`change` gets each operand, and the lengths of its own axes."""
        return replace(
            self,
            source=change(self.source, self.lengths),
            coordinates=tuple(change(each, (self.points,)) for each in self.coordinates),
            factor=self.factor and change(self.factor, (self.points,)),
        )

    def reordered(self, order: tuple[int | None, ...]) -> "Sampled":
        rank = len(self.image.axes) - len(self.lengths)
        return self.changed(lambda x, own: reordered(x, (*order, *range(rank, rank + len(own)))))

    def cropped(self, axis: int, start: Quantity, length: Quantity) -> "Sampled":
        return self.changed(lambda x, _: cropped(x, axis, start, length))


@dataclass(frozen=True, eq=False)
class WholeSampler(Produced):
    """A sampler with its operands and its result in the op's own axes."""

    sampling: Sampling
    operands: tuple[View, ...]
    in_shape: Shape
    shape: Shape

    @property
    def sources(self) -> tuple[View, ...]:
        return self.operands

    @property
    def lengths(self) -> Shape:
        return self.in_shape[2:]

    def reordered(self, order: tuple[int | None, ...]) -> "Expression":
        return self if order == tuple(range(len(self.shape))) else super().reordered(order)


@dataclass(frozen=True, eq=False)
class Joined:
    """A concatenation in the making of a grid. It is gone once one coordinate is cropped out."""

    element: Element
    axis: int
    parts: tuple[tuple["Expression", int], ...]
    """Each with its length."""


@dataclass(frozen=True, eq=False)
class Padded:
    element: Element
    inner: "Expression"
    shape: Shape
    """The shape of `inner`."""
    pads: tuple[tuple[int, int], ...]
    fill: float


@dataclass(frozen=True, eq=False)
class Reduced:
    """The greatest or least of `inner` along its first axis, which the whole lacks."""

    element: Element
    inner: "Expression"
    length: Quantity
    gives: Literal["index", "value"]
    beats: Literal["gt", "ge", "lt", "le"]
    """How a later score has to compare to win."""
    nan_wins: bool


@dataclass(frozen=True, eq=False)
class Placeholder:
    """Stands for a value that is made elsewhere."""

    element: Element


Expression: TypeAlias = View | Number | Apply | Produced | Joined | Padded | Reduced | Placeholder


def nodes(expression: Expression) -> list[Expression]:
    """Each once, and after its operands. Only `Apply` is looked into."""
    found: dict[Expression, None] = {}

    def visit(node: Expression) -> None:
        if node not in found:
            for operand in node.operands if isinstance(node, Apply) else ():
                visit(operand)
            found[node] = None

    visit(expression)
    return list(found)


def leaves(expression: Expression, kind: type[T]) -> Iterator[T]:
    return (node for node in nodes(expression) if isinstance(node, kind))


def rebuilt(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Applies `change` to each node, after its operands."""
    done: dict[Expression, Expression] = {}
    for node in nodes(expression):
        copy = (
            replace(node, operands=tuple(done[x] for x in node.operands))
            if isinstance(node, Apply)
            else node
        )
        done[node] = change(copy)
    return done[expression]


def replaced(expression: Expression, old: Expression, new: Expression) -> Expression:
    return rebuilt(expression, lambda node: new if node is old else node)


def ramp(axis: int, shape: Shape) -> View:
    """Each element is its own index along `axis`."""
    axes = tuple((0,) * (each == axis) for each in range(len(shape)))
    return View(ELEMENTS["si32"], RAMP, (shape[axis],), axes)


def _picked(items: tuple[T, ...], order: tuple[int | None, ...], unit: T) -> tuple[T, ...]:
    return tuple(unit if axis is None else items[axis] for axis in order)


def reordered(expression: Expression, order: tuple[int | None, ...]) -> Expression:
    """`None` is a new axis of length 1. An axis that is left out must have length 1."""

    def change(node: Expression) -> Expression:
        match node:
            case View():
                return replace(node, axes=_picked(node.axes, order, ()))
            case Produced():
                return node.reordered(order)
            case Joined():
                parts = tuple((reordered(part, order), length) for part, length in node.parts)
                return Joined(node.element, order.index(node.axis), parts)
            case Padded():
                inner, pads = reordered(node.inner, order), _picked(node.pads, order, (0, 0))
                return replace(node, inner=inner, shape=_picked(node.shape, order, 1), pads=pads)
            case Reduced():
                shifted = (None if axis is None else axis + 1 for axis in order)
                return replace(node, inner=reordered(node.inner, (0, *shifted)))
        return node

    return rebuilt(expression, change)


def cropped(expression: Expression, axis: int, start: Quantity, length: Quantity) -> Expression:
    def change(node: Expression) -> Expression:
        match node:
            case View() if len(node.axes[axis]) > 1:
                raise MatchFailure("it crops an axis that a reshape has merged")
            case View() if node.axes[axis]:
                return replace(node, starts=(*node.starts, (node.axes[axis][0], start)))
            case Produced():
                return node.cropped(axis, start, length)
            case Joined():
                return _cropped_parts(node, axis, start, length)
            case Padded():
                raise MatchFailure("it crops what was padded")
            case Reduced():
                return replace(node, inner=cropped(node.inner, axis + 1, start, length))
        return node

    return rebuilt(expression, change)


def _cropped_parts(node: Joined, axis: int, start: Quantity, length: Quantity) -> Expression:
    if axis != node.axis:
        parts = tuple((cropped(part, axis, start, length), n) for part, n in node.parts)
        return replace(node, parts=parts)
    for part, count in node.parts:
        if certainly(start >= 0) and certainly(start + length <= count):
            return cropped(part, axis, start, length)
        start = start - count
    raise MatchFailure("it crops across the parts of a concatenation")


def shuffled(expression: Expression, shuffle: PixelShuffle) -> Expression:
    """A pixel shuffle sinks into the convolution that makes its channels."""

    def change(node: Expression) -> Expression:
        if isinstance(node, Convolved):
            return replace(node, convolution=node.convolution.shuffled(shuffle))
        if isinstance(node, Apply | Number) or (isinstance(node, View) and not any(node.axes)):
            return node
        raise MatchFailure("only a convolution, with no other tensor, is shuffled as it is stored")

    return rebuilt(expression, change)
