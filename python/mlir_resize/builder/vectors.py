"""Vector loads, stores and shuffles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import (
    DYNAMIC,
    Type,
    Value,
    coerce,
    constant,
    create,
    emit,
    float_type,
    i64_array,
    index,
    index_type,
    int_type,
    integer,
    segments,
    vector_constant,
    vector_type,
)
from resize_core.quantities import Quantity

_CACHE_LINE_BITS = 512


def read(x: Tensor, position: Sequence[Quantity], lanes: int) -> Value:
    """Loads a vector along the last dimension of a constant table."""
    return emit(
        "vector.transfer_read",
        [x.value, *map(index, position), constant(0, x.element)],
        vector_type(lanes, x.element),
        in_bounds=ir.ArrayAttr.get([ir.BoolAttr.get(True)]),
        permutation_map=ir.AffineMapAttr.get(ir.AffineMap.get_minor_identity(len(position), 1)),
        **segments(1, len(position), 1, 0),
    )


def filled(number: float, lanes: int) -> Value:
    return constant(number, vector_type(lanes, float_type()))


def shuffle(first: Value, second: Value, mask: Sequence[int]) -> Value:
    """Lanes of the two laid end to end; -1 stands for any."""
    result = vector_type(len(mask), first.element)
    return emit("vector.shuffle", [first, second], result, mask=i64_array(mask))


def joined(parts: Sequence[Value]) -> Value:
    """Lays vectors end to end."""
    if len(parts) == 1:
        return parts[0]
    halves = joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :])
    return shuffle(*halves, range(sum(each.type.shape[0] for each in halves)))


def part(vector: Value, start: int, lanes: int) -> Value:
    return shuffle(vector, vector, range(start, start + lanes))


def every(vector: Value, first: int, step: int) -> Value:
    """Lanes `first`, `first + step` and so on."""
    return shuffle(vector, vector, range(first, vector.type.shape[0], step)) if step > 1 else vector


def interleaved(vectors: Sequence[Value]) -> list[Value]:
    """The first lane of each, then the second of each, and so on, cut into vectors again."""
    count, lanes = len(vectors), vectors[0].type.shape[0]
    if count > 2 and count % 2 == 0:
        pairs = zip(interleaved(vectors[::2]), interleaved(vectors[1::2]), strict=True)
        return [each for pair in pairs for each in interleaved(pair)]
    whole = joined([*vectors, *[vectors[0]] * ((1 << (count - 1).bit_length()) - count)])
    mask = [n % count * lanes + n // count for n in range(count * lanes)]
    return [shuffle(whole, whole, mask[n : n + lanes]) for n in range(0, len(mask), lanes)]


def multiply_add(a: Value, b: Quantity, c: Value) -> Value:
    """One instruction where the CPU has one. Elsewhere it is two, and never a library call."""
    return emit("vector.fma", [a, coerce(b, a.type), c], a.type)


def transposed_quads(vectors: Sequence[Value]) -> list[Value]:
    """Transposes four vectors as 4 × 4 blocks side by side. No lane leaves its 128 bits."""
    lanes = vectors[0].type.shape[0]

    def mixed(a: Value, b: Value, *picks: int) -> Value:
        quads = range(0, lanes, 4)
        return shuffle(a, b, [quad + p % 4 + lanes * (p // 4) for quad in quads for p in picks])

    a, b, c, d = vectors
    lows = mixed(a, b, 0, 4, 1, 5), mixed(c, d, 0, 4, 1, 5)
    highs = mixed(a, b, 2, 6, 3, 7), mixed(c, d, 2, 6, 3, 7)
    return [
        mixed(*pair, *picks) for pair in (lows, highs) for picks in ((0, 1, 4, 5), (2, 3, 6, 7))
    ]


def bitcast(vector: Value, element: Type) -> Value:
    """Not `vector.bitcast`: where its result is extended, IREE 3.14 rewrites it wrongly."""
    if vector.element == element:
        return vector
    lanes = (vector.lanes or 1) * vector.element.width // element.width
    return emit("llvm.bitcast", [vector], vector_type(lanes, element))


def lane(vector: Value, number: Quantity) -> Value:
    position = [number.to_index()] if isinstance(number, Value) else []
    static = i64_array([number])
    return emit("vector.extract", [vector, *position], vector.element, static_position=static)


def lanes_of(vector: Value) -> list[Value]:
    return [lane(vector, number) for number in range(vector.lanes or 0)]


def from_lanes(scalars: Sequence[Value]) -> Value:
    return emit("vector.from_elements", scalars, vector_type(len(scalars), scalars[0].type))


def permute(vector: Value, indices: Value) -> Value:
    """MLIR has no op for this, but LLVM makes one instruction of it, such as x86's vpermps."""
    return from_lanes([lane(vector, number) for number in lanes_of(indices)])


def reduced(kind: str, vector: Value) -> Value:
    attribute = ir.Attribute.parse(f"#vector.kind<{kind}>")
    return emit("vector.reduction", [vector], vector.element, kind=attribute)


def _first(count: Quantity, lanes: int) -> Value:
    return emit("vector.create_mask", [index(count)], vector_type(lanes, int_type(1)))


@dataclass(frozen=True)
class Buffer:
    """Flat memory."""

    memory: Value
    start: Quantity = 0

    @staticmethod
    def on_stack(length: int, element: Type) -> "Buffer":
        """Starts on a cache line. IREE cannot parse the alignment that torch-mlir would print."""
        line = _CACHE_LINE_BITS // element.width
        type_ = ir.MemRefType.get([length + line], element)
        memory = emit("memref.alloca", [], type_, **segments(0, 0))
        address = emit("memref.extract_aligned_pointer_as_index", [memory], index_type())
        return Buffer(memory, (0 - address // (element.width // 8)) & (line - 1))

    def at(self, offset: Quantity) -> "Buffer":
        return Buffer(self.memory, self.start + offset)

    def unsized(self) -> "Buffer":
        type_ = ir.MemRefType.get([DYNAMIC], self.memory.element)
        is_unsized = self.memory.type == type_
        return self if is_unsized else Buffer(emit("memref.cast", [self.memory], type_), self.start)

    def load(self, offset: Quantity, lanes: int) -> Value:
        result = vector_type(lanes, self.memory.element)
        return emit("vector.load", [self.memory, index(self.start + offset)], result)

    def scalar(self, offset: Quantity) -> Value:
        return lane(self.load(offset, 1), 0)

    def store(self, offset: Quantity, vector: Value) -> None:
        create("vector.store", [vector, self.memory, index(self.start + offset)])

    def load_some(self, offset: Quantity, count: Quantity, lanes: int) -> Value:
        """Reads only the first `count` lanes. The others are zero."""
        zeros = constant(0, vector_type(lanes, self.memory.element))
        operands = [self.memory, index(self.start + offset), _first(count, lanes), zeros]
        return emit("vector.maskedload", operands, zeros.type)

    def store_some(self, offset: Quantity, count: Quantity, vector: Value) -> None:
        mask = _first(count, vector.type.shape[0])
        create("vector.maskedstore", [self.memory, index(self.start + offset), mask, vector])

    def store_scalar(self, offset: Quantity, number: Quantity) -> None:
        self.store(offset, coerce(number, vector_type(1, self.memory.element)))

    def prefetch(self, offset: Quantity, lanes: int, to_write: bool) -> None:
        """A hint for each cache line of a vector. It may point anywhere."""
        for start in range(0, lanes, _CACHE_LINE_BITS // self.memory.element.width):
            create(
                "memref.prefetch",
                [self.memory, index(self.start + offset + start)],
                isDataCache=ir.BoolAttr.get(True),
                isWrite=ir.BoolAttr.get(to_write),
                localityHint=integer(3, int_type(32)),
            )


class Ramp(Buffer):
    """No memory: the element at each offset is that offset."""

    @staticmethod
    def of_words() -> "Ramp":
        return Ramp(constant(0, int_type(32)))

    def load(self, offset: Quantity, lanes: int) -> Value:
        return vector_constant(np.arange(lanes), int_type(32)) + (self.start + offset)

    def prefetch(self, offset: Quantity, lanes: int, to_write: bool) -> None:
        pass
