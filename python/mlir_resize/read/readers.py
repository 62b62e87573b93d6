"""The parts from which the rows of `aten_ops` and `onnx_ops` build their records."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Record
from mlir_resize.graph.records import Call, Elementwise, Term
from mlir_resize.read.operand import Operand
from mlir_resize.torch_ir.constants import constant_of
from resize_core.convolutions import PixelShuffle
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, is_known

Row: TypeAlias = Callable[..., Record]
"""A row's parameters are the op's schema: an `Operand` for each operand, and then, as keywords with
their defaults, ONNX's attributes. A name that starts with `_` has no bearing on the record. A
keyword that `partial` has bound is no attribute, at least in that opset."""


def call(name: str, *operands: "Operand | Term") -> Call:
    return Call(name, tuple(x.edge if isinstance(x, Operand) else x for x in operands))


def function(name: str, *operands: "Operand | Term") -> Elementwise:
    return Elementwise(call(name, *operands))


def folded(name: str, operands: Sequence[Operand]) -> Elementwise:
    """An op that takes any number of operands."""
    if not operands:
        raise MatchFailure("it has no operands")
    term: Term = operands[0].edge
    return Elementwise(reduce(lambda a, b: call(name, a, b), operands[1:], term))


def clamp(x: Operand, low: "Operand | float | None", high: "Operand | float | None") -> Elementwise:
    term: Term = x.edge
    for name, bound in (("max", low), ("min", high)):
        if isinstance(bound, float) or bound:
            term = call(name, term, bound)
    return Elementwise(term)


def power(x: Operand, exponent: Operand) -> Elementwise:
    if (count := exponent.constant()) not in (1, 2, 3):
        raise MatchFailure("its exponent is not 1, 2 or 3")
    return folded("mul", [x] * int(count))


def gelu(x: Operand, approximation: str) -> Elementwise:
    if approximation not in ("none", "tanh"):
        raise MatchFailure(f'its approximation is "{approximation}"')
    return function("gelu_tanh" if approximation == "tanh" else "gelu", x)


def transpose(x: Operand, order: Sequence[int]) -> records.Transpose:
    order = [x.axis(axis) for axis in order]
    if sorted(order) != list(range(x.rank)):
        raise MatchFailure("its order is no permutation")
    return records.Transpose(x.edge, tuple(order))


def reshape(x: Operand, sizes: Operand) -> records.Reshape:
    with suppress(MatchFailure):
        if x.edge.shape.count(None) > 1:
            return records.Reshape(x.edge, sizes=tuple(sizes.numbers()))
    return records.Reshape(x.edge)


def crop(
    x: Operand,
    axes: Sequence[int],
    starts: Sequence[Quantity],
    stops: Sequence[Quantity],
    steps: Sequence[int] = (),
) -> records.Slice | records.Take:
    axes, steps = [x.axis(axis) for axis in axes or range(len(starts))], steps or [1] * len(starts)
    if 0 in steps or not len(set(axes)) == len(axes) == len(starts) == len(stops) == len(steps):
        raise MatchFailure("it has a step of 0, or not one start for each axis")
    if set(steps) == {1}:
        return records.Slice(x.edge, tuple(zip(axes, starts, stops, strict=True)))
    if not is_known(*starts, *stops):
        raise MatchFailure("it has a step, and bounds that are known only at run time")
    picks = map(itemgetter, map(slice, starts, stops, steps))
    return records.Take(x.edge, tuple(zip(axes, picks, strict=True)), "it has a step")


def pad(
    x: Operand, axes: Sequence[int], amounts: Sequence[int], fill: float, mode: Any = "constant"
) -> records.Pad | records.Take:
    """`amounts` lists those before each axis, and then those after."""
    if len(amounts) != 2 * len(axes := axes or range(x.rank)):
        raise MatchFailure("it has not two pads for each axis")
    by_axis = {x.axis(axis): (amounts[n], amounts[len(axes) + n]) for n, axis in enumerate(axes)}
    if mode == "constant":
        return records.Pad(x.edge, tuple(by_axis.get(d, (0, 0)) for d in range(x.rank)), fill)
    if mode not in ("edge", "reflect", "wrap") or any(n < 0 for n in amounts):
        raise MatchFailure(f'its mode is "{mode}", or it crops too; crop with a slice')
    picks = ((d, partial(np.pad, pad_width=by_axis[d], mode=mode)) for d in sorted(by_axis))
    return records.Take(x.edge, tuple(picks), "it does not pad with a constant")


def concat(parts: Sequence[Operand], axis: int | None) -> records.Concat:
    # PyTorch passes over an empty tensor of rank 1, whatever the rank of the others is.
    if not (parts := [part for part in parts if part.shape != (0,)]):
        raise MatchFailure("it has no parts")
    return records.Concat(tuple(part.edge for part in parts), parts[0].axis(axis))


def extremum(x: Operand, axes: Sequence[int], keeps_axis: int, *rule: Any) -> records.Extremum:
    if len(axes) != 1:
        raise MatchFailure("it does not reduce exactly one axis")
    return records.Extremum(x.edge, x.axis(axes[0]), bool(keeps_axis), *rule)


def pixel_shuffle(x: Operand, block: int | None, channels_first: bool) -> records.Shuffle:
    if x.rank != 4 or block is None or block < 1:
        raise MatchFailure("it needs a batch of images, and a block of at least one pixel")
    return records.Shuffle(x.edge, PixelShuffle(block, channels_first))


def select(x: Operand, axis: int, place: int) -> records.Select:
    length = x.shape[axis := x.axis(axis)]
    if length is None or not -length <= place < length:
        raise MatchFailure("its index may lie outside the axis")
    return records.Select(x.edge, axis, place % length)


def gather(x: Operand, axis: int, indices: Operand) -> records.Select | records.Take:
    if not indices.rank:
        return select(x, axis, indices.constant())
    length, places = x.shape[axis := x.axis(axis)] or 0, constant_of(indices.value)
    if places is None or not ((-length <= places) & (places < length)).all():
        raise MatchFailure("its indices are no constants inside the axis")
    return records.Take(x.edge, ((axis, itemgetter(places)),), "it has more than one index")


def split(x: Operand, axis: int, lengths: Sequence[int], size: int = 0) -> records.Split:
    """Without `lengths`, every part but the last has `size`."""
    length = x.shape[axis := x.axis(axis)]
    if size > 0 and length and not lengths:
        lengths = [min(size, length - start) for start in range(0, length, size)]
    if not lengths or min(lengths) < 0 or sum(lengths) != length:
        raise MatchFailure("the lengths of its parts are not given, or are not those of its input")
    return records.Split(x.edge, axis, tuple(lengths))


def stack(parts: Sequence[Operand], axis: int) -> records.Stack:
    if not parts or not -parts[0].rank - 1 <= axis <= parts[0].rank:
        raise MatchFailure("it has no parts, or no such axis")
    return records.Stack(tuple(part.edge for part in parts), axis % (parts[0].rank + 1))


def counting(start: float, step: float) -> records.Arange:
    if not (isinstance(start, int) and isinstance(step, int)):
        raise MatchFailure("it does not count in whole numbers")
    return records.Arange(start, step)


def total(x: Operand, axes: Sequence[int], keeps_axes: int) -> records.Sum:
    if not axes:
        raise MatchFailure("it lists no axes")
    return records.Sum(x.edge, tuple(sorted(map(x.axis, axes))), bool(keeps_axes))
