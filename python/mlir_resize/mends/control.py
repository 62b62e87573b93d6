"""Writes ONNX's Loop as an `scf.while`. torch-mlir's has no condition, and no scan outputs."""

from torch_mlir import ir

from mlir_resize.builder import tensors
from mlir_resize.builder.casts import stored_type
from mlir_resize.builder.control import Variable, branch, repeat
from mlir_resize.builder.value import (
    Value,
    constant,
    constant_pool,
    create,
    index,
    int_type,
)
from mlir_resize.torch_ir import bridge, ops
from mlir_resize.torch_ir.constants import is_true
from mlir_resize.torch_ir.operands import Operands, is_none
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantities import Deferred, Quantity, all_of, equal, maximum


def loop(op: ir.Operation) -> bool:
    body = op.regions[0].blocks[0]
    *inner, end = (each.operation for each in body)
    (count, condition, *firsts), (_, earlier, *arguments) = op.operands, body.arguments
    types = list(map(TensorType.of, (*body.arguments, *end.operands, *firsts)))
    if not all(each and each.shape is not None and each.element in ELEMENTS for each in types):
        raise MatchFailure("it carries a sequence, or a tensor without a rank; use a scan output")
    # Without a first condition, onnxruntime still ends the loop at a false one from the body.
    goes_on = _always_holds(end.operands[0], earlier) and (is_none(condition) or is_true(condition))
    with ops.before(op), constant_pool():
        turn, holds = Variable(index(0)), Variable(_truth(condition, goes_on))
        most = None if is_none(count) else _count(count)
        carried = [Variable(_carried(x, y)) for x, y in zip(firsts, arguments, strict=True)]
        stacks = [_Stack(each) for each in list(end.operands)[1 + len(firsts) :]]
        state = [turn, *[holds] * (not goes_on), *carried, *(each.buffer for each in stacks)]
        with repeat(lambda: all_of(holds.value, most is None or turn.value < most), state):
            for argument, number in zip(body.arguments, (turn.value, holds.value), strict=False):
                argument.replace_all_uses_with(_as(_as_tensor(number, argument), argument))
            for argument, each in zip(arguments, carried, strict=True):
                argument.replace_all_uses_with(_as(each.value, argument))
            for each in inner:
                ir.InsertionPoint.current.insert(each.detach_from_parent())
            later, *results = end.operands
            holds.value = holds.value if goes_on else _truth(later, False)
            for each, result, argument in zip(carried, results, arguments, strict=False):
                each.value = _carried(result, argument)
            for stack, item in zip(stacks, results[len(firsts) :], strict=True):
                stack.push(item, turn.value, most if goes_on else None)
            turn.value += 1
        made = [*(each.value for each in carried), *(each.whole(turn.value) for each in stacks)]
        ops.replace_op(op, *(_as(x, result) for x, result in zip(made, op.results, strict=False)))
    return True


class _Stack:
    """A scan output. Its items' lengths may be dynamic, so it grows when the first one comes."""

    def __init__(self, item: ir.Value) -> None:
        type_ = TensorType.ranked(item)
        shape = [index(0) if n is None else n for n in (None, *type_.shape)]
        self.buffer = Variable(tensors.empty(shape, stored_type(ELEMENTS[type_.element])).value)

    def push(self, value: ir.Value, turn: Value, turns: Quantity | None) -> None:
        item, old = bridge.RunTimeValues().tensor(value), tensors.measured(self.buffer.value)
        fits = all_of(*map(equal, item.shape, old.shape[1:]))
        message = ir.StringAttr.get("onnx.Loop: a scan output changes its shape from turn to turn")
        if isinstance(fits, Value):
            create("cf.assert", [fits | (turn < 1)], msg=message)

        def grow() -> None:
            length = index(2 * turn + 1 if turns is None else turns)
            larger = tensors.zeros((length, *item.shape), item.element)
            self.buffer.value = tensors.inserted(old, larger, 0, 0).value

        branch(turn >= old.shape[0], grow, carrying=[self.buffer])
        row = tensors.reshaped(item, (1, *item.shape))
        self.buffer.value = tensors.inserted(
            row, tensors.measured(self.buffer.value), 0, turn
        ).value

    def whole(self, turns: Value) -> Value:
        return tensors.sliced(tensors.measured(self.buffer.value), 0, 0, turns).value


def _always_holds(condition: ir.Value, earlier: ir.Value) -> bool:
    """Whether it is true, or is the condition of the turn before."""
    while (maker := producer(condition)) and op_name(maker) in ("onnx.Identity", "onnx.Cast"):
        condition = maker.operands[0]
    return condition == earlier or is_true(condition)


def _truth(condition: ir.Value, is_certain: bool) -> Value:
    if is_certain or is_none(condition):
        return constant(1, int_type(1))
    x = bridge.RunTimeValues().tensor(most_refined(condition))
    return x[[0] * len(x.shape)]


def _count(value: ir.Value) -> Quantity:
    (count,) = Operands().elements(value) or [Deferred("element", value, 0)]
    return index(maximum(bridge.RunTimeValues()(count), 0))


def _as_tensor(number: Value, like: ir.Value) -> Value:
    type_ = TensorType.ranked(like)
    element = stored_type(ELEMENTS[type_.element])
    return tensors.tabulated([1] * len(type_.shape), element, lambda *_: number).value


def _carried(value: ir.Value, argument: ir.Value) -> Value:
    return bridge.to_builtin(ops.as_type(value, argument.type))


def _as(builtin: Value, like: ir.Value) -> ir.Value:
    value = bridge.to_torch(tensors.measured(builtin), TensorType.ranked(like).element)
    return ops.as_type(value, like.type)
