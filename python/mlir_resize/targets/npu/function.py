"""Walks a quantised function in order, and builds its integer twin."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, constant_pool, int_type, tensor_type
from mlir_resize.compiler.encodings import AxisOrder, Port, record_edges
from mlir_resize.graph import records
from mlir_resize.graph.nodes import UNKNOWN, Edge, Graph, Node, Record, Role
from mlir_resize.outcome import Outcome
from mlir_resize.targets.npu import elementwise, ranges, resizes
from mlir_resize.targets.npu.chips import Chip
from mlir_resize.targets.npu.edges import has_channels_last
from mlir_resize.targets.npu.layout import Stored
from mlir_resize.targets.npu.ranges import ROUNDING_NOISE, SIGNED, Range
from mlir_resize.targets.npu.rules import NO_FORM, Rules, dtype_of
from mlir_resize.targets.npu.values import (
    Constant,
    Held,
    Labels,
    LeftInFloats,
    Levels,
    Pending,
    range_of,
)
from mlir_resize.targets.tosa import ops
from mlir_resize.torch_ir.constants import constant_of
from mlir_resize.torch_ir.types import producer
from mlir_resize.torch_ir.upstream import blaming
from resize_core.failure import MatchFailure
from resize_core.quantisation import Encoding

_LEFT_IN_FLOATS = "its result is left in floats; have the quantiser quantise it"
_INPUT_IN_FLOATS = (
    "it computes on an input that no quantiser has seen; have the quantiser quantise this op too, "
    "or do it before the model"
)


def computing_nodes(nodes: Sequence[Node]) -> list[Node]:
    """The nodes from a function's inputs to its results, without those that make sizes."""
    *body, end = nodes
    variable, found = {x for each in nodes for x in each.inputs if not (x.maker or x.is_fixed)}, []
    for node in body:
        if node.role is not Role.LENGTHS and (node.op.regions or variable & set(node.inputs)):
            variable.update(node.outputs)
            found.append(node)
    needed, live = set(end.inputs), []
    for node in reversed(found):
        if needed & set(node.outputs):
            needed.update(node.inputs)
            live.append(node)
    return live[::-1]


def integer_twin(
    function: ir.Operation, graph: Graph, chip: Chip, channels_last: bool
) -> tuple[ir.Operation, list[Outcome]]:
    """The new function, which is in no module yet, and what became of the model's ops."""
    walk = _Walk(function, graph, chip, channels_last, {})
    twin = walk.build()
    # Only the whole walk shows that a float input meets several quantisers.
    if shared := walk.shared_encodings():
        twin.erase()
        twin = (walk := _Walk(function, graph, chip, channels_last, shared)).build()
    return twin, walk.outcomes()


class _Walk:
    """An op that is refused gives a stand-in, so that one walk names all such ops."""

    def __init__(
        self,
        function: ir.Operation,
        graph: Graph,
        chip: Chip,
        channels_last: bool,
        inputs: dict[Edge, Encoding],
    ) -> None:
        """A float input that is not among `inputs` has the encoding of its first quantiser."""
        self._source, self._rules = function, Rules(chip, self._held)
        self._nodes, self._channels_last = graph.body_of(function), channels_last
        read = {edge.value: edge for node in self._nodes for edge in node.inputs}
        self._given = [read.get(x) or Edge.of(x) for x in function.regions[0].blocks[0].arguments]
        self._values: dict[Edge, Held] = {}
        self._makers: dict[int, Node] = {}
        """The node that made each of `_values`, by the value's identity."""
        self._inputs = inputs
        self._wanted: dict[Edge, list[Encoding]] = {x: [] for x in self._given}
        self._outcomes: dict[Node, Outcome] = {}

    def build(self) -> ir.Operation:
        given, returned = self._given, self._nodes[-1].inputs
        layouts = {each: self._layout(each) for each in (*given, *returned)}
        twin = ir.Operation.create("func.func", regions=1, loc=self._source.location, ip=False)
        shapes = [_edge_shape(each.static_shape, layouts[each]) for each in given]
        types = [tensor_type(shape, int_type(8)) for shape in shapes]
        block = twin.regions[0].blocks.append(*types, arg_locs=[twin.location] * len(types))
        with ir.InsertionPoint(block), twin.location, constant_pool():
            for old, argument, shape in zip(given, block.arguments, shapes, strict=True):
                self._take_input(old, Tensor(Value(argument), shape), layouts[old])
            for node in computing_nodes(self._nodes):
                self._translate(node)
            results = [self._output(each, layouts[each]) for each in returned]
            ir.Operation.create("func.return", operands=[x.value.raw for x, _ in results])
        type_ = ir.FunctionType.get(types, [x.value.type for x, _ in results])
        twin.attributes["function_type"] = ir.TypeAttr.get(type_)
        inputs = [Port(self._inputs.get(each, SIGNED), layouts[each]) for each in given]
        record_edges(twin, [*inputs, *(edge for _, edge in results)])
        return twin

    def outcomes(self) -> list[Outcome]:
        return [self._outcomes[node] for node in sorted(self._outcomes, key=lambda x: x.place)]

    def shared_encodings(self) -> dict[Edge, Encoding]:
        """For each input that several quantisers read, an encoding that holds all their ranges."""
        several = {x: wanted for x, wanted in self._wanted.items() if len(set(wanted)) > 1}
        spans = {x: ranges.united(list(map(Range.of_encoding, own))) for x, own in several.items()}
        return {x: span.encoding for x, span in spans.items() if span}

    def _layout(self, edge: Edge) -> AxisOrder:
        if edge.rank != 4:
            return AxisOrder.AS_GIVEN
        if has_channels_last(edge):
            return AxisOrder.LAST
        return AxisOrder.MOVED if self._channels_last else AxisOrder.FIRST

    def _take_input(self, given: Edge, tensor: Tensor, layout: AxisOrder) -> None:
        shape = given.static_shape
        stored = Stored(tensor, shape, layout.order(len(shape)))

        def at(encoding: Encoding) -> Stored:
            self._wanted[given].append(encoding)
            own = self._inputs.setdefault(given, encoding)
            if ROUNDING_NOISE * own.scale > encoding.scale:
                raise MatchFailure(
                    f"it needs an input in steps of {encoding.scale:g}, but the input's other "
                    f"quantisers make those {own.scale:g}; give the input one quantiser"
                )
            return Levels.of(stored, own).at(encoding)

        self._values[given] = value = Pending(shape, at)
        if dtype_of(given).kind in "iu":
            self._values[given] = elementwise.settled(value, dtype_of(given))

    def _output(self, value: Edge, layout: AxisOrder) -> tuple[Tensor, Port]:
        with self._refusing(value.maker or self._nodes[-1]):
            if isinstance(found := self._held(value), Labels):
                stored: Stored | Labels = found
                encoding = SIGNED
            elif range_of(found).is_loose:
                # No quantiser follows that could show whether so wide a range is fine enough.
                raise LeftInFloats(found)
            else:
                stored = found.at(encoding := range_of(found).encoding)
            result = stored.arranged(layout.order(len(found.shape)))
            # Vela takes no output that no op writes.
            result = result if producer(result.value.raw) else ops.rescaled(result, 1, 0, 0)
            return result, Port(encoding, layout)
        return ops.splat(0, int_type(8)), Port(SIGNED, layout)

    def _held(self, edge: Edge) -> Held:
        if edge not in self._values:
            if not edge.is_tensor and edge.number is not None:
                return Constant(np.array(edge.number))
            if (array := constant_of(edge.value)) is not None:
                return Constant(array.reshape(edge.static_shape))
            if edge.maker:
                self._translate(edge.maker)
        if edge not in self._values:
            raise MatchFailure(f"it takes {edge.value.type}, which is no tensor of static shape")
        return self._values[edge]

    def _translate(self, node: Node) -> None:
        if not (tensors := [each for each in node.outputs if each.is_tensor]):
            return
        if not all(each.has_rank and all(each.shape) for each in tensors):
            self._refuse(node, "its result is empty, or has no static shape; fix the input shapes")
            return
        results: Sequence[Held] = []
        with self._refusing(node):
            results = self._results(node)
        for number, result in enumerate(node.outputs):
            if number >= len(results) and results and result.readers:
                self._refuse(node, "the chip gives only its first result; do without the others")
            found = results[number] if number < len(results) else _stand_in(result)
            self._values[result] = self._blamed(found, node)

    def _results(self, node: Node) -> Sequence[Held]:
        description = form = None
        results: list[Held]
        if record := node.find(records.Resizing):
            x, description = self._rules.real(record.input), str(record.resize)
            made, form = resizes.resized(x, record.resize, self._rules.chip)
            results = [made]
        elif node.record is None and node.failure == UNKNOWN:
            raise MatchFailure(NO_FORM)
        else:
            results = list(self._rules.results(node.read(Record), node.output))
            form = results[0].form if isinstance(results[0], Pending) else None
        for number, (found, result) in enumerate(zip(results, node.outputs, strict=False)):
            if found.shape != result.static_shape:
                raise MatchFailure(f"its result type {result.value.type} contradicts its operands")
            if isinstance(found, Pending) and dtype_of(result).kind in "iub":
                results[number] = elementwise.settled(found, dtype_of(result))
        if form:
            self._outcomes[node] = replace(node.outcome(description), form=form)
        return results

    def _blamed(self, value: Held, node: Node) -> Held:
        """A pending op is emitted later, but once, with its own location and its own refusals."""
        if not isinstance(value, Pending) or id(value) in self._makers:
            self._makers.setdefault(id(value), node)
            return value

        @cache
        def at(encoding: Encoding) -> Stored:
            with self._refusing(node):
                return value.at(encoding)
            return _zeros(value.shape)

        self._makers[id(result := replace(value, at=at, form=None))] = node
        return result

    @contextmanager
    def _refusing(self, node: Node) -> Iterator[None]:
        with node.op.location, blaming(node.op):
            try:
                yield
            except MatchFailure as failure:
                self._refuse(node, str(failure))
            except LeftInFloats as error:
                is_input = any(error.value is self._values.get(each) for each in self._wanted)
                reason = _INPUT_IN_FLOATS if is_input else _LEFT_IN_FLOATS
                self._refuse(self._makers.get(id(error.value), node), reason)

    def _refuse(self, node: Node, reason: str) -> None:
        if node not in self._outcomes or self._outcomes[node].lowered:
            self._outcomes[node] = replace(node.outcome(), reason=reason)


def _edge_shape(shape: Sequence[int], layout: AxisOrder) -> tuple[int, ...]:
    return tuple(shape[axis] for axis in layout.order(len(shape)))


def _zeros(shape: tuple[int, ...]) -> Stored:
    return Stored(ops.splat(0, int_type(8), shape), shape, tuple(range(len(shape))))


def _stand_in(result: Edge) -> Pending:
    shape = result.static_shape
    return Pending(shape, lambda _: _zeros(shape), Range(0, 0, SIGNED, is_exact=True))
