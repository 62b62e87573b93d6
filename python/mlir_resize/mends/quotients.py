"""Mends the quotients that are cut to whole numbers, and what those leave over."""

from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.value import Value, emit
from mlir_resize.mends.formulas import Results, array_of, cast, formula
from mlir_resize.mends.loops import mapped
from mlir_resize.mends.promotion import COMPARISONS
from mlir_resize.torch_ir.attributes import attributes_of
from mlir_resize.torch_ir.origins import depends_on_data
from mlir_resize.torch_ir.tensors import TorchTensor, where
from mlir_resize.torch_ir.types import TensorType, family, op_name
from mlir_resize.torch_ir.users import readers
from resize_core.elements import ELEMENTS
from resize_core.quantities import equal, select

_JUMP_AT_WHOLE_NUMBERS = ("aten.floor", "aten.ceil", "aten.trunc", *COMPARISONS)


def _in_floats(x: Any, y: Any, results: Results) -> tuple[TorchTensor, TorchTensor] | None:
    """Both operands as tensors of f32 or f64, if the op's result is of floats."""
    element = ELEMENTS.get(results[0].element) if results[0] else None
    if not (element and element.is_float and isinstance(x, TorchTensor)):
        return None
    wide = "f64" if element.name == "f64" else "f32"
    if isinstance(y, int | float):
        y = TorchTensor.of(np.array(y, element.precision))
    return (cast(x, wide), cast(y, wide)) if isinstance(y, TorchTensor) else None


def truncated_remainder(op: ir.Operation) -> bool:
    """torch-mlir subtracts a rounded product, so that 10,000 mod 3 is 0 in f16."""
    truncates = op_name(op) != "onnx.Mod" or attributes_of(op).get("fmod") == 1
    return truncates and _fmod(op)


@formula
def _fmod(x: Any, y: Any, *, results: Results, **_attributes: int) -> TorchTensor | None:
    if not (pair := _in_floats(x, y, results)):
        return None
    size = abs(pair[0]) % abs(pair[1])
    return where(pair[0] < 0, size * -1, size)


def _exact_if_whole(x: TorchTensor, y: TorchTensor) -> TorchTensor:
    quotient = x / y
    nearest = (quotient + 0.5).apply("floor")
    return where((nearest * y).equals(x), nearest, quotient)


@formula
def _quotient(x: Any, y: Any, mode: str | None = None, *, results: Results) -> TorchTensor | None:
    if not (pair := _in_floats(x, y, results)):
        return None
    if mode == "floor":
        return _floor_and_rest(*pair)[0]
    quotient = _exact_if_whole(*pair)
    return (
        where(quotient < 0, quotient.apply("ceil"), quotient.apply("floor")) if mode else quotient
    )


def _floor_and_rest(x: TorchTensor, y: TorchTensor) -> tuple[TorchTensor, TorchTensor]:
    """1 // 0.1 is 9, which shows since half of `y`'s bits times a small quotient is exact."""
    nearest, scaled = (x / y + 0.5).apply("floor"), y * 4097
    high = scaled - (scaled - y)
    rest = where(nearest.equals(0), x, x - nearest * high - nearest * (y - high))
    is_over = where(y < 0, rest * -1, rest) < 0
    return where(is_over, nearest - 1, nearest), where(is_over, rest + y, rest)


@formula
def _remainder(x: Any, y: Any, *, results: Results) -> TorchTensor | None:
    pair = _in_floats(x, y, results)
    return pair and _floor_and_rest(*pair)[1]


def keep_whole(op: ir.Operation) -> bool:
    """TOSA multiplies by the reciprocal, so 41 / 41 is just under 1, and 41 // 41 is 0.

    A quotient that nothing cuts or compares is left as it is, since its last bit does not show.
    """
    if family(op_name(op)) == "aten.remainder":
        return _remainder(op)
    is_cut = op_name(op).endswith("_mode") or any(map(_shows_the_last_bit, readers(op.result)))
    return is_cut and _quotient(op)


def _shows_the_last_bit(op: ir.Operation) -> bool:
    name = family(op_name(op))
    if name == "aten.to" and (type_ := TensorType.of(op.result)):
        return type_.element in ELEMENTS and not ELEMENTS[type_.element].is_float
    return name in _JUMP_AT_WHOLE_NUMBERS


def of_integers(op: ir.Operation) -> bool:
    """IREE divides the idle lanes of a vector too, by zero, which ends the process.

    So the divisor is made harmless inside the loop. The least integer over −1 would trap as well.
    """
    name = family(op_name(op))

    @formula
    def rewrite(
        x: Any, y: Any, mode: str | None = None, *, results: Results, fmod: int = 0
    ) -> TorchTensor | None:
        tensors = [each for each in (x, y) if isinstance(each, TorchTensor)]
        is_whole = results[0] and results[0].element[:2] in ("si", "ui") and len(tensors) == 2
        if not is_whole or not any(
            depends_on_data(each.value) or None in each.shape for each in tensors
        ):
            return None
        if set(y.shape) <= {1} and array_of(y) is not None:
            return None
        floors = mode == "floor" or name in ("aten.floor_divide", "aten.remainder")
        floors |= name == "onnx.Mod" and not fmod
        wants_rest = name in ("onnx.Mod", "aten.remainder", "aten.fmod")
        return mapped(lambda a, b: _divided(a, b, floors)[wants_rest], "si64", x, y)

    return rewrite(op)


def _divided(x: Value, y: Value, floors: bool) -> tuple[Value, Value]:
    is_risky = equal(y, 0) | equal(y, -1)
    whole = emit("arith.divsi", [x, select(is_risky, 1, y)], x.type)
    whole = select(is_risky, whole * -1, whole)
    rest = x - whole * y
    if not floors:
        return whole, rest
    is_over = ((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0))
    return select(is_over, whole - 1, whole), select(is_over, rest + y, rest)
