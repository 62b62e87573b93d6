"""IREE's `flow.dispatch.workgroups`, built as unregistered ops.

Their attributes are plain ones: as properties they would survive text but not bytecode.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from torch_mlir import ir

from mlir_resize.builder.control import region
from mlir_resize.builder.tensors import Tensor, dynamic, slice_attributes
from mlir_resize.builder.value import (
    Type,
    Value,
    constants_before,
    create,
    emit,
    index,
    integer,
    scalar_type,
    segments,
    tensor_type,
)
from resize_core.arithmetic import Quantity, substitute

T = TypeVar("T")


@dataclass(frozen=True)
class Workgroup:
    number: Value
    input: Tensor


def reshaped(x: Tensor, shape: Sequence[Quantity]) -> Tensor:
    before, after = dynamic(x.shape), dynamic(shape)
    value = emit(
        "flow.tensor.reshape",
        [x.value, *before, *after],
        tensor_type(shape, x.element),
        **segments(1, len(before), len(after)),
    )
    return Tensor(value, tuple(shape))


def dispatch(
    x: Tensor,
    shape: tuple[Quantity, ...],
    workgroups: Quantity,
    captures: T,
    body: Callable[[Workgroup, T], tuple[Tensor, Sequence[Quantity]]],
) -> Tensor:
    """`body` gets `captures` as they are seen inside, and gives its tile and where that goes."""
    outside: dict[int, Value] = {}
    substitute((x.shape, shape, captures), lambda value: outside.setdefault(id(value), value))
    workload, in_lengths, out_lengths = dynamic([workgroups]), dynamic(x.shape), dynamic(shape)
    result_type = tensor_type(shape, x.element)
    op = create(
        "flow.dispatch.workgroups",
        [*workload, x.value, *outside.values(), *in_lengths, *out_lengths],
        [result_type],
        regions=2,
        tied_operands=ir.ArrayAttr.get([integer(-1, "index")]),
        **segments(len(workload), 1 + len(outside), len(in_lengths), len(out_lengths)),
    )

    types = [value.type for value in outside.values()]
    types = [_binding("readonly", x.value.type), *types, _binding("writeonly", result_type)]
    with region(op, 0, types) as (source, *arguments, target):
        number = emit("flow.dispatch.workgroup.id", [], scalar_type("index"), dimension=integer(0, "index"))
        inside = dict(zip(outside, arguments, strict=True))
        in_shape, out_shape, captures = substitute(
            (x.shape, shape, captures), lambda value: inside[id(value)]
        )
        with constants_before(number.raw.owner):
            tile, offsets = body(Workgroup(number, _load(source, in_shape, x.element)), captures)
            _store(tile, offsets, target, out_shape)
        create("flow.return")

    with region(op, 1, [value.type for value in workload]) as arguments:
        one = emit("arith.constant", [], scalar_type("index"), value=integer(1, "index"))
        with constants_before(one.raw.owner):
            create("flow.return", [*(arguments or [index(workgroups)]), one, one])
    return Tensor(Value(op.result), shape)


def _binding(access: str, tensor: Type) -> Type:
    return ir.Type.parse(f"!iree_tensor_ext.dispatch.tensor<{access}:{tensor}>")


def _load(source: Value, shape: tuple[Quantity, ...], element: Type) -> Tensor:
    lengths = dynamic(shape)
    value = emit(
        "iree_tensor_ext.dispatch.tensor.load",
        [source, *lengths, *lengths],
        tensor_type(shape, element),
        **segments(1, len(lengths), 0, len(lengths), 0),
        **slice_attributes([0] * len(shape), shape),
    )
    return Tensor(value, shape)


def _store(
    tile: Tensor, offsets: Sequence[Quantity], target: Value, shape: Sequence[Quantity]
) -> None:
    parts = dynamic(shape), dynamic(offsets), dynamic(tile.shape)
    create(
        "iree_tensor_ext.dispatch.tensor.store",
        [tile.value, target, *(value for part in parts for value in part)],
        **segments(1, 1, *map(len, parts), 0),
        **slice_attributes(offsets, tile.shape),
    )
