"""A quantised map holds a byte for each level, and the instructions that work on those.

A network's memory is words of 32 bits, typed as f32. A word has one real, two levels of 16 bits,
or four bytes. So rings, bands and gathers move all three alike. A byte is its level plus 128 if the
level is signed.
"""

from dataclasses import dataclass

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.value import Value, emit, float_type, int_type, segments
from mlir_resize.builder.vectors import Buffer, bitcast, every, from_lanes, lanes_of
from resize_core.quantisation import Encoding
from resize_core.quantities import maximum, minimum, select
from resize_core.tables import Array

BYTES = 4
"""The channels in one word of a quantised map."""
# Adding this rounds to even, and leaves the whole number in the lowest bits.
_ROUNDER = 1.5 * 2**23


@dataclass(frozen=True)
class Dot:
    """An instruction that adds the products of two words to a sum of i32, and never saturates."""

    name: str
    depth: int
    """The products for each word."""
    has_signed_inputs: bool
    gain: float
    """Its speed as a multiple of that of f32."""
    intrinsic: str | None = None
    """Without one, it is written in plain vector ops, which are right on any CPU but slow."""

    @property
    def dtype(self) -> np.dtype[np.signedinteger]:
        return np.dtype(f"i{4 // self.depth}")

    def zero_of(self, encoding: Encoding) -> int:
        """The input that stands for the real 0. Levels of 16 bits have lost their zero point."""
        return 0 if self.depth == 2 else encoding.zero_byte - 128 * self.has_signed_inputs

    def takes(self, weights: Array) -> bool:
        """Whether these levels, of [output, input, row, column], fit it and their sums fit i32."""
        fits = self.depth < BYTES or -128 <= weights.min() <= weights.max() <= 127
        return bool(fits and 255 * np.abs(weights).sum((1, 2, 3), np.int64).max() < 2**31)

    def add(self, inputs: Value, weights: Value, sums: Value) -> Value:
        element, total = int_type(32 // self.depth), bitcast(sums, int_type(32))
        x, w = bitcast(inputs, element), bitcast(weights, element)
        if self.intrinsic is None:
            extend = "arith.extsi" if self.has_signed_inputs else "arith.extui"
            products = x.convert(extend, int_type(32)) * w.convert("arith.extsi", int_type(32))
            total = sum((every(products, n, self.depth) for n in range(self.depth)), total)
        elif self.depth == 2:
            total = total + _call(self.intrinsic, [x, w], total)
        else:
            total = _call(self.intrinsic, [total, x, w], total)
        return bitcast(total, float_type())


DOTS: dict[Dot, dict[tuple[int, str], str]] = {
    Dot("vnni", 4, False, 4.0): {
        (256, "avxvnni"): "llvm.x86.avx512.vpdpbusd.256",
        (256, "avx512vnni"): "llvm.x86.avx512.vpdpbusd.256",
        (512, "avx512vnni"): "llvm.x86.avx512.vpdpbusd.512",
    },
    Dot("sdot", 4, True, 4.0): {(128, "dotprod"): "llvm.aarch64.neon.sdot"},
    Dot("pmaddwd", 2, True, 1.5): {
        (128, "sse2"): "llvm.x86.sse2.pmadd.wd",
        (256, "avx2"): "llvm.x86.avx2.pmadd.wd",
        (512, "avx512bw"): "llvm.x86.avx512.pmaddw.d.512",
    },
}
"""Each instruction, with its intrinsic for a width of register and a feature of the CPU."""
_WIDE_SHUFFLE = "llvm.x86.avx512.vpermi2var.qi.512"
BYTE_SHUFFLES = {
    (128, "ssse3"): "llvm.x86.ssse3.pshuf.b.128",
    (256, "avx2"): "llvm.x86.avx2.pshuf.b",
    (512, "avx512vbmi"): _WIDE_SHUFFLE,
    (512, "avx512bw"): "llvm.x86.avx512.pshuf.b.512",
}
"""The instructions that look bytes up in a register. A CPU takes the first one that it has."""


def _call(intrinsic: str, operands: list[Value], like: Value) -> Value:
    names = {"intrin": ir.StringAttr.get(intrinsic)}
    names["op_bundle_sizes"] = ir.DenseI32ArrayAttr.get([])
    return emit("llvm.call_intrinsic", operands, like.type, **names, **segments(len(operands), 0))


def widened(words: Value, zero: Value) -> Value:
    """The steps by which each byte lies above `zero`, as floats."""
    return counted(bitcast(words, int_type(8)).convert("arith.extui", int_type(32))) - zero


def counted(sums: Value) -> Value:
    return bitcast(sums, int_type(32)).convert("arith.sitofp", float_type())


def clamped(x: Value, low: Value, high: Value) -> Value:
    """This lets no NaN through."""
    return minimum(maximum(x, low), high)


def nearest(steps: Value, zero: Value) -> Value:
    """The level, in the low bits of an i32. `zero` comes last, since it could turn a tie."""
    return bitcast((steps + _ROUNDER) + zero, int_type(32))


def narrowed(steps: Value, zero: Value) -> Value:
    """The inverse of `widened`, for steps that are clamped."""
    return bitcast(nearest(steps, zero).convert("arith.trunci", int_type(8)), float_type())


def rounded(steps: Value, scale: Value) -> Value:
    return (steps + _ROUNDER - _ROUNDER) * scale


def packed_table(table: Array, shuffle: str | None, lanes: int) -> Array:
    """The words that `looked_up` reads for a table of 256 bytes."""
    if shuffle is None:
        return table.astype(np.int32).view(np.float32)
    if shuffle == _WIDE_SHUFFLE:
        return table.astype(np.uint8).view(np.float32)
    rows = table.astype(np.uint8).reshape(2, 8, 16)
    changes = np.concatenate([rows[:, :1], rows[:, 1:] ^ rows[:, :-1]], axis=1)
    return np.tile(changes, lanes // 4).view(np.float32)


def looked_up(words: Value, table: Buffer, shuffle: str | None) -> Value:
    """The entry of each byte. Shuffles try both halves of the table, and its top bit picks one."""
    x, lanes = bitcast(words, int_type(8)), words.type.shape[0]
    if shuffle is None:
        places = (each.convert("arith.index_castui", ir.IndexType.get()) for each in lanes_of(x))
        found = bitcast(from_lanes(list(map(table.scalar, places))), int_type(32))
        return bitcast(found.convert("arith.trunci", int_type(8)), float_type())

    def row(number: int) -> Value:
        return bitcast(table.load(number * lanes, lanes), int_type(8))

    if shuffle == _WIDE_SHUFFLE:
        low, high = (_call(shuffle, [row(first), x, row(first + 1)], x) for first in (0, 2))
        return bitcast(select(x < 0, high, low), float_type())
    # The others look up 16 entries, and give 0 for a negative index. So an index reads all the rows
    # of its half up to its own, and each row undoes the one before.
    place = x & 127
    low, high = (_call(shuffle, [row(first), place], x) for first in (0, 8))
    for number in range(1, 8):
        place = place - 16
        low, high = (
            emit("arith.xori", [total, _call(shuffle, [row(first + number), place], x)], x.type)
            for total, first in ((low, 0), (high, 8))
        )
    return bitcast(select(x < 0, high, low), float_type())
