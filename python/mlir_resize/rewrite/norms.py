"""Recognises a norm that is written out: a mean, a variance, a root and a quotient.

Its scale and its bias stay the elementwise ops that they are, and become the kernel's epilogue.
"""

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Graph, Role
from mlir_resize.graph.records import Call, Term
from mlir_resize.rewrite.terms import Trail, number


def recognise(graph: Graph) -> None:
    for node, record in graph.find(records.Elementwise):
        trail, term = Trail(), record.term
        if not isinstance(term, Call) or node.output.element != "f32":
            continue
        pairs = [trail.operands(term, "div")] if term.name == "div" else []
        if factors := trail.operands(term, "mul"):
            inverses = ((a, trail.operands(b, "div")) for a, b in (factors, factors[::-1]))
            pairs = [(a, own[1]) for a, own in inverses if own and number(own[0]) == 1]
        if norm := next(filter(None, (_norm(trail, *pair) for pair in pairs)), None):
            node.reread(norm, [norm.input])
            node.role = Role.OTHER
            graph.absorb(node, list(dict.fromkeys(trail.nodes)))


def _norm(trail: Trail, top: Term, root: Term) -> records.Norm | None:
    (total,) = trail.operands(root, "sqrt") or [0.0]
    if not ((found := trail.beside_a_number(total, "add")) and isinstance(top, Edge)):
        return None
    (variance, epsilon), (x, mean) = found, trail.operands(top, "sub") or (top, None)
    axes: tuple[int, ...] = ()
    if isinstance(variance, Edge) and (moments := trail.record(variance, records.Moments)):
        is_whole = variance.maker and variance.maker.outputs == (variance, mean)
        axes = moments.axes if is_whole and trail.plain(moments.input) is x else ()
    elif squares := _mean(trail, variance, top):
        axes = squares.axes if trail.operands(squares.input, "mul") == (top, top) else ()
        first = _mean(trail, mean, top) if mean else None
        if not (first and first.axes == axes and trail.plain(first.input) is x):
            x, mean = top, None
    if not (axes and isinstance(x, Edge) and x.element == "f32" and x.rank == top.rank):
        return None
    axes = tuple(axis for axis in axes if x.shape[axis] != 1) or axes
    run = range(axes[0], axes[-1] + 1)
    is_a_run = all(axis in axes or x.shape[axis] == 1 for axis in run)
    return records.Norm(x, run, epsilon, mean is not None) if is_a_run else None


def _mean(trail: Trail, term: Term, of: Edge) -> records.Mean | None:
    is_kept = isinstance(term, Edge) and term.rank == of.rank and term.element == "f32"
    return trail.record(term, records.Mean) if is_kept else None
