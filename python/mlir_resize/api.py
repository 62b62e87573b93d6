"""From an imported module to a lowered one, and on to something that runs."""

from collections.abc import Sequence

from torch_mlir import ir

from mlir_resize.compiler import Cpu, compile_to_vmfb, cpu_flags, lanes_of
from mlir_resize.lowering import Lowering, check_choice
from mlir_resize.outcome import Outcome
from mlir_resize.pipelines import (
    ResizeToIreeCpuPipeline,
    ResizeToLinalgPipeline,
    ResizeToTosaPipeline,
)
from mlir_resize.runtime import CompiledModel
from mlir_resize.signatures import public_functions

TARGETS = ("iree-cpu", "linalg", "tosa")


def lower(
    module: ir.Module,
    target: str = "iree-cpu",
    *,
    strategy: str = "auto",
    lanes: int = 16,
    strict: bool = True,
) -> list[Outcome]:
    """Runs the pipeline of `target` in place, and says what became of each resize."""
    check_choice("target", target, TARGETS)
    pipeline: Lowering
    if target == "iree-cpu":
        check_choice("strategy", strategy, ["auto"])
        pipeline = ResizeToIreeCpuPipeline(lanes=lanes, strict=strict)
    elif target == "linalg":
        pipeline = ResizeToLinalgPipeline(strategy=strategy, strict=strict)
    else:
        pipeline = ResizeToTosaPipeline(strategy=strategy, strict=strict)
    return pipeline.run(module)


def compile_module(
    module: ir.Module,
    target: str = "iree-cpu",
    *,
    strategy: str = "auto",
    cpu: str = "host",
    triple: str | None = None,
    flags: Sequence[str] = (),
    driver: str = "local-task",
) -> CompiledModel:
    """Lowers `module` in place and compiles it for an LLVM CPU, which sets the lane count.

    `flags` go to `iree-compile`. The driver `local-sync` runs on the calling thread alone.
    """
    functions = public_functions(module)
    flags = (*cpu_flags(cpu, triple), *flags)
    lanes = lanes_of(flags) if target == "iree-cpu" else 16
    outcomes = lower(module, target, strategy=strategy, lanes=lanes)
    return CompiledModel(
        compile_to_vmfb(module, flags), functions, outcomes, driver, cpu=Cpu(flags)
    )
