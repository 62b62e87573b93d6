"""Respells the pads that upstream fails on: one that may be negative, and one of another pad."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
from torch_mlir import ir

from mlir_resize.frontends.neighbours import records, table
from mlir_resize.frontends.operands import Operands
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer, uncast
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
    """Into a crop and a pad, since torch-mlir's pad cannot crop."""
    for op in ops_in(module):
        if pad := table.find(op, records.Pad):
            if min((min(pair) for pair in pad.pads), default=0) < 0:
                _split(op, dict(enumerate(pad.pads)), _fill(pad))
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


def merge(module: ir.Operation) -> None:
    """IREE fails to compile an elementwise op that two pads follow. They become one, and masks."""
    for op in ops_in(module):
        outer = table.find(op, records.Pad)
        inner = outer and table.find(producer(uncast(outer.input)), records.Pad)
        if not (outer and inner and (type_ := TensorType.of(op.result)) and type_.shape):
            continue
        borders = {axis: pair for axis, pair in enumerate(outer.pads) if any(pair)}
        masked = {} if outer.fill == inner.fill else borders
        if any(type_.shape[axis] is None for axis in masked):
            continue
        with ops.before(op):
            amounts = np.add(outer.pads, inner.pads)[::-1].ravel().tolist()
            y = ops.aten("constant_pad_nd", [inner.input, amounts, _fill(inner)], type_)
            for axis, (before, after) in masked.items():
                shape = [n or 1 if d == axis else 1 for d, n in enumerate(type_.shape)]
                inside = np.pad(np.ones(shape[axis] - before - after, np.int32), (before, after))
                marks = ops.literal(inside.reshape(shape))
                mask = ops.aten("ne.Scalar", [marks, 0], TensorType(tuple(shape), "i1"))
                y = ops.aten("where.ScalarOther", [mask, y, _fill(outer)], type_)
        ops.replace_op(op, y)


def _fill(pad: records.Pad) -> int | float:
    return pad.fill if isinstance(pad.fill, int) else float(pad.fill)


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
