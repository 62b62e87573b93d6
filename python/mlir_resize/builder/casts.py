"""Moves elements between their stored type and the float type in which sums are made."""

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.value import Type, Value, constant, emit, float_type, int_type
from resize_core.elements import Element
from resize_core.quantities import clamp, floor, maximum, select


def stored_type(element: Element) -> Type:
    if not element.is_float:
        return int_type(element.bits)
    if element.bits > 16:
        return float_type(element.precision)
    return ir.BF16Type.get() if element.name == "bf16" else float_type(np.float16)


def widen(value: Value, element: Element) -> Value:
    """A stored element, or one that is wide already, in the working precision."""
    target = float_type(element.precision)
    if value.is_float:
        return value.convert("arith.extf", target)
    if element.bits < 32:
        extend = "arith.extsi" if element.kind == "signed" else "arith.extui"
        return value.convert(extend, int_type(32)).convert("arith.sitofp", target)
    return value.convert("arith.sitofp" if element.kind == "signed" else "arith.uitofp", target)


def narrow(value: Value, element: Element) -> Value:
    """Rounds a sum to the stored type. Integers round half up and saturate."""
    target = stored_type(element)
    if element.is_float or not value.is_float:
        return value.convert("arith.truncf", target)
    low, high = element.range
    if element.bits < 32:
        # The conversion truncates, which floors a sum that is not negative.
        shifted = clamp(value + 0.5, low, high)
        whole: Value = floor(shifted) if low else shifted
        return whole.convert("arith.fptosi", int_type(32)).convert("arith.trunci", target)
    # `high` may have no exact float, so the test is against the power of two above it.
    whole = maximum(floor(value + 0.5), float(low))
    overflows = whole >= float(high + 1)
    convert = "arith.fptosi" if element.kind == "signed" else "arith.fptoui"
    converted = emit(convert, [select(overflows, 0, whole)], value.like(target))
    result: Value = select(overflows, high, converted)
    return result


def stored_number(number: float, element: Element) -> float | int:
    """What `narrow` would make of a number that is known now."""
    if element.is_float:
        return number
    if element.kind == "bool":
        return int(number != 0)
    low, high = element.range
    return min(max(int(np.floor(np.nan_to_num(number) + 0.5)), low), high)


def stored_constant(number: float, element: Element) -> Value:
    return constant(stored_number(number, element), stored_type(element))
