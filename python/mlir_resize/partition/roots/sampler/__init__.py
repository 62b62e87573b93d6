"""Grid samplers, affine grids and RoiAlign, as roots."""

from collections.abc import Iterator

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node, Role
from mlir_resize.language.region import Region
from mlir_resize.partition.chains import alone, fused, one_root
from mlir_resize.partition.chains.chain import Chain
from mlir_resize.partition.chains.forward import Note
from mlir_resize.partition.chains.traced import Side, Traced
from mlir_resize.partition.chains.walker import FusionScope, Walker
from mlir_resize.partition.roots.kind import Kind, Options, joined
from mlir_resize.partition.roots.sampler import reader, sums
from mlir_resize.read import samplers
from mlir_resize.targets.cpu import sampler as kernels
from mlir_resize.targets.linalg import samplers as linalg
from mlir_resize.targets.plan import Plan
from mlir_resize.targets.tosa import samplers as tosa
from resize_core.failure import MatchFailure


def _describe(node: Node) -> str:
    read = samplers.Checked(node).sampler
    return f"{read.element.name} {joined(read.in_shape)} → {joined(read.shape)}; {read.sampling}"


def _traced(walker: Walker, node: Node) -> Traced | None:
    if walker.side is Side.RESULT and (total := node.find(records.Sum)):
        return sums.summed(node, total, walker.on(Side.GRID))
    if (record := node.find(records.Sampler)) and walker.side is Side.RESULT:
        return reader.sampled(walker.on(Side.GRID), node, record)
    return reader.affine_grid(walker, node, record) if record and walker.side is Side.GRID else None


def _chains(node: Node, scope: FusionScope, note: Note) -> Iterator[Chain]:
    read, scope = samplers.Checked(node), one_root(scope)
    if scope.into_kernels and node.role is Role.SAMPLER:
        if scope.neighbours and (total := sums.sum_after(node)):
            yield from (each for each in fused(total, scope, note) if node in each.nodes)
        yield from fused(node, scope, note) if scope.neighbours else ()
        try:
            yield alone(node, scope, note)
        except MatchFailure as failure:
            note(None, str(failure))
    region = Region(read.sampler, read.sampler.shape, checks=tuple(read.checks))
    yield Chain(region, region.shape, read.edges, (node,), is_portable=True)


def _on_linalg(chain: Chain, _: Options) -> Plan:
    return linalg.plan(chain.region.whole_sampler)


def _on_cpu(chain: Chain, options: Options) -> Plan:
    if chain.is_portable:
        return _on_linalg(chain, options)
    return kernels.plan(chain.region, options.cpu)


KIND = Kind(
    # An affine grid is lowered by itself only if no sampler has taken it in.
    (Role.SAMPLER, Role.GRID),
    lambda _, options: options.samplers,
    _traced,
    _chains,
    _describe,
    planners={
        "iree-cpu": _on_cpu,
        "linalg": _on_linalg,
        "tosa": lambda chain, _: tosa.plan(chain.region.whole_sampler),
    },
)
