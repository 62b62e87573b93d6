"""The arrays that a compiled function takes and gives. A compiled module carries them as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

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
    name: str = ""
    is_number: bool = False
    """Whether the input is a plain whole number, as which `torch.compile` passes a length."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        element = self.element
        if element.name == "bf16":
            # Importing it takes a second, so only those who need it wait.
            import ml_dtypes

            bfloat16: type[np.generic] = ml_dtypes.bfloat16
            return np.dtype(bfloat16)
        code = {"float": "f", "signed": "i", "unsigned": "u", "bool": "b"}[element.kind]
        return np.dtype(f"{code}{max(element.bits // 8, 1)}")

    def __str__(self) -> str:
        return f"{show(self.shape)} {self.dtype}"


@dataclass(frozen=True)
class FunctionType:
    inputs: tuple[ArrayType, ...]
    outputs: tuple[ArrayType, ...]
    keeps_inputs: bool = True
    """Whether the code never writes into its inputs. That of an earlier release may."""

    def to_json(self) -> dict[str, Any]:
        return {"keeps_inputs": self.keeps_inputs} | {
            side: [asdict(each) | {"element": each.element.name} for each in arrays]
            for side, arrays in (("inputs", self.inputs), ("outputs", self.outputs))
        }

    @staticmethod
    def from_json(sides: dict[str, Any]) -> "FunctionType":
        def array(fields: dict[str, Any]) -> ArrayType:
            element = ELEMENTS[fields["element"]]
            return ArrayType(tuple(fields["shape"]), element, fields["name"], fields["is_number"])

        inputs, outputs = (tuple(map(array, sides[side])) for side in ("inputs", "outputs"))
        return FunctionType(inputs, outputs, sides.get("keeps_inputs", False))
