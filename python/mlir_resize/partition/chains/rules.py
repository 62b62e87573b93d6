"""What each kind of neighbour makes of the expressions that the walker reads for its operands."""

from functools import reduce
from typing import TYPE_CHECKING

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node, Record, element_of
from mlir_resize.language.expressions import (
    Apply,
    Expression,
    Joined,
    Sampled,
    Shape,
    View,
    cropped,
    leaves,
    ramp,
)
from mlir_resize.language.formulas import Formula
from mlir_resize.language.strides import regrouped
from mlir_resize.partition.chains import elementwise, views
from mlir_resize.partition.chains.traced import Side, Traced, broadcast, checks_that_equal, is_one
from mlir_resize.partition.chains.views import Shaped
from mlir_resize.torch_ir.operands import is_length
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.spec import RunTimeCheck

if TYPE_CHECKING:
    from mlir_resize.partition.chains.walker import Walker

_MAX_ADDED = 4
_F32, _I32 = ELEMENTS["f32"], ELEMENTS["si32"]
_STORED_IN_PLACE = records.Pad | records.Shuffle | records.Extremum | records.Softmax


def applied(walker: "Walker", node: Node, result: Edge) -> Traced:
    side, shape = walker.side, result.lengths
    match record := node.read(Record):
        case records.Elementwise(term):
            if side is not Side.IMAGE or isinstance(term, Edge):
                return _elementwise(walker, node, term)
        case records.Concat() | records.Stack() if side is Side.GRID:
            return _joined(walker, node, record)
        case records.Arange(start, step) if side.computes and shape and is_int(shape[0]):
            if max(abs(start), abs(start + step * shape[0])) >= 2**24:
                raise MatchFailure("a kernel counts in f32")
            whole = elementwise.cast((Formula.of(ramp(0, shape)) * step + start).expression, _I32)
            return Traced.of(Shaped(elementwise.cast(whole, element_of(result)), shape), node, [])
        case records.Sum(x, (axis,)) if side.computes:
            return _added_up(node, record, walker.pull(x), axis)
        case records.Expand() if side.is_by_point and result.has_rank:
            found = walker.pull(record.input)
            spread, checks = broadcast(found.x, shape, node)
            return Traced.of(Shaped(spread, shape), node, [found], checks)
    moves = records.Select | records.Split if side.is_by_point else _STORED_IN_PLACE
    if not isinstance(record, records.View | moves):
        raise MatchFailure("a kernel ends at a concatenation")
    found = walker.pull(record.input)
    return Traced.of(_moved(found.x, record, node, result, side), node, [found])


def _moved(x: Shaped, record: Record, node: Node, result: Edge, side: Side) -> Shaped:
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
            start = sum(lengths[: (number := node.outputs.index(result))])
            return views.sliced(x, ((axis, start, start + lengths[number]),))
        case records.Pad():
            return views.padded(x, record)
        case records.Shuffle():
            return views.shuffled(x, record.shuffle)
        case records.Extremum():
            return views.reduced(x, record, node)
        case records.Softmax() if _only_feeds_an_argmax(node, record):
            return x.merged()
    raise MatchFailure("a softmax is dropped only where all it feeds is an argmax on its axis")


def _reshaped(x: Shaped, record: records.Reshape, result: Edge, side: Side) -> Shaped:
    """A sampler's axes have no tables, and so can be split, before it and behind it."""
    if not (side.is_by_point and result.is_static and all(map(is_int, x.shape))):
        try:
            return views.reshaped(x, record, result)
        except MatchFailure:
            if not (result.shape and any(leaves(x.expression, Sampled))):
                raise
    shape = tuple(length or 0 for length in result.shape)
    return Shaped(regrouped(x.expression, x.shape, shape), shape)


def _only_feeds_an_argmax(node: Node, softmax: records.Softmax) -> bool:
    if not ((reader := node.only_reader) and (best := reader.find(records.Extremum))):
        return False
    is_alike = best.axis == softmax.axis and softmax.input.element == node.output.element
    return is_alike and best.gives[views.used_result(reader)] == "index"


def _elementwise(walker: "Walker", node: Node, term: records.Term) -> Traced:
    """For a sampler's points, the walk goes on through every operand.

    Elsewhere it goes on only through those of the result's shape. One that is broadcast is loaded.
    """
    by_point, result = walker.side.is_by_point, node.output
    tensors = [each for each in records.operands_of(term) if each.is_tensor]
    checks: list[RunTimeCheck] = []

    def fills(edge: Edge, shape: Shape) -> bool:
        pairs = zip(edge.shape, shape, strict=False)
        has_rank = edge.has_rank and edge.rank == len(shape)
        return has_rank and all(is_one(b) or not is_one(a) for a, b in pairs)

    if by_point:
        parts = {x: walker.pull(x) for x in tensors if x.number is None}
        shape = _common_shape([each.x.shape for each in parts.values()])
    else:
        ours = [*filter(walker.is_inside, tensors)]
        if not (ours := ours or [x for x in tensors if result.shape and fills(x, result.lengths)]):
            raise MatchFailure("it broadcasts every operand")
        parts = {ours[0]: walker.pull(ours[0])}
        shape = parts[ours[0]].x.merged().shape
    if (by_point or result.has_rank) and result.rank != len(shape):
        raise MatchFailure("it broadcasts the resize")

    def pull(edge: Edge) -> Expression:
        if by_point and edge not in parts:
            if result.element != "f32" or not is_length(edge.value):
                raise MatchFailure("it takes a number that is known only at run time")
            return Formula.of(walker.operands.number(edge.value, "int", "other")).expression
        if not by_point and (edge in parts or fills(edge, shape) or walker.is_inside(edge)):
            parts[edge] = walker.pull(edge)
            checks.extend(checks_that_equal((x := parts[edge].x.merged()).shape, shape, node))
            return x.expression
        spread, needed = broadcast((parts.get(edge) or walker.in_memory(edge)).x, shape, node)
        checks.extend(needed)
        return spread

    expression = elementwise.Typing(element_of(result), pull).of(term)
    if walker.side is Side.IMAGE and not isinstance(expression, View):
        raise MatchFailure("it is a cast")
    return Traced.of(Shaped(expression, shape), node, parts.values(), checks)


def _common_shape(shapes: list[Shape]) -> Shape:
    rank = max(map(len, shapes), default=0)
    columns = zip(*((*[1] * (rank - len(each)), *each) for each in shapes), strict=True)
    return tuple(min(column, key=lambda n: (is_one(n), not is_int(n))) for column in columns)


def _joined(walker: "Walker", node: Node, record: records.Concat | records.Stack) -> Traced:
    found, axis = list(map(walker.pull, record.parts)), record.axis
    parts = [each.x for each in found]
    if isinstance(record, records.Stack):
        order = *range(axis), None, *range(axis, len(parts[0].shape))
        parts = [each.reordered(order) for each in parts]
    first, checks, joined = parts[0].shape, [], []
    for part in parts:
        if part.expression.element != element_of(node.output) or not is_int(n := part.shape[axis]):
            raise MatchFailure("its parts differ in type, or have dynamic lengths")
        checks += checks_that_equal(part.shape, (*first[:axis], n, *first[axis + 1 :]), node)
        joined.append((part.expression, n))
    shape = *first[:axis], sum(n for _, n in joined), *first[axis + 1 :]
    whole = Joined(element_of(node.output), axis, tuple(joined))
    return Traced.of(Shaped(whole if joined[1:] else joined[0][0], shape), node, found, checks)


def _added_up(node: Node, record: records.Sum, found: Traced, axis: int) -> Traced:
    """A short sum as additions. PyTorch's exporter spells an affine grid's product with one."""
    x, element = found.x.merged(), element_of(node.output)
    count = x.shape[axis]
    if not (is_int(count) and 0 < count <= _MAX_ADDED and element == x.expression.element == _F32):
        raise MatchFailure("it is a long sum, or not of f32")
    terms = [cropped(x.expression, axis, n, 1) for n in range(count)]
    total = reduce(lambda a, b: Apply(element, "add", (a, b)), terms)
    kept = [each for each in range(len(x.shape)) if each != axis or record.keeps_axes]
    summed = Shaped(total, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    return Traced.of(summed.reordered(tuple(kept)), node, [found])
