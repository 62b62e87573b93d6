"""What every `convert-resize-to-*` pass does. Unless asked for more, it touches only resizes."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from torch_mlir import ir
from torch_mlir.rewrite import PatternRewriter, RewritePatternSet

from mlir_resize import frontends
from mlir_resize.frontends import neighbours
from mlir_resize.frontends.neighbours import roots
from mlir_resize.frontends.neighbours.chain import Chain
from mlir_resize.outcome import Diagnostic, LoweringError, Outcome, Report
from mlir_resize.passes import rewrite
from mlir_resize.passes.base import TargetLowering, warn_if_refused
from mlir_resize.passes.convolutions import rebuild, split
from mlir_resize.targets.plan import Plan
from mlir_resize.torch_ir.bridge import load_dialects
from mlir_resize.torch_ir.upstream import blaming, ops_in
from resize_core.failure import MatchFailure

# torch-mlir gives a ConvTranspose with one of these the wrong pads.
_MISREAD_UPSTREAM = ("output_shape",)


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

    @abstractmethod
    def _plan(self, chain: Chain) -> Plan: ...

    def populate(self, patterns: RewritePatternSet, report: Report = warn_if_refused) -> None:
        """Adds the patterns, which take resizes alone and unfused, to a set of the context."""
        self._prepare(ir.Context.current)

        def pattern(end: ir.OpView, rewriter: PatternRewriter) -> bool:
            # A walk may erase only ops that it has passed, so a chain is rewritten from its end.
            op = neighbours.resize_behind(end.operation)
            found = self._match(op, False) if op is not None and self._takes(op) else None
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
        self._prepare(op.context)
        kinds: list[Callable[[ir.Operation], bool]] = [self._takes]
        if self.samplers:
            # An affine grid is lowered by itself only if no sampler has taken it in.
            kinds += [
                lambda x: roots.is_sampler(x) and not roots.makes_a_grid(x),
                roots.makes_a_grid,
            ]
        if self.convolutions:
            kinds.append(roots.is_convolution if self.TARGET.has_kernels else roots.is_transposed)
        refusals = []
        for kind in kinds:
            for outcome in self._lower(list(filter(kind, ops_in(op)))):
                refusals += [Diagnostic.of(outcome)] * outcome.refused
                report(outcome)
        if refusals and self.strict:
            raise LoweringError(refusals)

    def _lower(self, waiting: list[ir.Operation]) -> Iterator[Outcome]:
        """No set would do for `waiting`: an op's hash changes with its operands."""
        while waiting:
            with blaming(first := waiting.pop(0)):
                outcomes: tuple[Outcome, ...]
                if isinstance(found := self._match(first, self.fuse), Outcome):
                    outcomes = (self._split(first, found) if roots.is_transposed(first) else found,)
                else:
                    if len(joined := found.chain.roots) > 1:
                        waiting = [each for each in waiting if each not in joined]
                    rewrite.replace(found, lambda each: each.erase())
                    outcomes = found.outcomes
            yield from outcomes

    def _split(self, op: ir.Operation, unplanned: Outcome) -> Outcome:
        """A transposed convolution that gets no kernel still need not multiply zeros."""
        try:
            record = roots.read_convolution(op)
            form = split.by_phases(op, record, rebuild.held(record.weights))
        except MatchFailure as failure:
            is_safe = not any(f"torch.onnx.{name}" in op.attributes for name in _MISREAD_UPSTREAM)
            return replace(unplanned, reason=str(failure), optional=is_safe)
        declined = [f"kernel: {unplanned.reason}"] * self.TARGET.has_kernels
        return replace(unplanned, form=form, reason=None, declined=tuple(declined))

    def _prepare(self, context: ir.Context) -> None:
        load_dialects(context)
        self.TARGET.declare(context)

    def _takes(self, op: ir.Operation) -> bool:
        return frontends.is_resize(op) and (self.pools or not frontends.is_pool(op))

    def _match(self, op: ir.Operation, fuses: bool) -> rewrite.Match | Outcome:
        reach = neighbours.FusionScope(
            self.TARGET.takes_quantised, fuses, self._takes, self.TARGET.has_kernels
        )
        return rewrite.match(op, reach, self._plan)
