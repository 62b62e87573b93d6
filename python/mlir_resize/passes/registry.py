"""The one list of targets, each with its options, its pass and its pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlir_resize.compiler.platforms import Platform
from mlir_resize.passes import npu
from mlir_resize.passes.base import Lowering, Stage, TargetLowering, one_of
from mlir_resize.passes.conversions import ConversionPass, ReorderResizeAndConvolution
from mlir_resize.passes.pipelines import Pipeline
from mlir_resize.targets import cpu as iree_cpu
from mlir_resize.targets import linalg, tosa
from mlir_resize.targets.cpu.machine import LANES, Machine
from mlir_resize.targets.cpu.network.builder import LARGEST_TILES
from mlir_resize.targets.cpu.resize.choose import FORMS
from mlir_resize.targets.npu.chips import CHIPS


@dataclass(frozen=True, kw_only=True)
class _ForIreeCpu(TargetLowering):
    TARGET = iree_cpu.TARGET

    lanes: int = one_of(LANES, 16)
    """The floats in a vector register: 16 for AVX-512, 8 for AVX2, 4 for NEON."""
    cpu: str | None = None
    triple: str | None = None
    """An LLVM CPU and triple to tune for. With either, `lanes` is not read."""
    features: str | None = None
    """If the CPU lacks some of the extensions that its name implies: those that it has, as a+b."""
    form: str = one_of((*LARGEST_TILES, *FORMS), "auto")
    """Forces the kernel of every resize. The values up to `pmaddwd` are about convolutions."""

    @property
    def _machine(self) -> Machine:
        if not (self.cpu or self.triple):
            return Machine.with_lanes(self.lanes).having((), self.form)
        platform = Platform.cpu(self.cpu or "generic", self.triple)
        features = set(platform.hardware.extensions)
        features &= features if self.features is None else set(self.features.split("+"))
        return Machine.of(platform.triple, platform.lanes).having(features, self.form)


@dataclass(frozen=True, kw_only=True)
class ConvertResizeToIreeCpu(ConversionPass, _ForIreeCpu):
    """Lowers resizes to vector kernels in IREE dispatches, and to linalg where none fits."""

    NAME = "convert-resize-to-iree-cpu"


@dataclass(frozen=True, kw_only=True)
class ResizeToIreeCpuPipeline(Pipeline, _ForIreeCpu):
    """Lowers the resizes of a freshly imported module, and leaves the rest for IREE."""

    NAME = "resize-to-iree-cpu-pipeline"


@dataclass(frozen=True, kw_only=True)
class _ForLinalg(TargetLowering):
    TARGET = linalg.TARGET

    strategy: str = one_of(linalg.STRATEGIES, "auto")


@dataclass(frozen=True, kw_only=True)
class ConvertResizeToLinalg(ConversionPass, _ForLinalg):
    """Lowers resizes to upstream linalg, tensor, arith and math ops, for any backend."""

    NAME = "convert-resize-to-linalg"


@dataclass(frozen=True, kw_only=True)
class ResizeToLinalgPipeline(Pipeline, _ForLinalg):
    """Lowers a freshly imported module to linalg on tensors throughout."""

    NAME = "resize-to-linalg-pipeline"


@dataclass(frozen=True, kw_only=True)
class _ForTosa(TargetLowering):
    TARGET = tosa.TARGET

    strategy: str = one_of(tosa.STRATEGIES, "auto")


@dataclass(frozen=True, kw_only=True)
class ConvertResizeToTosa(ConversionPass, _ForTosa):
    """Lowers resizes to TOSA 1.0, and quantised int8 resizes to integer-only TOSA."""

    NAME = "convert-resize-to-tosa"


@dataclass(frozen=True, kw_only=True)
class ResizeToTosaPipeline(Pipeline, _ForTosa):
    """Lowers a freshly imported module to validated TOSA 1.0 throughout."""

    NAME = "resize-to-tosa-pipeline"

    npu: str | None = one_of((None, *CHIPS), None)
    """The chip for which a whole quantised model becomes integer-only, with int8 edges."""
    channels_last: bool = False
    """With `npu`, the inputs and outputs of rank 4 are NHWC."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.channels_last and not self.npu:
            raise ValueError("channels_last needs an npu")
        if self.npu and self.strategy != "auto":
            raise ValueError("an npu chooses its own forms, so it takes no strategy")

    def stages(self) -> Sequence[Stage]:
        return npu.STAGES if self.npu else (npu.warn_of_floats, *super().stages())


CONVERSIONS: dict[str, type[ConversionPass]] = {
    each.TARGET.name: each
    for each in (ConvertResizeToIreeCpu, ConvertResizeToLinalg, ConvertResizeToTosa)
}
_PIPELINES = (ResizeToIreeCpuPipeline, ResizeToLinalgPipeline, ResizeToTosaPipeline)
PIPELINES: dict[str, type[Pipeline]] = {each.TARGET.name: each for each in _PIPELINES}
"""Each pipeline, by the name of its target."""
_PASSES: list[type[Lowering]] = [*CONVERSIONS.values(), *_PIPELINES, ReorderResizeAndConvolution]
PASSES = {each.NAME: each for each in _PASSES}
"""Each pass, by its flag."""
