"""The driver: load, lower, compile, run, and then save, check and time."""

import argparse
import io
from collections.abc import Sequence

import numpy as np

from mlir_resize import CompiledModel, LoweringError, ResizeError, lower
from mlir_resize.compiler import compile_to_vmfb, cpu_flags, lanes_of
from mlir_resize.importers import first_line
from mlir_resize.signatures import public_functions, show
from resize_core.tables import Array
from resize_tools import files, reporting
from resize_tools.run.arguments import parse_arguments
from resize_tools.run.inputs import gather_inputs
from resize_tools.run.models import Model, Oracle, load_model
from resize_tools.run.progress import stage
from resize_tools.timing import median_seconds
from resize_tools.tolerance import allowed_model_error, mismatch


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)

    def work() -> bool:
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

    with stage("running"):
        call = compiled.bind(*inputs)
        results = call.results()
    outputs = results if isinstance(results, tuple) else (results,)
    for name, array in zip(model.output_names, outputs, strict=True):
        print(f"{name}: {show(array.shape)} {array.dtype}")
    if oracle and not _check(model, oracle, inputs, outputs):
        return False
    for path, array in zip(arguments.output, outputs, strict=False):
        stream = io.BytesIO()
        np.save(stream, array)
        files.write_atomically(path, stream.getvalue())
    if arguments.benchmark:
        with stage("timing"):
            seconds = median_seconds({"model": call.run}, rounds=15)["model"]
        print(f"time: {seconds * 1e3:.3f} ms (median, without host copies)")
    return True


def _build(
    model: Model, shapes: dict[str, tuple[int, ...]], arguments: argparse.Namespace
) -> CompiledModel | None:
    """Gives nothing if only the IR is wanted."""
    with stage("importing"):
        module = model.to_mlir(shapes)
        functions = public_functions(module)
    with stage("lowering"):
        flags = cpu_flags(arguments.cpu, arguments.triple)
        lanes = lanes_of(flags)
        outcomes = lower(module, arguments.target, strategy=arguments.strategy, lanes=lanes)
    for outcome in outcomes if arguments.explain else ():
        reporting.explain(outcome, arguments.model)
    compiled = None
    if arguments.save_vmfb or not (arguments.compile_only and arguments.save_ir):
        with stage("compiling"):
            compiled = CompiledModel(compile_to_vmfb(module, flags), functions, outcomes)
    if arguments.save_ir:
        files.write_atomically(arguments.save_ir, files.print_mlir(module).encode())
    if compiled and arguments.save_vmfb:
        files.write_atomically(arguments.save_vmfb, compiled.vmfb)
    return compiled


def _check(model: Model, oracle: Oracle, inputs: Sequence[Array], outputs: Sequence[Array]) -> bool:
    try:
        with stage("checking"):
            references = oracle(inputs)
    except Exception as error:
        # The frameworks have no one exception for a model that they cannot run.
        raise ResizeError(
            f"{model.oracle_name} cannot run the model: {first_line(error)}"
        ) from None
    problems = [
        f"resize-run: error: {name} differs from {model.oracle_name}: {problem}"
        for name, got, expected in zip(model.output_names, outputs, references, strict=True)
        if (problem := mismatch(got, expected, allowed_model_error(inputs, expected)))
    ]
    for problem in problems:
        reporting.say(problem)
    if not problems:
        print(f"check: matches {model.oracle_name}")
    return not problems
