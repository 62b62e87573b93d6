"""The element types at the two ends of one pass."""

from dataclasses import dataclass

from mlir_resize.builder.casts import narrow, stored_type, widen
from mlir_resize.builder.tensors import Tensor, mapped
from mlir_resize.builder.value import Type, Value, float_type
from resize_core.elements import Element


@dataclass(frozen=True)
class StepTypes:
    element: Element
    narrows: bool
    """Whether the pass leaves its result in the stored type, and not in the wide one."""

    @property
    def wide_type(self) -> Type:
        return float_type(self.element.precision)

    @property
    def result_type(self) -> Type:
        return stored_type(self.element) if self.narrows else self.wide_type

    def read(self, value: Value) -> Value:
        return widen(value, self.element)

    def write(self, value: Value) -> Value:
        return narrow(value, self.element) if self.narrows else value

    def read_all(self, x: Tensor) -> Tensor:
        return mapped(x, self.wide_type, self.read)

    def write_all(self, x: Tensor) -> Tensor:
        return mapped(x, self.result_type, self.write) if self.narrows else x
