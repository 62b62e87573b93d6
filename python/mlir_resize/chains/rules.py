"""What each kind of neighbour makes of the expressions that the walker reads for its operands."""

from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

from torch_mlir import ir

from mlir_resize.chains import elementwise, views
from mlir_resize.chains.traced import Side, Traced, broadcast, checks_that_equal, is_one
from mlir_resize.chains.users import users_of
from mlir_resize.chains.views import Shaped
from mlir_resize.frontends.operands import is_length, scalar
from mlir_resize.language.expressions import (
    Apply,
    Expression,
    Joined,
    Number,
    Sampled,
    Shape,
    View,
    cropped,
    leaves,
    ramp,
)
from mlir_resize.language.formulas import Formula
from mlir_resize.language.strides import regrouped
from mlir_resize.ops import records, table
from mlir_resize.ops.operand import element_of
from mlir_resize.torch_ir.types import TensorType
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.spec import RunTimeCheck

if TYPE_CHECKING:
    from mlir_resize.chains.walker import Walker

_MAX_ADDED = 4
_F32, _I32 = ELEMENTS["f32"], ELEMENTS["si32"]
_STORED_IN_PLACE = records.Pad | records.Shuffle | records.Extremum | records.Softmax


def applied(walker: "Walker", op: ir.Operation, result: ir.Value) -> Traced:
    side, shape = walker.side, walker.operands.shape(result)
    match record := table.read(op):
        case records.Elementwise(term):
            if side is not Side.IMAGE or isinstance(term, ir.Value):
                return _elementwise(walker, op, term)
        case records.BatchNorm() if side is Side.RESULT:
            return _normalised(walker, op, record)
        case records.Concat() | records.Stack() if side is Side.GRID:
            return _joined(walker, op, record)
        case records.Range(start, step) if side.computes and shape and is_int(shape[0]):
            if max(abs(start), abs(start + step * shape[0])) >= 2**24:
                raise MatchFailure("a kernel counts in f32")
            whole = elementwise.cast(
                (Formula.of(ramp(0, (*shape,))) * step + start).expression, _I32
            )
            return Traced.of(Shaped(elementwise.cast(whole, element_of(result)), (*shape,)), op, [])
        case records.Sum(x, (axis,)) if side.computes:
            return _added_up(op, record, walker.pull(x), axis)
        case records.Expand() if side.is_by_point and shape is not None:
            found = walker.pull(record.input)
            x, checks = broadcast(found.x, tuple(shape), op)
            return Traced.of(Shaped(x, tuple(shape)), op, [found], checks)
    moves = records.Select | records.Split if side.is_by_point else _STORED_IN_PLACE
    if not isinstance(record, records.View | moves):
        raise MatchFailure("a kernel ends at a concatenation")
    found = walker.pull(record.input)
    return Traced.of(_moved(found.x, record, op, result, side), op, [found])


def _moved(
    x: Shaped, record: records.Record, op: ir.Operation, result: ir.Value, side: Side
) -> Shaped:
    match record:
        case records.Transpose():
            return views.transposed(x, record.order)
        case records.Reshape():
            return _reshaped(x, record, result, side)
        case records.Slice():
            return views.sliced(x, record.bounds)
        case records.Select(_, axis, place):
            x = views.sliced(x, ((axis, place, place + 1),))
            return x.reordered(tuple(each for each in range(len(x.shape)) if each != axis))
        case records.Split(_, axis, lengths):
            start = sum(lengths[: (number := ir.OpResult(result).result_number)])
            return views.sliced(x, ((axis, start, start + lengths[number]),))
        case records.Pad():
            return views.padded(x, record)
        case records.Shuffle():
            return views.shuffled(x, record.shuffle)
        case records.Extremum():
            return views.reduced(x, record, op)
        case records.Softmax() if _only_feeds_an_argmax(op, record):
            return x.merged()
    raise MatchFailure("a softmax is dropped only where all it feeds is an argmax on its axis")


def _reshaped(x: Shaped, record: records.Reshape, result: ir.Value, side: Side) -> Shaped:
    """A sampler's axes have no tables, and so can be split, before it and behind it."""
    wanted = (TensorType.of(result) or TensorType(None, "")).shape
    if not (side.is_by_point and wanted is not None and all(map(is_int, (*wanted, *x.shape)))):
        try:
            return views.reshaped(x, record, result)
        except MatchFailure:
            if not (wanted and any(leaves(x.expression, Sampled))):
                raise
    shape = tuple(length or 0 for length in wanted)
    return Shaped(regrouped(x.expression, x.shape, shape), shape)


def _only_feeds_an_argmax(op: ir.Operation, softmax: records.Softmax) -> bool:
    user, *others = users_of(op)
    best = table.find(user, records.Extremum)
    if others or best is None or element_of(softmax.input) != element_of(op.result):
        return False
    return best.axis == softmax.axis and best.gives[views.used_result(user)] == "index"


def _elementwise(walker: "Walker", op: ir.Operation, term: records.Term) -> Traced:
    """A point's operands are all read through. Elsewhere, one that is broadcast is in memory."""
    by_point, result = walker.side.is_by_point, walker.operands.shape(op.result)
    tensors = [each for each in elementwise.operands_of(term) if TensorType.of(each)]
    checks: list[RunTimeCheck] = []

    def fills(value: ir.Value, shape: Shape) -> bool:
        own = walker.operands.shape(value)
        if own is None or len(own) != len(shape):
            return False
        return all(is_one(b) or not is_one(a) for a, b in zip(own, shape, strict=True))

    if by_point:
        parts = {x: walker.pull(x) for x in tensors if scalar(x) is None}
        shape = _common_shape([each.x.shape for each in parts.values()])
    else:
        ours = [*filter(walker.is_inside, tensors)]
        if not (ours := ours or [x for x in tensors if result and fills(x, tuple(result))]):
            raise MatchFailure("it broadcasts every operand")
        parts = {ours[0]: walker.pull(ours[0])}
        shape = parts[ours[0]].x.merged().shape
    if (by_point or result is not None) and len(result or ()) != len(shape):
        raise MatchFailure("it broadcasts the resize")

    def pull(value: ir.Value) -> Expression:
        if by_point and value not in parts:
            if element_of(op.result) != _F32 or not is_length(value):
                raise MatchFailure("it takes a number that is known only at run time")
            return Formula.of(walker.operands.number(value, "int", "other")).expression
        if not by_point and (value in parts or fills(value, shape) or walker.is_inside(value)):
            parts[value] = walker.pull(value)
            checks.extend(checks_that_equal((x := parts[value].x.merged()).shape, shape, op))
            return x.expression
        spread, needed = broadcast((parts.get(value) or walker.in_memory(value)).x, shape, op)
        checks.extend(needed)
        return spread

    expression = elementwise.Typing(element_of(op.result), pull).of(term)
    if walker.side is Side.IMAGE and not isinstance(expression, View):
        raise MatchFailure("it is a cast")
    return Traced.of(Shaped(expression, shape), op, parts.values(), checks)


def _common_shape(shapes: list[Shape]) -> Shape:
    rank = max(map(len, shapes), default=0)
    columns = zip(*((*[1] * (rank - len(each)), *each) for each in shapes), strict=True)
    return tuple(min(column, key=lambda n: (is_one(n), not is_int(n))) for column in columns)


def _normalised(walker: "Walker", op: ir.Operation, record: records.BatchNorm) -> Traced:
    if not walker.is_inside(record.input):
        raise MatchFailure("the kernel makes its statistics, and not its input")
    found, checks = walker.pull(record.input), list[RunTimeCheck]()
    x, element = found.x.merged(), element_of(op.result)

    def by_channel(value: ir.Value | None, otherwise: float = 0) -> Expression:
        if value is None:
            return Number(element, otherwise)
        view = walker.view(value)
        if {view.element.name, x.expression.element.name, element.name} != {"f32"}:
            raise MatchFailure("a kernel has a batch norm only in f32")
        checks.extend(checks_that_equal(view.shape, x.shape[1:2], op))
        return replace(view, axes=tuple((0,) * (axis == 1) for axis in range(len(x.shape))))

    def call(name: str, *operands: Expression) -> Expression:
        return Apply(element, name, operands)

    variance = call("add", by_channel(record.variance), by_channel(None, record.epsilon))
    gain = call("div", by_channel(record.scale, 1), call("sqrt", variance))
    scaled = call("mul", call("sub", x.expression, by_channel(record.mean)), gain)
    result = Shaped(call("add", scaled, by_channel(record.bias)), x.shape)
    return Traced.of(result, op, [found], checks)


def _joined(walker: "Walker", op: ir.Operation, record: records.Concat | records.Stack) -> Traced:
    found, axis = list(map(walker.pull, record.parts)), record.axis
    parts = [each.x for each in found]
    if isinstance(record, records.Stack):
        order = *range(axis), None, *range(axis, len(parts[0].shape))
        parts = [each.reordered(order) for each in parts]
    first, checks, joined = parts[0].shape, [], []
    for part in parts:
        if part.expression.element != element_of(op.result) or not is_int(n := part.shape[axis]):
            raise MatchFailure("its parts differ in type, or have dynamic lengths")
        checks += checks_that_equal(part.shape, (*first[:axis], n, *first[axis + 1 :]), op)
        joined.append((part.expression, n))
    shape = *first[:axis], sum(n for _, n in joined), *first[axis + 1 :]
    whole = Joined(element_of(op.result), axis, tuple(joined))
    return Traced.of(Shaped(whole if joined[1:] else joined[0][0], shape), op, found, checks)


def _added_up(op: ir.Operation, record: records.Sum, found: Traced, axis: int) -> Traced:
    """A short sum as additions. PyTorch's exporter spells an affine grid's product with one."""
    x, element = found.x.merged(), element_of(op.result)
    count = x.shape[axis]
    if not (is_int(count) and 0 < count <= _MAX_ADDED and element == x.expression.element == _F32):
        raise MatchFailure("it is a long sum, or not of f32")
    terms = [cropped(x.expression, axis, n, 1) for n in range(count)]
    total = reduce(lambda a, b: Apply(element, "add", (a, b)), terms)
    kept = [each for each in range(len(x.shape)) if each != axis or record.keeps_axes]
    summed = Shaped(total, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    return Traced.of(summed.reordered(tuple(kept)), op, [found])
