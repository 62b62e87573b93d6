"""IREE's `flow.dispatch`, which runs a kernel on tensors and hands it its run-time values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor, dynamic
from mlir_resize.builder.value import (
    DYNAMIC,
    Type,
    Value,
    constants_before,
    create,
    emit,
    float_type,
    index,
    index_type,
    int_type,
    integer,
    segments,
    tensor_type,
)
from mlir_resize.builder.vectors import Buffer, bitcast, from_lanes, lane
from mlir_resize.targets.cpu.frame import executables
from mlir_resize.targets.cpu.frame.executables import Define
from resize_core.quantities import Quantity, is_known, maximum, substitute

T = TypeVar("T")

# IREE refuses to load a dispatch with more than 64 words of values. A value takes up to two, and so
# does the offset of each tensor, which IREE passes in the same way.
_MAX_VALUES = 32
MAX_TENSORS = _MAX_VALUES - 4
"""The most tensors to read. It leaves room for the output, and for values that are spilled."""


@dataclass(frozen=True)
class Workgroup:
    number: Value
    inputs: list[Buffer]
    output: Buffer
    scratch: Buffer | None

    def unsized(self) -> "Workgroup":
        """With the type of memory that routines take, which spares a cast in each call."""
        inputs, scratch = (
            [x.unsized() for x in self.inputs],
            self.scratch and self.scratch.unsized(),
        )
        return Workgroup(self.number, inputs, self.output.unsized(), scratch)


def threads() -> Value:
    """How many workgroups the device runs at once."""
    device = emit("hal.devices.get", [index(0)], ir.Type.parse("!hal.device"))
    query = create(
        "hal.device.query",
        [device],
        [int_type(1), int_type(64)],
        category=ir.StringAttr.get("hal.dispatch"),
        key=ir.StringAttr.get("concurrency"),
        default_value=integer(1),
    )
    return maximum(Value(query.results[1]).to_index(), 1)


def held_type(element: Type) -> Type:
    """How a kernel sees the elements of a tensor: bf16 as its bits, and a bool as a byte."""
    if isinstance(element, ir.BF16Type):
        return int_type(16)
    return int_type(8) if element.width == 1 else element


def dispatch(
    inputs: Sequence[Tensor],
    shape: tuple[Quantity, ...],
    element: Type,
    workgroups: Quantity,
    captures: T,
    body: Callable[[Workgroup, T], None],
    into: Tensor | None = None,
    scratch: Quantity | None = None,
    define: Define = executables.define,
) -> Tensor:
    """Makes a tensor of `shape`, or changes `into`. `body` gets its own copy of `captures`.

    `scratch` asks for that many floats of memory. They are a second result, which nothing reads.
    """
    results = [(shape, element), *([] if scratch is None else [((scratch,), float_type())])]
    shapes, elements = zip(*((x.shape, x.element) for x in inputs), *results, strict=True)
    passed = [math.prod(each) for each in shapes], captures
    outside: dict[int, Value] = {}
    substitute(passed, lambda value: outside.setdefault(id(value), value))

    values, room = list(outside.values()), _MAX_VALUES - len(shapes)
    numbers, spilled = (
        (values, []) if len(values) <= room else (values[: room - 1], values[room - 1 :])
    )
    inputs = [*inputs, *([_spill(spilled)] if spilled else [])]

    def kernel(*arguments: Value) -> None:
        number = emit(
            "stream.dispatch.workgroup.id", [], index_type(), dimension=integer(0, index_type())
        )
        with constants_before(number.raw.owner):
            bindings = [*arguments[: len(inputs)], *arguments[-len(results) :]]
            given = arguments[len(inputs) : -len(results)]
            if spilled:
                given += _reloaded(bindings.pop(len(inputs) - 1), spilled)
            inside = dict(zip(outside, given, strict=True))
            lengths, captured = substitute(passed, lambda value: inside[id(value)])
            buffers = list(map(_buffer, bindings, lengths, map(held_type, elements)))
            spare = None if scratch is None else buffers.pop()
            body(Workgroup(number, buffers[:-1], buffers[-1], spare), captured)

    binding = ir.Type.parse("!stream.binding")
    types = [*[binding] * len(inputs), *(each.type for each in numbers), *[binding] * len(results)]
    entry_point = define(types, kernel)
    tied = [into] if into else []
    operands = [*(x.value for x in inputs), *numbers, *(x.value for x in tied)]
    in_lengths = [length for x in (*inputs, *tied) for length in dynamic(x.shape)]
    out_lengths = [length for each, _ in results for length in dynamic(each)]
    ties = [len(operands) - 1 if into else -1, -1][: len(results)]
    op = create(
        "flow.dispatch",
        [index(workgroups), *operands, *in_lengths, *out_lengths],
        [tensor_type(*each) for each in results],
        entry_points=ir.ArrayAttr.get([entry_point]),
        tied_operands=ir.ArrayAttr.get([integer(each, index_type()) for each in ties]),
        **segments(1, len(operands), len(in_lengths), len(out_lengths)),
    )
    return Tensor(Value(op.results[0]), shape)


def _spill(values: Sequence[Value]) -> Tensor:
    """Small dispatches write the values into a tensor, each as two 32-bit words."""

    def body(start: int, workgroup: Workgroup, some: Sequence[Value]) -> None:
        for place, value in enumerate(some, start):
            bits = (
                value.convert("arith.bitcast", int_type(value.type.width))
                if value.is_float
                else value
            )
            extend = "arith.index_cast" if bits.type == index_type() else "arith.extui"
            words = bitcast(from_lanes([bits.convert(extend, int_type(64))]), int_type(32))
            workgroup.output.store(2 * place, words)

    size, into = _MAX_VALUES - 1, None
    for start in range(0, len(values), size):
        some = values[start : start + size]
        into = dispatch([], (2 * len(values),), int_type(32), 1, some, partial(body, start), into)
    assert into is not None
    return into


def _reloaded(binding: Value, spilled: Sequence[Value]) -> tuple[Value, ...]:
    words = _buffer(binding, 2 * len(spilled), int_type(32))

    def value(place: int, like: Value) -> Value:
        bits = lane(bitcast(words.load(2 * place, 2), int_type(64)), 0)
        if like.type == index_type():
            return bits.to_index()
        return bits.convert("arith.trunci", int_type(like.type.width)).convert(
            "arith.bitcast", like.type
        )

    return tuple(value(*each) for each in enumerate(spilled))


def _buffer(binding: Value, length: Quantity, element: Type) -> Buffer:
    type_ = ir.MemRefType.get([length if is_known(length) else DYNAMIC], element)
    return Buffer(emit("stream.binding.subspan", [binding, index(0), *dynamic([length])], type_))
