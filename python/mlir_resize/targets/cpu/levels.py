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
from resize_core.quantities import select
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
ONLY_BY_NAME = ("vnni",)
"""These have run on no machine of ours, so they are used only if `form` names them."""
BYTE_SHUFFLES = {
    (128, "ssse3"): "llvm.x86.ssse3.pshuf.b.128",
    (256, "avx2"): "llvm.x86.avx2.pshuf.b",
    (512, "avx512bw"): "llvm.x86.avx512.pshuf.b.512",
}


def _call(intrinsic: str, operands: list[Value], like: Value) -> Value:
    names = {"intrin": ir.StringAttr.get(intrinsic)}
    names["op_bundle_sizes"] = ir.DenseI32ArrayAttr.get([])
    return emit("llvm.call_intrinsic", operands, like.type, **names, **segments(len(operands), 0))


def widened(words: Value, zero: Value) -> Value:
    """The steps by which each byte lies above `zero`, as floats."""
    return counted(bitcast(words, int_type(8)).convert("arith.extui", int_type(32))) - zero


def counted(sums: Value) -> Value:
    return bitcast(sums, int_type(32)).convert("arith.sitofp", float_type())


def narrowed(steps: Value, zero: Value) -> Value:
    """The other way, for steps that are clamped. `zero` comes last, since it could turn a tie."""
    whole = bitcast((steps + _ROUNDER) + zero, int_type(32))
    return bitcast(whole.convert("arith.trunci", int_type(8)), float_type())


def rounded(steps: Value, scale: Value) -> Value:
    return (steps + _ROUNDER - _ROUNDER) * scale


def packed_table(table: Array, shuffle: str | None, lanes: int) -> Array:
    """The words that `looked_up` reads for a table of 256 bytes."""
    if shuffle is None:
        return table.astype(np.int32).view(np.float32)
    rows = table.astype(np.uint8).reshape(2, 8, 16)
    changes = np.concatenate([rows[:, :1], rows[:, 1:] ^ rows[:, :-1]], axis=1)
    return np.tile(changes, lanes // 4).view(np.float32)


def looked_up(words: Value, table: Buffer, shuffle: str | None) -> Value:
    """A shuffle looks up 16 entries, and gives 0 for a negative index.

    So an index reads all the rows of its half up to its own, and each row undoes the one before.
    """
    x, lanes = bitcast(words, int_type(8)), words.type.shape[0]
    if shuffle is None:
        places = (each.convert("arith.index_castui", ir.IndexType.get()) for each in lanes_of(x))
        found = bitcast(from_lanes(list(map(table.scalar, places))), int_type(32))
        return bitcast(found.convert("arith.trunci", int_type(8)), float_type())
    halves: list[Value | None] = [None, None]
    place = x & 127
    for row in range(8):
        for half, total in enumerate(halves):
            entries = bitcast(table.load((8 * half + row) * lanes, lanes), int_type(8))
            own = _call(shuffle, [entries, place], x)
            halves[half] = own if total is None else emit("arith.xori", [total, own], x.type)
        place = place - 16
    return bitcast(select(x < 0, halves[1], halves[0]), float_type())  # type: ignore[arg-type]
