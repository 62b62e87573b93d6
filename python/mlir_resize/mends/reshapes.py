"""Works out the −1 in a reshape of dynamic lengths. torch-mlir may take it for a length."""

from functools import reduce

from torch_mlir import ir

from mlir_resize.frontends.neighbours.elementwise import scalar
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer
from mlir_resize.torch_ir.upstream import ops_in

_RESHAPES = ("aten.view", "aten.reshape", "aten._unsafe_view")


def state_lengths(module: ir.Operation) -> None:
    for op in ops_in(module):
        items = producer(op.operands[1]) if op_name(op) in _RESHAPES else None
        if items is None or items.name != "torch.prim.ListConstruct":
            continue
        x, sizes = most_refined(op.operands[0]), list(items.operands)
        type_, numbers = TensorType.of(x), list(map(scalar, sizes))
        if -1 in numbers and type_ and None in (type_.shape or ()):
            with ops.before(op):
                place = numbers.index(-1)
                others = ops.greater(_product([*sizes[:place], *sizes[place + 1 :]]), 1)
                sizes[place] = ops.whole("floordiv", _product(ops.lengths(x)), others)
                op.operands[1] = ops.constant(sizes)


def _product(lengths: list[int | ir.Value]) -> ir.Value:
    return reduce(lambda a, b: ops.whole("mul", a, b), lengths, ops.constant(1))
