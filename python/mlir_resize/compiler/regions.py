"""Keeps IREE from mixing up the tensors that a loop or a branch yields together.

IREE packs them into one allocation. If a length is dynamic, its analysis of ranges finds no range
for the second one's offset, and then takes it for 0. Behind a barrier, a tensor needs no offset.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from torch_mlir import ir

from mlir_resize.builder import tensors
from mlir_resize.builder.value import Value, constant_pool, emit
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.types import TensorType, op_name, producer
from mlir_resize.torch_ir.upstream import ops_in

_BARRIER, _TIE = "util.optimization_barrier", "flow.tensor.tie_shape"
_YIELDS = ("scf.yield", "torch.prim.If.yield", "torch.prim.Loop.condition")
_UPDATES = ("tensor.insert_slice", "aten.slice_scatter")


def hide_offsets(module: ir.Operation) -> list[ir.Operation]:
    """Gives the ops that it has made."""
    made = []
    for end in (op for op in ops_in(module) if op.name in _YIELDS):
        if numbers := _at_risk(end):
            count = len(end.block.operations) - 1
            with end.location, ir.InsertionPoint(end), constant_pool():
                for number in numbers:
                    end.operands[number] = _behind_a_barrier(end.operands[number])
            made += [op.operation for op in end.block.operations][count:-1]
    return made


@contextmanager
def offsets_hidden(module: ir.Module) -> Iterator[None]:
    """The barriers are there only meanwhile, since other compilers do not know them."""
    made = hide_offsets(module.operation)
    try:
        yield
    finally:
        for op in reversed(made):
            if op.operands and op.operands[0].type == op.result.type:
                op.result.replace_all_uses_with(op.operands[0])
            op.erase()


def _at_risk(end: ir.Operation) -> list[int]:
    """An update in place allocates nothing, and a barrier behind it would cost a copy."""
    held = {n: x for n, x in enumerate(end.operands) if "tensor<" in str(x.type)}
    is_static = not any("?" in str(x.type) for x in held.values())
    if len(held) < 2 or is_static or _BARRIER in map(_maker_of, held.values()):
        return []
    return [n for n, x in held.items() if _maker_of(x) not in _UPDATES]


def _maker_of(x: ir.Value) -> str:
    while (op := producer(x)) and op.name.startswith(("torch_c.", "tensor.cast", _TIE)):
        x = op.operands[0]
    return op_name(op) if op else ""


def _behind_a_barrier(x: ir.Value) -> ir.Value:
    x.context.allow_unregistered_dialects = True
    if TensorType.of(x):
        hidden = _behind_a_barrier(bridge.to_builtin(x).raw)
        return ir.Operation.create("torch_c.from_builtin_tensor", [x.type], [hidden]).result
    lengths = tensors.dynamic(tensors.measured(Value(x)).shape)
    return emit(_TIE, [emit(_BARRIER, [Value(x)], x.type), *lengths], x.type).raw
