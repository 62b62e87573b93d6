"""Small questions by which a rewrite recognises ops that an exporter has decomposed."""

from typing import TypeVar

from mlir_resize.graph import records
from mlir_resize.graph.constants import computed
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.graph.records import Call, Factor, Term

R = TypeVar("R")


class Trail:
    """Looks back from an edge, and notes the nodes through which it has looked."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []

    def record(self, term: Term, kind: type[R]) -> R | None:
        edge = self.plain(term)
        if not (isinstance(edge, Edge) and edge.maker and (record := edge.find(kind))):
            return None
        self.nodes.append(edge.maker)
        return record

    def plain(self, term: Term) -> Term:
        """The term from before any copies, and casts that change nothing."""
        term = term.edge if isinstance(term, Factor) else term
        if not (isinstance(term, Edge) and term.maker and (copy := term.find(records.Elementwise))):
            return term
        if not isinstance(copy.term, Edge) or copy.term.element != term.element:
            return term
        self.nodes.append(term.maker)
        return self.plain(copy.term)

    def operands(self, term: Term, name: str) -> tuple[Term, ...]:
        """The operands, if the term is a call of this function in f32, or else none."""
        term = self.plain(term)
        if isinstance(term, Edge) and term.element == "f32" and term.maker:
            record = term.find(records.Elementwise)
            if record and isinstance(record.term, Call) and record.term.name == name:
                self.nodes.append(term.maker)
                term = record.term
        is_it = isinstance(term, Call) and term.name == name
        return tuple(map(self.plain, term.operands)) if isinstance(term, Call) and is_it else ()

    def beside_a_number(self, term: Term, name: str) -> tuple[Term, float] | None:
        """For a function of two that commutes, if one of them is a constant number."""
        operands = self.operands(term, name)
        for x, other in (operands, operands[::-1]) if operands else ():
            if (value := number(other)) is not None:
                return x, value
        return None


def number(term: Term) -> float | None:
    if isinstance(term, Edge) and not (term.is_fixed and set(term.shape) <= {1}):
        return None
    array = computed(term)
    return float(array.item()) if array is not None and array.size == 1 else None
