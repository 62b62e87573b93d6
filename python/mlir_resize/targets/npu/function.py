"""Walks a quantised function in order, and builds its integer twin."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, constants_before, int_type, tensor_type
from mlir_resize.compiler.encodings import Edge, Layout, record_edges
from mlir_resize.frontends.constants import constant_array
from mlir_resize.ops import table
from mlir_resize.outcome import Outcome, Place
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
from mlir_resize.torch_ir.lengths import LENGTH_READERS
from mlir_resize.torch_ir.types import CAST, TensorType, op_name, producer, static_shape
from mlir_resize.torch_ir.upstream import blaming
from resize_core.failure import MatchFailure
from resize_core.quantisation import Encoding

_LEFT_IN_FLOATS = "its result is left in floats; have the quantiser quantise it"
_INPUT_IN_FLOATS = (
    "it computes on an input that no quantiser has seen; have the quantiser quantise this op too, "
    "or do it before the model"
)


def computing_ops(function: ir.Operation) -> list[ir.Operation]:
    """The ops between the inputs and the results, without those that make constants or sizes."""
    block = function.regions[0].blocks[0]
    variable, found = set(block.arguments), []
    *body, end = (each.operation for each in block)
    for op in body:
        if op_name(op) not in LENGTH_READERS and (op.regions or variable & set(op.operands)):
            variable.update(op.results)
            found.append(op)
    needed, live = set(end.operands), []
    for op in reversed(found):
        if needed & set(op.results):
            needed.update(op.operands)
            live.append(op)
    return live[::-1]


def integer_twin(
    function: ir.Operation, chip: Chip, channels_last: bool
) -> tuple[ir.Operation, list[Outcome]]:
    """The new function, which is in no module yet, and what became of the model's ops."""
    walk = _Walk(function, chip, channels_last, {})
    twin = walk.build()
    # Only the whole walk shows that a float input meets several quantisers.
    if shared := walk.shared_encodings():
        twin.erase()
        twin = (walk := _Walk(function, chip, channels_last, shared)).build()
    return twin, walk.outcomes()


class _Walk:
    """An op that is refused gives a stand-in, so that one walk names all such ops."""

    def __init__(
        self,
        function: ir.Operation,
        chip: Chip,
        channels_last: bool,
        inputs: dict[ir.Value, Encoding],
    ) -> None:
        """A float input that is not among `inputs` has the encoding of its first quantiser."""
        self._source, self._rules = function, Rules(chip, self._held)
        self._body, self._channels_last = function.regions[0].blocks[0], channels_last
        self._values: dict[ir.Value, Held] = {}
        self._makers: dict[int, ir.Operation] = {}
        """The op that made each of `_values`, by the value's identity."""
        self._inputs = inputs
        self._wanted: dict[ir.Value, list[Encoding]] = {x: [] for x in self._body.arguments}
        self._outcomes: dict[ir.Operation, Outcome] = {}

    def build(self) -> ir.Operation:
        given, returned = list(self._body.arguments), list(list(self._body)[-1].operands)
        layouts = {each: self._layout(each) for each in (*given, *returned)}
        twin = ir.Operation.create("func.func", regions=1, loc=self._source.location, ip=False)
        shapes = [_edge_shape(static_shape(each), layouts[each]) for each in given]
        types = [tensor_type(shape, int_type(8)) for shape in shapes]
        block = twin.regions[0].blocks.append(*types, arg_locs=[twin.location] * len(types))
        with ir.InsertionPoint(block):
            anchor = ir.Operation.create("builtin.unrealized_conversion_cast")
        with constants_before(anchor), ir.InsertionPoint(block), twin.location:
            for old, argument, shape in zip(given, block.arguments, shapes, strict=True):
                self._take_input(old, Tensor(Value(argument), shape), layouts[old])
            for op in computing_ops(self._source):
                self._translate(op)
            results = [self._output(each, layouts[each]) for each in returned]
            ir.Operation.create("func.return", operands=[x.value.raw for x, _ in results])
        anchor.erase()
        type_ = ir.FunctionType.get(types, [x.value.type for x, _ in results])
        twin.attributes["function_type"] = ir.TypeAttr.get(type_)
        inputs = [Edge(self._inputs.get(each, SIGNED), layouts[each]) for each in given]
        record_edges(twin, [*inputs, *(edge for _, edge in results)])
        return twin

    def outcomes(self) -> list[Outcome]:
        places = {op.operation: number for number, op in enumerate(self._body)}
        return [self._outcomes[op] for op in sorted(self._outcomes, key=places.__getitem__)]

    def shared_encodings(self) -> dict[ir.Value, Encoding]:
        """For each input that several quantisers read, an encoding that holds all their ranges."""
        several = {x: wanted for x, wanted in self._wanted.items() if len(set(wanted)) > 1}
        spans = {x: ranges.united(list(map(Range.of_encoding, own))) for x, own in several.items()}
        return {x: span.encoding for x, span in spans.items() if span}

    def _layout(self, edge: ir.Value) -> Layout:
        if len(((tensor := TensorType.of(edge)) and tensor.shape) or ()) != 4:
            return Layout.AS_GIVEN
        if has_channels_last(edge):
            return Layout.LAST
        return Layout.MOVED if self._channels_last else Layout.FIRST

    def _take_input(self, given: ir.Value, tensor: Tensor, layout: Layout) -> None:
        shape = static_shape(given)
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

    def _output(self, value: ir.Value, layout: Layout) -> tuple[Tensor, Edge]:
        with self._refusing(producer(value) or list(self._body)[-1].operation):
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
            return result, Edge(encoding, layout)
        return ops.splat(0, int_type(8)), Edge(SIGNED, layout)

    def _held(self, value: ir.Value) -> Held:
        if value not in self._values:
            op = producer(value)
            assert op is not None
            if op.name in ("torch.constant.int", "torch.constant.float"):
                return Constant(np.array(op.attributes["value"].value))
            if (array := constant_array(op)) is not None:
                return Constant(array.reshape(static_shape(value)))
            self._translate(op)
        if value not in self._values:
            raise MatchFailure(f"it takes {value.type}, which is no tensor of static shape")
        return self._values[value]

    def _translate(self, op: ir.Operation) -> None:
        types = [TensorType.of(each) for each in op.results]
        shapes = [each.shape for each in types if each]
        if not shapes:
            return
        if not all(shape is not None and all(shape) for shape in shapes):
            self._refuse(op, "its result is empty, or has no static shape; fix the input shapes")
            return
        results: Sequence[Held] = []
        with self._refusing(op):
            results = self._results(op)
        for number, result in enumerate(op.results):
            if number >= len(results) and results and list(result.uses):
                self._refuse(op, "the chip gives only its first result; do without the others")
            found = results[number] if number < len(results) else _stand_in(result)
            self._values[result] = self._blamed(found, op)

    def _results(self, op: ir.Operation) -> Sequence[Held]:
        description = form = None
        results: list[Held]
        if op.name == CAST:
            return [self._held(op.operands[0])]
        if frontends.is_resize(op):
            resize, x = frontends.read(op), self._rules.real(op.operands[0])
            result, form = resizes.resized(x, resize, self._rules.chip)
            results, description = [result], str(resize)
        elif not table.has(op):
            raise MatchFailure(NO_FORM)
        else:
            results = list(self._rules.results(table.read(op), op.results[0]))
            form = results[0].form if isinstance(results[0], Pending) else None
        for number, (found, result) in enumerate(zip(results, op.results, strict=False)):
            if found.shape != static_shape(result):
                raise MatchFailure(f"its result type {result.type} contradicts its operands")
            if isinstance(found, Pending) and dtype_of(result).kind in "iub":
                results[number] = elementwise.settled(found, dtype_of(result))
        if form:
            self._outcomes[op] = Outcome(op_name(op), Place.of(op.location), description, form)
        return results

    def _blamed(self, value: Held, op: ir.Operation) -> Held:
        """A pending op is emitted later, but once, with its own location and its own refusals."""
        if not isinstance(value, Pending) or id(value) in self._makers:
            self._makers.setdefault(id(value), op)
            return value

        @cache
        def at(encoding: Encoding) -> Stored:
            with self._refusing(op):
                return value.at(encoding)
            return _zeros(value.shape)

        self._makers[id(result := replace(value, at=at, form=None))] = op
        return result

    @contextmanager
    def _refusing(self, op: ir.Operation) -> Iterator[None]:
        with op.location, blaming(op):
            try:
                yield
            except MatchFailure as failure:
                self._refuse(op, str(failure))
            except LeftInFloats as error:
                is_input = any(error.value is self._values.get(each) for each in self._wanted)
                reason = _INPUT_IN_FLOATS if is_input else _LEFT_IN_FLOATS
                self._refuse(self._makers.get(id(error.value), op), reason)

    def _refuse(self, op: ir.Operation, reason: str) -> None:
        if op not in self._outcomes or self._outcomes[op].lowered:
            self._outcomes[op] = Outcome(op_name(op), Place.of(op.location), reason=reason)


def _edge_shape(shape: Sequence[int], layout: Layout) -> tuple[int, ...]:
    return tuple(shape[axis] for axis in layout.order(len(shape)))


def _zeros(shape: tuple[int, ...]) -> Stored:
    return Stored(ops.splat(0, int_type(8), shape), shape, tuple(range(len(shape))))


def _stand_in(result: ir.Value) -> Pending:
    shape = static_shape(result)
    return Pending(shape, lambda _: _zeros(shape), Range(0, 0, SIGNED, is_exact=True))
