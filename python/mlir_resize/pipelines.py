"""Pipelines for a module as torch-mlir's ONNX or FX importer leaves it. They are strict."""

from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize import shapes
from mlir_resize.builder.bridge import load_dialects
from mlir_resize.lowering import Lowering
from mlir_resize.mends import narrow, opsets, quantisers, unsigned
from mlir_resize.outcome import LoweringError, Report
from mlir_resize.passes import (
    ConversionPass,
    ConvertResizeToIreeCpu,
    ConvertResizeToLinalg,
    ConvertResizeToTosa,
)
from mlir_resize.signatures import record_elements
from mlir_resize.targets.tosa.validate import validate
from mlir_resize.torch_types import op_name
from mlir_resize.upstream import ops_in, run_passes

_FROM_ONNX = "torch-onnx-to-torch-backend-pipeline"
_FROM_FX = "torchdynamo-export-to-torch-backend-pipeline"


@dataclass(frozen=True, kw_only=True)
class Pipeline(Lowering):
    strict: bool = True

    def __post_init__(self) -> None:
        self._conversion()

    def _conversion(self) -> ConversionPass:
        raise NotImplementedError

    def _lower_resizes(self, module: ir.Operation, report: Report) -> bool:
        """Leaves torch-mlir's backend form around lowered resizes. Says whether all were."""
        load_dialects(module.context)
        conversion = self._conversion()
        if _has_onnx_ops(module):
            opsets.upgrade(module)
            # ONNX goes first: that folds sizes, and its Loop takes no foreign ops.
            with shapes.hidden_from_torch_mlir(module, isinstance(conversion, ConvertResizeToTosa)):
                quantisers.expand(module)
                unsigned.expand_casts(module)
                run_passes(module, "func.func(convert-torch-onnx-to-torch)")
                unsigned.widen_arithmetic(module)
                run_passes(module, _FROM_ONNX)
            shapes.refine(module)
            return all(outcome.lowered for outcome in conversion.run(module, report))
        outcomes = conversion.run(module, report)
        unsigned.widen_arithmetic(module)
        return all(outcome.lowered for outcome in outcomes)

    def _to_torch_backend(self, module: ir.Operation, report: Report) -> bool:
        is_onnx = _has_onnx_ops(module)
        if not self._lower_resizes(module, report):
            # torch-mlir's own lowering of what we refused may be silently wrong, so stop here.
            return False
        record_elements(module)
        if _has_onnx_ops(module):
            quantisers.expand(module)
            run_passes(module, _FROM_ONNX)
        elif not is_onnx:
            run_passes(module, _FROM_FX)
        return True


@dataclass(frozen=True, kw_only=True)
class ResizeToLinalgPipeline(Pipeline):
    """Lowers a freshly imported module to linalg on tensors throughout."""

    NAME = "resize-to-linalg-pipeline"

    strategy: str = "auto"

    def _conversion(self) -> ConversionPass:
        return ConvertResizeToLinalg(strategy=self.strategy, strict=self.strict)

    def _apply(self, op: ir.Operation, report: Report) -> None:
        if self._to_torch_backend(op, report):
            run_passes(op, "torch-backend-to-linalg-on-tensors-backend-pipeline")
            _forget_onnx(op)


@dataclass(frozen=True, kw_only=True)
class ResizeToTosaPipeline(Pipeline):
    """Lowers a freshly imported module to validated TOSA 1.0 throughout."""

    NAME = "resize-to-tosa-pipeline"

    strategy: str = "auto"

    def _conversion(self) -> ConversionPass:
        return ConvertResizeToTosa(strategy=self.strategy, strict=self.strict)

    def _apply(self, op: ir.Operation, report: Report) -> None:
        if not self._to_torch_backend(op, report):
            return
        _refuse_unsigned_quantised_ops(op)
        narrow.prepare_for_tosa(op)
        run_passes(
            op,
            "torch-backend-to-tosa-backend-pipeline, "
            "func.func(canonicalize, tosa-reduce-transposes, canonicalize, cse)",
        )
        _forget_onnx(op)
        validate(op)


@dataclass(frozen=True, kw_only=True)
class ResizeToIreeCpuPipeline(Pipeline):
    """Lowers the resizes of a freshly imported module, and leaves the rest for IREE."""

    NAME = "resize-to-iree-cpu-pipeline"

    lanes: int = 16

    def _conversion(self) -> ConversionPass:
        return ConvertResizeToIreeCpu(lanes=self.lanes, strict=self.strict)

    def _apply(self, op: ir.Operation, report: Report) -> None:
        resizes = shapes.resizes_in(op)
        is_ready = all(
            each.parent.name == "func.func" and shapes.is_settled(each) for each in resizes
        )
        if is_ready and not unsigned.occurs_in(op):
            opsets.upgrade(op)
            self._conversion().run(op, report)
            quantisers.expand(op)
            unsigned.expand_casts(op)
        else:
            self._lower_resizes(op, report)


def _has_onnx_ops(module: ir.Operation) -> bool:
    return any(op_name(op).startswith("onnx.") for op in ops_in(module))


def _forget_onnx(module: ir.Operation) -> None:
    """IREE takes a function with ONNX's metadata for one that still has to be converted."""
    for function in module.regions[0].blocks[0]:
        for key in [key for key in function.attributes if key.startswith("torch.")]:
            del function.attributes[key]


def _refuse_unsigned_quantised_ops(module: ir.Operation) -> None:
    for op in ops_in(module):
        if any("!torch.quint8" in str(result.type) for result in op.results):
            raise LoweringError.at(
                op,
                "torch-mlir takes quantised uint8 for signed on TOSA; use QDQ form, or int8",
            )
