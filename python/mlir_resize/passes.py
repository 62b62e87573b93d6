"""The three conversion passes. Each touches only resize ops."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from torch_mlir import ir
from torch_mlir.rewrite import PatternRewriter, RewritePatternSet, walk_and_apply_patterns

from mlir_resize import frontends, rewrite
from mlir_resize.builder.bridge import load_dialects
from mlir_resize.frontends.quantised import Chain, chain_around, chain_before
from mlir_resize.frontends.users import feeds_elementwise_op
from mlir_resize.lowering import Lowering, check_choice, warn_if_refused
from mlir_resize.outcome import Diagnostic, LoweringError, Outcome, Report
from mlir_resize.targets import cpu, linalg, tosa
from mlir_resize.targets.cpu import stream_dialect
from mlir_resize.targets.plan import Plan
from mlir_resize.targets.tosa.limits import check_resize
from mlir_resize.torch_types import producer
from resize_core.spec import Resize
from resize_core.steps import split_into_steps


@dataclass(frozen=True, kw_only=True)
class ConversionPass(Lowering):
    _ASSERTS: ClassVar[bool] = True
    """Whether the target can check run-time values."""

    def _plan(self, op: ir.Operation, resize: Resize) -> Plan:
        raise NotImplementedError

    def populate(self, patterns: RewritePatternSet, report: Report = warn_if_refused) -> None:
        """Adds the patterns to a set of the current context. `strict` has no effect on them."""
        load_dialects(ir.Context.current)

        def pattern(op: ir.OpView, rewriter: PatternRewriter) -> bool:
            outcome = self._rewrite(op.operation, rewriter)
            if outcome is not None:
                report(outcome)
            # The bindings take a true value for a failure to match.
            return outcome is None or not outcome.lowered

        for root in frontends.ROOTS:
            patterns.add(root, pattern)

    def _rewrite(self, op: ir.Operation, rewriter: PatternRewriter) -> Outcome | None:
        if not frontends.is_resize(op):
            return None
        found = rewrite.match(op, partial(self._plan, op))
        if found.planned:
            rewrite.replace(op, op.operands[0], found, rewriter, self._ASSERTS)
        return found.outcome

    def _apply(self, op: ir.Operation, report: Report) -> None:
        outcomes: list[Outcome] = []
        patterns = RewritePatternSet()
        self.populate(patterns, outcomes.append)
        walk_and_apply_patterns(op, patterns.freeze())
        for outcome in outcomes:
            report(outcome)
        refusals = [Diagnostic.of(outcome) for outcome in outcomes if not outcome.lowered]
        if refusals and self.strict:
            raise LoweringError(refusals)


@dataclass(frozen=True, kw_only=True)
class ConvertResizeToLinalg(ConversionPass):
    """Lowers resizes to upstream linalg, tensor, arith and math ops, for any backend."""

    NAME = "convert-resize-to-linalg"

    strategy: str = "auto"

    def __post_init__(self) -> None:
        check_choice("strategy", self.strategy, linalg.STRATEGIES)

    def _plan(self, op: ir.Operation, resize: Resize) -> Plan:
        return linalg.plan(resize, split_into_steps(resize), self.strategy)


@dataclass(frozen=True, kw_only=True)
class ConvertResizeToIreeCpu(ConversionPass):
    """Lowers resizes to vector kernels in IREE dispatches, and to linalg where none fits."""

    NAME = "convert-resize-to-iree-cpu"

    lanes: int = 16
    """The floats in a vector register: 16 for AVX-512, 8 for AVX2, 4 for NEON."""

    def __post_init__(self) -> None:
        check_choice("lanes", self.lanes, cpu.LANES)

    def populate(self, patterns: RewritePatternSet, report: Report = warn_if_refused) -> None:
        stream_dialect.declare(ir.Context.current)
        super().populate(patterns, report)

    def _plan(self, op: ir.Operation, resize: Resize) -> Plan:
        return cpu.plan(resize, split_into_steps(resize), self.lanes, feeds_elementwise_op(op))


@dataclass(frozen=True, kw_only=True)
class ConvertResizeToTosa(ConversionPass):
    """Lowers resizes to TOSA 1.0, and quantised int8 resizes to integer-only TOSA."""

    NAME = "convert-resize-to-tosa"
    _ASSERTS = False

    strategy: str = "auto"

    def __post_init__(self) -> None:
        check_choice("strategy", self.strategy, tosa.STRATEGIES)

    def _plan(self, op: ir.Operation, resize: Resize) -> Plan:
        check_resize(resize)
        return tosa.plan(resize, split_into_steps(resize), self.strategy)

    def _rewrite(self, op: ir.Operation, rewriter: PatternRewriter) -> Outcome | None:
        # A walk may erase only ops that it has passed, so a chain is rewritten from its end.
        if (chain := chain_before(op)) and (found := self._match_chain(chain)).planned:
            source = op.operands[0]
            rewrite.replace(op, chain.dequantize.operands[0], found, rewriter, self._ASSERTS)
            _erase_unused_up_to(chain.dequantize, source, rewriter)
            return found.outcome
        if not (chain := chain_around(op)):
            return super()._rewrite(op, rewriter)
        if (found := self._match_chain(chain)).planned:
            return None
        outcome = super()._rewrite(op, rewriter)
        assert outcome is not None
        return replace(outcome, declined=(f"int8: {found.outcome.reason}", *outcome.declined))

    def _match_chain(self, chain: Chain) -> rewrite.Match:
        def planner(resize: Resize) -> Plan:
            check_resize(resize)
            return tosa.plan_quantised(
                resize, split_into_steps(resize), self.strategy, chain.change
            )

        return rewrite.match(chain.resize, planner)


def _erase_unused_up_to(first: ir.Operation, value: ir.Value, rewriter: PatternRewriter) -> None:
    while not any(True for _ in value.uses):
        op = producer(value)
        assert op is not None
        value, is_first = op.operands[0], op == first
        rewriter.erase_op(op)
        if is_first:
            return
