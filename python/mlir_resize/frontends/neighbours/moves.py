"""Reads the neighbours that move elements or pick among them: views, pads and argmax."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from torch_mlir import ir

from mlir_resize.frontends.neighbours.arguments import (
    attribute,
    axis_in,
    constant,
    constants,
    element_of,
    family,
    numbers,
    scalar,
)
from mlir_resize.torch_ir.types import TensorType, op_name
from resize_core.expressions import (
    Apply,
    Best,
    Expression,
    Number,
    Padded,
    Shape,
    View,
    cropped,
    nodes,
    rebuilt,
    reordered,
)
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, certainly, clamp, equal, is_int, maximum, select


@dataclass(frozen=True)
class Shaped:
    """An expression and its shape."""

    expression: Expression
    shape: Shape
    groups: tuple[int, ...] | None = None
    """After a reshape that merges axes: how many of these axes each of its own stands for."""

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
        """With the reshape's own axes. Only views can run through several dimensions."""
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


def order_of(transpose: ir.Operation, rank: int) -> tuple[int, ...]:
    order, name = list(range(rank)), family(transpose)
    if name == "aten.transpose":
        a, b = (axis_in(constant(transpose, number), rank) for number in (1, 2))
        order[a], order[b] = b, a
    elif name == "aten.permute":
        order = [axis_in(axis, rank) for axis in constants(transpose, 1)]
    else:
        order = [axis_in(axis, rank) for axis in attribute(transpose, "perm", order[::-1])]
    if sorted(order) != list(range(rank)):
        raise MatchFailure("its order is no permutation")
    return tuple(order)


def _transpose(op: ir.Operation, x: Shaped) -> Shaped:
    runs = x.runs
    order = order_of(op, len(runs))
    moved = x.reordered(tuple(axis for number in order for axis in runs[number]))
    return replace(moved, groups=x.groups and tuple(x.groups[number] for number in order))


def _reshape(op: ir.Operation, x: Shaped) -> Shaped:
    """Adds and drops axes of length 1, and merges others. A dynamic length stays by itself."""
    x, type_ = x.merged(), TensorType.of(op.result)
    if type_ is None or (wanted := type_.shape) is None:
        raise MatchFailure("its result has no rank")
    left = [axis for axis, length in enumerate(x.shape) if not _is_unit(length)]
    is_sure = family(op).lower().endswith("squeeze") or wanted.count(None) < 2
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


def _slice(op: ir.Operation, x: Shaped) -> Shaped:
    x = x.merged()
    if family(op) == "onnx.Slice":
        starts, stops = numbers(op, 1) or [], numbers(op, 2) or []
        axes, steps = constants(op, 3, range(len(starts))), constants(op, 4, [1])
    else:
        starts, stops = numbers(op, 2) or [0], numbers(op, 3) or [2**62]
        axes, steps = constants(op, 1), constants(op, 4)
    if set(steps) != {1} or not len(axes) == len(starts) == len(stops) > 0:
        raise MatchFailure("it has a step, or no bounds")
    for axis, *bounds in zip(axes, starts, stops, strict=True):
        length = x.shape[axis := axis_in(axis, len(x.shape))]
        start, stop = (_place(bound, length) for bound in bounds)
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


def padding_of(op: ir.Operation, rank: int) -> tuple[tuple[tuple[int, int], ...], float]:
    """What a pad puts before and after each axis, and its constant."""
    flat = constants(op, 1, [])
    count = len(flat) // 2
    if family(op) == "onnx.Pad":
        axes = [axis_in(axis, rank) for axis in constants(op, 3, range(rank))]
        pairs = list(zip(flat[:count], flat[count:], strict=True))
    else:
        axes, pairs = list(range(rank))[::-1][:count], list(zip(flat[::2], flat[1::2], strict=True))
    fill = 0 if numbers(op, 2) is None else scalar(op.operands[2])
    if attribute(op, "mode", "constant") != "constant" or fill is None:
        raise MatchFailure("it does not pad with a constant")
    if min(flat, default=-1) < 0 or len(axes) != len(pairs):
        raise MatchFailure("it crops too, or has no pads")
    by_axis = dict(zip(axes, pairs, strict=True))
    return tuple(by_axis.get(axis, (0, 0)) for axis in range(rank)), fill


def _pad(op: ir.Operation, x: Shaped) -> Shaped:
    x = x.merged()
    pads, fill = padding_of(op, len(x.shape))
    shape = tuple(length + sum(pair) for length, pair in zip(x.shape, pads, strict=True))
    return Shaped(Padded(x.expression.element, x.expression, x.shape, pads, fill), shape)


def reduced_axis(op: ir.Operation, rank: int) -> int:
    if family(op) in ("onnx.ArgMax", "onnx.ArgMin", *SOFTMAXES[:2]):
        axes = [attribute(op, "axis", -1 if family(op) in SOFTMAXES else 0)]
    else:
        axes = attribute(op, "axes") or constants(op, 1, [])
    if len(axes) != 1:
        raise MatchFailure("it does not reduce exactly one axis")
    return axis_in(axes[0], rank)


def gives_index(op: ir.Operation) -> bool:
    if len(op.results) == 2:
        return any(True for _ in op.results[1].uses)
    return "arg" in op_name(op).lower()


def _best(op: ir.Operation, x: Shaped) -> Shaped:
    x, is_onnx = x.merged(), op_name(op).startswith("onnx.")
    if len(op.results) == 2 and all(any(True for _ in each.uses) for each in op.results):
        raise MatchFailure("both its values and its indices are used")
    if x.expression.element.bits > 32 or x.expression.element.kind == "bool":
        raise MatchFailure(f"its scores are {x.expression.element.name}")
    axis, index = reduced_axis(op, len(x.shape)), gives_index(op)
    keeps = attribute(op, "keepdims", 1) if is_onnx else constant(op, 2, False)
    rest = [None if each == axis else each for each in range(len(x.shape)) if keeps or each != axis]
    inner = x.reordered((axis, *rest))
    beats: Any = "g" if "max" in op_name(op).lower() else "l"
    best = Best(
        element_of(op.results[-1 if index else 0]),
        inner.expression,
        inner.shape[0],
        "index" if index else "value",
        beats + ("e" if attribute(op, "select_last_index") else "t"),
        nan_wins=not is_onnx,
    )
    return Shaped(best, inner.shape[1:])


SOFTMAXES = (
    "onnx.Softmax",
    "onnx.LogSoftmax",
    *(f"aten.{prefix}{name}" for prefix in ("", "_") for name in ("softmax", "log_softmax")),
)
PADS = ("onnx.Pad", "aten.constant_pad_nd")
TRANSPOSES = ("onnx.Transpose", "aten.permute", "aten.transpose")
_RESHAPES = "view _unsafe_view reshape flatten squeeze unsqueeze"
VIEWS: dict[str, Callable[[ir.Operation, Shaped], Shaped]] = {
    **dict.fromkeys(TRANSPOSES, _transpose),
    **dict.fromkeys(("onnx.Slice", "aten.slice"), _slice),
    **dict.fromkeys(("onnx.Reshape", "onnx.Flatten", "onnx.Squeeze", "onnx.Unsqueeze"), _reshape),
    **dict.fromkeys((f"aten.{name}" for name in _RESHAPES.split()), _reshape),
}
BESTS = (
    *(f"onnx.{name}" for name in ("ArgMax", "ArgMin", "ReduceMax", "ReduceMin")),
    *(f"aten.{name}" for name in ("argmax", "argmin", "amax", "amin", "max", "min")),
)
READERS = VIEWS | dict.fromkeys(PADS, _pad) | dict.fromkeys(BESTS, _best)
