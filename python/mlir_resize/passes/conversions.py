"""What every `convert-resize-to-*` pass does. Unless asked for more, it touches only resizes."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch_mlir import ir
from torch_mlir.rewrite import PatternRewriter, RewritePatternSet

from mlir_resize import frontends
from mlir_resize.chains.walker import FusionScope
from mlir_resize.networks import rewrite as networks
from mlir_resize.ops.table import is_claimed
from mlir_resize.outcome import Diagnostic, LoweringError, Outcome, Report
from mlir_resize.passes import rewrite
from mlir_resize.passes.base import TargetLowering, warn_if_refused
from mlir_resize.passes.graph import RegionGraph
from mlir_resize.roots import KINDS, kind_of, resize
from mlir_resize.roots.kind import Kind, Options
from mlir_resize.targets.cpu.network.forms import LARGEST_TILES
from mlir_resize.torch_ir.bridge import load_dialects
from mlir_resize.torch_ir.upstream import blaming, ops_in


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

    def populate(self, patterns: RewritePatternSet, report: Report = warn_if_refused) -> None:
        """Adds the patterns, which take resizes alone and unfused, to a set of the context."""
        options = self._prepare(ir.Context.current)

        def pattern(end: ir.OpView, rewriter: PatternRewriter) -> bool:
            # A walk may erase only ops that it has passed, so a chain is rewritten from its end.
            op = resize.behind(end.operation)
            is_taken = op is not None and resize.taken(options)(op)
            found = _match(op, resize.KIND, options, False) if is_taken else None
            if isinstance(found, rewrite.Match) and found.chain.end == end.operation:
                rewrite.replace(found, rewriter.erase_op)
                report(*found.outcomes)
                return False
            if isinstance(found, Outcome) and op == end.operation:
                report(found)
            # The bindings take a true value for a failure to match.
            return True

        for root in frontends.ROOTS:
            patterns.add(root, pattern)

    def _apply(self, op: ir.Operation, report: Report) -> None:
        options, graph, refusals = self._prepare(op.context), RegionGraph(), []
        is_whole = self.fuse and self.convolutions and options.form in LARGEST_TILES
        if is_whole and self.TARGET.convolves:
            tile = LARGEST_TILES[options.form]
            for each in networks.lower(op, options.cpu, tile, rewrite.lowered):
                report(each)
        with graph.planning():
            found = list(self._plan(op, options, graph))
            # A root that got no plan of its own may have joined the chain of a later one.
            found = [x for x in found if not (isinstance(x[2], Outcome) and is_claimed(x[1]))]
        graph.emit()
        for kind, root, result in found:
            if isinstance(result, Outcome):
                with blaming(root):
                    result = kind.fall_back(root, result, options)
            for outcome in [result] if isinstance(result, Outcome) else result.outcomes:
                refusals += [Diagnostic.of(outcome)] * outcome.refused
                report(outcome)
        if refusals and self.strict:
            raise LoweringError(refusals)

    def _plan(
        self, module: ir.Operation, options: Options, graph: RegionGraph
    ) -> Iterator[tuple[Kind, ir.Operation, rewrite.Match | Outcome]]:
        ops = ops_in(module)
        for kind in KINDS:
            roots = (op for takes in kind.taken(options) for op in ops if takes(op))
            for root in (op for op in roots if not is_claimed(op)):
                with blaming(root):
                    if isinstance(found := _match(root, kind, options, self.fuse), rewrite.Match):
                        graph.add(found)
                yield kind, root, found

    def _prepare(self, context: ir.Context) -> Options:
        load_dialects(context)
        self.TARGET.declare(context)
        scope = self.pools, self.convolutions, self.samplers
        form, strategy = (getattr(self, name, "auto") for name in ("form", "strategy"))
        return Options(self.TARGET, *scope, self._machine, form, strategy)


def _match(op: ir.Operation, kind: Kind, options: Options, fuses: bool) -> rewrite.Match | Outcome:
    target = options.target
    roots = lambda each: kind_of(each) is not None, [each.read for each in KINDS]
    scope = FusionScope(target.takes_quantised, fuses, target.fuses, *roots, resize.taken(options))
    return rewrite.match(op, kind, options, scope)
