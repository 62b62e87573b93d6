"""The driver: load, lower, compile, run, and then save, check and time."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from torch_mlir import ir

from mlir_resize import CompiledModel, LoweringError, ResizeError, load
from mlir_resize.api import Build, platform_of
from mlir_resize.compiler import cache
from mlir_resize.compiler.interface import public_functions
from mlir_resize.outcome import NeedsShapes, warn
from mlir_resize.runtime.signature import show
from resize_core.tables import Array
from resize_tools import files, reporting
from resize_tools.run import profile
from resize_tools.run.arguments import parse_arguments
from resize_tools.run.check import Comparison
from resize_tools.run.edges import Edges
from resize_tools.run.inputs import gather_inputs, read_array
from resize_tools.run.models import Model, load_model
from resize_tools.run.outputs import check_paths, encoded_array, encoded_module, paths_of
from resize_tools.run.progress import stage
from resize_tools.run.work import LeastWork
from resize_tools.timing import median_seconds

_PIPELINE_OPTIONS = ("strategy", "fuse", "form", "convolutions", "samplers", "npu", "channels_last")


def main(argv: Sequence[str] | None = None) -> int:
    def work() -> bool:
        arguments = parse_arguments(argv)
        try:
            with cache.switched(arguments.cache):
                return _run(arguments)
        except LoweringError as error:
            for diagnostic in error.diagnostics:
                reporting.show_diagnostic(diagnostic, arguments.model)
            return False

    return reporting.exit_status("resize-run", work)


def _run(arguments: argparse.Namespace) -> bool:
    with stage("reading"):
        model = load_model(arguments.model)
    if model.has_types:
        _check_count(model.output_names, arguments.output)
    weights = [*model.weights, *(path for _, path in arguments.parameters)]
    check_paths(arguments, [arguments.model, arguments.reference or arguments.model, *weights])
    oracle = model.make_oracle() if arguments.check else None
    reference = load_model(arguments.reference).make_oracle() if arguments.reference else None
    lacks_rank = not all(each.has_rank for each in model.inputs)
    is_static = model.has_types and (arguments.static or arguments.target == "tosa" or lacks_rank)
    inputs = []
    if not model.has_types:
        inputs = list(map(read_array, arguments.input))
    elif is_static or not arguments.compile_only:
        with _showing_warnings(arguments.model):
            inputs = gather_inputs(
                model.inputs, arguments.input, dict(arguments.dim), arguments.seed
            )
    tell = reporting.say if any(map(files.is_stdout, paths_of(arguments))) else print
    if model.to_mlir:
        given = {each.name: x.shape for each, x in zip(model.inputs, inputs, strict=False)}
        work = LeastWork(model.to_mlir(given)) if arguments.profile else None
        with stage("importing"):
            module = _imported(model, given if is_static else {}, arguments)
        build, edges = _lowered(module, arguments)
        compiled = _compiled(build, arguments)
    else:
        compiled, edges, work = _loaded(arguments), None, None
    for line in edges.described() if edges else ():
        tell(line)
    if compiled is None or arguments.compile_only:
        return True

    with _showing_warnings(arguments.model), stage("running"):
        call = compiled.bind(*(fed := edges.encoded(inputs) if edges else inputs))
        results = call.results()
    outputs = list(results) if isinstance(results, tuple) else [results]
    if edges:
        outputs = edges.decoded(outputs)
    names = model.output_names or [f"output{number}" for number in range(len(outputs))]
    _check_count(names, arguments.output)
    for name, array in zip(names, outputs, strict=True):
        tell(f"{name}: {show(array.shape)} {array.dtype}")
    is_right = True
    if oracle:
        steps = [each.encoding.scale for each in edges.outputs] if edges else None
        check = Comparison(oracle, inputs, arguments.atol, arguments.rtol, reference, steps)
        if is_right := _matches(check, model, outputs):
            tell(f"check: matches {oracle.name}")
    if is_right:
        with _showing_warnings(arguments.model):
            encoded = list(map(encoded_array, arguments.output, outputs))
        for path, data in zip(arguments.output, encoded, strict=True):
            files.write_atomically(path, data)
    if arguments.benchmark:
        with stage("timing"):
            seconds = median_seconds({"model": call.run}, rounds=15)["model"]
        tell(f"time: {seconds * 1e3:.3f} ms (median, without host copies)")
    if work:
        with stage("profiling"):
            lines = list(profile.report(build, compiled, fed, work, dict(arguments.parameters)))
        tell("\n".join(lines))
    return is_right


def _check_count(names: Sequence[str], paths: Sequence[str]) -> None:
    if len(paths) > len(names):
        raise ResizeError(f"the model has {len(names)} outputs, but {len(paths)} files are given")


@contextmanager
def _showing_warnings(path: str) -> Iterator[None]:
    with reporting.warnings_as_diagnostics() as warned:
        yield
    for diagnostic in warned:
        reporting.show_diagnostic(diagnostic, path)


def _loaded(arguments: argparse.Namespace) -> CompiledModel:
    saves = arguments.save_ir or arguments.save_vmfb
    if saves or arguments.compile_only or arguments.explain or arguments.npu or arguments.profile:
        raise ResizeError(f"{arguments.model} is compiled already, so it can only be run")
    driver = None if arguments.device == "cpu" else arguments.device
    return load(
        arguments.model,
        driver=driver,
        parameters=dict(arguments.parameters),
        threads=arguments.threads,
    )


def _imported(
    model: Model, shapes: Mapping[str, Sequence[int]], arguments: argparse.Namespace
) -> ir.Module:
    """A model that has no type at dynamic lengths is compiled for those that are given."""
    assert model.to_mlir
    try:
        return model.to_mlir(shapes)
    except NeedsShapes as error:
        if shapes or not (arguments.input or arguments.dim):
            raise
        reason = str(error).partition(";")[0]
    with _showing_warnings(arguments.model):
        inputs = gather_inputs(model.inputs, arguments.input, dict(arguments.dim), arguments.seed)
        warn(f"{reason}; so the model is compiled for the given lengths alone, as with --static")
    return model.to_mlir({x.name: y.shape for x, y in zip(model.inputs, inputs, strict=True)})


def _lowered(module: ir.Module, arguments: argparse.Namespace) -> tuple[Build, Edges | None]:
    original = next(iter(public_functions(module).values()))
    with _showing_warnings(arguments.model), stage("lowering"):
        machine = arguments.device, arguments.cpu, arguments.triple, arguments.chip
        platform = platform_of(*machine, arguments.iree_flag)
        build = Build(
            module,
            arguments.target,
            platform,
            remembers=True,
            **{name: getattr(arguments, name) for name in _PIPELINE_OPTIONS},
        )
    for outcome in build.outcomes if arguments.explain else ():
        reporting.explain(outcome, arguments.model)
    return build, Edges(original, module) if arguments.npu else None


def _compiled(build: Build, arguments: argparse.Namespace) -> CompiledModel | None:
    """Gives nothing if only the IR is wanted."""
    compiled = None
    if arguments.save_vmfb or not (arguments.compile_only and arguments.save_ir):
        with _showing_warnings(arguments.model), stage("compiling"):
            compiled = build.compile(
                "local-task", dict(arguments.parameters), arguments.time_limit, arguments.threads
            )
    for line in build.fallbacks if arguments.explain else ():
        reporting.say(f"{arguments.model}: fallback: {line}")
    if arguments.save_ir:
        files.write_atomically(arguments.save_ir, encoded_module(arguments.save_ir, build.module))
    if compiled and arguments.save_vmfb:
        files.write_atomically(arguments.save_vmfb, compiled.vmfb)
    return compiled


def _matches(check: Comparison, model: Model, outputs: Sequence[Array]) -> bool:
    with stage("checking"):
        problems = [check.problem(number, got) for number, got in enumerate(outputs)]
    for name, problem in zip(model.output_names, problems, strict=True):
        if problem:
            reporting.say(f"resize-run: error: {name} differs from {check.oracle.name}: {problem}")
    return not any(problems)
