"""From an imported module to a lowered one, and on to something that runs."""

import inspect
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from torch_mlir import ir

from mlir_resize.compiler import cache as disk_cache
from mlir_resize.compiler.arguments import kept_unchanged
from mlir_resize.compiler.interface import public_functions, reflecting
from mlir_resize.compiler.platforms import GPUS, TIME_LIMIT, Platform
from mlir_resize.compiler.regions import offsets_hidden
from mlir_resize.importers.mlir_module import import_mlir
from mlir_resize.outcome import Outcome, ResizeError, giving_reasons
from mlir_resize.passes import conversions, remembered
from mlir_resize.passes.base import Run, check_choice, inside
from mlir_resize.passes.pipelines import Pipeline
from mlir_resize.passes.registry import CONVERSIONS, PIPELINES
from mlir_resize.runtime import saved
from mlir_resize.runtime.model import CompiledModel
from mlir_resize.runtime.session import Parameters
from mlir_resize.runtime.threads import check_threads
from mlir_resize.torch_ir.upstream import ops_in, origins_in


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
    form: str = "auto",
    convolutions: bool = True,
    samplers: bool = True,
    npu: str | None = None,
    channels_last: bool = False,
) -> list[Outcome]:
    """Runs the pipeline of `target` in place, and says what became of each resize.

    `npu` names a chip, for which a whole quantised model becomes integer-only TOSA.
    """
    options = {"strategy": strategy, "lanes": lanes, "strict": strict, "cpu": cpu, "triple": triple}
    scope = {"fuse": fuse, "convolutions": convolutions, "samplers": samplers}
    chip = {"npu": npu, "channels_last": channels_last}
    return _pipeline(target, form=form, **options, **scope, **chip).run(module)


def _pipeline(target: str, **options: Any) -> Pipeline:
    """The target's pipeline, which gets those of the options that it has."""
    check_choice("target", target, list(PIPELINES))
    if options.get("npu") or options.get("channels_last"):
        if target == "linalg":
            raise ValueError("an npu takes TOSA, and not the target linalg")
        target = "tosa"
    for name in ("strategy", "form"):
        check_choice(name, options.get(name, "auto"), choices_of(target, name))
    own = {each.name for each in fields(PIPELINES[target])}
    return PIPELINES[target](**{name: value for name, value in options.items() if name in own})


def _pipeline_for(platform: Platform, target: str, /, **options: Any) -> Pipeline:
    if platform.device != "cpu" and not options.get("npu"):
        # The default target has nothing for a GPU.
        target = "linalg" if target == "iree-cpu" else target
        if target == "linalg" and options.get("strategy", "auto") == "auto":
            options["strategy"] = "gpu"
    elif "lanes" not in options:
        options |= {"cpu": platform.cpu_name, "triple": platform.triple}
        options["features"] = "+".join(platform.hardware.extensions)
    return _pipeline(target, **options)


def choices_of(target: str, option: str) -> Sequence[object]:
    return PIPELINES[target].choices().get(option, ["auto"])


def compile_module(
    module: Any,
    target: str = "iree-cpu",
    *,
    strategy: str = "auto",
    cpu: str = "host",
    triple: str | None = None,
    flags: Sequence[str] = (),
    driver: str = "local-task",
    fuse: bool = True,
    device: str = "cpu",
    chip: str | None = None,
    parameters: Parameters | None = None,
    cache: bool = True,
    form: str = "auto",
    convolutions: bool = True,
    samplers: bool = True,
    time_limit: float | None = TIME_LIMIT,
    threads: int | None = None,
    npu: str | None = None,
    channels_last: bool = False,
) -> CompiledModel:
    """Lowers `module` in place and compiles it: for an LLVM CPU, or for a GPU and its `chip`.

    `flags` go to `iree-compile`. The driver `local-sync` runs on the calling thread alone. What is
    not a module of torch-mlir goes through `import_mlir` first. `iree-compile` is stopped after
    `time_limit` seconds, unless that is 0 or `None`. The model runs on `threads` threads, or by
    default on one for each core that the process may use. With `npu`, it is that chip's TOSA that
    runs, on int8 arrays.
    """
    check_threads(threads)
    module = module if isinstance(module, ir.Module) else import_mlir(module)
    with disk_cache.switched(cache):
        platform = platform_of(device, cpu, triple, chip, flags)
        scope = {"fuse": fuse, "convolutions": convolutions, "samplers": samplers}
        forms = {"strategy": strategy, "form": form, "npu": npu, "channels_last": channels_last}
        build = Build(module, target, platform, remembers=True, **forms, **scope)
        return build.compile(driver, parameters, time_limit, threads)


def lower_own_ops(module: ir.Module, **options: Any) -> None:
    """Lowers the resizes and samplers as `compile_module` would, and leaves the other ops alone."""
    given = inspect.signature(compile_module).bind(module, **options)
    given.apply_defaults()
    values = given.arguments
    with disk_cache.switched(values.pop("cache")):
        platform = platform_of(*(values[n] for n in ("device", "cpu", "triple", "chip", "flags")))
        pipeline = _pipeline_for(platform, values.pop("target"), **values, strict=False)
        run = Run(pipeline, module.operation)
        with inside(run.op):
            conversions.read(run)
            conversions.rewrite(run)
        conversion = CONVERSIONS[pipeline.TARGET.name]
        own = {each.name: getattr(pipeline, each.name) for each in fields(conversion)}
        conversion(**own | {"convolutions": False}).run(module)


def platform_of(
    device: str, cpu: str, triple: str | None, chip: str | None, flags: Sequence[str]
) -> Platform:
    check_choice("device", device, ["cpu", *GPUS])
    platform = (
        Platform.cpu(cpu, triple, flags) if device == "cpu" else Platform.gpu(device, chip, flags)
    )
    # Flags may choose another device, which then needs its own flags and guards.
    if platform.device in (device, "cpu"):
        return platform
    return Platform.gpu(platform.device, None, flags)


class Build:
    """A module that is lowered for a platform, and not yet compiled. The tools step in between."""

    def __init__(
        self,
        module: ir.Module,
        target: str | None,
        platform: Platform,
        remembers: bool = False,
        **options: Any,
    ) -> None:
        """Lowers `module` with these options of `lower`, or with no target leaves it as it is.

        A build that `remembers` takes the lowered module from the cache, and nobody may change it.
        """
        self.module, self.platform = module, platform
        self._functions, self._origins = public_functions(module), origins_in(module.operation)
        ops = ops_in(module.operation) if platform.device != "cpu" else []
        if any(op.name == "stream.executable" for op in ops):
            raise ResizeError("the module holds CPU kernels; lower the original for the GPU")
        self.outcomes: list[Outcome] = []
        self.fallbacks: list[str] = []
        """What `iree-compile` failed with at first, and how it then succeeded."""
        self._identity: str | None = None
        if target and remembers and disk_cache.is_on():
            pipeline = _pipeline_for(platform, target, **options)
            self.outcomes, self._identity = remembered.run(pipeline, module)
        elif target:
            self.outcomes = _pipeline_for(platform, target, **options).run(module)
        if options.get("npu"):
            self._functions = public_functions(module)

    def compile(
        self,
        driver: str = "local-task",
        parameters: Parameters | None = None,
        time_limit: float | None = TIME_LIMIT,
        threads: int | None = None,
    ) -> CompiledModel:
        hardware, functions = self.platform.hardware, self._functions
        notes = {
            name: saved.described(n, functions[name], hardware) for n, name in enumerate(functions)
        }
        with (
            reflecting(self.module, saved.KEY, notes),
            kept_unchanged(self.module),
            offsets_hidden(self.module),
            giving_reasons(self.outcomes),
        ):
            vmfb = self.platform.compile(
                self.module, self._origins, time_limit, self._identity, self.fallbacks.append
            )
        driver = driver if hardware.device == "cpu" else hardware.device
        return CompiledModel(
            vmfb,
            functions,
            self.outcomes,
            driver,
            platform=hardware,
            parameters=parameters,
            threads=threads,
        )
