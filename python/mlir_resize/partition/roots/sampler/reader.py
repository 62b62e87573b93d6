"""Reads a sampler, with the indexing before its image and the arithmetic that makes its grid."""

from dataclasses import replace

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.language.expressions import (
    Expression,
    Joined,
    Sampled,
    View,
    cropped,
    leaves,
    ramp,
    reordered,
)
from mlir_resize.language.formulas import Formula
from mlir_resize.language.strides import stride_of
from mlir_resize.partition.chains import elementwise
from mlir_resize.partition.chains.traced import Side, Traced
from mlir_resize.partition.chains.views import Shaped
from mlir_resize.partition.chains.walker import Walker
from mlir_resize.read import samplers
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.samplers import AffineMap, BoxSampling


def sampled(walker: Walker, node: Node, record: records.Sampler) -> Traced:
    """`walker` is on the side of the grid, so that samplers can share one that it has read."""
    checked, sampling = samplers.Checked(node), record.sampling
    shape, (x, *others) = checked.sampler.shape, checked.edges
    if isinstance(sampling, AffineMap):
        raise MatchFailure("an affine grid is a kernel's only as the grid of a sampler")
    image = walker.on(Side.IMAGE).pull(x)
    source, (_, _, *lengths) = image.x.expression, checked.sampler.sources[0].shape
    assert isinstance(source, View)
    reach = sum(n * stride_of(source, axis, n) for axis, n in enumerate(lengths, start=2))
    checked.require(reach < 2**31, "one channel of its input must span under 2³¹ elements")
    if isinstance(sampling, BoxSampling):
        # The kernel reads the batch indices by itself, in all their 64 bits.
        images = [walker.view(each, any_width=True) for each in others[1:]]
        whole = replace(checked.sampler, operands=(source, walker.view(others[0]), *images))
        return Traced.of(Shaped(whole, shape), node, [image], checked.checks)
    grid, coordinates = _coordinates(walker, others[0], len(lengths))
    points, spatial = range(1, len(shape) - 1), range(2, len(shape))
    source = reordered(source, (0, 1, *[None] * len(points), *spatial))
    coordinates = [reordered(each, (0, None, *points, None)) for each in coordinates]
    made = Sampled(sampling, source, tuple(lengths), tuple(coordinates))
    return Traced.of(Shaped(made, shape), node, [image, grid], checked.checks)


def _coordinates(walker: Walker, edge: Edge, count: int) -> tuple[Traced, list[Expression]]:
    """The grid, and its coordinates in the input's order of axes, each with a last axis of 1."""
    for each in (walker, walker.on(Side.FACTOR)):
        grid = each.pull(edge)
        found = [cropped(grid.x.expression, count + 1, n, 1) for n in reversed(range(count))]
        if not any(True for x in found for _ in leaves(x, Joined)):
            break
    return grid, found


def affine_grid(walker: Walker, node: Node, record: records.Sampler) -> Traced:
    checked, sampling = samplers.Checked(node), record.sampling
    if not isinstance(sampling, AffineMap):
        raise MatchFailure("it is in memory")
    shape, theta = checked.sampler.shape, walker.view(checked.edges[0])
    rank, parts = len(shape) - 2, []
    indices = [Formula.of(ramp(axis, shape)) for axis in range(1, rank + 1)]
    lengths = [n if is_int(n) else Formula.of(n) for n in shape[1:-1]]
    for row in range(rank):
        entries = [cropped(cropped(theta, 1, row, 1), 2, n, 1) for n in range(rank + 1)]
        factors = [Formula.of(reordered(each, (0, *[None] * (rank + 1)))) for each in entries]
        coordinate = Formula.of(sampling.coordinate(factors, indices, lengths))
        parts.append((elementwise.cast(coordinate.expression, theta.element), 1))
    grid = Shaped(Joined(theta.element, rank + 1, tuple(parts)), shape)
    return Traced.of(grid, node, [], checked.checks)
