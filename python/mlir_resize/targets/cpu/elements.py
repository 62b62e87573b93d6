"""How a kernel holds its elements in memory, and converts them to and from sums."""

from dataclasses import dataclass

from mlir_resize.builder.elements import narrow, stored_type, widen
from mlir_resize.builder.value import Type, Value, scalar_type
from mlir_resize.targets.cpu.vectors import bitcast, shuffle
from resize_core.arithmetic import equal, select
from resize_core.elements import Element


@dataclass(frozen=True)
class Codec:
    element: Element
    sums: bool
    """Otherwise elements are only moved, and stay as they are stored."""

    @property
    def stored(self) -> Type:
        as_bits = self.element.name == "bf16" or (self.element.bits == 16 and not self.sums)
        return scalar_type("i16") if as_bits else stored_type(self.element)

    @property
    def working(self) -> Type:
        return scalar_type("f32") if self.sums else self.stored

    def decode(self, vector: Value) -> Value:
        if not self.sums:
            return vector
        if self.element.name != "bf16":
            return widen(vector, self.element)
        return bitcast(vector.convert("arith.extui", scalar_type("i32")) * 2**16, "f32")

    def encode(self, vector: Value) -> Value:
        if not self.sums:
            return vector
        return _to_bfloat(vector) if self.element.name == "bf16" else narrow(vector, self.element)


def _to_bfloat(vector: Value) -> Value:
    """Rounds to even. A NaN made from bf16 inputs has no low bits to carry, so it needs no test."""
    bits = bitcast(vector, "i32")
    halves = bitcast(bits + select(equal(bits & 2**16, 0), 0x7FFF, 0x8000), "i16")
    return shuffle(halves, halves, range(1, halves.lanes or 0, 2))
