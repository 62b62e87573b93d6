"""Grid samplers, affine grids and RoiAlign, as roots."""

from collections.abc import Iterator

from torch_mlir import ir

from mlir_resize.chains import alone, fused, one_root
from mlir_resize.chains.chain import Chain
from mlir_resize.chains.traced import Side, Traced
from mlir_resize.chains.walker import FusionScope, Note, Walker
from mlir_resize.frontends.operands import Operands
from mlir_resize.language.region import Region
from mlir_resize.ops import records, samplers, table
from mlir_resize.roots.kind import Kind, Options, joined
from mlir_resize.roots.sampler import reader, sums
from mlir_resize.targets.cpu import sampler as kernels
from mlir_resize.targets.linalg import samplers as linalg
from mlir_resize.targets.plan import Plan
from mlir_resize.targets.tosa import samplers as tosa
from mlir_resize.torch_ir.types import op_name
from resize_core.failure import MatchFailure


def _makes_a_grid(op: ir.Operation) -> bool:
    return op_name(op) in table.AFFINE_GRIDS


def _samples(op: ir.Operation) -> bool:
    return op_name(op) in table.SAMPLERS - table.AFFINE_GRIDS


def _read(op: ir.Operation) -> samplers.Checked:
    return samplers.Checked(op, table.read_as(records.Sampler, op), Operands())


def _describe(op: ir.Operation) -> str:
    read = _read(op).sampler
    return f"{read.element.name} {joined(read.in_shape)} → {joined(read.shape)}; {read.sampling}"


def _traced(walker: Walker, op: ir.Operation) -> Traced | None:
    if walker.side is Side.RESULT and (total := table.find(op, records.Sum)):
        return sums.summed(op, total, walker.on(Side.GRID))
    if (record := table.find(op, records.Sampler)) and walker.side is Side.RESULT:
        return reader.sampled(walker.on(Side.GRID), op, record)
    return reader.affine_grid(walker, op, record) if record and walker.side is Side.GRID else None


def _chains(op: ir.Operation, scope: FusionScope, note: Note) -> Iterator[Chain]:
    read, scope = _read(op), one_root(scope)
    if scope.into_kernels and _samples(op):
        if scope.neighbours and (total := sums.sum_after(op)) is not None:
            yield from (each for each in fused(total, scope, note) if op in each.ops)
        yield from fused(op, scope, note) if scope.neighbours else ()
        try:
            yield alone(op, scope, note)
        except MatchFailure as failure:
            note(f"kernel: {failure}")
    region = Region(read.sampler, read.sampler.shape, checks=tuple(read.checks))
    yield Chain(region, region.shape, read.values, (op,), is_portable=True)


def _on_linalg(chain: Chain, _: Options) -> Plan:
    return linalg.plan(chain.region.whole_sampler)


def _on_cpu(chain: Chain, options: Options) -> Plan:
    if chain.is_portable:
        return _on_linalg(chain, options)
    return kernels.plan(chain.region, options.cpu)


KIND = Kind(
    table.SAMPLERS,
    lambda op: op_name(op) in table.SAMPLERS,
    # An affine grid is lowered by itself only if no sampler has taken it in.
    lambda options: [_samples, _makes_a_grid] * options.samplers,
    _traced,
    _chains,
    _describe,
    out_shape=lambda op: _read(op).sampler.shape,
    planners={
        "iree-cpu": _on_cpu,
        "linalg": _on_linalg,
        "tosa": lambda chain, _: tosa.plan(chain.region.whole_sampler),
    },
)
