"""Applies the neighbours that move elements, or pick among them, to an expression."""

import math
from dataclasses import dataclass, replace
from typing import Any

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node, element_of
from mlir_resize.language import expressions
from mlir_resize.language.expressions import (
    Apply,
    Expression,
    Number,
    Padded,
    Reduced,
    Shape,
    View,
    cropped,
    nodes,
    rebuilt,
    reordered,
)
from mlir_resize.partition.chains.elementwise import number
from resize_core.convolutions import PixelShuffle
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, certainly, clamp, equal, is_int, maximum, select


@dataclass(frozen=True)
class Shaped:
    """An expression and its shape."""

    expression: Expression
    shape: Shape
    groups: tuple[int, ...] | None = None
    """How many of these axes each axis of a reshape stands for, if the reshape merges some."""

    def reordered(self, order: tuple[int | None, ...]) -> "Shaped":
        shape = tuple(1 if axis is None else self.shape[axis] for axis in order)
        return Shaped(reordered(self.expression, order), shape)

    @property
    def runs(self) -> list[tuple[int, ...]]:
        sizes = self.groups or (1,) * len(self.shape)
        return [tuple(range(sum(sizes[:n]), sum(sizes[: n + 1]))) for n in range(len(sizes))]

    @property
    def merged_shape(self) -> Shape:
        return tuple(math.prod(self.shape[axis] for axis in run) for run in self.runs)

    def merged(self) -> "Shaped":
        """The expression over the merged axes. Only a view can run through such an axis."""
        if self.groups is None:
            return self
        if not all(isinstance(node, View | Number | Apply) for node in nodes(self.expression)):
            raise MatchFailure("it follows a reshape")

        def change(node: Expression) -> Expression:
            if not isinstance(node, View):
                return node
            for run in self.runs:
                parts = [node.axes[axis] for axis in run if not _is_unit(self.shape[axis])]
                is_cropped = any(d in dict(node.starts) for part in parts for d in part)
                if len(parts) > 1 and (is_cropped or (any(parts) and not all(parts))):
                    raise MatchFailure("it merges a cropped or a broadcast axis")
            long = [[a for a in run if not _is_unit(self.shape[a])] for run in self.runs]
            return replace(node, axes=tuple(sum((node.axes[a] for a in run), ()) for run in long))

        return Shaped(rebuilt(self.expression, change), self.merged_shape)


def _is_unit(length: Quantity) -> bool:
    return certainly(equal(length, 1))


def transposed(x: Shaped, order: tuple[int, ...]) -> Shaped:
    runs = x.runs
    moved = x.reordered(tuple(axis for number in order for axis in runs[number]))
    return replace(moved, groups=x.groups and tuple(x.groups[number] for number in order))


def reshaped(x: Shaped, record: records.Reshape, result: Edge) -> Shaped:
    """Adds and drops axes of length 1, and merges others. A dynamic length stays by itself."""
    x, wanted = x.merged(), result.shape
    if not result.has_rank:
        raise MatchFailure("its result has no rank")
    left = [axis for axis, length in enumerate(x.shape) if not _is_unit(length)]
    is_sure = record.only_unit_axes or wanted.count(None) < 2
    order: list[int | None] = []
    groups = []
    for length in wanted:
        size: Any = 1
        taken: list[int | None] = []
        while left and not (certainly(equal(size, length)) if length else taken):
            taken.append(axis := left.pop(0))
            size = size * x.shape[axis]
        if not (is_sure and (certainly(equal(size, length)) if length else not is_int(size))):
            raise MatchFailure("it splits an axis, or may do so")
        order += taken or [None]
        groups.append(len(taken) or 1)
    if left:
        raise MatchFailure("it splits an axis, or may do so")
    return replace(
        x.reordered(tuple(order)), groups=tuple(groups) if max(groups, default=1) > 1 else None
    )


def sliced(x: Shaped, bounds: tuple[tuple[int, Quantity, Quantity], ...]) -> Shaped:
    x = x.merged()
    for axis, *ends in bounds:
        length = x.shape[axis]
        start, stop = (_place(bound, length) for bound in ends)
        if certainly(equal(start, 0)) and certainly(equal(stop, length)):
            continue
        if certainly(stop <= start):
            raise MatchFailure("it leaves nothing")
        size = maximum(stop - start, 0)
        shape = (*x.shape[:axis], size, *x.shape[axis + 1 :])
        x = Shaped(cropped(x.expression, axis, start, size), shape)
    return x


def _place(bound: Quantity, length: Quantity) -> Quantity:
    if is_int(bound) and (bound == 0 or abs(bound) >= 2**31 - 1):
        return length if bound > 0 else 0
    return clamp(select(bound < 0, bound + length, bound), 0, length)


def padded(x: Shaped, record: records.Pad) -> Shaped:
    """A negative pad is a crop."""
    x = x.merged()
    crops = [
        (axis, max(-before, 0), x.shape[axis] + min(after, 0))
        for axis, (before, after) in enumerate(record.pads)
        if min(before, after) < 0
    ]
    x, pads = sliced(x, tuple(crops)), tuple((max(a, 0), max(b, 0)) for a, b in record.pads)
    if not any(map(any, pads)):
        return x
    fill = number(record.fill, x.expression.element)
    shape = tuple(length + sum(pair) for length, pair in zip(x.shape, pads, strict=True))
    return Shaped(Padded(fill.element, x.expression, x.shape, pads, fill.value), shape)


def shuffled(x: Shaped, shuffle: PixelShuffle) -> Shaped:
    x, block = x.merged(), shuffle.block
    batch, channels, *lengths = x.shape
    shape = (batch, channels // block**2, *(length * block for length in lengths))
    return Shaped(expressions.shuffled(x.expression, shuffle), shape)


def used_result(node: Node) -> int:
    """The number of the result that is used, where a max has both values and indices."""
    used = [number for number, result in enumerate(node.outputs) if result.readers]
    if len(used) > 1:
        raise MatchFailure("both its values and its indices are used")
    return used[0] if used else 0


def reduced(x: Shaped, record: records.Extremum, node: Node) -> Shaped:
    x, axis, used = x.merged(), record.axis, used_result(node)
    if x.expression.element.bits > 32 or x.expression.element.kind == "bool":
        raise MatchFailure(f"its scores are {x.expression.element.name}")
    rest = [None if d == axis else d for d in range(len(x.shape)) if record.keeps_axis or d != axis]
    inner = x.reordered((axis, *rest))
    rule = record.gives[used], record.beats, record.nan_wins
    best = Reduced(element_of(node.outputs[used]), inner.expression, inner.shape[0], *rule)
    return Shaped(best, inner.shape[1:])
