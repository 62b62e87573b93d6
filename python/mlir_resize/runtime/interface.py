"""The arrays that a module's functions take and give, read before lowering forgets their signs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize.outcome import ResizeError
from mlir_resize.torch_ir.types import TensorType
from resize_core.elements import ELEMENTS, Element

_ELEMENTS_KEY = "resize.elements"


def show(shape: Sequence[int | str | None]) -> str:
    return "x".join("?" if length is None else str(length) for length in shape) or "scalar"


def fits(shape: Sequence[int], declared: Sequence[int | None]) -> bool:
    return len(shape) == len(declared) and all(
        expected in (None, length) for length, expected in zip(shape, declared, strict=True)
    )


@dataclass(frozen=True)
class ArrayType:
    shape: tuple[int | None, ...]
    element: Element

    @property
    def dtype(self) -> np.dtype[Any]:
        element = self.element
        if element.name == "bf16":
            # Importing it takes a second, so only those who need it wait.
            import ml_dtypes

            bfloat: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
            return bfloat
        code = {"float": "f", "signed": "i", "unsigned": "u", "bool": "b"}[element.kind]
        dtype: np.dtype[Any] = np.dtype(f"{code}{max(element.bits // 8, 1)}")
        return dtype

    def __str__(self) -> str:
        return f"{show(self.shape)} {self.dtype}"


@dataclass(frozen=True)
class FunctionType:
    inputs: tuple[ArrayType, ...]
    outputs: tuple[ArrayType, ...]


def public_functions(module: ir.Module) -> dict[str, FunctionType]:
    functions = {}
    for op in _public(module.operation):
        name, type_ = op.attributes["sym_name"].value, op.attributes["function_type"].value
        arrays = [_array_type(each, name) for each in (*type_.inputs, *type_.results)]
        if (recorded := op.attributes.get(_ELEMENTS_KEY)) is not None:
            names = [str(each) for each in recorded] if isinstance(recorded, ir.ArrayAttr) else []
            if len(names) != len(arrays) or not set(names) <= ELEMENTS.keys():
                raise ResizeError(f"{_ELEMENTS_KEY} of function {name!r} does not fit its type")
            arrays = [replace(a, element=ELEMENTS[n]) for a, n in zip(arrays, names, strict=True)]
        count = len(type_.inputs)
        functions[name] = FunctionType(tuple(arrays[:count]), tuple(arrays[count:]))
    if not functions:
        raise ResizeError("the module has no public func.func")
    return functions


def record_elements(module: ir.Operation) -> None:
    """Notes on each function the types that builtin tensors will lose: signs, and i64 on TOSA."""
    for op in _public(module):
        type_ = op.attributes["function_type"].value
        tensors = [TensorType.parse(each) for each in (*type_.inputs, *type_.results)]
        names = [each.element for each in tensors if each and each.element in ELEMENTS]
        if len(names) == len(tensors) and any(n == "si64" or n.startswith("u") for n in names):
            types = [ir.TypeAttr.get(ir.Type.parse(name)) for name in names]
            op.attributes[_ELEMENTS_KEY] = ir.ArrayAttr.get(types)


def _public(module: ir.Operation) -> Iterator[ir.Operation]:
    for op in module.regions[0].blocks[0]:
        visibility = op.attributes.get("sym_visibility")
        if op.operation.name == "func.func" and (
            visibility is None or visibility.value == "public"
        ):
            yield op.operation


def _array_type(type_: ir.Type, function: str) -> ArrayType:
    if isinstance(type_, ir.RankedTensorType):
        shape = tuple(None if length < 0 else length for length in type_.shape)
        name = str(type_.element_type)
        tensor: TensorType | None = TensorType(shape, name if name in ELEMENTS else f"s{name}")
    else:
        tensor = TensorType.parse(type_)
    if tensor is None or tensor.shape is None or tensor.element not in ELEMENTS:
        raise ResizeError(f"function {function!r} takes or gives {type_}, which is no NumPy array")
    return ArrayType(tensor.shape, ELEMENTS[tensor.element])
