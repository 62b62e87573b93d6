"""A convolution as a producer. Each thread gets one workgroup, and reuses one piece of memory."""

from dataclasses import dataclass
from functools import partial

from mlir_resize.builder.tensors import Tensor
from mlir_resize.language.expressions import Convolved
from mlir_resize.language.region import Region
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.convolution.finish import finish
from mlir_resize.targets.cpu.convolution.multiply import Multiplier
from mlir_resize.targets.cpu.convolution.schedule import Schedule, Scratch, Tiling
from mlir_resize.targets.cpu.convolution.stage import Workspace, stage, stage_pixels
from mlir_resize.targets.cpu.convolution.weights import Held, packed_bias, packed_weights
from mlir_resize.targets.cpu.frame.access import Position, RowAxes
from mlir_resize.targets.cpu.frame.kernel import Kernel, Producer
from mlir_resize.targets.cpu.frame.source import Source, SourceCosts
from mlir_resize.targets.cpu.frame.sweep import Load, Span, sweep
from mlir_resize.targets.plan import Resolver
from resize_core.quantities import Quantity


def row_axes(rank: int) -> RowAxes:
    return RowAxes(tuple((axis,) for axis in range(rank - 1)), (rank - 1,))


def _source_axes(term: Convolved, lanes: int) -> RowAxes:
    """Tokens are loaded along their channels and transposed, which costs less than gathers."""
    convolution, rank = term.convolution, len(term.convolution.in_shape)
    choices = [row_axes(rank)]
    is_plain = all(each.is_pointwise and not each.transposed for each in convolution.taps)
    if is_plain and convolution.inputs >= lanes:
        choices.append(RowAxes(tuple((axis,) for axis in range(rank) if axis != 1), (1,)))

    def cost(axes: RowAxes) -> float:
        load = SourceCosts.of(term.source, convolution.in_shape, axes).load
        return load + costs.TRANSPOSE_IN * (axes != choices[0])

    return min(choices, key=cost)


@dataclass(frozen=True)
class _Work:
    axes: RowAxes
    layout: Scratch


def _term(region: Region) -> Convolved:
    (term,) = region.terms
    assert isinstance(term, Convolved)
    return term


@dataclass(frozen=True)
class ConvolutionKernel(Producer[_Work]):
    schedule: Schedule

    def work_of(self, region: Region, resolve: Resolver) -> tuple[_Work, list[Quantity]]:
        tiling = Tiling(self.schedule, _term(region).convolution)
        layout = Scratch.of(self.schedule, tiling)
        return _Work(row_axes(len(region.shape)), layout), tiling.parallel

    def scratch(self, work: _Work) -> Quantity:
        return work.layout.size

    def tables(self, work: _Work, resolve: Resolver) -> list[Tensor]:
        def held(number: int) -> Held:
            array = resolve.constant(number)
            return resolve.source(number) if array is None else array

        term = _term(self.region)
        tables = [packed_weights(held(term.weights), term.convolution, self.schedule)]
        if term.bias is not None:
            tables.append(packed_bias(held(term.bias), term.convolution, self.schedule))
        return tables

    def produce(self, kernel: Kernel, work: _Work) -> None:
        term, (weights, *bias) = _term(kernel.region), kernel.tables
        tiling, memory = Tiling(self.schedule, term.convolution), kernel.scratch(work.layout.size)
        space = Workspace(term.convolution, self.schedule, tiling, work.layout, memory)
        axes = _source_axes(term, self.lanes)
        source = Source(term.source, term.convolution.in_shape, axes, kernel.memory.inputs)
        multiplier = Multiplier(space, weights, bias[0] if bias else None)
        body, output = kernel.body(), kernel.output()

        def put(position: Position, span: Span, load: Load) -> None:
            store = partial(output.store, position, ahead=None)
            sweep(span, self.lanes, body.row(position, {term: load}), store, unroll=2)

        with kernel.share_of(tiling.parallel) as number:
            tile = tiling.tile(number)
            (stage if axes == work.axes else stage_pixels)(space, source, tile)
            multiplier.emit(tile)
            finish(space, tile, put)
