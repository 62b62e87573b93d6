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
    input: Buffer
    output: Buffer


def dispatch(
    x: Tensor,
    shape: tuple[Quantity, ...],
    element: Type,
    workgroups: Quantity,
    captures: T,
    body: Callable[[Workgroup, T], None],
) -> Tensor:
    """Makes a tensor of `shape`. `body` gets flat buffers of `element`, and its own `captures`."""
    passed = (math.prod(x.shape), math.prod(shape)), captures
    outside: dict[int, Value] = {}
    substitute(passed, lambda value: outside.setdefault(id(value), value))

    def kernel(source: Value, *rest: Value) -> None:
        *arguments, target = rest
        inside = dict(zip(outside, arguments, strict=True))
        lengths, captured = substitute(passed, lambda value: inside[id(value)])
        number = emit(
            "stream.dispatch.workgroup.id", [], index_type(), dimension=integer(0, index_type())
        )
        with constants_before(number.raw.owner):
            buffers = map(_buffer, (source, target), lengths, [element] * 2)
            body(Workgroup(number, *buffers), captured)

    binding = ir.Type.parse("!stream.binding")
    name = _define([binding, *(value.type for value in outside.values()), binding], kernel)
    in_lengths, out_lengths = dynamic(x.shape), dynamic(shape)
    result = emit(
        "flow.dispatch",
        [index(workgroups), x.value, *outside.values(), *in_lengths, *out_lengths],
        tensor_type(shape, x.element),
        entry_points=ir.ArrayAttr.get([ir.SymbolRefAttr.get([name, name])]),
        tied_operands=ir.ArrayAttr.get([integer(-1, index_type())]),
        **segments(1, 1 + len(outside), len(in_lengths), len(out_lengths)),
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
