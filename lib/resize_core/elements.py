"""Element types, and the float type in which each one is interpolated."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from resize_core.quantities import Precision


@dataclass(frozen=True)
class Element:
    name: str
    """The type's name in the torch dialect."""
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

    def held(self, number: float) -> float | None:
        """What a cast makes of `number`, if that is defined. A whole number wraps, as in C."""
        if self.kind == "bool":
            return int(number != 0)
        if self.is_float:
            return self._rounded(number)
        low, high = self.range
        if isinstance(number, int):
            return (number - low) % (1 << self.bits) + low
        return int(number) if low - 1 < number < high + 1 else None

    def _rounded(self, number: float) -> float:
        with np.errstate(over="ignore"):
            if self.name != "bf16":
                return float(np.dtype(f"f{self.bits // 8}").type(number))
            bits = int(np.float32(number).view(np.uint32))
        nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
        return number if np.isnan(number) else float(np.uint32(nearest_even).view(np.float32))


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
FLOATS = tuple(name for name, element in ELEMENTS.items() if element.is_float)
