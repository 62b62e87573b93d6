"""IREE's `stream.executable` and `flow.dispatch`, built as unregistered ops.

An executable, unlike an inline dispatch region, sees its operands as memory, and so can prefetch.
The attributes are plain ones: as properties they would survive text but not bytecode.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from torch_mlir import ir

from mlir_resize.builder.control import region
from mlir_resize.builder.tensors import Tensor, dynamic
from mlir_resize.builder.value import (
    DYNAMIC,
    Type,
    Value,
    constants_before,
    create,
    emit,
    index,
    index_type,
    int_type,
    integer,
    segments,
    tensor_type,
)
from mlir_resize.builder.vectors import Buffer
from resize_core.quantities import Quantity, is_known, substitute

T = TypeVar("T")


@dataclass(frozen=True)
class Workgroup:
    number: Value
    inputs: list[Buffer]
    output: Buffer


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
) -> Tensor:
    """Makes a tensor of `shape`, or changes `into`. `body` gets its own copy of `captures`."""
    shapes, elements = [*(x.shape for x in inputs), shape], [*(x.element for x in inputs), element]
    passed = [math.prod(each) for each in shapes], captures
    outside: dict[int, Value] = {}
    substitute(passed, lambda value: outside.setdefault(id(value), value))

    def kernel(*arguments: Value) -> None:
        inside = dict(zip(outside, arguments[len(inputs) : -1], strict=True))
        lengths, captured = substitute(passed, lambda value: inside[id(value)])
        number = emit(
            "stream.dispatch.workgroup.id", [], index_type(), dimension=integer(0, index_type())
        )
        with constants_before(number.raw.owner):
            bindings = [*arguments[: len(inputs)], arguments[-1]]
            *sources, target = map(_buffer, bindings, lengths, map(held_type, elements))
            body(Workgroup(number, sources, target), captured)

    binding, numbers = ir.Type.parse("!stream.binding"), list(outside.values())
    name = _define([*[binding] * len(inputs), *(each.type for each in numbers), binding], kernel)
    tied = [into] if into else []
    operands = [*(x.value for x in inputs), *numbers, *(x.value for x in tied)]
    in_lengths = [length for x in (*inputs, *tied) for length in dynamic(x.shape)]
    result = emit(
        "flow.dispatch",
        [index(workgroups), *operands, *in_lengths, *dynamic(shape)],
        tensor_type(shape, element),
        entry_points=ir.ArrayAttr.get([ir.SymbolRefAttr.get([name, name])]),
        tied_operands=ir.ArrayAttr.get([integer(len(operands) - 1 if into else -1, index_type())]),
        **segments(1, len(operands), len(in_lengths), len(dynamic(shape))),
    )
    return Tensor(result, shape)


def _buffer(binding: Value, length: Quantity, element: Type) -> Buffer:
    type_ = ir.MemRefType.get([length if is_known(length) else DYNAMIC], element)
    return Buffer(emit("stream.binding.subspan", [binding, index(0), *dynamic([length])], type_))


def _define(types: Sequence[Type], kernel: Callable[..., None]) -> str:
    """Adds an executable to the enclosing module. It is named by its content, so twins share it."""
    executable = ir.Operation.create("stream.executable", regions=1, ip=False)
    with region(executable, 0):
        export = create("stream.executable.export", regions=1)
        with region(export, 0, [index_type()]) as (count,):
            one = emit("arith.constant", [], index_type(), value=integer(1, index_type()))
            create("stream.return", [count, one, one])
        with region(create("builtin.module", regions=1), 0):
            type_ = ir.TypeAttr.get(ir.FunctionType.get(list(types), []))
            function = create("func.func", regions=1, function_type=type_)
            with region(function, 0, types) as arguments:
                kernel(*arguments)
                create("func.return")
        create("stream.executable.end")

    content = executable.get_asm(binary=True, print_generic_op_form=True, use_local_scope=True)
    name = f"resize_{hashlib.sha256(content).hexdigest()[:16]}"
    for op in (executable, export, function):
        op.attributes["sym_name"] = ir.StringAttr.get(name)
    export.attributes["function_ref"] = ir.FlatSymbolRefAttr.get(name)
    executable.attributes["sym_visibility"] = ir.StringAttr.get("private")
    user = ir.InsertionPoint.current.block.owner.operation
    while user.parent.name != "builtin.module":
        user = user.parent
    if name not in ir.SymbolTable(user.parent):
        ir.InsertionPoint(user).insert(executable)
    return name
