"""Numbers of any type as integers that sort as they do, for sorts and selections."""

from mlir_resize.builder.value import Value, constant, emit, int_type
from resize_core.elements import Element
from resize_core.quantities import select

_INFINITIES = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0xFF << 23, "f64": 0x7FF << 52}


def key_of(x: Value, element: Element, largest: bool = True) -> Value:
    """A signed integer of 32 or 64 bits that is greater where `x` is better.

    The bits of a float's magnitude count upwards as the magnitude does, and NaN's are the greatest.
    """
    bits, wide = element.bits, int_type(max(element.bits, 32))
    x = x.convert("arith.bitcast", int_type(bits)) if x.is_float else x
    key = x.convert("arith.extsi" if element.kind in ("signed", "float") else "arith.extui", wide)
    if element.is_float:
        size, infinity = key & (2 ** (bits - 1) - 1), _INFINITIES[element.name]
        key = select(size > infinity, infinity + 1, select(key < 0, -size, size))
    elif element.kind == "unsigned" and bits >= 32:
        key = emit("arith.xori", [key, constant(-(2 ** (bits - 1)), key.type)], key.type)
    return key if largest else -1 - key


def entry_of(key: Value, place: Value) -> Value:
    """A key of 32 bits and its place as one i64, which is greater for the earlier of two equals."""
    wide = key.convert("arith.extsi", int_type(64))
    return (wide << 32) + (2**32 - 1 - place.convert("arith.index_cast", int_type(64)))


def place_of(entry: Value) -> Value:
    return 2**32 - 1 - (entry & (2**32 - 1))
