"""Crosses between the torch dialect and builtin tensors, and reads run-time operands."""

import sys
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from mlir_resize.builder.casts import stored_type
from mlir_resize.builder.tensors import Tensor, empty, generic
from mlir_resize.builder.value import (
    Value,
    coerce,
    constants_before,
    create,
    emit,
    float_type,
    index,
    index_type,
    int_type,
    tensor_type,
)
from mlir_resize.torch_ir.types import TensorType, producer
from resize_core.elements import ELEMENTS, Element
from resize_core.quantities import Deferred, Quantity, cast, is_int, minimum, substitute
from resize_core.spec import RunTimeCheck
from resize_core.tables import Array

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


def to_torch(tensor: Tensor, element: Element, declared: ir.Type) -> ir.Value:
    shape = tuple(length if is_int(length) else None for length in tensor.shape)
    refined = TensorType(shape, element.name).to_ir()
    result = emit("torch_c.from_builtin_tensor", [tensor.value], refined)
    if refined != declared:
        result = emit("torch.tensor_static_info_cast", [result], declared)
    return result.raw


def through_builtin(
    source: ir.Value, function: Callable[[Tensor], Tensor], element: Element, declared: ir.Type
) -> ir.Value:
    """Applies a function of builtin tensors to a tensor of the torch dialect."""
    builtin = to_builtin(source)
    with constants_before(producer(builtin.raw)):
        x = RunTimeValues([source], {source: builtin}).source(0)
        return to_torch(function(x), element, declared)


def on_host(name: str, operands: list[Any]) -> Value:
    """`Value.apply`, for code outside any dispatch."""
    if name != "cast" or operands[0].type != float_type(np.float64) or operands[1] is np.float64:
        return Value.apply(name, *operands)
    # IREE's host code cannot convert an f64 to anything else, but its device code can.
    value, kind = operands
    element = int_type(64) if kind is int else float_type()
    converted = generic(empty((), element), [], lambda _: coerce(cast(value, kind), element))[()]
    return converted.to_index() if kind is int else converted


class RunTimeValues:
    """Emits the computations that frontends recorded, each of them once."""

    def __init__(
        self,
        sources: Sequence[ir.Value],
        builtin: dict[ir.Value, Value],
        constant_of: Callable[[ir.Value], Array | None] = lambda _: None,
    ) -> None:
        """`builtin` has those of the sources that have been converted already."""
        self._sources, self._tensors = sources, builtin
        self._values: dict[Deferred, Value] = {}
        self._constant_of, self.constants_read = constant_of, list[ir.Value]()

    def constant(self, number: int) -> Array | None:
        if (array := self._constant_of(self._sources[number])) is not None:
            self.constants_read.append(self._sources[number])
        return array

    def source(self, number: int) -> Tensor:
        source = self._sources[number]
        shape = enumerate(TensorType.ranked(source).shape)
        lengths = tuple(self._length(source, d) if n is None else n for d, n in shape)
        return Tensor(self._tensor(source), lengths)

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

    def _tensor(self, tensor: ir.Value) -> Value:
        if tensor not in self._tensors:
            self._tensors[tensor] = to_builtin(tensor)
        return self._tensors[tensor]

    def _length(self, tensor: ir.Value, dimension: int) -> Value:
        return emit("tensor.dim", [self._tensor(tensor), index(dimension)], index_type())

    def _element(self, tensor: ir.Value, place: int) -> Quantity:
        builtin = self._tensor(tensor)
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
