"""Lets a mend be written as a formula: a function from an op's operands to its results.

The positional parameters of a formula are the op's operands, and its keyword parameters are the
op's ONNX attributes. A parameter named `results` gets the declared type of each result, or `None`
for one that nothing uses. A formula gives `None` to leave the op as it is, and raises
`MatchFailure` to refuse it.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeAlias

from torch_mlir import ir

from mlir_resize.mends.elements import traced
from mlir_resize.mends.unsigned import converted
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.attributes import attributes_of
from mlir_resize.torch_ir.constants import constant_of
from mlir_resize.torch_ir.lengths import Length, RunTimeLength, product
from mlir_resize.torch_ir.operands import Operands, is_none
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import TensorType, most_refined, producer
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantities import is_known
from resize_core.tables import Array

Rewrite: TypeAlias = Callable[[ir.Operation], bool]
"""A rewrite takes an op, and says whether it changed the IR."""
Results: TypeAlias = Sequence[TensorType | None]


class _Unreadable(Exception):
    """An operand has no rank, or a type that no formula computes with."""


def formula(function: Callable[..., TorchTensor | Sequence[TorchTensor | None] | None]) -> Rewrite:
    signature = inspect.signature(function)

    @wraps(function)
    def rewrite(op: ir.Operation) -> bool:
        try:
            operands, options = list(map(_read, op.operands)), attributes_of(op)
        except _Unreadable:
            return False
        if "results" in signature.parameters:
            options["results"] = [TensorType.of(x) if is_used(x) else None for x in op.results]
        try:
            given = signature.bind(*operands, **options)
        except TypeError as error:
            raise MatchFailure(
                f"its operands or attributes are not the known ones: {error}"
            ) from None
        with ops.before(op):
            if (made := function(*given.args, **given.kwargs)) is None:
                return False
            tensors = [made] if isinstance(made, TorchTensor) else made
            for number, result in enumerate(op.results):
                if is_used(result):
                    tensor = tensors[number] if number < len(tensors) else None
                    result.replace_all_uses_with(_as_declared(tensor, result))
        op.erase()
        return True

    return rewrite


def is_used(value: ir.Value) -> bool:
    return any(True for _ in value.uses)


def _read(value: ir.Value) -> Any:
    if is_none(value):
        return None
    if type_ := TensorType.of(most_refined(value)):
        if type_.shape is None or type_.element not in ELEMENTS:
            raise _Unreadable
        return TorchTensor(value)
    maker = producer(value)
    if maker is not None and maker.name == "torch.prim.ListConstruct":
        return list(map(_read, maker.operands))
    if maker is not None and maker.name.startswith("torch.constant."):
        return maker.attributes["value"].value
    if str(value.type) == "!torch.int":
        return RunTimeLength(value)
    raise _Unreadable


def _as_declared(tensor: TorchTensor | None, result: ir.Value) -> ir.Value:
    """A formula may compute in a wider type than that of its result."""
    if tensor is None or (declared := TensorType.of(result)) is None:
        raise MatchFailure("it has a result that is not known")
    shape = tensor.shape if declared.shape is None else declared.shape
    pairs = zip(shape, tensor.shape, strict=False)
    if len(shape) != tensor.rank or any(None not in (a, b) and a != b for a, b in pairs):
        raise MatchFailure(f"its result type {result.type} contradicts its operands")
    element = declared.element if declared.element in ELEMENTS else tensor.element
    return ops.as_type(converted(tensor.value, element), result.type)


def array_of(x: TorchTensor) -> Array | None:
    """The elements of a constant."""
    array = constant_of(x.value)
    return None if array is None else array.reshape([n or 0 for n in x.shape])


def numbers_in(x: TorchTensor, name: str) -> list[Length]:
    """The elements of a short vector of integers. Some may be known only at run time."""
    if (items := traced(x.value)) is None:
        raise MatchFailure(f"`{name}` is no short tensor of integers; give it a static length")

    def read(value: ir.Value, place: int) -> Length:
        source = TorchTensor(value)
        flat = source.reshaped([product(source.lengths)]) if source.rank > 1 else source
        return (flat.sliced(0, place, 1) if flat.rank else flat).item()

    return [item if isinstance(item, int) else read(*item) for item in items.flat]


def constants_in(x: TorchTensor, name: str) -> list[Any]:
    if (items := Operands().elements(x.value)) is None or not is_known(*items):
        raise MatchFailure(f"`{name}` is known only at run time; make it a constant")
    return items


def in_floats(x: TorchTensor) -> TorchTensor:
    """The tensor in the narrowest of f32 and f64 that holds every value of its type."""
    wide = "f64" if ELEMENTS[x.element].precision.__name__ == "float64" else "f32"
    return cast(x, wide)


def cast(x: TorchTensor, element: str) -> TorchTensor:
    return TorchTensor(converted(x.value, element))
