"""Reshapes of dynamic lengths, by merging the axes that change and splitting them again.

torch-mlir takes a dynamic length for that of the result's axis in the same place, and may take −1
for a length.
"""

import math
from collections.abc import Sequence
from typing import Any

from torch_mlir import ir

from mlir_resize.builder import tensors
from mlir_resize.builder.value import constant_pool
from mlir_resize.mends.formulas import Results, formula, numbers_in
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.lengths import (
    Length,
    as_argument,
    is_negative,
    larger,
    product,
    require_equal,
    smaller,
    static,
)
from mlir_resize.torch_ir.operands import Operands
from mlir_resize.torch_ir.origins import depends_on_data
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import op_name, producer
from resize_core.quantities import Deferred, certainly, equal

OPS = ("aten.view", "aten.reshape", "aten._unsafe_view")


@formula
def regroup(x: TorchTensor, sizes: list[Length], *, results: Results) -> TorchTensor | None:
    declared = results[0] and results[0].shape
    if not (x.rank and declared) or None not in (*x.shape, *declared):
        return None
    sizes = [size if known is None else known for size, known in zip(sizes, declared, strict=True)]
    first, last = _kept_axes(x, sizes)
    own = x.lengths[first : x.rank - last]
    changed = _stated(sizes[first : len(sizes) - last], product(own))
    require_equal(product(changed), product(own), "a reshape changes the number of elements")

    with constant_pool():
        values = bridge.RunTimeValues()
        group = [n if isinstance(n, int) else values(Deferred("number", n.value)) for n in changed]
        merged = tensors.collapsed(values.tensor(x.value), [*[1] * first, len(own), *[1] * last])
        # An axis that is split has to be dynamic just where one of its parts is.
        shape = merged.shape_with(first, math.prod(group))
        groups = [group if axis == first else [n] for axis, n in enumerate(shape)]
        y = tensors.expanded(bridge.with_lengths(merged.value, shape), groups)
        return TorchTensor(bridge.to_torch(y, x.element))


def _kept_axes(x: TorchTensor, sizes: Sequence[Length]) -> tuple[int, int]:
    """How many axes at either end certainly keep their lengths. At least one is left between."""
    operands = Operands()
    own = operands.shape(x.value) or []
    values = list(map(as_argument, sizes))
    wanted = [n if isinstance(n, int) else operands.number(n, "int", "size") for n in values]
    room, first, last = min(len(own), len(wanted)) - 1, 0, 0
    while first < room and certainly(equal(own[first], wanted[first])):
        first += 1
    while first + last < room and certainly(equal(own[-1 - last], wanted[-1 - last])):
        last += 1
    return first, last


def _stated(sizes: Sequence[Length], count: Length) -> list[Length]:
    """The sizes with the left-over length in the place of −1, which may arrive at run time."""
    marks = [
        int(size == -1) if isinstance(size, int) else _mark(size.value, size) for size in sizes
    ]
    if all(static(mark) == 0 for mark in marks):
        return list(sizes)
    others = product(size + 2 * mark for size, mark in zip(sizes, marks, strict=True))
    rest = count // larger(others, 1)
    return [
        size if static(mark) == 0 else rest if static(mark) else size + mark * (rest + 1)
        for size, mark in zip(sizes, marks, strict=True)
    ]


def _mark(value: ir.Value, size: Length) -> Length:
    """Only a number that comes out of a tensor can be −1 at run time."""
    maker = producer(value)
    is_read = maker is None or op_name(maker) in ("aten.item", "aten.Int.Tensor")
    return is_negative(size) if is_read else 0


@formula
def squeeze(x: TorchTensor, axes: Any = None, *, results: Results) -> TorchTensor | None:
    """torch-mlir fails on a dynamic axis: ONNX drops one of length 1, and PyTorch keeps it."""
    listed = range(x.rank) if axes is None else axes if isinstance(axes, list) else [axes]
    declared = results[0].shape if results[0] else None
    if declared is None or not (x.rank and all(isinstance(axis, int) for axis in listed)):
        return None
    units, dynamic = ({d % x.rank for d in listed if x.shape[d] == n} for n in (1, None))
    dropped = units if len(declared) == x.rank - len(units) else units | dynamic
    if not dynamic or len(declared) != x.rank - len(dropped):
        return None
    for axis in sorted(dropped, reverse=True):
        require_equal(x.length(axis), 1, "a squeezed axis must have length 1")
        x = (x if axis in units else x.sliced(axis, 0, 1)).squeezed(axis)
    return x


@formula
def empty(x: TorchTensor, *_: TorchTensor, results: Results, **__: int) -> TorchTensor | None:
    """IREE divides by zero when it reshapes a tensor that has no elements."""
    shape = results[0] and results[0].shape
    if not shape or 0 not in shape or None in shape:
        return None
    return TorchTensor.full([length or 0 for length in shape], 0, x.element)


def _named(axes: TorchTensor, rank: int, op: str) -> tuple[list[Length], list[Length]]:
    """For each axis, 1 if it is named and else 0. Then its place among those that are not."""
    numbers = [each + rank * is_negative(each) for each in numbers_in(axes, "axes")]
    flags: list[Length] = [sum(_is_zero(each - axis) for each in numbers) for axis in range(rank)]
    distinct = sum(smaller(each, 1) for each in flags)
    require_equal(distinct, len(numbers), f"the axes of {op} repeat, or lie outside its rank")
    return flags, [axis - sum(flags[:axis]) for axis in range(rank)]


def _is_zero(number: Length) -> Length:
    return 1 - is_negative(number) - is_negative(-number)


@formula
def squeeze_at_run_time(x: TorchTensor, axes: TorchTensor | None = None) -> TorchTensor | None:
    """torch-mlir takes axes that are no constants from the declared shape, whatever they are."""
    if axes is None or not depends_on_data(axes.value):
        return None
    (flags, places), lengths = _named(axes, x.rank, "onnx.Squeeze"), x.lengths
    for flag, length in zip(flags, lengths, strict=True):
        require_equal(flag * (length - 1), 0, "an axis of onnx.Squeeze must have length 1")
    kept = list(zip(flags, places, lengths, strict=True))
    return x.reshaped(
        [
            sum((1 - flag) * _is_zero(place - axis) * length for flag, place, length in kept)
            for axis in range(x.rank - len(numbers_in(axes, "axes")))
        ]
    )


@formula
def unsqueeze_at_run_time(x: TorchTensor, axes: TorchTensor) -> TorchTensor | None:
    if not depends_on_data(axes.value):
        return None
    rank, lengths = x.rank + len(numbers_in(axes, "axes")), list(enumerate(x.lengths))
    return x.reshaped(
        [
            flag + (1 - flag) * sum(_is_zero(place - axis) * length for axis, length in lengths)
            for flag, place in zip(*_named(axes, rank, "onnx.Unsqueeze"), strict=True)
        ]
    )
