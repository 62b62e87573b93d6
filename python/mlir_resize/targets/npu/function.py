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
from mlir_resize.compiler.encodings import Encodings
from mlir_resize.frontends.constants import constant_array
from mlir_resize.ops import table
from mlir_resize.outcome import Outcome, Place
from mlir_resize.targets.npu import elementwise, resizes
from mlir_resize.targets.npu.chips import Chip
from mlir_resize.targets.npu.layout import Stored
from mlir_resize.targets.npu.rules import NO_FORM, Rules, dtype_of
from mlir_resize.targets.npu.values import (
    SIGNED,
    Constant,
    Held,
    Labels,
    LeftInFloats,
    Levels,
    Pending,
    encoding_of,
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


class IntegerTwin:
    """An op that is refused gives a stand-in, so that one walk names all such ops."""

    def __init__(self, function: ir.Operation, chip: Chip, channels_last: bool) -> None:
        self._source, self._rules = function, Rules(chip, self._held)
        self._edges = Encodings([], channels_last)
        self._values: dict[ir.Value, Held] = {}
        self._makers: dict[Pending, ir.Operation] = {}
        self._inputs: dict[ir.Value, Encoding] = {}
        self._outcomes: dict[ir.Operation, Outcome] = {}

    def build(self) -> tuple[ir.Operation, list[Outcome]]:
        """The new function, which is in no module yet, and what became of the model's ops."""
        old = self._source.regions[0].blocks[0]
        twin = ir.Operation.create("func.func", regions=1, loc=self._source.location, ip=False)
        shapes = [self._edge_shape(static_shape(each)) for each in old.arguments]
        types = [tensor_type(shape, int_type(8)) for shape in shapes]
        block = twin.regions[0].blocks.append(*types, arg_locs=[twin.location] * len(types))
        with ir.InsertionPoint(block):
            anchor = ir.Operation.create("builtin.unrealized_conversion_cast")
        with constants_before(anchor), ir.InsertionPoint(block), twin.location:
            for given, argument, shape in zip(old.arguments, block.arguments, shapes, strict=True):
                self._take_input(given, Tensor(Value(argument), shape))
            computing = computing_ops(self._source)
            for op in computing:
                self._translate(op)
            results = [self._output(each) for each in list(old)[-1].operands]
            ir.Operation.create("func.return", operands=[x.value.raw for x, _ in results])
        anchor.erase()
        type_ = ir.FunctionType.get(types, [x.value.type for x, _ in results])
        twin.attributes["function_type"] = ir.TypeAttr.get(type_)
        inputs = [self._inputs.get(each, SIGNED) for each in old.arguments]
        replace(self._edges, encodings=[*inputs, *(each for _, each in results)]).record(twin)
        places = {op.operation: number for number, op in enumerate(old)}
        return twin, [self._outcomes[op] for op in sorted(self._outcomes, key=places.__getitem__)]

    def _edge_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(shape[axis] for axis in self._edges.order(len(shape)))

    def _take_input(self, given: ir.Value, tensor: Tensor) -> None:
        """A float input has the encoding of the first quantiser that it meets."""
        shape = static_shape(given)
        stored = Stored(tensor, shape, self._edges.order(len(shape)))

        def at(encoding: Encoding) -> Stored:
            return Levels.of(stored, self._inputs.setdefault(given, encoding)).at(encoding)

        self._values[given] = value = Pending(shape, at)
        if dtype_of(given).kind in "iu":
            self._values[given] = elementwise.settled(value, dtype_of(given))

    def _output(self, value: ir.Value) -> tuple[Tensor, Encoding]:
        with self._refusing(
            producer(value) or list(self._source.regions[0].blocks[0])[-1].operation
        ):
            if isinstance(found := self._held(value), Labels):
                stored: Stored | Labels = found
                encoding = SIGNED
            else:
                stored = found.at(encoding := encoding_of(found))
            result = stored.arranged(self._edges.order(len(found.shape)))
            # Vela takes no output that no op writes.
            return result if producer(result.value.raw) else ops.rescaled(result, 1, 0, 0), encoding
        return ops.splat(0, int_type(8)), SIGNED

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
        if not isinstance(value, Pending) or value in self._makers:
            return value

        @cache
        def at(encoding: Encoding) -> Stored:
            with self._refusing(op):
                return value.at(encoding)
            return _zeros(value.shape)

        self._makers[result := Pending(value.shape, at, value.encoding)] = op
        return result

    @contextmanager
    def _refusing(self, op: ir.Operation) -> Iterator[None]:
        with op.location, blaming(op):
            try:
                yield
            except MatchFailure as failure:
                self._refuse(op, str(failure))
            except LeftInFloats as error:
                maker = self._makers.get(error.value)
                self._refuse(maker or op, _LEFT_IN_FLOATS if maker else _INPUT_IN_FLOATS)

    def _refuse(self, op: ir.Operation, reason: str) -> None:
        if op not in self._outcomes or self._outcomes[op].lowered:
            self._outcomes[op] = Outcome(op_name(op), Place.of(op.location), reason=reason)


def _zeros(shape: tuple[int, ...]) -> Stored:
    return Stored(ops.splat(0, int_type(8), shape), shape, tuple(range(len(shape))))


def _stand_in(result: ir.Value) -> Pending:
    shape = static_shape(result)
    return Pending(shape, lambda _: _zeros(shape), SIGNED)
