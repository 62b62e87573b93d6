"""Element types, and the float type in which each one is interpolated."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from resize_core.quantities import Precision


@dataclass(frozen=True)
class Element:
    name: str
    """As the torch dialect spells it."""
    kind: Literal["float", "signed", "unsigned", "bool"]
    bits: int

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def precision(self) -> Precision:
        """The narrowest of f32 and f64 that holds every value, or else f64."""
        return np.float64 if self.bits > (32 if self.is_float else 16) else np.float32

    @property
    def range(self) -> tuple[int, int]:
        """An integer type's least and greatest values."""
        if self.kind == "signed":
            return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1
        return 0, 2**self.bits - 1


ELEMENTS = {
    element.name: element
    for element in (
        Element("i1", "bool", 1),
        Element("bf16", "float", 16),
        *(Element(f"f{bits}", "float", bits) for bits in (16, 32, 64)),
        *(Element(f"si{bits}", "signed", bits) for bits in (8, 16, 32, 64)),
        *(Element(f"ui{bits}", "unsigned", bits) for bits in (8, 16, 32, 64)),
    )
}
