"""Keeps compiled code from writing into its arguments, whose memory is the caller's.

IREE takes an argument for its own, and updates it in place where nothing reads it later. So each
argument gets one last reader. IREE then copies it before a write, and only there.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from torch_mlir import ir

from mlir_resize.compiler.interface import public_in
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.types import TensorType
from mlir_resize.torch_ir.upstream import is_users, ops_in

_MAY_UPDATE = ("tensor.insert", "tm_tensor.", "linalg.", "tosa.", "scf.", "torch.prim.Loop")


@contextmanager
def kept_unchanged(module: ir.Module) -> Iterator[None]:
    """The readers are there only meanwhile, since other compilers do not know them."""
    made: list[ir.Operation] = []
    module.context.allow_unregistered_dialects = True
    bridge.load_dialects(module.context)
    for function in filter(_may_update, public_in(module.operation)):
        blocks = function.regions[0].blocks
        ends = [op for block in blocks for op in block if op.operation.name == "func.return"]
        for end in ends:
            with function.location, ir.InsertionPoint(end):
                for x in blocks[0].arguments:
                    made += _read(x)
    try:
        yield
    finally:
        for op in reversed(made):
            op.erase()


def _may_update(function: ir.Operation) -> bool:
    """Our own kernels write only into their results."""
    return any(is_users(op) or op.name.startswith(_MAY_UPDATE) for op in ops_in(function))


def _read(x: ir.Value) -> list[ir.Operation]:
    made = []
    if TensorType.of(x):
        x = bridge.to_builtin(x).raw
        made.append(x.owner.operation)
    if isinstance(x.type, ir.RankedTensorType):
        made.append(ir.Operation.create("util.optimization_barrier", [x.type], [x]))
    return made
