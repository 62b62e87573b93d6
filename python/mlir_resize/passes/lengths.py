"""Works out a function's dynamic lengths, and checks them, before its first dispatch.

IREE submits the work between two checks by itself, with buffers of its own. On several threads,
each such part waits for the one before, which can cost a small model a third of its time.
"""

from collections.abc import Sequence
from functools import reduce

from torch_mlir import ir

from mlir_resize.builder.value import Value, emit, index_type, int_type, integer
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Record
from mlir_resize.read.function import record_of
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.operands import scalar
from mlir_resize.torch_ir.types import TensorType, op_name, producer
from mlir_resize.torch_ir.upstream import ops_in

_CHECKS = ("cf.assert", "torch.runtime.assert")
_LENGTHS = ("tensor.dim", "torch.aten.size.int")
_SAME_SHAPE = (
    *("torch_c.to_builtin_tensor", "torch_c.from_builtin_tensor", "tensor.cast"),
    "torch.tensor_static_info_cast",
)
# The last operands of these are the dynamic lengths of their results.
_END_IN_LENGTHS = (
    *("flow.dispatch", "flow.tensor.tie_shape", "flow.tensor.reshape"),
    *("flow.tensor.clone", "tensor.empty", "tensor.expand_shape"),
)
_LIST_LENGTHS = {"aten.full": 0, "aten.broadcast_to": 1}
_SCALAR_DIALECTS = ("arith.", "torch.aten.", "torch.constant.", "torch.prim.", "torch_c.")
_SCALARS = ("index", "i1", "i32", "i64", "!torch.int", "!torch.bool", "!torch.float", "!torch.none")

Shape = Sequence[int | None]


def check_first(module: ir.Operation) -> None:
    for function in (op for op in ops_in(module) if op.name == "func.func"):
        blocks = function.regions[0].blocks
        if len(blocks) == 1 and any(op.operation.name in _CHECKS for op in blocks[0]):
            for op in [each.operation for each in blocks[0] if each.operation.name in _LENGTHS]:
                _trace(op)
            _hoist(blocks[0])


def _trace(op: ir.Operation) -> None:
    x, axis, maker = op.operands[0], op.operands[1], producer(op.operands[1])
    is_constant = maker is not None and maker.name in ("arith.constant", "torch.constant.int")
    if maker and is_constant and (shape := _shape_of(x)) and producer(x):
        with ops.before(op):
            length = _length(x, maker.attributes["value"].value % len(shape))
            ops.replace_op(op, length if axis.type == index_type() else _as_int(length))


def _shape_of(x: ir.Value) -> Shape:
    if isinstance(x.type, ir.RankedTensorType):
        return [None if length < 0 else length for length in x.type.shape]
    return (TensorType.of(x) or TensorType(None, "")).shape or ()


def _length(x: ir.Value, axis: int) -> ir.Value:
    """An index for the length, made of those of the earliest tensors that tell it."""
    while (known := _shape_of(x)[axis]) is None and (source := _same_length(x, axis)):
        x, axis = source
    if known is not None:
        return _constant(known)
    if (op := producer(x)) and (computed := _computed(op, x, axis)) is not None:
        return computed
    if isinstance(x.type, ir.RankedTensorType):
        return emit("tensor.dim", [Value(x), Value(_constant(axis))], index_type()).raw
    return _as_index(ops.aten("size.int", [x, axis], ir.Type.parse("!torch.int")))


def _same_length(x: ir.Value, axis: int) -> tuple[ir.Value, int] | None:
    """An operand of the op that makes `x`, and its axis that has the same length."""
    if (op := producer(x)) is None:
        return None
    shape = _shape_of(x)
    rank, candidates, name = len(shape), list[ir.Value](), op_name(op)
    match record_of(op, Record):
        case records.Transpose(source, order):
            return source.value, order[axis]
        case records.Reshape(_, True):
            name = "prims.squeeze"
        case records.Elementwise(term):
            candidates = [each.value for each in records.operands_of(term)]
        case records.Slice(source, bounds) if all(each[0] != axis for each in bounds):
            candidates = [source.value]
        case records.Concat(parts, joined) if joined != axis:
            candidates = [each.value for each in parts]
        case records.Softmax(source) | records.BatchNorm(source):
            candidates = [source.value]
    if name == "prims.squeeze" and _shape_of(op.operands[0]).count(None) == shape.count(None):
        dynamic = [n for n, length in enumerate(_shape_of(op.operands[0])) if length is None]
        return op.operands[0], dynamic[shape[:axis].count(None)]
    if op.name in _SAME_SHAPE or name == "aten.mean.dim":
        candidates = [op.operands[0]] * (len(_shape_of(op.operands[0])) == rank)
    if name == "aten.matmul" and all(len(_shape_of(each)) > 1 for each in op.operands):
        candidates = list(op.operands) if axis < rank - 2 else [op.operands[axis - rank + 2]]
    if op.name in ("linalg.generic", "tensor.insert_slice") and len(op.results) == 1:
        candidates = [op.operands[1 if name == "tensor.insert_slice" else len(op.operands) - 1]]
    # Operands that broadcast lack axes at the front. Those that do not have been checked.
    aligned = ((each, axis - rank + len(_shape_of(each))) for each in candidates)
    return next(((y, n) for y, n in aligned if n >= 0 and _shape_of(y)[n] != 1), None)


def _computed(op: ir.Operation, x: ir.Value, axis: int) -> ir.Value | None:
    if op.name in _END_IN_LENGTHS and x == op.results[0]:
        count = sum(_shape_of(each).count(None) for each in op.results)
        return op.operands[len(op.operands) - count + _shape_of(x)[:axis].count(None)]
    if op.name == "tensor.collapse_shape":
        merged = [each.value for each in op.attributes["reassociation"][axis]]
        return _combined("arith.muli", [_length(op.operands[0], each) for each in merged])
    if (place := _LIST_LENGTHS.get(op_name(op))) is not None:
        items = producer(op.operands[place])
        item = items.operands[axis] if items and op_name(items) == "prim.ListConstruct" else None
        # A constant there is −1, which keeps the operand's length.
        return None if item is None or scalar(item) is not None else _as_index(item)
    if concat := record_of(op, records.Concat):
        return _combined("arith.addi", [_length(each.value, axis) for each in concat.parts])
    return None


def _combined(name: str, lengths: Sequence[ir.Value]) -> ir.Value:
    return reduce(lambda a, b: emit(name, [Value(a), Value(b)], index_type()).raw, lengths)


def _constant(number: int) -> ir.Value:
    return emit("arith.constant", [], index_type(), value=integer(number, index_type())).raw


def _as_index(number: ir.Value) -> ir.Value:
    return emit("torch_c.to_i64", [Value(number)], int_type(64)).to_index().raw


def _as_int(length: ir.Value) -> ir.Value:
    whole = Value(length).convert("arith.index_cast", int_type(64))
    return emit("torch_c.from_i64", [whole], ir.Type.parse("!torch.int")).raw


def _hoist(block: ir.Block) -> None:
    """Moves checks and scalar ops up. They keep their order, since one may guard the next."""
    cursor = None
    for op in [each.operation for each in block]:
        is_scalar = all(str(each.type) in _SCALARS for each in op.results) and not op.regions
        is_listed = op.name.startswith(_SCALAR_DIALECTS) or op.name in _LENGTHS
        # A range is made of scalars alone, and torch-mlir knows best how long it is.
        is_range = op.name.startswith("torch.aten.arange")
        if op.name in _CHECKS or is_range or (is_listed and is_scalar and len(op.results)):
            for maker in filter(None, map(producer, op.operands)):
                cursor = maker if cursor is None or cursor.is_before_in_block(maker) else cursor
            if cursor is not None:
                op.move_after(cursor)
            elif op != (first := block.operations[0].operation):
                op.move_before(first)
            cursor = op
