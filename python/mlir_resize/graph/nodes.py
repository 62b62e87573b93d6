"""The nodes of a graph, and the edges between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TypeVar

from torch_mlir import ir

from mlir_resize.outcome import Outcome, Place
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.operands import scalar
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import TensorType, op_name
from resize_core.elements import ELEMENTS, Element
from resize_core.failure import MatchFailure
from resize_core.quantisation import Encoding
from resize_core.quantities import Deferred, Quantity, is_int

R = TypeVar("R")

UNKNOWN = "this op is not known"


class Role(Enum):
    """What an op is to the partitioner. Its name decides, so an unreadable op has a role too."""

    RESIZE = auto()
    AREA = auto()
    """An adaptive average pool, which is how an area resize arrives."""
    SAMPLER = auto()
    GRID = auto()
    """An affine grid."""
    CONVOLUTION = auto()
    NEIGHBOUR = auto()
    """An op that may join the chain of one of those above, which are the roots."""
    SELECTION = auto()
    """An op that picks elements by their values, as TopK does."""
    LENGTHS = auto()
    """An op that reads the lengths of a tensor, and none of its elements."""
    OTHER = auto()


RESIZES = Role.RESIZE, Role.AREA
ROOTS = *RESIZES, Role.SAMPLER, Role.GRID, Role.CONVOLUTION


class Layout(Enum):
    PLANES = auto()
    """A tensor in the model's own order of axes."""
    BLOCKS = auto()
    """A map inside a network, with a vector of channels for each pixel."""


class Record:
    """What was read from one op. `records` has the kinds."""


@dataclass(eq=False)
class Edge:
    """A tensor, or a number. All the casts that only change what is known of it are one edge."""

    value: ir.Value
    shape: tuple[int | None, ...]
    element: str
    """The element type or, for what is no tensor, the whole type, such as `!torch.int`."""
    has_rank: bool
    maker: Node | None = None
    readers: list[Node] = field(default_factory=list)
    is_fixed: bool = False
    """Whether it is the same in every call, so that IREE rearranges it only once."""
    encoding: Encoding | None = None
    """For the result of a quantiser with one scale, the grid on which its values lie."""
    layout: Layout | None = None
    """The partitioner sets this once a group needs the edge in memory."""
    _unknown: dict[int, Deferred] = field(default_factory=dict)

    @staticmethod
    def of(value: ir.Value) -> Edge:
        type_ = TensorType.of(value) or TensorType(None, str(value.type))
        return Edge(value, type_.shape or (), type_.element, type_.shape is not None)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_tensor(self) -> bool:
        return not self.element.startswith("!")

    @property
    def is_weak(self) -> bool:
        """A number, or a tensor of rank 0, takes the type of the tensor beside it."""
        return not self.is_tensor or (self.has_rank and not self.shape)

    @property
    def is_static(self) -> bool:
        return self.has_rank and None not in self.shape

    @property
    def lengths(self) -> tuple[Quantity, ...]:
        """A dynamic length is always the same object, and so needs no check against itself."""
        return tuple(
            self._unknown.setdefault(axis, Deferred("length", self, axis)) if n is None else n
            for axis, n in enumerate(self.shape)
        )

    @property
    def static_shape(self) -> tuple[int, ...]:
        if not self.is_static:
            raise MatchFailure(f"it takes {self.value.type}, which has no static shape")
        return tuple(length or 0 for length in self.shape)

    @cached_property
    def number(self) -> float | None:
        """The number that it holds, if it is one constant."""
        return scalar(self.value)

    @property
    def only_reader(self) -> Node | None:
        """The one node that reads its elements. Others may read its lengths."""
        readers = [each for each in self.readers if each.role is not Role.LENGTHS]
        return readers[0] if len(readers) == 1 else None

    def find(self, kind: type[R]) -> R | None:
        """The record of the node that makes it, if that is of this kind."""
        return self.maker.find(kind) if self.maker else None

    def refine(self, lengths: Sequence[object]) -> None:
        """Learns those of these lengths that are static."""
        known = [int(n) if is_int(n) else None for n in lengths]  # type: ignore[arg-type]
        if not self.has_rank:
            self.shape, self.has_rank = tuple(known), True
        elif len(known) == self.rank:
            pairs = zip(self.shape, known, strict=True)
            self.shape = tuple(new if old is None else old for old, new in pairs)

    def as_value(self) -> ir.Value:
        """The value, with all that the graph knows in its type. This may emit an op."""
        own = TensorType.of(self.value)
        if own is None or not self.has_rank or own.shape == self.shape:
            return self.value
        if own.shape is not None and len(own.shape) < self.rank:
            return (x := TorchTensor(self.value)).along(0, self.rank - x.rank + 1).value
        return ops.as_type(self.value, TensorType(self.shape, self.element).to_ir())


def element_of(edge: Edge) -> Element:
    if edge.element not in ELEMENTS:
        raise MatchFailure(f"it takes or gives {edge.value.type}")
    return ELEMENTS[edge.element]


@dataclass(eq=False)
class Node:
    op: ir.Operation
    role: Role
    place: int
    """Its number in the function's order."""
    inputs: tuple[Edge, ...]
    outputs: tuple[Edge, ...]
    record: Record | None = None
    failure: str = UNKNOWN
    """Why it has no record."""
    absorbed: tuple[ir.Operation, ...] = ()
    """The earlier ops that the record stands for too, such as the pad before a convolution."""
    is_claimed: bool = False
    """Whether a group lowers it."""
    fused: tuple[str, ...] = ()
    declined: tuple[str, ...] = ()
    """What the rewrites have to add to these two fields of its outcome."""

    def __post_init__(self) -> None:
        self.name, self.block = op_name(self.op), self.op.block
        self.reread(self.record, self.inputs)
        for edge in self.outputs:
            edge.maker = self

    @property
    def output(self) -> Edge:
        return self.outputs[0]

    @property
    def readers(self) -> list[Node]:
        return list(dict.fromkeys(each for edge in self.outputs for each in edge.readers))

    @property
    def only_reader(self) -> Node | None:
        return readers[0] if len(readers := self.readers) == 1 else None

    @property
    def is_root(self) -> bool:
        return self.role in ROOTS

    @property
    def names(self) -> list[str]:
        return [*map(op_name, self.absorbed), self.name]

    def find(self, kind: type[R]) -> R | None:
        """Its record, if that is of this kind and no group has claimed the node."""
        return self.record if isinstance(self.record, kind) and not self.is_claimed else None

    def read(self, kind: type[R]) -> R:
        """The record of a node whose role tells its kind, or else why it has none."""
        if not isinstance(self.record, kind):
            raise MatchFailure(self.failure)
        return self.record

    def reread(self, record: Record | None, inputs: Sequence[Edge]) -> None:
        """Gives the node another meaning, in terms of other edges."""
        for edge in self.inputs:
            edge.readers = [each for each in edge.readers if each is not self]
        self.record, self.inputs = record, tuple(inputs)
        for edge in dict.fromkeys(inputs):
            edge.readers.append(self)

    def outcome(self, description: str | None = None) -> Outcome:
        """What the rewrites have noted, to which a caller adds the form or the reason."""
        notes = {"declined": self.declined, "fused": self.fused}
        return Outcome(self.name, Place.of(self.op.location), description, **notes)  # type: ignore[arg-type]


@dataclass
class Graph:
    root: ir.Operation
    """The module or the function from which it was read."""
    nodes: list[Node]

    def find(self, kind: type[R]) -> Iterator[tuple[Node, R]]:
        for node in list(self.nodes):
            if record := node.find(kind):
                yield node, record

    def body_of(self, function: ir.Operation) -> list[Node]:
        return [node for node in self.nodes if node.block == function.regions[0].blocks[0]]

    def absorb(self, node: Node, earlier: Sequence[Node]) -> None:
        """Makes `node`, which reads them no more, stand for these nodes too."""
        earlier = sorted(earlier, key=lambda x: x.place)
        node.absorbed = (*(op for x in earlier for op in (*x.absorbed, x.op)), *node.absorbed)
        for each in reversed(earlier):
            if all(reader.role is Role.LENGTHS for reader in each.readers):
                each.reread(None, ())
                each.is_claimed = True
