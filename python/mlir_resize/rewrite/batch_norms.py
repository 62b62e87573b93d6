"""Writes a batch norm as the elementwise op that it is, so that no target has to know it."""

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Graph, Node, Role
from mlir_resize.graph.records import Call, Term, operands_of


def make_elementwise(graph: Graph) -> None:
    for node, norm in graph.find(records.BatchNorm):
        x, vectors = (
            norm.input,
            list(filter(None, [norm.mean, norm.variance, norm.scale, norm.bias])),
        )
        if x.rank < 2 or any(each.rank != 1 or each.element != x.element for each in vectors):
            continue
        spread = {each: _along_channels(each, x.rank, node) for each in vectors}
        deviation = Call("sqrt", (Call("add", (spread[norm.variance], float(norm.epsilon))),))
        gain = Call("div", (spread[norm.scale] if norm.scale else 1.0, deviation))
        term: Term = Call("mul", (Call("sub", (x, spread[norm.mean])), gain))
        term = Call("add", (term, spread[norm.bias])) if norm.bias else term
        node.reread(records.Elementwise(term), list(operands_of(term)))


def _along_channels(vector: Edge, rank: int, norm: Node) -> Edge:
    """The vector with axes of length 1 behind it, with which it broadcasts along axis 1."""
    shape = *vector.shape, *[1] * (rank - 2)
    edge = Edge(vector.value, shape, vector.element, True, is_fixed=vector.is_fixed)
    view = records.Reshape(vector, only_unit_axes=True)
    Node(norm.op, Role.OTHER, norm.place, (vector,), (edge,), view)
    return edge
