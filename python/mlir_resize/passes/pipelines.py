"""What every `resize-to-*-pipeline` does to a freshly imported module."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from mlir_resize import standings
from mlir_resize.compiler.interface import record_elements
from mlir_resize.compiler.regions import hide_offsets
from mlir_resize.graph import records
from mlir_resize.graph.nodes import ROOTS, Role
from mlir_resize.mends import table as mends
from mlir_resize.mends import unsigned
from mlir_resize.mends.sums import summing_by
from mlir_resize.mends.table import Moment, Setting
from mlir_resize.outcome import (
    NO_RESIZE,
    Diagnostic,
    LoweringError,
    Outcome,
    Place,
    Report,
    giving_reasons,
    warn,
)
from mlir_resize.partition.roots.convolution import multiplications
from mlir_resize.passes import conversions, function_bodies, lengths, shapes
from mlir_resize.passes.base import Run, Stage, TargetLowering, inside, name_of
from mlir_resize.read.function import record_of
from mlir_resize.read.table import role_of
from mlir_resize.targets.cpu import costs, reduction
from mlir_resize.torch_ir.types import most_refined, op_name
from mlir_resize.torch_ir.upstream import ops_in, origins_in, run_passes

_FROM_ONNX = "torch-onnx-to-torch-backend-pipeline"
_FROM_FX = "torchdynamo-export-to-torch-backend-pipeline"
_UPSTREAM_SAMPLERS = (
    "without `samplers`, they are left to torch-mlir, whose grid sampler reads out of bounds and "
    "rounds ties wrongly, and which has no RoiAlign"
)


def inline_bodies(run: Run) -> None:
    """Replaces the ONNX ops that torch-mlir lacks with their definitions."""
    run.lowering.options(run.op.context)
    run.origins, run.is_onnx = origins_in(run.op), _has_onnx_ops(run.op)
    function_bodies.respell(run.op)
    function_bodies.inline(run.op)


def mend_imported(run: Run) -> None:
    """Refuses the ops that are known to fail, and mends those that may yet get a kernel."""
    unknown = standings.warning_about_unknown_ops(run.op) if _is_untouched(run.op) else None
    _mend(run, Moment.IMPORTED, *standings.refused_in(run.op, run.origins))
    if unknown:
        warn(unknown)
    if not run.lowering.samplers and {Role.SAMPLER, Role.GRID} & set(map(role_of, ops_in(run.op))):
        warn(_UPSTREAM_SAMPLERS)
    elif not has_resize(run.op):
        warn(NO_RESIZE)


def refine_shapes(run: Run) -> None:
    """Folds sizes and propagates shapes, for which torch-mlir converts the other ONNX ops."""
    op, target = run.op, run.lowering.TARGET
    shapes.fold_static(op)
    shapes.state_pads(op)
    if not run.is_onnx or run.has_refusals or (not target.finish and _can_stay_onnx(op)):
        return
    with shapes.hidden_from_torch_mlir(op, target):
        _mend(run, Moment.BEFORE_CONVERSION)
        run_passes(op, "func.func(convert-torch-onnx-to-torch)")
        _mend(run, Moment.CONVERTED)
        # IREE decomposes too, later. Until then a softmax can be told from its parts.
        run_passes(op, _FROM_ONNX + ("" if target.finish else "{decompose-complex-ops=false}"))
    shapes.refine(op)


def partition(run: Run) -> None:
    conversions.partition(run)
    work = Counter[Place]()
    for node in (each for each in run.graph.nodes if each.role is Role.CONVOLUTION):
        work[Place.of(node.op.location)] += multiplications(node, costs.TYPICAL_LENGTHS[2])
    least = max(work.total() * costs.NOTABLE_SHARE, costs.NOTABLE_MULTIPLICATIONS)
    for each in run.outcomes if run.lowering.TARGET.convolves else ():
        if each.optional and each.reason and work[each.location] > least:
            warn(
                f"{each.op} at {each.location} is left to IREE, whose code is several times slower "
                f"than a kernel, and has much of the model's work; the reason: {each.reason}"
            )


partition.__doc__ = conversions.partition.__doc__


def mend_the_rest(run: Run) -> None:
    """Mends the ops that no group has taken."""
    machine = run.lowering.options(run.op.context).machine
    _mend(run, Moment.BEFORE_CONVERSION)
    with summing_by(partial(reduction.summed, lanes=machine.lanes()) if machine else None):
        _mend(run, Moment.FUSED)


def hand_to_iree(run: Run) -> None:
    """Moves the checks of lengths before the first dispatch, and guards what regions yield."""
    lengths.check_first(run.op)
    hide_offsets(run.op)


def lower_the_rest(run: Run) -> None:
    """Has torch-mlir lower the other ops to the target."""
    # torch-mlir's own lowering of what we refused may be silently wrong, so it is not reached.
    if run.has_refusals:
        return
    with giving_reasons(run.outcomes):
        record_elements(op := run.op)
        if not run.is_onnx or _has_onnx_ops(op):
            run_passes(op, _FROM_ONNX if run.is_onnx else _FROM_FX)
        else:
            run_passes(op, "func.func(torch-decompose-complex-ops, canonicalize)")
        _mend(run, Moment.BACKEND)
        run.lowering.TARGET.finish(op)
    _forget_onnx(op)


@dataclass(frozen=True, kw_only=True)
class Pipeline(TargetLowering):
    pools: ClassVar[bool] = True
    is_whole: ClassVar[bool] = True

    strict: bool = True
    fuse: bool = True
    convolutions: bool = True
    samplers: bool = True

    def stages(self) -> Sequence[Stage]:
        own = conversions.read, conversions.rewrite, partition, conversions.emit
        last = lower_the_rest if self.TARGET.finish else hand_to_iree
        return inline_bodies, mend_imported, refine_shapes, *own, mend_the_rest, last

    def add_to(self, pass_manager: PassManager, report: Report | None = None) -> None:
        """Appends a Python pass for each stage, so that MLIR's printing and timing show it."""
        stages, runs = self.stages(), list[Run]()

        def work(stage: Stage, op: ir.Operation) -> None:
            runs[:] = [Run(self, op)] if stage is stages[0] else runs
            has_ended = True
            try:
                with inside(op):
                    stage(runs[0])
                has_ended = stage is stages[-1]
            finally:
                for outcome in runs.pop().outcomes if has_ended else ():
                    self._reporting(report)(outcome)

        for stage in stages:
            self._add(pass_manager, f"{self.NAME}/{name_of(stage)}", partial(work, stage))


def _mend(run: Run, moment: Moment, *known: Outcome) -> None:
    """Applies the mends of one moment. `known` are refusals that were found before."""
    target, told = run.lowering.TARGET, {(x.op, x.location) for x in run.outcomes if x.refused}
    setting = Setting(
        run.is_onnx, target.has_linalg, target.convolves, not target.finish, run.origins
    )
    every = {(x.op, x.location): x for x in (*mends.apply(moment, run.op, setting), *known)}
    order = {place: number for number, place in enumerate(run.origins)}
    found = [each for key, each in every.items() if key not in told]
    found.sort(key=lambda each: order.get(each.location, 0))
    run.outcomes += found
    if found and run.lowering.strict:
        raise LoweringError(
            [*map(Diagnostic.of, found), standings.where_to_cut(found, run.is_onnx)]
        )


def has_resize(module: ir.Operation) -> bool:
    """Whether the module resamples anything, or may do so in ops that are lowered already."""
    roots = (role_of(op) in ROOTS or record_of(op, records.Shuffle) for op in ops_in(module))
    return any(roots) or not _is_untouched(module)


def _is_untouched(module: ir.Operation) -> bool:
    """A module that has been lowered before has no resizes either."""
    return not any(op.name.startswith(("stream.", "linalg.", "tosa.")) for op in ops_in(module))


def _has_onnx_ops(module: ir.Operation) -> bool:
    return any(op_name(op).startswith("onnx.") for op in ops_in(module))


def _can_stay_onnx(module: ir.Operation) -> bool:
    """IREE converts ONNX itself. We do it first only to learn shapes, or to mend its ops."""
    ops = ops_in(module)
    ours = (op for op in ops if role_of(op) in ROOTS)
    is_ready = all(op.parent.name == "func.func" and shapes.is_settled(op) for op in ours)
    functions = (op.attributes["function_type"].value for op in ops if op.name == "func.func")
    is_static = not any("?" in str(each.inputs) for each in functions)
    # IREE cannot convert a Scan once a mend has put ops of another dialect into its body.
    has_loops = any(op_name(op) == "onnx.Scan" for op in ops)
    if not (is_ready and is_static) or has_loops or any(map(_opens_a_length, ops)):
        return False
    return not unsigned.occurs_in(module, but=shapes.quantisers_of_networks(module))


def _opens_a_length(op: ir.Operation) -> bool:
    """Whether an op makes a dynamic length from static operands, as a run-time pad does."""
    if not op_name(op).startswith("onnx.") or role_of(op) in ROOTS:
        return False
    given, made = (str([most_refined(x).type for x in side]) for side in (op.operands, op.results))
    return "?" in made and "?" not in given


def _forget_onnx(module: ir.Operation) -> None:
    """IREE takes a function with ONNX's metadata for one that still has to be converted."""
    for function in module.regions[0].blocks[0]:
        for key in [key for key in function.attributes if key.startswith("torch.")]:
            del function.attributes[key]
