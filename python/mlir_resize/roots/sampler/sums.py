"""Reads a weighted sum over the points of samplers, which is what deformable attention is.

sum(concat(samplers) · weights) = Σ over the samplers, each summed with its part of the weights
"""

import math
from dataclasses import replace
from functools import reduce

from torch_mlir import ir

from mlir_resize.chains import elementwise
from mlir_resize.chains.forward import consumers
from mlir_resize.chains.traced import Side, Traced, broadcast, checks_that_equal, is_one
from mlir_resize.chains.users import users_of
from mlir_resize.chains.views import Shaped
from mlir_resize.chains.walker import Walker
from mlir_resize.language.expressions import Apply, Expression, Sampled, cropped, reordered
from mlir_resize.language.strides import regrouped
from mlir_resize.ops import records, table
from mlir_resize.ops.operand import Operand, element_of
from mlir_resize.roots.sampler.reader import sampled
from mlir_resize.torch_ir.types import op_name, producer, uncast
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.samplers import GridSampling
from resize_core.spec import RunTimeCheck

_MAX_BETWEEN = 6
_BETWEEN = records.Reshape, records.Concat, records.Stack, records.Elementwise


def sum_after(op: ir.Operation) -> ir.Operation | None:
    """The sum that the result of `op` goes into, and nowhere else."""
    for _ in range(_MAX_BETWEEN):
        if len(users := consumers(op)) != 1 or users[0].block != op.block:
            return None
        if table.find(op := users[0], records.Sum):
            return op
        if not isinstance(table.read_if_known(op), _BETWEEN):
            return None
    return None


def summed(op: ir.Operation, record: records.Sum, walker: Walker) -> Traced:
    shape, kept = Operand("input", record.input).shape, record.axes[0]
    if record.axes != tuple(range(kept, len(shape))) or None in shape[kept:] or kept < 2:
        raise MatchFailure("it does not sum the last axes, or their lengths are dynamic")
    value, weights, between = _factors(record.input)
    if Operand("input", value).shape[kept:] != shape[kept:]:
        raise MatchFailure("its weights broadcast the samples")
    parts, joining = _parts(value, kept, walker)
    leading, checks = parts[0].x.shape[:kept], list[RunTimeCheck]()
    counts = [each.x.shape[kept] for each in parts]
    factor, found = None, list(parts)
    if weights is not None:
        found.append(walker.on(Side.FACTOR).pull(weights))
        whole = *leading, *(n or 0 for n in shape[kept:])
        factor, checks = broadcast(found[-1].x, whole, op)
        factor = elementwise.cast(factor, element_of(op.result))
        if len(shape) > kept + 1:
            factor = regrouped(factor, whole, (*leading, sum(counts)))
    terms: list[Expression] = []
    for number, (part, count) in enumerate(zip(parts, counts, strict=True)):
        term = part.x.expression
        assert isinstance(term, Sampled)
        if {term.element.name, element_of(op.result).name} != {"f32"} or not is_int(count):
            raise MatchFailure("a kernel sums only f32, over a static number of points")
        checks += checks_that_equal(part.x.shape[:kept], leading, op)
        spatial = range(kept + 1, kept + 1 + len(term.lengths))
        terms.append(
            replace(
                term,
                source=reordered(term.source, (*range(kept), *spatial)),
                coordinates=tuple(reordered(x, tuple(range(kept + 1))) for x in term.coordinates),
                points=count,
                factor=factor and cropped(factor, kept, sum(counts[:number]), count),
            )
        )
    total = Shaped(reduce(lambda a, b: Apply(a.element, "add", (a, b)), terms), leading)
    total = total.reordered((*range(kept), *[None] * (len(shape) - kept) * record.keeps_axes))
    glue = Traced(total, (*joining, *between))
    return Traced.of(total, op, [*found, glue], checks)


def _maker(value: ir.Value) -> ir.Operation:
    op = producer(uncast(value))
    if op is None or len(users_of(op)) != 1:
        raise MatchFailure("what it sums is no sampler's, or has another user")
    return op


def _factors(value: ir.Value) -> tuple[ir.Value, ir.Value | None, list[ir.Operation]]:
    """The samples, their weights, and the op that multiplies the two."""
    if (record := table.find(op := _maker(value), records.Elementwise)) is None:
        return value, None, []
    tensors = list(elementwise.operands_of(record.term))
    term = record.term
    is_product = isinstance(term, records.Call) and term.name == "mul" and len(tensors) == 2
    if not is_product or any(isinstance(each, records.Call) for each in term.operands):  # type: ignore[union-attr]
        raise MatchFailure(f"{op_name(op)} stands before it, and is no product")
    weights, samples = sorted(tensors, key=_has_channels)
    if _has_channels(weights) or len(Operand("", samples).shape) != len(Operand("", value).shape):
        raise MatchFailure("its weights differ between the channels")
    return samples, weights, [op]


def _has_channels(value: ir.Value) -> bool:
    shape = Operand("weights", value).shape
    return len(shape) > 2 and not is_one(shape[1]) and _comes_of_a_sampler(value)


def _comes_of_a_sampler(value: ir.Value) -> bool:
    match record := table.read_if_known(producer(uncast(value))):
        case records.Reshape(x) | records.Concat((x, *_)) | records.Stack((x, *_)):
            return _comes_of_a_sampler(x)
    return isinstance(record, records.Sampler)


def _parts(value: ir.Value, kept: int, walker: Walker) -> tuple[list[Traced], list[ir.Operation]]:
    """The samplers whose last axes, end to end, are the axes of `value` from `kept` on."""
    op, shape = _maker(value), Operand("input", value).shape
    if not walker.is_near(op):
        raise MatchFailure("what it sums is made elsewhere")
    match record := table.read(op):
        case records.Sampler(GridSampling()) if len(shape) == kept + 1:
            return [sampled(walker, op, record)], []
        case records.Reshape(x, only_unit_axes, only_merges):
            own = Operand("input", x).shape
            is_sure = only_unit_axes or only_merges or shape.count(None) < 2
            is_static = None not in (*own[kept:], *shape[kept:])
            sizes = {math.prod(n or 0 for n in each[kept:]) for each in (own, shape)}
            if is_sure and is_static and own[:kept] == shape[:kept] and len(sizes) == 1:
                parts, ops = _parts(x, kept, walker)
                return parts, [*ops, op]
        case records.Concat(values, axis) | records.Stack(values, axis):
            if axis >= kept and all(map(is_one, shape[kept:axis])):
                found = [_parts(each, kept, walker) for each in values]
                between = [x for _, own in found for x in own]
                return [x for own, _ in found for x in own], [*between, op]
    raise MatchFailure(f"{op_name(op)} stands between the samplers and their sum")
