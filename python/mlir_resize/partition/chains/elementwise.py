"""Gives an elementwise op's term its types, or says why a kernel could not compute it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from mlir_resize.graph.nodes import Edge, element_of
from mlir_resize.graph.records import Call, Factor, Term, operands_of
from mlir_resize.language.expressions import Apply, Expression, Number
from resize_core.elements import ELEMENTS, Element
from resize_core.failure import MatchFailure

Pull: TypeAlias = Callable[[Edge], Expression]
"""Reads a tensor operand."""

_COMPARISONS = ("gt", "ge", "lt", "le", "eq", "ne")
_FOR_INTEGERS_TOO = ("add", "sub", "mul", "neg", "abs", "max", "min", "relu")
_F32, _BOOL = ELEMENTS["f32"], ELEMENTS["i1"]


def number(value: float, element: Element) -> Number:
    """`value`, converted as both frameworks would. A kernel's integers have 32 bits."""
    held = element.held(value)
    if held is None or not (element.is_float or -(2**31) <= held < 2**31):
        raise MatchFailure(f"a kernel has no {element.name} for the number {value}")
    return Number(element, held)


def cast(x: Expression, element: Element) -> Expression:
    """A kernel holds an i64 only where it knows that 32 bits do: for labels, and narrower types."""
    if x.element == element:
        return x
    is_wide = element.bits > 32 and (element.kind != "signed" or x.element.is_float)
    if is_wide or element.name == "ui32":
        raise MatchFailure(f"a kernel has no cast from {x.element.name} to {element.name}")
    return Apply(element, "cast", (x,))


@dataclass(frozen=True)
class Typing:
    element: Element
    """The element type of the op's result."""
    pull: Pull

    def of(self, term: Term) -> Expression:
        if not isinstance(term, Call):
            return self._operand(term, self.element)
        return self._comparison(term) if term.name in _COMPARISONS else self._call(term, True)

    def _call(self, term: Call, is_result: bool) -> Expression:
        element, name = self.element, term.name
        if not _has_function(element, name):
            raise MatchFailure(f"a kernel has no {name} of {element.name}")
        types = [_BOOL, element, element] if name == "where" else [element] * len(term.operands)
        operands = tuple(map(self._operand, term.operands, types))
        # Both frameworks compute a 16-bit op in f32, and round only its result.
        return Apply(element if is_result or not element.is_float else _F32, name, operands)

    def _operand(self, term: Term, element: Element) -> Expression:
        unrounded = _F32 if element.is_float else element
        if isinstance(term, Call):
            return self._call(term, is_result=False)
        if isinstance(term, float):
            return number(term, unrounded)
        if isinstance(term, Factor):
            element = unrounded if term.edge.is_weak else element
            term = term.edge
        found = term.number
        return cast(self.pull(term), element) if found is None else number(found, element)

    def _comparison(self, term: Call) -> Expression:
        values = list(operands_of(term))
        strong = {element_of(each) for each in values if not each.is_weak}
        if len(strong) != 1 or (common := strong.pop()).kind == "bool":
            raise MatchFailure("it compares bools, or tensors of two types")
        if not common.is_float:
            # A float beside integers makes PyTorch compare in that float's type.
            common = next(filter(None, map(_float_type, values)), common)
        if common.is_float and common.bits > 32:
            raise MatchFailure(f"a kernel has no {term.name} of {common.name}")
        return Apply(self.element, term.name, tuple(self._operand(x, common) for x in values))


def _has_function(element: Element, name: str) -> bool:
    if element.bits > 32 or name == "where":
        return element.bits <= 32
    if name in ("and", "or", "not"):
        return element.kind == "bool" or (name != "not" and not element.is_float)
    return element.is_float or (element.kind != "bool" and name in _FOR_INTEGERS_TOO)


def _float_type(edge: Edge) -> Element | None:
    if not edge.is_tensor:
        return _F32 if edge.element == "!torch.float" else None
    return element_of(edge) if element_of(edge).is_float else None
