"""What a target answers with, and how it picks among its forms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import constant_pool
from mlir_resize.graph.nodes import Edge, Node, Role
from mlir_resize.outcome import Outcome
from mlir_resize.torch_ir.bridge import RunTimeValues, to_torch
from mlir_resize.torch_ir.ops import before
from mlir_resize.torch_ir.upstream import blaming
from resize_core.failure import MatchFailure
from resize_core.steps import StaticStep, Step
from resize_core.tables import Array

T = TypeVar("T")
Steps = tuple[Step, ...]
StaticSteps = tuple[StaticStep, ...]


class Resolver(Protocol):
    def __call__(self, tree: T) -> T:
        """A copy of `tree` with SSA values for what is known only at run time."""

    def source(self, number: int) -> Tensor:
        """One of the tensors that the region reads."""

    def constant(self, number: int) -> Array | None:
        """The elements of that tensor as f32, if they are known now."""


@dataclass(frozen=True)
class Plan:
    form: str
    emit: Callable[[Tensor, Resolver], Tensor]
    declined: tuple[str, ...] = ()
    caveat: str | None = None


def first_that_applies(forms: Mapping[str, Callable[[], T]]) -> tuple[T, tuple[str, ...]]:
    """Tries forms in order. Returns the first result and the reasons of those before it."""
    declined: list[str] = []
    *optional, last = forms
    for name in optional:
        try:
            return forms[name](), tuple(declined)
        except MatchFailure as failure:
            declined.append(f"{name}: {failure}")
    return forms[last](), tuple(declined)


def forced(strategy: str, planner: Callable[[], T]) -> T:
    try:
        return planner()
    except MatchFailure as failure:
        raise MatchFailure(
            f"strategy={strategy} does not apply: {failure}; use strategy=auto or gather"
        ) from None


@dataclass(frozen=True)
class Group:
    """Some nodes that are lowered together. Planning one changes no IR."""

    nodes: tuple[Node, ...]
    """These are in order. Each is erased, unless something outside the group still reads it."""
    sources: tuple[Edge, ...]
    """The edges that it reads from memory."""
    emit: Callable[[], Mapping[Edge, ir.Value]]
    """This emits the group, and gives the values that replace its results."""
    outcomes: tuple[Outcome, ...] = ()


@contextmanager
def emitting(at: Node) -> Iterator[RunTimeValues]:
    """A context in which ops go in front of a node, and have its location."""
    with blaming(at.op), before(at.op), constant_pool():
        yield RunTimeValues()


def why_it_ends(edge: Edge, reasons: Mapping[Node, str]) -> str:
    """Says why the ops that read an edge are outside the group that makes it."""
    readers = [each for each in edge.readers if each.role is not Role.LENGTHS]
    if not readers or readers[0].name.endswith((".return", "terminator")):
        return "its result is returned"
    if told := next((each for each in readers if each in reasons), None):
        return f"{told.name} cannot join: {reasons[told]}"
    if readers[1:]:
        return f"{len(readers)} ops read its result"
    if readers[0].record is None:
        return f"{readers[0].name} cannot join: {readers[0].failure}"
    return f"{readers[0].name} follows, which this form does not take in"


def lone_group(
    nodes: Sequence[Node],
    form: str,
    sources: Sequence[Edge],
    kernel: Callable[[RunTimeValues], Tensor],
    description: str | None = None,
) -> Group:
    """A group whose `kernel` gives the last node's result."""
    first, result = nodes[0], nodes[-1].output

    def emit() -> dict[Edge, ir.Value]:
        places = [op.location for node in nodes for op in (node.op, *node.absorbed)]
        with emitting(nodes[-1]) as values, ir.Location.fused(places):
            return {result: to_torch(kernel(values), result.element)}

    fused = tuple(name for node in nodes for name in node.names[: -1 if node is first else None])
    outcome = replace(first.outcome(description), form=form, fused=fused, optional=True)
    return Group(
        tuple(nodes), tuple(sources), emit, (replace(outcome, end=why_it_ends(result, {})),)
    )
