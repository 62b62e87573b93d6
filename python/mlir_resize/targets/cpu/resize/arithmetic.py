"""The numbers that a kernel works in, between its loads and its stores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from mlir_resize.builder.casts import narrow, stored_type, widen
from mlir_resize.builder.value import Type, Value, float_type
from mlir_resize.language.functions import loaded, stored
from mlir_resize.targets.cpu.frame.dispatch import held_type
from mlir_resize.targets.plan import Steps
from resize_core.elements import Element


@dataclass(frozen=True)
class Arithmetic(ABC):
    element: Element

    @staticmethod
    def of(element: Element, steps: Steps) -> "Arithmetic":
        if all(step.is_selection for step in steps):
            return Copy(element)
        return Float(element, rounds=steps[0].rounds)

    @property
    def stored(self) -> Type:
        return held_type(stored_type(self.element))

    @property
    @abstractmethod
    def working(self) -> Type: ...

    @property
    @abstractmethod
    def working_bits(self) -> int: ...

    @abstractmethod
    def decode(self, vector: Value) -> Value: ...

    @abstractmethod
    def encode(self, vector: Value) -> Value: ...

    @property
    def is_order_visible(self) -> bool:
        """Whether the axes have to go from the last to the first, as in the framework."""
        return False

    def between_passes(self, vector: Value) -> Value:
        return self.decode(self.encode(vector)) if self.is_order_visible else vector


@dataclass(frozen=True)
class Copy(Arithmetic):
    """Nearest moves elements as they are stored, so more of them fit a register."""

    @property
    def working(self) -> Type:
        return self.stored

    @property
    def working_bits(self) -> int:
        return self.element.bits

    def decode(self, vector: Value) -> Value:
        return vector

    def encode(self, vector: Value) -> Value:
        return vector


@dataclass(frozen=True)
class Float(Arithmetic):
    """Sums in f32."""

    rounds: bool = False

    @property
    def working(self) -> Type:
        return float_type()

    @property
    def working_bits(self) -> int:
        return 32

    @property
    def is_order_visible(self) -> bool:
        return self.rounds

    def decode(self, vector: Value) -> Value:
        is_float = self.element.is_float
        return loaded(vector, self.element) if is_float else widen(vector, self.element)

    def encode(self, vector: Value) -> Value:
        is_float = self.element.is_float
        return stored(vector, self.element) if is_float else narrow(vector, self.element)
