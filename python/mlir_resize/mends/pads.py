"""Splits a pad that may be negative into a crop and a pad. torch-mlir's pad cannot crop."""

from dataclasses import replace
from typing import TypeAlias

from torch_mlir import ir

from mlir_resize.frontends.neighbours import records, table
from mlir_resize.frontends.operands import Operands
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.quantities import is_known

_Amount: TypeAlias = "int | ir.Value"


def occurs_in(module: ir.Operation) -> bool:
    """Whether an ONNX pad's amounts arrive at run time. `split` needs those in aten's form."""
    pads = (
        op.operands[1] for op in ops_in(module) if op_name(op) == "onnx.Pad" and op.operands[1:]
    )
    return any(not is_known(*Operands().elements(each) or ()) for each in pads)


def split(module: ir.Operation) -> None:
    for op in ops_in(module):
        if pad := table.find(op, records.Pad):
            if min((min(pair) for pair in pad.pads), default=0) < 0:
                fill = pad.fill if isinstance(pad.fill, int) else float(pad.fill)
                _split(op, dict(enumerate(pad.pads)), fill)
        elif op_name(op) == "aten.constant_pad_nd":
            items, type_ = producer(op.operands[1]), TensorType.of(most_refined(op.operands[0]))
            if (
                items is not None
                and items.name == "torch.prim.ListConstruct"
                and type_
                and type_.shape
            ):
                flat, axes = list(map(_amount, items.operands)), range(len(type_.shape))[::-1]
                pairs = zip(flat[::2], flat[1::2], strict=True)
                _split(op, dict(zip(axes, pairs, strict=False)), op.operands[2])


def _amount(value: ir.Value) -> _Amount:
    number = Operands().number(value, "int", "pad")
    return number if isinstance(number, int) else value


def _split(op: ir.Operation, pads: dict[int, tuple[_Amount, _Amount]], fill: ops.Argument) -> None:
    x = most_refined(op.operands[0])

    def grown(amount: _Amount) -> _Amount:
        return max(amount, 0) if isinstance(amount, int) else ops.greater(amount, 0)

    def cut(amount: _Amount) -> _Amount:
        if isinstance(amount, int):
            return max(-amount, 0)
        return ops.whole("sub", grown(amount), amount)

    with ops.before(op):
        for axis, pair in pads.items():
            if all(isinstance(each, int) and each >= 0 for each in pair):
                continue
            type_, (start, tail) = TensorType.ranked(x), map(cut, pair)
            shape, length = list(type_.shape), type_.shape[axis]
            is_static = isinstance(start, int) and isinstance(tail, int)
            shape[axis] = length - start - tail if is_static and length is not None else None
            stop = ops.whole("sub", ops.lengths(x)[axis], tail)
            x = ops.aten(
                "slice.Tensor", [x, axis, start, stop, 1], replace(type_, shape=tuple(shape))
            )
        amounts = [grown(each) for axis in sorted(pads, reverse=True) for each in pads[axis]]
        ops.replace_op(op, ops.aten("constant_pad_nd", [x, amounts, fill], op.result.type))
