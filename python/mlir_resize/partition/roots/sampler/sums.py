"""Reads a weighted sum over the points of samplers, which is what deformable attention is.

sum(concat(samplers) · weights) = Σ over the samplers, each summed with its part of the weights
"""

import math
from dataclasses import replace
from functools import reduce

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node, Record, element_of
from mlir_resize.language.expressions import Apply, Expression, Sampled, cropped, reordered
from mlir_resize.language.strides import regrouped
from mlir_resize.partition.chains import elementwise
from mlir_resize.partition.chains.traced import Side, Traced, broadcast, checks_that_equal, is_one
from mlir_resize.partition.chains.views import Shaped
from mlir_resize.partition.chains.walker import Walker
from mlir_resize.partition.roots.sampler.reader import sampled
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.samplers import GridSampling
from resize_core.spec import RunTimeCheck

_MAX_BETWEEN = 6
_BETWEEN = records.Reshape, records.Concat, records.Stack, records.Elementwise


def sum_after(node: Node) -> Node | None:
    """The sum that the result of `node` goes into, and nowhere else."""
    for _ in range(_MAX_BETWEEN):
        if not (reader := node.only_reader) or reader.block != node.block:
            return None
        if (node := reader).find(records.Sum):
            return node
        if not any(map(node.find, _BETWEEN)):
            return None
    return None


def summed(node: Node, record: records.Sum, walker: Walker) -> Traced:
    shape, kept = record.input.shape, record.axes[0]
    if record.axes != tuple(range(kept, len(shape))) or None in shape[kept:] or kept < 2:
        raise MatchFailure("it does not sum the last axes, or their lengths are dynamic")
    samples, weights, between = _factors(record.input)
    if samples.shape[kept:] != shape[kept:]:
        raise MatchFailure("its weights broadcast the samples")
    parts, joining = _parts(samples, kept, walker)
    leading, checks = parts[0].x.shape[:kept], list[RunTimeCheck]()
    counts = [each.x.shape[kept] for each in parts]
    factor, found = None, list(parts)
    if weights is not None:
        found.append(walker.on(Side.FACTOR).pull(weights))
        whole = *leading, *(n or 0 for n in shape[kept:])
        factor, checks = broadcast(found[-1].x, whole, node)
        factor = elementwise.cast(factor, element_of(node.output))
        if len(shape) > kept + 1:
            factor = regrouped(factor, whole, (*leading, sum(counts)))
    terms: list[Expression] = []
    for number, (part, count) in enumerate(zip(parts, counts, strict=True)):
        term = part.x.expression
        assert isinstance(term, Sampled)
        if {term.element.name, element_of(node.output).name} != {"f32"} or not is_int(count):
            raise MatchFailure("a kernel sums only f32, over a static number of points")
        checks += checks_that_equal(part.x.shape[:kept], leading, node)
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
    return Traced.of(total, node, [*found, glue], checks)


def _maker(edge: Edge) -> Node:
    if not (edge.maker and edge.maker.only_reader) or edge.maker.is_claimed:
        raise MatchFailure("what it sums is no sampler's, or has another user")
    return edge.maker


def _factors(edge: Edge) -> tuple[Edge, Edge | None, list[Node]]:
    """The samples, their weights, and the node that multiplies the two."""
    match (node := _maker(edge)).record:
        case records.Elementwise(records.Call("mul", factors)):
            tensors = [x for each in factors for x in records.operands_of(each) if x.has_rank]
            if len(tensors) == 2 and not any(isinstance(x, records.Call) for x in factors):
                weights, samples = sorted(tensors, key=_has_channels)
                if _has_channels(weights) or samples.rank != edge.rank:
                    raise MatchFailure("its weights differ between the channels")
                return samples, weights, [node]
    if node.find(records.Elementwise):
        raise MatchFailure(f"{node.name} stands before it, and is no product")
    return edge, None, []


def _has_channels(edge: Edge) -> bool:
    return edge.rank > 2 and not is_one(edge.shape[1]) and _comes_of_a_sampler(edge)


def _comes_of_a_sampler(edge: Edge) -> bool:
    match record := edge.find(Record):
        case records.Reshape(x) | records.Concat((x, *_)) | records.Stack((x, *_)):
            return _comes_of_a_sampler(x)
    return isinstance(record, records.Sampler)


def _parts(edge: Edge, kept: int, walker: Walker) -> tuple[list[Traced], list[Node]]:
    """The samplers whose last axes, end to end, are the axes of `edge` from `kept` on."""
    node, shape = _maker(edge), edge.shape
    if not walker.is_near(node):
        raise MatchFailure("what it sums is made elsewhere")
    match record := node.read(Record):
        case records.Sampler(GridSampling()) if len(shape) == kept + 1:
            return [sampled(walker, node, record)], []
        case records.Reshape(x, only_unit_axes, only_merges):
            is_sure = only_unit_axes or only_merges or shape.count(None) < 2
            is_static = None not in (*x.shape[kept:], *shape[kept:])
            sizes = {math.prod(n or 0 for n in each[kept:]) for each in (x.shape, shape)}
            if is_sure and is_static and x.shape[:kept] == shape[:kept] and len(sizes) == 1:
                parts, between = _parts(x, kept, walker)
                return parts, [*between, node]
        case records.Concat(edges, axis) | records.Stack(edges, axis):
            if axis >= kept and all(map(is_one, shape[kept:axis])):
                found = [_parts(each, kept, walker) for each in edges]
                between = [x for _, own in found for x in own]
                return [x for own, _ in found for x in own], [*between, node]
    raise MatchFailure(f"{node.name} stands between the samplers and their sum")
