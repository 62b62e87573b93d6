"""Resizes, their gradients and area pools, as roots."""

from collections.abc import Iterator

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.chains import fused
from mlir_resize.chains.chain import Chain
from mlir_resize.chains.quantised import quantisers_around
from mlir_resize.chains.traced import Side, Traced
from mlir_resize.chains.users import feeds_elementwise_op
from mlir_resize.chains.views import Shaped
from mlir_resize.chains.walker import FusionScope, Note, OpTest, Walker
from mlir_resize.language.expressions import Resized
from mlir_resize.language.region import Region
from mlir_resize.ops import records, table
from mlir_resize.roots.kind import Kind, Options
from mlir_resize.targets import linalg, tosa
from mlir_resize.targets.cpu import resize as kernels
from mlir_resize.targets.cpu.network.forms import LARGEST_TILES
from mlir_resize.targets.plan import Plan
from mlir_resize.torch_ir.types import most_refined, producer
from resize_core.failure import MatchFailure
from resize_core.steps import split_into_steps


def taken(options: Options) -> OpTest:
    return lambda op: frontends.is_resize(op) and (options.pools or not frontends.is_pool(op))


def behind(end: ir.Operation) -> ir.Operation | None:
    """The resize whose chain may end here: the op itself, or the one before a quantiser."""
    if quantiser := table.find(end, records.Quantiser):
        op = producer(most_refined(quantiser.input))
        return op if op is not None and quantisers_around(op) else None
    return end if frontends.is_resize(end) else None


def _traced(walker: Walker, op: ir.Operation) -> Traced | None:
    if not frontends.is_resize(op):
        return None
    resize = walker.scope.once(frontends.read, op)
    source = walker.on(Side.SOURCE).pull(op.operands[0])
    x = Shaped(Resized(resize, source.x.merged().expression), resize.out_shape)
    return Traced.of(x, op, [source], resize.checks)


def _chains(op: ir.Operation, scope: FusionScope, note: Note) -> Iterator[Chain]:
    resize = scope.once(frontends.read, op)
    if scope.quantisers and (found := quantisers_around(op)):
        region, sources = Region.of_resize(resize, found.change), (found.dequantize.operands[0],)
        yield Chain(region, resize.out_shape, sources, (found.dequantize, op, found.quantize))
    elif scope.neighbours:
        yield from fused(op, scope, note)
    yield Chain(Region.of_resize(resize), resize.out_shape, (op.operands[0],), (op,))


def _on_cpu(chain: Chain, options: Options) -> Plan:
    form = "auto" if options.form in LARGEST_TILES else options.form
    return kernels.plan(chain.region, options.cpu, feeds_elementwise_op(chain.end), form)


def _on_linalg(chain: Chain, options: Options) -> Plan:
    return linalg.plan(resize := chain.region.resize, split_into_steps(resize), options.strategy)


def _on_tosa(chain: Chain, options: Options) -> Plan:
    if len(chain.shape) != len(chain.region.shape):
        raise MatchFailure("a reshape is left to torch-mlir, which has TOSA's own op for it")
    return tosa.plan(chain.region, options.strategy)


KIND = Kind(
    frontends.NAMES,
    frontends.is_resize,
    lambda options: [taken(options)],
    _traced,
    _chains,
    describe=lambda op: str(frontends.read(op)),
    out_shape=lambda op: frontends.read(op).out_shape,
    planners={"iree-cpu": _on_cpu, "linalg": _on_linalg, "tosa": _on_tosa},
)
