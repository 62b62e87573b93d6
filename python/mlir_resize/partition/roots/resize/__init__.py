"""Resizes, their gradients and area pools, as roots."""

from collections.abc import Iterator

from mlir_resize.graph import records
from mlir_resize.graph.nodes import RESIZES, Node, Role
from mlir_resize.language.expressions import Resized
from mlir_resize.language.region import Region
from mlir_resize.partition.chains import fused
from mlir_resize.partition.chains.chain import Chain
from mlir_resize.partition.chains.forward import Note
from mlir_resize.partition.chains.traced import Side, Traced
from mlir_resize.partition.chains.views import Shaped
from mlir_resize.partition.chains.walker import FusionScope, Walker
from mlir_resize.partition.roots.kind import Kind, Options
from mlir_resize.rewrite.quantisers import quantisers_around
from mlir_resize.targets import linalg, tosa
from mlir_resize.targets.cpu import resize as kernels
from mlir_resize.targets.cpu.network.builder import LARGEST_TILES
from mlir_resize.targets.plan import Plan
from resize_core.failure import MatchFailure
from resize_core.steps import split_into_steps


def _traced(walker: Walker, node: Node) -> Traced | None:
    if node.role not in RESIZES:
        return None
    record = node.read(records.Resizing)
    source, resize = walker.on(Side.SOURCE).pull(record.input), record.resize
    x = Shaped(Resized(resize, source.x.merged().expression), resize.out_shape)
    return Traced.of(x, node, [source], resize.checks)


def _chains(node: Node, scope: FusionScope, note: Note) -> Iterator[Chain]:
    resize = node.read(records.Resizing).resize
    if scope.quantisers and (found := quantisers_around(node)):
        region, nodes = (
            Region.of_resize(resize, found.change),
            (found.dequantize, node, found.quantize),
        )
        yield Chain(region, resize.out_shape, found.dequantize.inputs[:1], nodes)
    elif scope.neighbours:
        yield from fused(node, scope, note)
    yield Chain(Region.of_resize(resize), resize.out_shape, node.inputs[:1], (node,))


def _on_cpu(chain: Chain, options: Options) -> Plan:
    form = "auto" if options.form in LARGEST_TILES else options.form
    record = (reader := chain.nodes[-1].only_reader) and reader.find(records.Elementwise)
    term = record.term if record else None
    feeds_arithmetic = isinstance(term, records.Call) and term.name in ("add", "sub", "mul", "div")
    return kernels.plan(chain.region, options.cpu, feeds_arithmetic, form)


def _on_linalg(chain: Chain, options: Options) -> Plan:
    return linalg.plan(resize := chain.region.resize, split_into_steps(resize), options.strategy)


def _on_tosa(chain: Chain, options: Options) -> Plan:
    if len(chain.shape) != len(chain.region.shape):
        raise MatchFailure("a reshape is left to torch-mlir, which has TOSA's own op for it")
    return tosa.plan(chain.region, options.strategy)


KIND = Kind(
    RESIZES,
    lambda node, options: options.pools or node.role is Role.RESIZE,
    _traced,
    _chains,
    describe=lambda node: str(node.read(records.Resizing).resize),
    planners={"iree-cpu": _on_cpu, "linalg": _on_linalg, "tosa": _on_tosa},
)
