"""What the walker and the readers of roots hand to each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from mlir_resize.graph.nodes import Node
from mlir_resize.language.expressions import Expression, Shape, reordered
from mlir_resize.partition.chains.views import Shaped
from resize_core.failure import MatchFailure
from resize_core.quantities import equal
from resize_core.spec import RunTimeCheck, checks_of


class Side(Enum):
    """Where a value goes, which decides how far back it is read."""

    RESULT = auto()
    """The value meets a root's result."""
    SOURCE = auto()
    """The value goes into a root that loads whole rows."""
    IMAGE = auto()
    """The value is sampled, so it may only be indexed on its way."""
    FACTOR = auto()
    """The value is computed once for each point of a sampler."""
    GRID = auto()
    """The value is computed for each point too, and may be joined from several."""

    @property
    def computes(self) -> bool:
        return self in (Side.FACTOR, Side.GRID)

    @property
    def is_by_point(self) -> bool:
        return self.computes or self is Side.IMAGE


@dataclass(frozen=True)
class Traced:
    """A value, with the nodes that went into it and the run-time checks that it relies on."""

    x: Shaped
    nodes: tuple[Node, ...] = ()
    checks: tuple[RunTimeCheck, ...] = ()

    @staticmethod
    def of(
        x: Shaped, node: Node, parts: Iterable["Traced"], checks: Iterable[RunTimeCheck] = ()
    ) -> "Traced":
        parts = list(parts)
        nodes = dict.fromkeys(each for part in parts for each in part.nodes)
        every = {id(each): each for part in parts for each in part.checks}
        return Traced(x, (*nodes, node), (*every.values(), *checks))


def checks_that_equal(shape: Shape, wanted: Shape, node: Node) -> list[RunTimeCheck]:
    """The run-time checks that two shapes are equal. A dynamic length is never broadcast."""
    pairs = list(zip(shape, wanted, strict=False))
    if len(shape) != len(wanted) or any(is_one(a) != is_one(b) for a, b in pairs):
        raise MatchFailure("it broadcasts the resize")
    rule = "its operands differ in shape"
    return [each for a, b in pairs for each in checks_of(equal(a, b), node.name, rule)]


def is_one(length: object) -> bool:
    return isinstance(length, int) and length == 1


def broadcast(x: Shaped, shape: Shape, node: Node) -> tuple[Expression, list[RunTimeCheck]]:
    if (extra := len(shape) - len(x.shape)) < 0:
        raise MatchFailure("it has more axes than its result")
    kept = [axis for axis, length in enumerate(x.shape) if not is_one(length)]
    own, wanted = tuple(x.shape[d] for d in kept), tuple(shape[d + extra] for d in kept)
    order = tuple(axis - extra if axis - extra in kept else None for axis in range(len(shape)))
    return reordered(x.expression, order), checks_that_equal(own, wanted, node)
