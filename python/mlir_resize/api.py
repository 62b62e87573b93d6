"""From an imported module to a lowered one, and on to something that runs."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from torch_mlir import ir

from mlir_resize.outcome import Outcome
from mlir_resize.passes.base import check_choice
from mlir_resize.passes.registry import PIPELINES
from mlir_resize.runtime.compiler import Platform
from mlir_resize.runtime.interface import public_functions
from mlir_resize.runtime.model import CompiledModel


def lower(
    module: ir.Module,
    target: str = "iree-cpu",
    *,
    strategy: str = "auto",
    lanes: int = 16,
    strict: bool = True,
    cpu: str | None = None,
    triple: str | None = None,
    fuse: bool = True,
) -> list[Outcome]:
    """Runs the pipeline of `target` in place, and says what became of each resize."""
    check_choice("target", target, list(PIPELINES))
    check_choice("strategy", strategy, strategies_of(target))
    given: dict[str, Any] = {"strategy": strategy, "lanes": lanes, "strict": strict}
    given |= {"cpu": cpu, "triple": triple, "fuse": fuse}
    pipeline = PIPELINES[target]
    return pipeline(**{each.name: given[each.name] for each in fields(pipeline)}).run(module)


def strategies_of(target: str) -> Sequence[object]:
    return PIPELINES[target].choices().get("strategy", ["auto"])


def compile_module(
    module: ir.Module,
    target: str = "iree-cpu",
    *,
    strategy: str = "auto",
    cpu: str = "host",
    triple: str | None = None,
    flags: Sequence[str] = (),
    driver: str = "local-task",
    fuse: bool = True,
) -> CompiledModel:
    """Lowers `module` in place and compiles it for an LLVM CPU, which sets the lane count.

    `flags` go to `iree-compile`. The driver `local-sync` runs on the calling thread alone.
    """
    platform = Platform.cpu(cpu, triple, flags)
    return Build(module, target, platform, strategy=strategy, fuse=fuse).compile(driver)


class Build:
    """A module that is lowered for a platform, and not yet compiled. The tools step in between."""

    def __init__(
        self, module: ir.Module, target: str | None, platform: Platform, **options: Any
    ) -> None:
        """With no target, IREE gets the module as it is. `options` go to `lower`."""
        self.module, self._platform = module, platform
        self._functions = public_functions(module)
        if "lanes" not in options:
            options |= {"cpu": platform.cpu_name, "triple": platform.triple}
        self.outcomes = [] if target is None else lower(module, target, **options)

    def compile(self, driver: str = "local-task") -> CompiledModel:
        vmfb = self._platform.compile(self.module)
        return CompiledModel(vmfb, self._functions, self.outcomes, driver, platform=self._platform)
