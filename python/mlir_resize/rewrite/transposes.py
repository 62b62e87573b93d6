"""Makes one transpose of several in a row. torch-mlir writes a permutation as swaps."""

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Graph


def merge(graph: Graph) -> None:
    for node, last in graph.find(records.Transpose):
        before, first = last.input.maker, last.input.find(records.Transpose)
        if before and first and before.readers == [node]:
            order = tuple(first.order[axis] for axis in last.order)
            node.reread(records.Transpose(first.input, order), [first.input])
            graph.absorb(node, [before])
