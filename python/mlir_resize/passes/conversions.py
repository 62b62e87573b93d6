"""What every `convert-resize-to-*` pass does. Unless asked for more, it touches only resizes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch_mlir import ir
from torch_mlir.rewrite import PatternRewriter, RewritePatternSet

from mlir_resize import partition as partitioner
from mlir_resize.graph.nodes import Graph
from mlir_resize.outcome import Diagnostic, LoweringError, Report
from mlir_resize.passes.base import Lowering, Run, Stage, TargetLowering, warn_if_refused
from mlir_resize.read import resizes
from mlir_resize.read.function import read_graph
from mlir_resize.read.table import is_quantiser
from mlir_resize.rewrite import Scope, among_neighbours, normalised
from mlir_resize.rewrite.moves import Mover
from mlir_resize.rewrite.quantisers import quantisers_around
from mlir_resize.torch_ir.types import producer, uncast


def read(run: Run) -> None:
    """Reads each op into a node of a graph."""
    run.graph = read_graph(run.op)


def rewrite(run: Run) -> None:
    """Folds batch norms and pads. A pipeline also moves convolutions, and finds attention."""
    options, mover = run.lowering.options(run.op.context), None
    has_kernels = options.convolutions and options.target.convolves
    if options.fuse and options.is_whole and not getattr(run.lowering, "npu", None):
        mover = Mover(options.target.resizes_cheaply, options.machine if has_kernels else None)
    fuses = options.fuse and has_kernels
    run.graph = normalised(run.graph, Scope(fuses, mover, fuses and options.is_whole))


def partition(run: Run) -> None:
    """Picks layouts, groups the nodes, and plans each group. It changes no IR."""
    run.groups, outcomes = partitioner.partition(run.graph, run.lowering.options(run.op.context))
    run.outcomes += outcomes


def emit(run: Run) -> None:
    """Replaces each group with its kernel, or with the target's ops."""
    partitioner.emit(run.groups)
    if run.has_refusals and run.lowering.strict:
        raise LoweringError(Diagnostic.of(each) for each in run.outcomes if each.refused)


@dataclass(frozen=True, kw_only=True)
class ConversionPass(TargetLowering):
    pools: bool = False
    """Also lowers adaptive average pools, which is how an area resize arrives."""
    fuse: bool = False
    """Also lowers those neighbours of a resize that gain by it."""
    convolutions: bool = False
    """Also lowers the convolutions that the target has a better form for."""
    samplers: bool = False
    """Also lowers grid samplers, affine grids and RoiAlign."""

    def stages(self) -> Sequence[Stage]:
        return read, rewrite, partition, emit

    def populate(self, patterns: RewritePatternSet, report: Report = warn_if_refused) -> None:
        """Adds the patterns, which take resizes alone and unfused, to a set of the context."""
        options = replace(self.options(ir.Context.current), fuse=False)

        def pattern(end: ir.OpView, rewriter: PatternRewriter) -> bool:
            # A walk may erase only ops that it has passed, so a group is rewritten from its end.
            op = producer(uncast(end.operands[0])) if is_quantiser(end) else end.operation
            if op is None or not resizes.is_resize(op):
                return True
            node = among_neighbours(op)
            if op != end.operation and not quantisers_around(node):
                return True
            groups, outcomes = partitioner.partition(Graph(op, [node]), options)
            if is_end := (groups[0].nodes[-1].op if groups else op) == end.operation:
                partitioner.emit(groups, rewriter.erase_op)
                for outcome in outcomes:
                    report(outcome)
            # The bindings take a true value for a failure to match.
            return not (groups and is_end)

        for root in resizes.ROOTS:
            patterns.add(root, pattern)


@dataclass(frozen=True, kw_only=True)
class ReorderResizeAndConvolution(Lowering):
    """Runs a convolution after an enlargement, or before a shrink, at the low resolution."""

    NAME = "reorder-resize-and-convolution"
    # A convolution that stays is still right, so there is nothing to be strict or to warn about.
    IS_OPTIONAL = True

    shifted_sums: bool = True
    """Also moves wider convolutions than 1×1. That pays where the resize becomes a kernel."""

    def stages(self) -> Sequence[Stage]:
        return read, move


def move(run: Run) -> None:
    """Moves the convolutions."""
    mover = Mover(run.lowering.shifted_sums, report=run.outcomes.append)
    normalised(run.graph, Scope(folds_pads=True, mover=mover))
