"""The arrays that a module's functions take and give, read before lowering forgets their signs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize.outcome import ResizeError
from mlir_resize.torch_types import TensorType
from resize_core.elements import ELEMENTS, Element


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
    for op in module.body:
        visibility = op.attributes.get("sym_visibility")
        if op.operation.name == "func.func" and (
            visibility is None or visibility.value == "public"
        ):
            name, type_ = op.attributes["sym_name"].value, op.attributes["function_type"].value
            inputs, outputs = (
                tuple(_array_type(each, name) for each in types)
                for types in (type_.inputs, type_.results)
            )
            functions[name] = FunctionType(inputs, outputs)
    if not functions:
        raise ResizeError("the module has no public func.func")
    return functions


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
