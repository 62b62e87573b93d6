"""Makes every stray access of a kernel fatal. Most would otherwise land in a neighbour, unseen."""

from torch_mlir import ir

from mlir_resize.builder.value import (
    Value,
    constants_before,
    emit,
    index,
    index_type,
    int_type,
    integer,
)
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.quantities import maximum, select

UNMAPPED = 2**44
BELOW = 6
"""The predicate `ult` of arith.cmpi."""
# Where the buffer is among the operands. Its indices follow it.
BUFFER_OPERAND = {
    "vector.load": 0,
    "vector.store": 1,
    "vector.transfer_read": 0,
    "tensor.extract": 0,
}


def crash_outside_buffers(module, shrink=0):
    """`shrink` pretends that buffers are shorter, to show that the guards can go off."""
    for kernel in module.body:
        ops = list(ops_in(kernel.operation)) if kernel.operation.name == "stream.executable" else []
        for function in (op for op in ops if op.name == "func.func"):
            with constants_before(function.regions[0].blocks[0].operations[0].operation):
                for op in (op for op in ops_in(function) if op.name in BUFFER_OPERAND):
                    _guard(op, shrink)


def _guard(op, shrink):
    number = BUFFER_OPERAND[op.name]
    buffer, moved = op.operands[number], op.operands[0] if number else op.result
    with op.location, ir.InsertionPoint(op):
        for axis, length in enumerate(buffer.type.shape):
            if length < 0:
                length = emit("memref.dim", [Value(buffer), index(axis)], index_type())
            lanes = (Value(moved).lanes or 1) if axis == buffer.type.rank - 1 else 1
            start = Value(op.operands[number + 1 + axis])
            starts = index(maximum(length - (lanes + shrink - 1), 0))
            # Without its sign a negative start is huge, so one comparison guards both ends.
            is_inside = emit("arith.cmpi", [start, starts], int_type(1), predicate=integer(BELOW))
            op.operands[number + 1 + axis] = select(is_inside, start, UNMAPPED).raw
