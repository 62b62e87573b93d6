"""What every `resize-to-*-pipeline` does to a freshly imported module."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import ClassVar

from torch_mlir import ir

from mlir_resize import standings
from mlir_resize.compiler.interface import record_elements
from mlir_resize.mends import table as mends
from mlir_resize.mends import unsigned
from mlir_resize.mends.sums import summing_by
from mlir_resize.mends.table import Setting, Stage
from mlir_resize.ops import records, table
from mlir_resize.outcome import (
    NO_RESIZE,
    Diagnostic,
    LoweringError,
    Outcome,
    Report,
    giving_reasons,
    warn,
)
from mlir_resize.passes import (
    convolutions,
    function_bodies,
    lengths,
    linear_layers,
    shapes,
    softmaxes,
)
from mlir_resize.passes.base import TargetLowering
from mlir_resize.passes.conversions import ConversionPass
from mlir_resize.roots import convolution, kind_of, sampler
from mlir_resize.targets.cpu import reduction
from mlir_resize.torch_ir.bridge import load_dialects
from mlir_resize.torch_ir.types import most_refined, op_name
from mlir_resize.torch_ir.upstream import ops_in, origins_in, run_passes

_FROM_ONNX = "torch-onnx-to-torch-backend-pipeline"
_FROM_FX = "torchdynamo-export-to-torch-backend-pipeline"
_UPSTREAM_SAMPLERS = (
    "without `samplers`, they are left to torch-mlir, whose grid sampler reads out of bounds and "
    "rounds ties wrongly, and which has no RoiAlign"
)


@dataclass(frozen=True, kw_only=True)
class Pipeline(TargetLowering):
    CONVERSION: ClassVar[type[ConversionPass]]
    """The conversion pass that the pipeline runs with its own options."""

    strict: bool = True
    fuse: bool = True
    convolutions: bool = True
    samplers: bool = True

    def _apply(self, op: ir.Operation, report: Report) -> None:
        load_dialects(op.context)
        target, is_onnx = self.TARGET, _has_onnx_ops(op)
        setting = Setting(
            is_onnx, target.has_linalg, target.convolves, not target.finish, origins_in(op)
        )
        refused: list[Outcome] = []

        def mend(stage: Stage, *known: Outcome) -> None:
            every = {(x.op, x.location): x for x in (*mends.apply(stage, op, setting), *known)}
            told = {(each.op, each.location) for each in refused}
            found = [each for key, each in every.items() if key not in told]
            refused.extend(self._refuse(found, setting, report))

        function_bodies.inline(op)
        unknown = standings.warning_about_unknown_ops(op) if _is_untouched(op) else None
        mend(Stage.IMPORTED, *standings.refused_in(op, setting.origins))
        for warning in filter(None, [unknown, self._warning_about_roots(op)]):
            warn(warning)
        shapes.fold_static(op)
        shapes.state_pads(op)
        if is_onnx and not refused and (target.finish or not _can_stay_onnx(op)):
            self._convert_other_onnx_ops(op, mend)
        self.move_convolutions(op)
        work = convolution.multiplications_in(op) if target.convolves and self.convolutions else {}
        outcomes = self.convert(op, report)
        lowered_all = not any(outcome.refused for outcome in outcomes)
        for warning in convolution.warnings_about_slow_ones(outcomes, work):
            warn(warning)
        if self.fuse and (machine := self._machine):
            softmaxes.lower(op, machine.lanes())
            if self.convolutions:
                linear_layers.lower(op, machine)
        mend(Stage.BEFORE_CONVERSION)
        machine = self._machine
        with summing_by(partial(reduction.summed, lanes=machine.lanes()) if machine else None):
            mend(Stage.FUSED)
        if not target.finish:
            lengths.check_first(op)
        # torch-mlir's own lowering of what we refused may be silently wrong, so it is not reached.
        if target.finish and lowered_all and not refused:
            with giving_reasons(outcomes):
                record_elements(op)
                if not is_onnx or _has_onnx_ops(op):
                    run_passes(op, _FROM_ONNX if is_onnx else _FROM_FX)
                else:
                    run_passes(op, "func.func(torch-decompose-complex-ops, canonicalize)")
                mend(Stage.BACKEND)
                target.finish(op)
            _forget_onnx(op)

    def _refuse(self, found: list[Outcome], setting: Setting, report: Report) -> list[Outcome]:
        order = {place: number for number, place in enumerate(setting.origins)}
        found = sorted(found, key=lambda each: order.get(each.location, 0))
        for outcome in found:
            report(outcome)
        if found and self.strict:
            note = standings.where_to_cut(found, setting.is_onnx)
            raise LoweringError([*map(Diagnostic.of, found), note])
        return found

    def _warning_about_roots(self, module: ir.Operation) -> str | None:
        if not self.samplers and any(map(sampler.KIND.is_root, ops_in(module))):
            return _UPSTREAM_SAMPLERS
        return None if has_resize(module) else NO_RESIZE

    def _convert_other_onnx_ops(self, module: ir.Operation, mend: Callable[[Stage], None]) -> None:
        """The conversion comes first, since it folds sizes and takes no Loop with foreign ops."""
        with shapes.hidden_from_torch_mlir(module, self.TARGET):
            mend(Stage.BEFORE_CONVERSION)
            run_passes(module, "func.func(convert-torch-onnx-to-torch)")
            mend(Stage.CONVERTED)
            # IREE decomposes too, later. Until then a softmax can be told from its parts.
            options = "" if self.TARGET.finish else "{decompose-complex-ops=false}"
            run_passes(module, _FROM_ONNX + options)
        shapes.refine(module)

    def move_convolutions(self, module: ir.Module | ir.Operation) -> None:
        if self.fuse:
            machine = self._machine if self.convolutions else None
            with module.context, ir.Location.unknown():
                convolutions.reorder(module.operation, self.TARGET.resizes_cheaply, machine)

    def convert(
        self, module: ir.Module | ir.Operation, report: Report | None = None
    ) -> list[Outcome]:
        shared = {each.name for each in fields(self)} & {x.name for x in fields(self.CONVERSION)}
        options = {name: getattr(self, name) for name in shared}
        return self.CONVERSION(pools=True, **options).run(module, report)


def has_resize(module: ir.Operation) -> bool:
    """Whether the module resamples anything, or may do so in ops that are lowered already."""
    roots = (kind_of(op) or table.find(op, records.Shuffle) for op in ops_in(module))
    return any(roots) or not _is_untouched(module)


def _is_untouched(module: ir.Operation) -> bool:
    """A module that has been lowered before has no resizes either."""
    return not any(op.name.startswith(("stream.", "linalg.", "tosa.")) for op in ops_in(module))


def _has_onnx_ops(module: ir.Operation) -> bool:
    return any(op_name(op).startswith("onnx.") for op in ops_in(module))


def _can_stay_onnx(module: ir.Operation) -> bool:
    """IREE converts ONNX itself. We do it first only to learn shapes, or to mend its ops."""
    ops = ops_in(module)
    ours = filter(kind_of, ops)
    is_ready = all(op.parent.name == "func.func" and shapes.is_settled(op) for op in ours)
    functions = (op.attributes["function_type"].value for op in ops if op.name == "func.func")
    is_static = not any("?" in str(each.inputs) for each in functions)
    # IREE cannot convert a Loop once a mend has put ops of another dialect into its body.
    has_loops = any(op_name(op) in ("onnx.Loop", "onnx.Scan") for op in ops)
    return (
        is_ready
        and is_static
        and not has_loops
        and not (unsigned.occurs_in(module) or any(map(_opens_a_length, ops)))
    )


def _opens_a_length(op: ir.Operation) -> bool:
    """Whether an op makes a dynamic length from static operands, as a run-time pad does."""
    if not op_name(op).startswith("onnx.") or kind_of(op):
        return False
    given, made = (str([most_refined(x).type for x in side]) for side in (op.operands, op.results))
    return "?" in made and "?" not in given


def _forget_onnx(module: ir.Operation) -> None:
    """IREE takes a function with ONNX's metadata for one that still has to be converted."""
    for function in module.regions[0].blocks[0]:
        for key in [key for key in function.attributes if key.startswith("torch.")]:
            del function.attributes[key]
