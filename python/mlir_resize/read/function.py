"""The one walk that reads ops into a graph. All that plans a lowering works on that graph."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Graph, Node
from mlir_resize.read import convolutions, samplers, table
from mlir_resize.read.further_ops import SPLITS
from mlir_resize.torch_ir.types import CAST, GLUE, LIST, TensorType, op_name, producer
from mlir_resize.torch_ir.upstream import blaming, ops_in
from resize_core.failure import MatchFailure

R = TypeVar("R")

TOO_LARGE = "its tables do not fit in memory; resize in pieces or in two steps"


def read_graph(root: ir.Operation, ops: Iterable[ir.Operation] | None = None) -> Graph:
    """The graph of a module or a function, or only that of some of its ops, given in order."""
    reader = _Reader()
    for op in ops_in(root) if ops is None else ops:
        if not reader.passes_over(op):
            reader.add(op)
    return Graph(root, reader.nodes)


def record_of(op: ir.Operation | None, kind: type[R]) -> R | None:
    """The record of one op by itself, if it is of this kind. This serves the mends."""
    try:
        record = None if op is None else table.read(op, _Reader().edge)
    except MatchFailure:
        return None
    return record if isinstance(record, kind) else None


class _Reader:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._edges: dict[ir.Value, Edge] = {}

    def edge(self, value: ir.Value) -> Edge:
        if value not in self._edges:
            edge, op = Edge.of(value), producer(value)
            if op is not None and op.name == CAST and self.passes_over(op):
                lengths, edge = edge.shape if edge.has_rank else None, self.edge(op.operands[0])
                edge.refine(edge.shape if lengths is None else lengths)
            elif op is not None:
                edge.is_fixed = not (len(op.operands) or len(op.regions))
            self._edges[value] = edge
        return self._edges[value]

    def passes_over(self, op: ir.Operation) -> bool:
        """Casts and lists only carry tensors from op to op, and a number needs no node."""
        if (name := op.name) == CAST:
            source = self.edge(op.operands[0])
            return source.has_rank and source.element != "unk"
        if op_name(op) in SPLITS:
            return all(table.split_behind(use.owner.operation) for use in op.result.uses)
        is_idle = not (len(op.operands) or len(op.results))
        return name in GLUE or name.startswith("torch.constant.") or is_idle

    def add(self, op: ir.Operation) -> None:
        split = table.split_behind(op)
        inputs = tuple(map(self.edge, _unlisted((split or op).operands)))
        outputs = tuple(map(self.edge, op.results))
        node = Node(op, table.role_of(op), len(self.nodes), inputs, outputs)
        node.absorbed = (split,) if split else ()
        self.nodes.append(node)
        for edge in outputs:
            edge.is_fixed = all(each.is_fixed for each in inputs) and not len(op.regions)
        try:
            node.record = table.read(op, self.edge)
        except MatchFailure as failure:
            node.failure = str(failure)
        except MemoryError:
            node.failure = TOO_LARGE
        except Exception:
            with blaming(op):
                raise
        with suppress(MatchFailure):
            if (lengths := _lengths_made(node)) is not None and TensorType.of(op.results[0]):
                for edge in node.outputs:
                    edge.refine(lengths)


def _unlisted(values: Iterable[ir.Value]) -> Iterable[ir.Value]:
    for value in values:
        op = producer(value)
        yield from _unlisted(op.operands) if op is not None and op.name == LIST else [value]


def _lengths_made(node: Node) -> Sequence[object] | None:
    """Exporters leave many results as [?,?,?,?]. Those of our own ops follow from their records."""
    match node.record:
        case records.Resizing(_, resize):
            return resize.out_shape
        case records.Convolution() as record:
            return convolutions.out_shape(record, node.output)
        case records.Sampler():
            return samplers.Checked(node).sampler.shape
        case records.Extremum(x, axis, keeps_axis):
            return *x.shape[:axis], *[1] * keeps_axis, *x.shape[axis + 1 :]
        case records.Shuffle(x, shuffle):
            (batch, channels, *lengths), block = x.shape, shuffle.block
            return batch, channels and channels // block**2, *(n and n * block for n in lengths)
        case records.TopK(x, axis, count) if x.shape:
            return *x.shape[:axis], count, *x.shape[axis + 1 :]
        case records.Quantiser(x) if x.has_rank:
            return x.shape
    return None
