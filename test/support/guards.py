"""Makes every stray access of a kernel fatal. Most would otherwise land in a neighbour, unseen."""

from torch_mlir import ir

from mlir_resize.builder.value import Value, constants_before
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.quantities import select

UNMAPPED = 2**44
# Where the buffer is among the operands. Its indices follow it.
BUFFER_OPERAND = {
    "vector.load": 0,
    "vector.store": 1,
    "vector.transfer_read": 0,
    "tensor.extract": 0,
}


def crash_outside_buffers(module, shrink=0):
    """`shrink` pretends that buffers are shorter, to show that the guards can go off."""
    kernels = [op for op in ops_in(module.operation) if op.name == "stream.executable"]
    for op in [op for kernel in kernels for op in ops_in(kernel) if op.name in BUFFER_OPERAND]:
        number = BUFFER_OPERAND[op.name]
        buffer, moved = op.operands[number], op.operands[0] if number else op.result
        lanes = Value(moved).lanes or 1
        with op.location, ir.InsertionPoint(op), constants_before(op):
            for axis, length in enumerate(buffer.type.shape):
                length = Value(buffer.owner.operands[2]) if length < 0 else length
                start = Value(op.operands[number + 1 + axis])
                stop = start + (lanes if axis == buffer.type.rank - 1 else 1)
                is_inside = (start >= 0) & (stop <= length - shrink)
                op.operands[number + 1 + axis] = select(is_inside, start, UNMAPPED).raw
