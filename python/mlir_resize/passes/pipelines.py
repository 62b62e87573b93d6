"""What every `resize-to-*-pipeline` does to a freshly imported module."""

import warnings
from dataclasses import dataclass, fields
from typing import ClassVar

from torch_mlir import ir

from mlir_resize.frontends.neighbours import roots
from mlir_resize.mends import (
    clamps,
    doubles,
    extrema,
    functions,
    means,
    omitted,
    opsets,
    pads,
    quantisers,
    reshapes,
    scalars,
    shuffles,
    unsigned,
)
from mlir_resize.outcome import NO_RESIZE, Report, ResizeWarning
from mlir_resize.passes import convolutions, shapes
from mlir_resize.passes.base import TargetLowering
from mlir_resize.passes.conversions import ConversionPass
from mlir_resize.runtime.interface import record_elements
from mlir_resize.torch_ir.bridge import load_dialects
from mlir_resize.torch_ir.types import op_name
from mlir_resize.torch_ir.upstream import ops_in, run_passes

_FROM_ONNX = "torch-onnx-to-torch-backend-pipeline"
_FROM_FX = "torchdynamo-export-to-torch-backend-pipeline"
_UPSTREAM_SAMPLERS = (
    "without `samplers`, they are left to torch-mlir, whose grid sampler reads out of bounds and "
    "rounds ties wrongly, and which has no RoiAlign"
)


@dataclass(frozen=True, kw_only=True)
class Pipeline(TargetLowering):
    CONVERSION: ClassVar[type[ConversionPass]]
    """It gets the pipeline's options."""

    strict: bool = True
    fuse: bool = True
    convolutions: bool = True
    samplers: bool = True

    def _apply(self, op: ir.Operation, report: Report) -> None:
        load_dialects(op.context)
        is_onnx = _has_onnx_ops(op)
        if not any(map(roots.resamples, ops_in(op))) and _is_untouched(op):
            warnings.warn(NO_RESIZE, ResizeWarning, stacklevel=4)
        if not self.samplers and any(map(roots.is_sampler, ops_in(op))):
            warnings.warn(_UPSTREAM_SAMPLERS, ResizeWarning, stacklevel=4)
        omitted.drop_last_operands(op)
        opsets.upgrade(op)
        means.from_global_pools(op)
        shapes.fold_static(op)
        converts_first = is_onnx and (self.TARGET.finish or not _can_stay_onnx(op))
        if converts_first:
            self._convert_other_onnx_ops(op)
        self.move_convolutions(op)
        lowered_all = self.convert(op, report)
        self._mend_other_ops(op, is_onnx)
        # torch-mlir's own lowering of what we refused may be silently wrong, so it is not reached.
        if self.TARGET.finish and lowered_all:
            record_elements(op)
            if not is_onnx or _has_onnx_ops(op):
                run_passes(op, _FROM_ONNX if is_onnx else _FROM_FX)
            else:
                run_passes(op, "func.func(torch-decompose-complex-ops, canonicalize)")
            self.TARGET.finish(op)
            _forget_onnx(op)

    def _mend_other_ops(self, module: ir.Operation, is_onnx: bool) -> None:
        _mend_onnx_ops(module)
        functions.after_fusion(module)
        doubles.expand(module)
        pads.split(module)
        pads.merge(module)
        reshapes.state_lengths(module)
        extrema.keep_nan_rules(module, self.TARGET.has_linalg)
        if not is_onnx:
            scalars.keep_values(module)
        if self.TARGET.has_linalg:
            clamps.keep_nans(module)
        if not is_onnx:
            unsigned.widen_arithmetic(module)

    def _convert_other_onnx_ops(self, module: ir.Operation) -> None:
        """That folds the sizes of resizes, and ONNX's Loop would take no foreign ops later."""
        with shapes.hidden_from_torch_mlir(module, self.TARGET):
            _mend_onnx_ops(module)
            run_passes(module, "func.func(convert-torch-onnx-to-torch)")
            unsigned.widen_arithmetic(module)
            # IREE decomposes too, later. Until then a softmax can be told from its parts.
            options = "" if self.TARGET.finish else "{decompose-complex-ops=false}"
            run_passes(module, _FROM_ONNX + options)
        shapes.refine(module)

    def move_convolutions(self, module: ir.Module | ir.Operation) -> None:
        if self.fuse:
            machine = self._machine if self.convolutions else None
            with module.context, ir.Location.unknown():
                convolutions.reorder(module.operation, self.TARGET.has_kernels, machine)

    def convert(self, module: ir.Module | ir.Operation, report: Report | None = None) -> bool:
        """Says whether no op was refused."""
        options = {option.name: getattr(self, option.name) for option in fields(self)}
        outcomes = self.CONVERSION(pools=True, **options).run(module, report)
        return not any(outcome.refused for outcome in outcomes)


def _mend_onnx_ops(module: ir.Operation) -> None:
    quantisers.expand(module)
    shuffles.keep_order(module)
    unsigned.expand_casts(module)
    functions.before_conversion(module)


def _is_untouched(module: ir.Operation) -> bool:
    """A module that has been lowered before has no resizes either."""
    return not any(op.name.startswith(("stream.", "linalg.", "tosa.")) for op in ops_in(module))


def _has_onnx_ops(module: ir.Operation) -> bool:
    return any(op_name(op).startswith("onnx.") for op in ops_in(module))


def _can_stay_onnx(module: ir.Operation) -> bool:
    """IREE converts ONNX itself. We do it first only to learn shapes, or to mend its ops."""
    ours = [op for op in ops_in(module) if roots.is_root(op)]
    is_ready = all(op.parent.name == "func.func" and shapes.is_settled(op) for op in ours)
    public = [op for op in module.regions[0].blocks[0] if op.operation.name == "func.func"]
    is_static = not any(
        "?" in str(each.attributes["function_type"].value.inputs) for each in public
    )
    return is_ready and is_static and not (unsigned.occurs_in(module) or pads.occurs_in(module))


def _forget_onnx(module: ir.Operation) -> None:
    """IREE takes a function with ONNX's metadata for one that still has to be converted."""
    for function in module.regions[0].blocks[0]:
        for key in [key for key in function.attributes if key.startswith("torch.")]:
            del function.attributes[key]
