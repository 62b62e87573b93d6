"""Reads the elementwise ops behind a layer as one recipe, and folds what is linear into it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from mlir_resize.graph import records
from mlir_resize.graph.constants import computed
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.graph.records import Call, Factor, Term
from mlir_resize.graph.walks import in_order
from mlir_resize.targets.cpu import costs
from resize_core.failure import MatchFailure
from resize_core.tables import Array

# Folding rounds a little differently, which a function with jumps would turn into a whole step.
_JUMPS = frozenset(
    ["gt", "ge", "lt", "le", "eq", "ne", "and", "or", "not", "where", "floor", "ceil", "round"]
)
_MAX_OPERANDS = 3


@dataclass(frozen=True)
class Recipe:
    """Elementwise steps, without their numbers. Layers with equal recipes share their code.

    Value 0 is the layer's own. Then come the other operands, the constants, and the steps' results.
    """

    steps: tuple[tuple[str, tuple[int, ...]], ...] = ()
    gates: tuple[bool, ...] = ()
    """For each other operand, whether it has one number for each channel of an image."""
    constants: int = 0

    @property
    def is_long(self) -> bool:
        """Whether it would spill a tile of sums from the registers, and so needs its own pass."""
        return (
            sum(costs.STEPS.get(name, 1) for name, _ in self.steps) > costs.MOST_STEPS_IN_REGISTERS
        )


@dataclass(frozen=True, eq=False)
class _Vertex:
    """A function of other vertices, a constant, another tensor, or else the layer's own value."""

    name: str = ""
    operands: tuple["_Vertex", ...] = ()
    constant: Array | None = None
    tensor: Edge | None = None


@dataclass(frozen=True, eq=False)
class _Line:
    """node · gain + offset, which is emitted only once something that is not linear needs it."""

    node: _Vertex
    gain: Array
    offset: Array


@dataclass(frozen=True)
class Epilogue:
    nodes: tuple[Node, ...]
    result: Edge
    gain: Array
    offset: Array
    """The recipe takes the layer's value times `gain` plus `offset`, which its weights absorb."""
    recipe: Recipe
    tensors: tuple[Edge, ...]
    constants: tuple[Array, ...]
    """Each constant has a number for each channel."""


class EpilogueReader:
    def __init__(self, own: Edge, channels: int, is_weighted: bool, is_a_pixel: bool) -> None:
        self._channels, self._own = channels, own
        self._is_weighted, self._is_a_pixel = is_weighted, is_a_pixel
        self._ones, self._zeros = np.ones(channels, np.float32), np.zeros(channels, np.float32)
        self._root = _Vertex()
        self._values = {own: self._line(self._root)}
        self._emitted: dict[_Line, _Vertex] = {}
        self._tensors: dict[Edge, _Vertex] = {}
        self._folded = self._line(self._root)

    def read(self, first: list[Node], claimed: Collection[Node]) -> Epilogue:
        """Takes the longest run from `first` on, of which only the last node has other readers."""
        nodes, found = list[Node](), self._found((), self._own)
        for node, waiting in in_order(first):
            if node in claimed or not self._takes(node):
                break
            nodes.append(node)
            if not waiting:
                line = self._values[node.output]
                if self._is_weighted and line.node is self._root:
                    gain, offset = self._folded.gain, self._folded.offset
                    self._folded = _Line(
                        self._root, gain * line.gain, offset * line.gain + line.offset
                    )
                    self._values[node.output] = self._line(self._root)
                found = self._found(tuple(nodes), node.output)
        return found

    def _takes(self, node: Node) -> bool:
        record = node.find(records.Elementwise)
        if not (record and node.output.element == "f32" and node.output.rank == 4):
            return False
        try:
            with np.errstate(all="ignore"):
                found = self._term(record.term)
        except MatchFailure:
            return False
        if isinstance(found, _Line):
            self._values[node.output] = found
        return isinstance(found, _Line)

    def _line(self, node: _Vertex) -> _Line:
        return _Line(node, self._ones, self._zeros)

    def _term(self, term: Term) -> "_Line | Array":
        if isinstance(term, Factor):
            return self._term(term.edge)
        if isinstance(term, Edge) and term in self._values:
            return self._values[term]
        if (array := computed(term)) is not None:
            if (1, 1, 1, 1, *array.shape)[-4:] not in ((1, 1, 1, 1), (1, self._channels, 1, 1)):
                raise MatchFailure("its constant varies over the pixels")
            return self._ones * array.ravel()
        if isinstance(term, Call):
            return self._called(term.name, list(map(self._term, term.operands)))
        assert isinstance(term, Edge)
        return self._line(self._tensor(term))

    def _tensor(self, edge: Edge) -> _Vertex:
        if edge.element != "f32" or edge.rank != 4 or edge.shape[1] != self._channels:
            raise MatchFailure("its other operand is no tensor of f32 with all the channels")
        axes = (0,) if self._is_gate(edge) else (0, 2, 3)
        pairs = [{edge.shape[axis], self._own.shape[axis]} for axis in axes]
        if any(len(pair) > 1 and (1 in pair or None not in pair) for pair in pairs):
            raise MatchFailure("it broadcasts over the pixels or the batch")
        if len({*self._tensors, edge}) > _MAX_OPERANDS:
            raise MatchFailure("it has too many operands")
        return self._tensors.setdefault(edge, _Vertex(tensor=edge))

    def _is_gate(self, edge: Edge) -> bool:
        return not self._is_a_pixel and edge.shape[2:] == (1, 1)

    def _called(self, name: str, operands: "list[_Line | Array]") -> _Line:
        if name in _JUMPS or not any(isinstance(each, _Line) for each in operands):
            raise MatchFailure("it has jumps, or is constant")
        if (line := self._linear(name, operands)) is not None:
            return line
        bound = operands[-1]
        if name in ("max", "min") and isinstance(bound, np.ndarray) and not np.isnan(bound).any():
            name = "at_least" if name == "max" else "at_most"
        return self._line(_Vertex(name, tuple(map(self._node, operands))))

    def _linear(self, name: str, operands: "list[_Line | Array]") -> _Line | None:
        match name, *operands:
            case ("add", _Line() as x, np.ndarray() as c) | (
                "add",
                np.ndarray() as c,
                _Line() as x,
            ):
                line = replace(x, offset=x.offset + c)
            case "sub", _Line() as x, np.ndarray() as c:
                line = replace(x, offset=x.offset - c)
            case "sub", np.ndarray() as c, _Line() as x:
                line = _Line(x.node, -x.gain, c - x.offset)
            case ("mul", _Line() as x, np.ndarray() as c) | (
                "mul",
                np.ndarray() as c,
                _Line() as x,
            ):
                line = _Line(x.node, x.gain * c, x.offset * c)
            case "div", _Line() as x, np.ndarray() as c:
                line = _Line(x.node, x.gain / c, x.offset / c)
            case _:
                return None
        return line if np.isfinite([line.gain, line.offset]).all() else None

    def _node(self, x: "_Line | Array") -> _Vertex:
        if not isinstance(x, _Line):
            return _Vertex(constant=x)
        if x not in self._emitted:
            gain, offset = _Vertex(constant=x.gain), _Vertex(constant=x.offset)
            self._emitted[x] = {
                (False, False): x.node,
                (True, False): _Vertex("mul", (x.node, gain)),
                (False, True): _Vertex("add", (x.node, offset)),
                (True, True): _Vertex("fma", (x.node, gain, offset)),
            }[bool((x.gain != 1).any()), bool(x.offset.any())]
        return self._emitted[x]

    def _found(self, nodes: tuple[Node, ...], result: Edge) -> Epilogue:
        order: dict[_Vertex, None] = {}

        def visit(node: _Vertex) -> None:
            if node not in order:
                for operand in node.operands:
                    visit(operand)
                order[node] = None

        visit(self._node(self._values[result]))
        tensors = {node: node.tensor for node in order if node.tensor is not None}
        constants = {node: node.constant for node in order if node.constant is not None}
        steps = [node for node in order if node.name]
        numbers = {node: n for n, node in enumerate([self._root, *tensors, *constants, *steps])}
        recipe = Recipe(
            tuple((node.name, tuple(numbers[x] for x in node.operands)) for node in steps),
            tuple(map(self._is_gate, tensors.values())),
            len(constants),
        )
        folded = self._folded.gain, self._folded.offset
        return Epilogue(
            nodes, result, *folded, recipe, (*tensors.values(),), (*constants.values(),)
        )
