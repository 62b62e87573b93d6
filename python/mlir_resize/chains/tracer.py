"""Reads what a sampler takes, as far back as it is only indexing and arithmetic.

It goes further than `matcher` does before a resize: through splits, stacks and broadcasts, and
through ops that have other users. A point is worked out once and serves many channels, so doing
that again costs less than storing it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from torch_mlir import ir

from mlir_resize.chains import elementwise, views
from mlir_resize.chains.traced import Traced, checks_that_equal, is_one
from mlir_resize.chains.views import Shaped
from mlir_resize.frontends.operands import Operands
from mlir_resize.language.expressions import (
    RAMP,
    Apply,
    Expression,
    Joined,
    Sampled,
    Shape,
    View,
    cropped,
    leaves,
    reordered,
)
from mlir_resize.language.formulas import Formula
from mlir_resize.language.strides import regrouped, stride_of
from mlir_resize.ops import records, samplers, table
from mlir_resize.ops.operand import element_of
from mlir_resize.torch_ir.types import TensorType, op_name, producer, uncast
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.samplers import AffineMap, BoxSampling
from resize_core.spec import RunTimeCheck

_MAX_OPS, _MAX_ADDED = 32, 4
_F32, _I32 = ELEMENTS["f32"], ELEMENTS["si32"]


@dataclass(frozen=True)
class Tracer:
    view: Callable[..., View]
    """Takes a tensor as one that is in memory."""
    operands: Operands
    block: ir.Block | None
    """Where the ops lie that may be read through."""
    computes: bool = True
    joins: bool = True
    _done: dict[ir.Value, Traced] = field(default_factory=dict)

    def sampler(self, op: ir.Operation, record: records.Sampler) -> Traced:
        checked, sampling = samplers.Checked(op, record, self.operands), record.sampling
        shape, (x, *others) = checked.sampler.shape, checked.values
        if isinstance(sampling, AffineMap):
            raise MatchFailure("an affine grid is a kernel's only as the grid of a sampler")
        image = replace(self, computes=False, joins=False, _done={}).trace(x)
        source, (_, _, *lengths) = image.x.expression, checked.sampler.sources[0].shape
        assert isinstance(source, View)
        reach = sum(n * stride_of(source, axis, n) for axis, n in enumerate(lengths, start=2))
        checked.require(reach < 2**31, "one channel of its input must span under 2³¹ elements")
        if isinstance(sampling, BoxSampling):
            # The kernel reads the batch indices by itself, in all their 64 bits.
            images = [self.view(each, any_width=True) for each in others[1:]]
            whole = replace(checked.sampler, sources=(source, self.view(others[0]), *images))
            return Traced.of(Shaped(whole, shape), op, [image], checked.checks)
        grid, coordinates = self._coordinates(others[0], len(lengths))
        points, spatial = range(1, len(shape) - 1), range(2, len(shape))
        source = reordered(source, (0, 1, *[None] * len(points), *spatial))
        assert isinstance(source, View)
        coordinates = [reordered(each, (0, None, *points, None)) for each in coordinates]
        sampled = Sampled(sampling, source, tuple(lengths), tuple(coordinates))
        return Traced.of(Shaped(sampled, shape), op, [image, grid], checked.checks)

    def _coordinates(self, value: ir.Value, count: int) -> tuple[Traced, list[Expression]]:
        """The grid, and its coordinates in the order of the input's axes, each with a last axis of
        1.
        """
        for tracer in (self, replace(self, joins=False, _done={})):
            grid = tracer.trace(value)
            found = [cropped(grid.x.expression, count + 1, n, 1) for n in reversed(range(count))]
            if not any(True for each in found for _ in leaves(each, Joined)):
                break
        return grid, found

    def trace(self, value: ir.Value, depth: int = 0) -> Traced:
        if value not in self._done:
            try:
                self._done[value] = self._read(uncast(value), depth + 1)
            except MatchFailure:
                view = self.view(value)
                self._done[value] = Traced(Shaped(view, view.shape))
        return self._done[value]

    def _read(self, value: ir.Value, depth: int) -> Traced:
        op, shape = producer(value), self.operands.shape(value)
        is_near = self.block is not None and len(self._done) + depth < _MAX_OPS
        if op is None or shape is None or not (is_near and op.block == self.block):
            raise MatchFailure("it is in memory")
        if not table.is_listed(op):
            raise MatchFailure("it is in memory")
        match record := table.read(op):
            case records.Elementwise(term) if self.computes or isinstance(term, ir.Value):
                return self._elementwise(op, term, depth)
            case records.Concat() | records.Stack() if self.joins:
                return self._joined(op, record, depth)
            case records.Sampler(AffineMap() as sampling) if self.joins:
                return self._affine(op, record, sampling)
            case records.Range(start, step) if self.computes and is_int(shape[0]):
                if max(abs(start), abs(start + step * shape[0])) >= 2**24:
                    raise MatchFailure("a kernel counts in f32")
                counted = Formula.of(_ramp(0, tuple(shape))) * step + start
                whole = elementwise.cast(counted.expression, _I32)
                return Traced.of(
                    Shaped(elementwise.cast(whole, element_of(value)), tuple(shape)), op, []
                )
            case records.Sum(x, (axis,)) if self.computes:
                return _added_up(op, record, self.trace(x, depth), axis)
            case records.Expand():
                found = self.trace(record.input, depth)
                x, checks = broadcast(found.x, tuple(shape), op)
                return Traced.of(Shaped(x, tuple(shape)), op, [found], checks)
            case (
                records.Transpose()
                | records.Reshape()
                | records.Slice()
                | records.Select()
                | records.Split()
            ):
                found = self.trace(record.input, depth)
                return Traced.of(_indexed(found.x, record, value).merged(), op, [found])
        raise MatchFailure("it is in memory")

    def _elementwise(self, op: ir.Operation, term: records.Term, depth: int) -> Traced:
        tensors = [each for each in elementwise.operands_of(term) if TensorType.of(each)]
        parts = {v: self.trace(v, depth) for v in tensors if elementwise.scalar(v) is None}
        shape = common_shape([each.x.shape for each in parts.values()])
        checks: list[RunTimeCheck] = []
        if len(shape) != len(self.operands.shape(op.result) or ()):
            raise MatchFailure("a number adds an axis")

        def pull(value: ir.Value) -> Expression:
            if value not in parts:
                if element_of(op.result) != _F32 or not _is_length(value):
                    raise MatchFailure("it takes a number that is known only at run time")
                return Formula.of(self.operands.number(value, "int", "other")).expression
            x, more = broadcast(parts[value].x, shape, op)
            checks.extend(more)
            return x

        expression = elementwise.Typing(element_of(op.result), pull).of(term)
        if not (self.computes or isinstance(expression, View)):
            raise MatchFailure("it is a cast")
        return Traced.of(Shaped(expression, shape), op, parts.values(), checks)

    def _joined(
        self, op: ir.Operation, record: records.Concat | records.Stack, depth: int
    ) -> Traced:
        found, axis = [self.trace(each, depth) for each in record.parts], record.axis
        parts = [each.x for each in found]
        if isinstance(record, records.Stack):
            order = *range(axis), None, *range(axis, len(parts[0].shape))
            parts = [each.reordered(order) for each in parts]
        first, checks, joined = parts[0].shape, [], []
        for part in parts:
            if part.expression.element != element_of(op.result) or not is_int(
                n := part.shape[axis]
            ):
                raise MatchFailure("its parts differ in type, or have dynamic lengths")
            checks += checks_that_equal(part.shape, (*first[:axis], n, *first[axis + 1 :]), op)
            joined.append((part.expression, n))
        shape = *first[:axis], sum(n for _, n in joined), *first[axis + 1 :]
        whole = Joined(element_of(op.result), axis, tuple(joined))
        return Traced.of(Shaped(whole if joined[1:] else joined[0][0], shape), op, found, checks)

    def _affine(self, op: ir.Operation, record: records.Sampler, sampling: AffineMap) -> Traced:
        checked = samplers.Checked(op, record, self.operands)
        shape, theta = checked.sampler.shape, self.view(checked.values[0])
        rank, parts = len(shape) - 2, []
        indices = [Formula.of(_ramp(axis, shape)) for axis in range(1, rank + 1)]
        lengths = [n if is_int(n) else Formula.of(n) for n in shape[1:-1]]
        for row in range(rank):
            entries = [cropped(cropped(theta, 1, row, 1), 2, n, 1) for n in range(rank + 1)]
            factors = [Formula.of(reordered(each, (0, *[None] * (rank + 1)))) for each in entries]
            coordinate = Formula.of(sampling.coordinate(factors, indices, lengths))
            parts.append((elementwise.cast(coordinate.expression, theta.element), 1))
        grid = Shaped(Joined(theta.element, rank + 1, tuple(parts)), shape)
        return Traced.of(grid, op, [], checked.checks)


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


def _is_length(value: ir.Value) -> bool:
    """Whether a number is a length, or differs from one by so little that 32 bits hold it."""
    op = producer(value)
    if op is not None and op_name(op) in ("aten.add.int", "aten.sub.int"):
        return _is_length(op.operands[0]) and abs(elementwise.scalar(op.operands[1]) or 2**8) < 2**8
    return op is not None and op_name(op) == "aten.size.int"


def _ramp(axis: int, shape: Shape) -> View:
    axes = tuple((0,) * (each == axis) for each in range(len(shape)))
    return View(_I32, RAMP, (shape[axis],), axes)


def _indexed(x: Shaped, record: records.Record, result: ir.Value) -> Shaped:
    match record:
        case records.Transpose():
            return views.transposed(x, record.order)
        case records.Slice():
            return views.sliced(x, record.bounds)
        case records.Select(_, axis, place):
            x = views.sliced(x, ((axis, place, place + 1),))
            return x.reordered(tuple(each for each in range(len(x.shape)) if each != axis))
        case records.Split(_, axis, lengths):
            stop = sum(lengths[: ir.OpResult(result).result_number + 1])
            start = sum(lengths[: ir.OpResult(result).result_number])
            return views.sliced(x, ((axis, start, stop),))
    assert isinstance(record, records.Reshape)
    if None in (wanted := TensorType.ranked(result).shape) or not all(map(is_int, x.shape)):
        return views.reshaped(x, record, result)
    shape = tuple(n or 0 for n in wanted)
    return Shaped(regrouped(x.expression, x.shape, shape), shape)


def common_shape(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes), default=0)
    columns = zip(*((*[1] * (rank - len(each)), *each) for each in shapes), strict=True)
    return tuple(min(column, key=lambda n: (is_one(n), not is_int(n))) for column in columns)


def broadcast(x: Shaped, shape: Shape, op: ir.Operation) -> tuple[Expression, list[RunTimeCheck]]:
    if (extra := len(shape) - len(x.shape)) < 0:
        raise MatchFailure("it has more axes than its result")
    kept = [axis for axis, length in enumerate(x.shape) if not is_one(length)]
    own, wanted = tuple(x.shape[d] for d in kept), tuple(shape[d + extra] for d in kept)
    order = tuple(axis - extra if axis - extra in kept else None for axis in range(len(shape)))
    return reordered(x.expression, order), checks_that_equal(own, wanted, op)
