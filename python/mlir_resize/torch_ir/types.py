"""The torch dialect's tensor type, which has no accessors in the bindings."""

import re
from dataclasses import dataclass
from functools import lru_cache

from torch_mlir import ir

CAST, LIST = "torch.tensor_static_info_cast", "torch.prim.ListConstruct"
ASSERTION = "torch.aten._assert_tensor_metadata"
"""Export writes it before a cast. It only repeats the type, and goes with the op that it names."""
GLUE = CAST, LIST, ASSERTION
_VTENSOR = re.compile(r"!torch\.vtensor(?:<(?:\*|\[(?P<shape>[^\]]*)\]),(?P<element>[^,]+)>)?")


@dataclass(frozen=True)
class TensorType:
    shape: tuple[int | None, ...] | None
    """`None` stands for an unknown length, or for the whole of an unranked shape."""
    element: str

    @staticmethod
    def of(value: ir.Value) -> "TensorType | None":
        return TensorType.parse(value.type)

    @staticmethod
    def ranked(value: ir.Value) -> "RankedType":
        """The type of a value that the caller knows to be a tensor with a rank."""
        type_ = TensorType.of(value)
        if type_ is None or type_.shape is None:
            raise TypeError(f"{value.type} is not a ranked tensor")
        return RankedType(type_.shape, type_.element)

    @staticmethod
    def parse(type_: ir.Type) -> "TensorType | None":
        return TensorType._from_text(str(type_))

    @staticmethod
    @lru_cache(maxsize=1024)
    def _from_text(text: str) -> "TensorType | None":
        match = _VTENSOR.fullmatch(text)
        if match is None:
            return None
        shape = match["shape"]
        if shape is not None:
            shape = tuple(None if item == "?" else int(item) for item in shape.split(",") if item)
        return TensorType(shape, match["element"] or "unk")

    @property
    def known_lengths(self) -> int:
        """How much it says about the shape; an unranked type says least."""
        return -1 if self.shape is None else sum(length is not None for length in self.shape)

    def to_ir(self) -> ir.Type:
        assert self.shape is not None
        shape = ",".join("?" if length is None else str(length) for length in self.shape)
        return ir.Type.parse(f"!torch.vtensor<[{shape}],{self.element}>")


@dataclass(frozen=True)
class RankedType(TensorType):
    shape: tuple[int | None, ...]


def static_shape(value: ir.Value) -> tuple[int, ...]:
    """The shape of a tensor whose lengths the caller has found to be static."""
    shape = TensorType.ranked(value).shape
    if None in shape:
        raise TypeError(f"{value.type} has a dynamic length")
    return tuple(length for length in shape if length is not None)


def op_name(op: ir.Operation) -> str:
    """`onnx.Resize` or `aten.cat`, whether the op is registered or a `torch.operator`."""
    name: str = op.operation.name
    if name == "torch.operator":
        name = op.attributes["name"].value
    return name.removeprefix("torch.")


def family(name: str) -> str:
    """`aten.add` for `aten.add.Tensor`."""
    return ".".join(name.split(".")[:2])


def producer(value: ir.Value) -> ir.Operation | None:
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def uncast(value: ir.Value) -> ir.Value:
    """The same tensor from before all casts that only change what is known of its shape."""
    op = producer(value)
    return uncast(op.operands[0]) if op is not None and op.name == CAST else value


def most_refined(value: ir.Value) -> ir.Value:
    """The same tensor from before any casts that only forget its shape."""
    best = value
    while (op := producer(value)) is not None and op.name == CAST:
        value = op.operands[0]
        found, held = TensorType.of(value), TensorType.of(best)
        if found and held and found.element != "unk" and found.known_lengths >= held.known_lengths:
            best = value
    return best
