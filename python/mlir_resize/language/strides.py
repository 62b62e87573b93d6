"""Views as strides, through which a reshape can also split an axis or merge a cropped one."""

import math
from dataclasses import replace
from typing import TypeAlias

from mlir_resize.language.expressions import (
    Apply,
    Expression,
    Joined,
    Number,
    Sampled,
    Shape,
    View,
    rebuilt,
)
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, certainly, equal, is_int, known

Digit: TypeAlias = tuple[Quantity, Quantity]
"""An index that counts to a length, and the stride of one step of it."""


def digits(view: View, axis: int, length: Quantity) -> list[Digit]:
    """The digits that make up an axis of this length, the slowest first."""
    run = view.axes[axis]
    if len(run) > 1:
        return _merged([(view.shape[d], view.stride(d)) for d in run])
    return _merged([(length, view.stride(run[0]) if run else 0)])


def stride_of(view: View, axis: int, length: Quantity) -> Quantity:
    found = digits(view, axis, length)
    if len(found) > 1:
        raise MatchFailure("its elements do not lie at even distances")
    return found[0][1] if found else 0


def _merged(given: list[Digit]) -> list[Digit]:
    merged: list[Digit] = []
    for length, stride in given:
        if certainly(equal(length, 1)):
            continue
        if merged and certainly(equal(merged[-1][1], length * stride)):
            length = length * merged.pop()[0]
        merged.append((length, stride))
    return merged


def regrouped(expression: Expression, old: Shape, new: Shape) -> Expression:
    """A reshape between static shapes."""
    if not all(is_int(n) and n > 0 for n in (*old, *new)) or math.prod(old) != math.prod(new):
        raise MatchFailure("it splits an axis, or may do so")

    def change(node: Expression) -> Expression:
        match node:
            case View():
                return _regrouped_view(node, old, new)
            case Joined():
                return _regrouped_parts(node, old, new)
            case Sampled():
                return node.changed(lambda x, own: regrouped(x, (*old, *own), (*new, *own)))
            case Apply() | Number():
                return node
        raise MatchFailure("it splits an axis, or may do so")

    return rebuilt(expression, change)


def _regrouped_view(view: View, old: Shape, new: Shape) -> View:
    left = _merged([each for axis, n in enumerate(old) for each in digits(view, axis, n)])
    kept, axes = list[Digit](), []
    for wanted in map(known, new):
        own: list[Digit] = []
        while wanted > 1:
            length, stride = left.pop(0)
            if not is_int(length) or (length % wanted and wanted % length):
                raise MatchFailure("it reshapes a tensor whose elements do not lie in order")
            if length > wanted:
                left.insert(0, (length // wanted, stride))
                length, stride = wanted, stride * (length // wanted)
            own.append((length, stride))
            wanted //= length
        own = [] if all(certainly(equal(stride, 0)) for _, stride in own) else own
        axes.append(tuple(range(len(kept), len(kept) + len(own))))
        kept += own
    # One more dimension, which no axis runs through, keeps the start.
    shape, strides = zip(*kept, (1, 1), strict=True)
    starts = ((len(kept), view.origin),)
    return replace(view, shape=shape, axes=tuple(axes), starts=starts, strides=strides)


def _regrouped_parts(node: Joined, old: Shape, new: Shape) -> Joined:
    outer, inner = math.prod(old[: node.axis]), math.prod(old[node.axis + 1 :])
    axis = max((n for n in range(len(new)) if math.prod(new[:n]) == outer), default=None)
    step = 1 if axis is None else math.prod(new[axis + 1 :])
    if axis is None or any(known(length * inner) % known(step) for _, length in node.parts):
        raise MatchFailure("it mixes the parts of a concatenation")
    parts = []
    for part, length in node.parts:
        count = known(length * inner // step)
        shapes = [
            (*each[:at], n, *each[at + 1 :])
            for each, at, n in ((old, node.axis, length), (new, axis, count))
        ]
        parts.append((regrouped(part, *shapes), count))
    return Joined(node.element, axis, tuple(parts))
