"""Tensors of the torch dialect with NumPy's operators. Each method emits an op, and types it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np
from torch_mlir import ir

from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.layout import Lengths, with_length
from mlir_resize.torch_ir.lengths import Length, RunTimeLength, as_argument, static
from mlir_resize.torch_ir.types import TensorType, most_refined
from resize_core.failure import MatchFailure
from resize_core.tables import Array

Operand: TypeAlias = "TorchTensor | Length | float"


def _arithmetic(name: str, *more: int) -> Callable[["TorchTensor", Operand], "TorchTensor"]:
    return lambda self, other: self.combined(name, other, *more)


def _comparison(name: str) -> Callable[["TorchTensor", Operand], "TorchTensor"]:
    return lambda self, other: self.combined(name, other, element="i1")


class TorchTensor:
    def __init__(self, value: ir.Value) -> None:
        self.value = most_refined(value)
        type_ = TensorType.ranked(self.value)
        self.shape, self.element, self.rank = type_.shape, type_.element, len(type_.shape)

    @staticmethod
    def of(array: Array) -> "TorchTensor":
        return TorchTensor(ops.literal(array))

    @staticmethod
    def full(lengths: Sequence[Length], fill: Length | float, element: str) -> "TorchTensor":
        options = ops.SCALAR_TYPES[element], None, None, None
        return made_by("full", [lengths, fill, *options], tuple(map(static, lengths)), element)

    @staticmethod
    def counting(length: Length) -> "TorchTensor":
        """0, 1, 2 and so on, in 32 bits."""
        if isinstance(length, int):
            return TorchTensor.of(np.arange(length, dtype=np.int32))
        options = ops.SCALAR_TYPES["si32"], None, None, None
        return made_by("arange.start_step", [0, length, 1, *options], (None,), "si32")

    def length(self, axis: int) -> Length:
        if (length := self.shape[axis]) is not None:
            return length
        int_type = ir.Type.parse("!torch.int")
        return RunTimeLength(ops.aten("size.int", [self.value, axis % self.rank], int_type))

    @property
    def lengths(self) -> list[Length]:
        return list(map(self.length, range(self.rank)))

    def axis(self, number: int) -> int:
        """One of this tensor's axes, counted from the front."""
        if not -self.rank <= number < self.rank:
            raise MatchFailure(f"it names axis {number} of a tensor of rank {self.rank}")
        return number % self.rank

    def apply(self, name: str, *arguments: Any, shape: Lengths | None = None) -> "TorchTensor":
        """The aten op of this name. Its result has this tensor's shape, unless one is given."""
        shape = self.shape if shape is None else shape
        return made_by(name, [self, *arguments], shape, self.element)

    def sorted_downwards(self) -> "TorchTensor":
        """Along the last axis."""
        types = self.value.type, TensorType(self.shape, "si64").to_ir()
        operands = [self.value, *map(ops.constant, (self.rank - 1, True))]
        return TorchTensor(ir.Operation.create("torch.aten.sort", list(types), operands).results[0])

    def to(self, element: str) -> "TorchTensor":
        return TorchTensor(ops.converted(self.value, element))

    def combined(self, name: str, other: Operand, *more: int, element: str = "") -> "TorchTensor":
        overload = "Tensor" if isinstance(other, TorchTensor) else "Scalar"
        if isinstance(other, int) and self.element.startswith(("f", "bf")):
            # torch-mlir folds an integer beside constant floats wrongly.
            other = float(other)
        arguments = [self, other, *more]
        return made_by(
            f"{name}.{overload}", arguments, _shape_for(self, other), element or self.element
        )

    __add__ = __radd__ = _arithmetic("add", 1)
    __mul__ = __rmul__ = _arithmetic("mul")
    __sub__, __rsub__ = _arithmetic("sub", 1), _arithmetic("rsub", 1)
    __truediv__, __mod__ = _arithmetic("div"), _arithmetic("remainder")
    __lt__, __le__ = _comparison("lt"), _comparison("le")
    __gt__, __ge__ = _comparison("gt"), _comparison("ge")
    equals, differs_from = _comparison("eq"), _comparison("ne")

    def __or__(self, other: "TorchTensor") -> "TorchTensor":
        return self.apply("logical_or", other, shape=_shape_for(self, other))

    def __abs__(self) -> "TorchTensor":
        return self.apply("abs")

    def __pow__(self, exponent: float) -> "TorchTensor":
        if exponent in (1, 2):
            return self if exponent == 1 else self * self
        return self.apply("sqrt") if exponent == 0.5 else self.apply("pow.Tensor_Scalar", exponent)

    def clamped(self, low: Length | float | None, high: Length | float | None) -> "TorchTensor":
        return self.apply("clamp", low, high)

    def reduced(self, name: str, axes: Sequence[int]) -> "TorchTensor":
        """Reduces by `sum`, `mean`, `amax` or `amin`. The axes stay, with length 1."""
        if not axes:
            return self
        shape = tuple(1 if axis in axes else n for axis, n in enumerate(self.shape))
        overload = {"sum": "sum.dim_IntList", "mean": "mean.dim"}.get(name)
        options = [True, None] if overload else [True]
        return self.apply(overload or name, list(axes), *options, shape=shape)

    def reshaped(self, lengths: Sequence[Length]) -> "TorchTensor":
        return self.apply("view", lengths, shape=tuple(map(static, lengths)))

    def expanded(self, lengths: Sequence[Length]) -> "TorchTensor":
        """Only an axis whose length is a static 1 may grow."""
        return self.apply("broadcast_to", lengths, shape=tuple(map(static, lengths)))

    def unsqueezed(self, axis: int) -> "TorchTensor":
        return self.apply("unsqueeze", axis, shape=(*self.shape[:axis], 1, *self.shape[axis:]))

    def squeezed(self, axis: int) -> "TorchTensor":
        return self.apply("squeeze.dim", axis, shape=(*self.shape[:axis], *self.shape[axis + 1 :]))

    def along(self, axis: int, rank: int) -> "TorchTensor":
        """A vector, shaped to broadcast along one axis of a tensor of this rank."""
        result = self
        for place in range(rank) if self.rank else ():
            result = result if place == axis else result.unsqueezed(place)
        return result

    def permuted(self, order: Sequence[int]) -> "TorchTensor":
        return self.apply("permute", list(order), shape=tuple(self.shape[axis] for axis in order))

    def sliced(self, axis: int, start: Length, count: Length, step: int = 1) -> "TorchTensor":
        """`count` elements, all of which have to be inside the tensor."""
        if isinstance(start, int) and (start, static(count)) == (0, self.shape[axis] or -1):
            return self
        stop, shape = start + (count - 1) * step + 1, with_length(self.shape, axis, static(count))
        return self.apply("slice.Tensor", axis, start, stop, step, shape=shape)

    def taken(self, axis: int, indices: "TorchTensor") -> "TorchTensor":
        shape = with_length(self.shape, axis, indices.shape[0])
        return self.apply("index_select", axis, indices, shape=shape)

    def padded(self, pads: Sequence[tuple[Length, Length]], fill: float = 0) -> "TorchTensor":
        """`pads` has a pair for each of the last axes. A negative amount crops."""
        pads = [(0, 0)] * (self.rank - len(pads)) + list(pads)
        amounts = [amount for pair in pads[::-1] for amount in pair]
        if all(static(amount) == 0 for amount in amounts):
            return self
        grown = [(n, *map(static, pair)) for n, pair in zip(self.shape, pads, strict=True)]
        shape = tuple(None if None in each else sum(filter(None, each)) for each in grown)
        return self.apply("constant_pad_nd", amounts, fill, shape=shape)

    def item(self) -> RunTimeLength:
        """The one element of a tensor of integers."""
        return RunTimeLength(ops.aten("item", [self.value], ir.Type.parse("!torch.int")))


def _shape_for(*operands: Operand) -> Lengths:
    return broadcast(*(each.shape for each in operands if isinstance(each, TorchTensor)))


def broadcast(*shapes: Lengths) -> Lengths:
    shape: list[int | None] = []
    for lengths in zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(fixed := set(lengths) - {1, None}) > 1:
            raise MatchFailure(f"lengths of {fixed} cannot be broadcast together")
        shape.append(fixed.pop() if fixed else None if None in lengths else 1)
    return tuple(shape[::-1])


def where(condition: TorchTensor, a: Operand, b: Operand) -> TorchTensor:
    """Selects between `a` and `b`, of which at least one is a tensor."""
    like = a if isinstance(a, TorchTensor) else b
    assert isinstance(like, TorchTensor)
    overload = (
        "ScalarSelf" if like is not a else "self" if isinstance(b, TorchTensor) else "ScalarOther"
    )
    return made_by(
        f"where.{overload}", [condition, a, b], _shape_for(condition, a, b), like.element
    )


def concatenated(parts: Sequence[TorchTensor], axis: int) -> TorchTensor:
    lengths = [part.shape[axis] for part in parts]
    length = None if None in lengths else sum(filter(None, lengths))
    items = ops.tensor_list([part.value for part in parts])
    type_ = TensorType.ranked(parts[0].value)
    type_ = replace(type_, shape=with_length(type_.shape, axis, length))
    return TorchTensor(ops.aten("cat", [items, axis], type_))


def made_by(name: str, arguments: Sequence[Any], shape: Lengths, element: str) -> TorchTensor:
    return TorchTensor(ops.aten(name, list(map(_argument, arguments)), TensorType(shape, element)))


def _argument(item: Any) -> ops.Argument:
    if isinstance(item, list | tuple):
        return list(map(as_argument, item))
    argument: ops.Argument = item.value if isinstance(item, TorchTensor | RunTimeLength) else item
    return argument
