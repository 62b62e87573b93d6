"""The ordered list of rewrites that normalise a graph, before any target looks at it.

Most only give nodes other records, so that an op which no group takes stays as it was written.
"""

from collections.abc import Callable
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize.graph.nodes import Graph, Node
from mlir_resize.read.function import read_graph
from mlir_resize.rewrite import attention, batch_norms, norms, pads, quantisers, transposes
from mlir_resize.rewrite.moves import Mover
from mlir_resize.torch_ir.types import producer, uncast
from mlir_resize.torch_ir.users import readers


@dataclass(frozen=True)
class Scope:
    """Which of the rewrites apply."""

    folds_pads: bool = False
    mover: Mover | None = None
    recognises: bool = False
    """Whether the target has kernels for norms and attention."""


REWRITES: tuple[Callable[[Graph, Scope], bool | None], ...] = (
    lambda graph, _: quantisers.encode(graph),
    lambda graph, _: batch_norms.make_elementwise(graph),
    lambda graph, scope: pads.fold(graph) if scope.folds_pads else None,
    lambda graph, scope: scope.mover.move(graph) if scope.mover else None,
    lambda graph, scope: transposes.merge(graph) if scope.recognises else None,
    lambda graph, scope: norms.recognise(graph) if scope.recognises else None,
    lambda graph, scope: attention.recognise(graph) if scope.recognises else None,
)
"""A rewrite gives true if it has written ops. The list then starts over on their graph."""


def normalised(graph: Graph, scope: Scope) -> Graph:
    while any(rewrite(graph, scope) for rewrite in REWRITES):
        graph = read_graph(graph.root)
    return graph


def among_neighbours(op: ir.Operation) -> Node:
    """The node of an op in a small graph, which has the ops before and behind it too."""
    before = [producer(uncast(each)) for each in list(op.operands)[:1]]
    ops = dict.fromkeys(filter(None, [*before, op, *readers(*op.results)]))
    return next(node for node in normalised(read_graph(op, ops), Scope()).nodes if node.op == op)
