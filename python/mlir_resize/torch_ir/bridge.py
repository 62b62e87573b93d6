"""Crosses between the torch dialect and builtin tensors, and reads run-time operands."""

import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from mlir_resize.builder.casts import stored_type
from mlir_resize.builder.tensors import Tensor, empty, generic, measured
from mlir_resize.builder.value import (
    Value,
    coerce,
    constant_pool,
    create,
    emit,
    float_type,
    index,
    index_type,
    int_type,
    tensor_type,
)
from mlir_resize.torch_ir.ops import as_type
from mlir_resize.torch_ir.types import TensorType
from resize_core.elements import ELEMENTS, Element
from resize_core.quantities import Deferred, Quantity, cast, is_int, minimum, substitute
from resize_core.spec import RunTimeCheck

T = TypeVar("T")

# For each op that they hand out, the bindings look for its dialect's Python module, and they do not
# remember that there is none. An empty one spares the search on disk.
for _dialect in ("torch_c", "stream", "flow", "hal", "util"):
    sys.modules.setdefault(f"torch_mlir.dialects.{_dialect}", ModuleType(_dialect))


def load_dialects(context: ir.Context) -> None:
    """`torch_c` cannot be loaded by name, only by running a pass that depends on it."""
    if not context.is_registered_operation("torch_c.to_builtin_tensor"):
        scratch = ir.Module.create(ir.Location.unknown(context))
        pipeline = "builtin.module(torch-func-backend-type-conversion)"
        PassManager.parse(pipeline, context).run(scratch.operation)


def to_builtin(value: ir.Value) -> Value:
    type_ = TensorType.of(value)
    assert type_ is not None and type_.shape is not None
    shape = [Deferred("length") if length is None else length for length in type_.shape]
    builtin = tensor_type(shape, stored_type(ELEMENTS[type_.element]))
    return emit("torch_c.to_builtin_tensor", [Value(value)], builtin)


def with_lengths(value: Value, shape: tuple[Quantity, ...]) -> Tensor:
    """Puts into the type those lengths that the op revealed and the input's type lacked."""
    type_ = tensor_type(shape, value.element)
    return Tensor(value if value.type == type_ else emit("tensor.cast", [value], type_), shape)


def to_torch(tensor: Tensor, element: str) -> ir.Value:
    shape = tuple(length if is_int(length) else None for length in tensor.shape)
    type_ = TensorType(shape, element).to_ir()
    return emit("torch_c.from_builtin_tensor", [tensor.value], type_).raw


def through_builtin(
    source: ir.Value, function: Callable[[Tensor], Tensor], element: Element, declared: ir.Type
) -> ir.Value:
    """Applies a function of builtin tensors to a tensor of the torch dialect."""
    with constant_pool():
        result = function(RunTimeValues().tensor(source))
        return as_type(to_torch(result, element.name), declared)


def on_host(name: str, operands: list[Any]) -> Value:
    """`Value.apply`, for code outside any dispatch."""
    if name != "cast" or operands[0].type != float_type(np.float64) or operands[1] is np.float64:
        return Value.apply(name, *operands)
    # IREE's host code cannot convert an f64 to anything else, but its device code can.
    value, kind = operands
    element = int_type(64) if kind is int else float_type()
    converted = generic(empty((), element), [], lambda _: coerce(cast(value, kind), element))[()]
    return converted.to_index() if kind is int else converted


class Typed(Protocol):
    """A value of which more is known than its type says."""

    def as_value(self) -> ir.Value: ...


Source: TypeAlias = "ir.Value | Typed"


class RunTimeValues:
    """Emits the computations that were recorded while planning, each of them once."""

    def __init__(self) -> None:
        self._builtins: dict[Source, Value] = {}
        self._values: dict[Deferred, Value] = {}

    def tensor(self, source: Source) -> Tensor:
        return measured(self.builtin(source))

    def __call__(self, tree: T) -> T:
        """A copy of `tree` with a `Value` in the place of each `Deferred`."""
        return substitute(tree, self._value)

    def check(self, checks: Iterable[RunTimeCheck]) -> None:
        for each in self(tuple(checks)):
            holds = coerce(each.holds, int_type(1))
            create("cf.assert", [holds], msg=ir.StringAttr.get(each.message))

    def _value(self, deferred: Deferred) -> Value:
        if deferred not in self._values:
            name, operands = deferred.name, deferred.operands
            leaves = {"length": self._length, "element": self._element, "number": self._number}
            if name in leaves:
                self._values[deferred] = leaves[name](*operands)  # type: ignore[operator]
            else:
                resolved = [self._value(x) if isinstance(x, Deferred) else x for x in operands]
                self._values[deferred] = on_host(name, resolved)
        return self._values[deferred]

    def builtin(self, source: Source) -> Value:
        if source not in self._builtins:
            value = source if isinstance(source, ir.Value) else source.as_value()
            self._builtins[source] = to_builtin(value)
        return self._builtins[source]

    def _length(self, tensor: Source, dimension: int) -> Value:
        return emit("tensor.dim", [self.builtin(tensor), index(dimension)], index_type())

    def _element(self, tensor: ir.Value, place: int) -> Quantity:
        builtin = self.builtin(tensor)
        position: list[Quantity] = [place] * builtin.type.rank
        if builtin.type.rank and builtin.type.shape[0] < 0:
            # The length is checked later, so a short operand must not be read past its end.
            position = [minimum(place, self._length(tensor, 0) - 1)]
        value = Tensor(builtin, ())[position]
        if not value.is_float:
            return value.to_index()
        return value if value.element.width >= 32 else cast(value, np.float32)

    def _number(self, number: ir.Value) -> Value:
        if str(number.type) == "!torch.int":
            return emit("torch_c.to_i64", [Value(number)], int_type(64)).to_index()
        return emit("torch_c.to_f64", [Value(number)], float_type(np.float64))
