"""Vector loads, stores and shuffles."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import (
    DYNAMIC,
    Type,
    Value,
    constant,
    create,
    emit,
    i64_array,
    index,
    segments,
    vector_type,
)
from resize_core.arithmetic import Quantity, is_known


def _along_last(rank: int) -> dict[str, ir.Attribute]:
    return {
        "in_bounds": ir.ArrayAttr.get([ir.BoolAttr.get(True)]),
        "permutation_map": ir.AffineMapAttr.get(ir.AffineMap.get_minor_identity(rank, 1)),
    }


def read(x: Tensor, position: Sequence[Quantity], lanes: int) -> Value:
    return emit(
        "vector.transfer_read",
        [x.value, *map(index, position), constant(0, x.element)],
        vector_type(lanes, x.element),
        **segments(1, len(position), 1, 0),
        **_along_last(len(position)),
    )


def written(vector: Value, tensor: Value, position: Sequence[Quantity]) -> Value:
    return emit(
        "vector.transfer_write",
        [vector, tensor, *map(index, position)],
        tensor.type,
        **segments(1, 1, len(position), 0),
        **_along_last(len(position)),
    )


def shuffle(first: Value, second: Value, mask: Sequence[int]) -> Value:
    """Lanes of the two laid end to end; -1 stands for any."""
    result = vector_type(len(mask), first.element)
    return emit("vector.shuffle", [first, second], result, mask=i64_array(mask))


def lane(vector: Value, number: Quantity) -> Value:
    position = [] if is_known(number) else [number.to_index()]
    static = i64_array([DYNAMIC if position else number])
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


@dataclass(frozen=True)
class Scratch:
    """A buffer on a workgroup's stack."""

    memory: Value

    @staticmethod
    def of(length: int, element: Type) -> "Scratch":
        type_ = ir.MemRefType.get([length], element)
        alignment = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), 64)
        return Scratch(emit("memref.alloca", [], type_, alignment=alignment, **segments(0, 0)))

    def load(self, offset: Quantity, lanes: int) -> Value:
        result = vector_type(lanes, self.memory.element)
        return emit("vector.load", [self.memory, index(offset)], result)

    def store(self, offset: Quantity, vector: Value) -> None:
        create("vector.store", [vector, self.memory, index(offset)])
