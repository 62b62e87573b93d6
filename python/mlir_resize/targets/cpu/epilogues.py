"""Reads the elementwise ops behind a layer as one recipe, and folds what is linear into it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from mlir_resize.graph import records
from mlir_resize.graph.constants import computed
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.graph.records import Call, Factor, Term
from mlir_resize.graph.walks import in_order
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.levels import BYTES
from resize_core.failure import MatchFailure
from resize_core.quantisation import Encoding
from resize_core.tables import Array

# Folding rounds a little differently, which a function with jumps would turn into a whole step.
_JUMPS = frozenset(
    ["gt", "ge", "lt", "le", "eq", "ne", "and", "or", "not", "where", "floor", "ceil", "round"]
)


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
    def narrows(self) -> bool:
        """Whether it ends in a quantiser, and so gives bytes."""
        return bool(self.steps) and self.steps[-1][0] == "narrowed"

    def depth(self, number: int) -> int:
        """The channels in one word of the layer's own value, or of another operand."""
        return BYTES if any(x == "widened" and own[0] == number for x, own in self.steps) else 1

    @property
    def is_long(self) -> bool:
        """Whether it would spill a tile of sums from the registers, and so needs its own pass."""
        return (
            sum(costs.STEPS.get(name, 1) for name, _ in self.steps) > costs.MOST_STEPS_IN_REGISTERS
        )


DECODING = Recipe((("widened", (0, 1)), ("mul", (3, 2))), constants=2)
NARROWING = Recipe((("narrowed", (0, 1)),), constants=1)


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


def byte_bounds(record: records.Quantiser, encoding: Encoding) -> tuple[int, int]:
    shift = 0 if encoding.unsigned else 128
    return (record.bounds[0] + shift, record.bounds[1] + shift) if record.bounds else (0, 255)


@dataclass(frozen=True)
class Start:
    """What the layer's own value stands for: step(value) · gain + offset."""

    gain: Array
    offset: Array
    step: str | None = None


@dataclass(frozen=True)
class Reach:
    """What a kernel's epilogue can take in."""

    axis: int = 1
    """The axis along which its constants may vary."""
    operands: int = 3
    gates: bool = False
    """Whether an operand may have one number for each channel of an image."""
    folds: bool = False
    """Whether the layer has weights that absorb a gain and an offset."""
    encoding_of: Callable[[Edge], Encoding | None] | None = None
    """If it works on bytes too, this tells the edges that lie in them."""


class EpilogueReader:
    def __init__(self, own: Edge, channels: int, reach: Reach, start: Start | None = None) -> None:
        self._channels, self._own, self._reach = channels, own, reach
        self._ones, self._zeros = np.ones(channels, np.float32), np.zeros(channels, np.float32)
        self._root = _Vertex()
        self._values = {own: self._decoded(self._root, own)}
        if start:
            first = _Vertex(start.step, (self._root,)) if start.step else self._root
            self._values[own] = _Line(first, start.gain, start.offset)
        self._emitted: dict[_Line, _Vertex] = {}
        self._tensors: dict[Edge, _Vertex] = {}
        self._folded = self._line(self._root)

    def read(self, first: list[Node], claimed: Collection[Node]) -> Epilogue:
        """Takes the longest run from `first` on, of which only the last node has other readers."""
        nodes, found = list[Node](), self._found((), self._own)
        for node, waiting in in_order(first):
            bounds = self._quantises(node) if self._reach.encoding_of and not waiting else None
            if node in claimed or not (bounds or self._takes(node)):
                break
            nodes.append(node)
            if not waiting:
                line = self._values[node.output]
                if self._reach.folds and line.node is self._root:
                    gain, offset = self._folded.gain, self._folded.offset
                    self._folded = _Line(
                        self._root, gain * line.gain, offset * line.gain + line.offset
                    )
                    self._values[node.output] = self._line(self._root)
                if bounds:
                    self._narrow(node.output, *bounds)
                    return self._found(tuple(nodes), node.output)
                found = self._found(tuple(nodes), node.output)
        return found

    def _quantises(self, node: Node) -> tuple[int, int, int] | None:
        """For a quantiser, this notes its steps, and gives the bytes of its bounds and its zero."""
        record = node.find(records.Quantiser)
        encoding = node.output.encoding if record else None
        if not (record and encoding and record.input in self._values) or record.restores:
            return None
        line = self._linear("div", [self._values[record.input], self._ones * encoding.scale])
        if line is None or encoding.real != np.float32:
            return None
        self._values[node.output] = line
        return *byte_bounds(record, encoding), encoding.zero_byte

    def _narrow(self, edge: Edge, low: int, high: int, zero: int) -> None:
        bounds = map(self._number, (low - zero, high - zero))
        steps = _Vertex("clamped", (self._node(self._values[edge]), *bounds))
        self._values[edge] = self._line(_Vertex("narrowed", (steps, self._number(zero))))

    def _number(self, value: float) -> _Vertex:
        return _Vertex(constant=self._ones * value)

    def _decoded(self, vertex: _Vertex, edge: Edge) -> _Line:
        if not (self._reach.encoding_of and (encoding := self._reach.encoding_of(edge))):
            return self._line(vertex)
        steps = _Vertex("widened", (vertex, self._number(encoding.zero_byte)))
        return _Line(steps, self._ones * encoding.scale, self._zeros)

    def _takes(self, node: Node) -> bool:
        record = node.find(records.Elementwise)
        if not (record and node.output.element == "f32" and node.output.rank == self._own.rank):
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
        if (array := computed(term)) is not None and self._is_by_channel(array):
            return self._ones * array.ravel()
        if array is not None:
            raise MatchFailure("its constant varies over the pixels")
        if isinstance(term, Call):
            return self._called(term.name, list(map(self._term, term.operands)))
        assert isinstance(term, Edge)
        return self._values.setdefault(term, self._decoded(self._tensor(term), term))

    def _is_by_channel(self, array: Array) -> bool:
        along = self._channels, *[1] * (self._own.rank - 1 - self._reach.axis)
        return array.size == 1 or (array.size, array.shape[-len(along) :]) == (along[0], along)

    def _tensor(self, edge: Edge) -> _Vertex:
        rank, axis = self._own.rank, self._reach.axis
        if edge.element != "f32" or edge.rank != rank or edge.shape[axis] != self._channels:
            raise MatchFailure("its other operand is no tensor of f32 with all the channels")
        axes = (0,) if self._is_gate(edge) else set(range(rank)) - {axis}
        pairs = [{edge.shape[each], self._own.shape[each]} for each in axes]
        if any(len(pair) > 1 and (1 in pair or None not in pair) for pair in pairs):
            raise MatchFailure("it broadcasts over the pixels or the batch")
        if len({*self._tensors, edge}) > self._reach.operands:
            raise MatchFailure("it has too many operands")
        return self._tensors.setdefault(edge, _Vertex(tensor=edge))

    def _is_gate(self, edge: Edge) -> bool:
        return self._reach.gates and edge.shape[2:] == (1, 1)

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
