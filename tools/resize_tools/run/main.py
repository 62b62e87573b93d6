"""The driver: load, lower, compile, run, and then save, check and time."""

import argparse
import io
from collections.abc import Sequence

import numpy as np

from mlir_resize import CompiledModel, LoweringError, ResizeError
from mlir_resize.api import Build, platform_of
from mlir_resize.runtime.interface import show
from resize_core.tables import Array
from resize_tools import files, reporting
from resize_tools.run.arguments import parse_arguments
from resize_tools.run.check import Check
from resize_tools.run.inputs import gather_inputs
from resize_tools.run.models import Model, load_model
from resize_tools.run.progress import stage
from resize_tools.timing import median_seconds


def main(argv: Sequence[str] | None = None) -> int:
    def work() -> bool:
        arguments = parse_arguments(argv)
        try:
            return _run(arguments)
        except LoweringError as error:
            for diagnostic in error.diagnostics:
                reporting.show_diagnostic(diagnostic, arguments.model)
            return False

    return reporting.exit_status("resize-run", work)


def _run(arguments: argparse.Namespace) -> bool:
    with stage("reading"):
        model = load_model(arguments.model)
    if len(arguments.output) > len(model.output_names):
        counts = len(model.output_names), len(arguments.output)
        raise ResizeError("the model has {} outputs, but {} files are given".format(*counts))
    oracle = model.make_oracle() if arguments.check else None
    is_static = arguments.static or arguments.target == "tosa"
    inputs, shapes = [], {}
    if is_static or not arguments.compile_only:
        inputs = gather_inputs(model.inputs, arguments.input, dict(arguments.dim), arguments.seed)
    if is_static:
        shapes = {each.name: x.shape for each, x in zip(model.inputs, inputs, strict=True)}
    compiled = _build(model, shapes, arguments)
    if compiled is None or arguments.compile_only:
        return True

    saved = [*arguments.output, arguments.save_ir or "", arguments.save_vmfb or ""]
    tell = reporting.say if any(map(files.is_stdout, saved)) else print
    with stage("running"):
        call = compiled.bind(*inputs)
        results = call.results()
    outputs = results if isinstance(results, tuple) else (results,)
    for name, array in zip(model.output_names, outputs, strict=True):
        tell(f"{name}: {show(array.shape)} {array.dtype}")
    if oracle:
        if not _matches(Check(oracle, inputs, arguments.atol, arguments.rtol), model, outputs):
            return False
        tell(f"check: matches {oracle.name}")
    for path, array in zip(arguments.output, outputs, strict=False):
        stream = io.BytesIO()
        np.save(stream, array)
        files.write_atomically(path, stream.getvalue())
    if arguments.benchmark:
        with stage("timing"):
            seconds = median_seconds({"model": call.run}, rounds=15)["model"]
        tell(f"time: {seconds * 1e3:.3f} ms (median, without host copies)")
    return True


def _build(
    model: Model, shapes: dict[str, tuple[int, ...]], arguments: argparse.Namespace
) -> CompiledModel | None:
    """Gives nothing if only the IR is wanted."""
    with stage("importing"):
        module = model.to_mlir(shapes)
    with stage("lowering"), reporting.warnings_as_diagnostics() as warned:
        machine = arguments.device, arguments.cpu, arguments.triple, arguments.chip
        platform = platform_of(*machine, arguments.iree_flag)
        build = Build(
            module, arguments.target, platform, strategy=arguments.strategy, fuse=arguments.fuse
        )
    for diagnostic in warned:
        reporting.show_diagnostic(diagnostic, arguments.model)
    for outcome in build.outcomes if arguments.explain else ():
        reporting.explain(outcome, arguments.model)
    compiled = None
    if arguments.save_vmfb or not (arguments.compile_only and arguments.save_ir):
        with stage("compiling"), reporting.warnings_as_diagnostics() as warned:
            compiled = build.compile(parameters=dict(arguments.parameters))
        for diagnostic in warned:
            reporting.show_diagnostic(diagnostic, arguments.model)
    if arguments.save_ir:
        files.write_atomically(arguments.save_ir, files.print_mlir(module).encode())
    if compiled and arguments.save_vmfb:
        files.write_atomically(arguments.save_vmfb, compiled.vmfb)
    return compiled


def _matches(check: Check, model: Model, outputs: Sequence[Array]) -> bool:
    with stage("checking"):
        problems = [check.problem(number, got) for number, got in enumerate(outputs)]
    for name, problem in zip(model.output_names, problems, strict=True):
        if problem:
            reporting.say(f"resize-run: error: {name} differs from {check.oracle.name}: {problem}")
    return not any(problems)
