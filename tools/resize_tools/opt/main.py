"""The driver: read, run the stages on each piece, report and write."""

import argparse
import re
import sys
import time
from collections.abc import Iterator, Sequence
from functools import cache

from torch_mlir import ir

from mlir_resize import LoweringError, Outcome, ResizeError, create_context
from mlir_resize.compiler.platforms import bytecode
from mlir_resize.importers import mlir_module
from mlir_resize.outcome import NO_RESIZE, Diagnostic
from mlir_resize.passes.base import Lowering
from mlir_resize.passes.pipelines import has_resize
from mlir_resize.torch_ir.upstream import run_manager
from resize_tools import files, reporting
from resize_tools.opt import pipeline, verify
from resize_tools.opt.arguments import parse_arguments
from resize_tools.opt.pipeline import Stage

_SPLIT_MARKER = "// -----"


def main(argv: Sequence[str] | None = None) -> int:
    given = sys.argv[1:] if argv is None else argv
    return reporting.exit_status("resize-opt", lambda: _run(parse_arguments(given)))


def _run(arguments: argparse.Namespace) -> bool:
    scratch = cache(create_context)
    stages = [pipeline.from_flag(flag, scratch) for flag in arguments.passes]
    if arguments.pass_pipeline is not None:
        stages = pipeline.from_text(arguments.pass_pipeline, scratch)
    try:
        source = files.read_mlir(arguments.input)
    except LoweringError as error:
        reporting.show_diagnostic(error.diagnostics[0], arguments.input)
        return False

    outputs, succeeded = [], True
    for piece in _pieces(source) if arguments.split_input_file else [source]:
        output, diagnostics = _process(piece, stages, arguments)
        if arguments.verify_diagnostics:
            diagnostics = verify.discrepancies(piece if isinstance(piece, str) else "", diagnostics)
        for diagnostic in diagnostics:
            reporting.show_diagnostic(diagnostic, arguments.input)
        succeeded &= not any(diagnostic.severity == "error" for diagnostic in diagnostics)
        outputs.append(output)
    if succeeded or (files.is_stdout(arguments.output) and any(outputs)):
        files.write_atomically(arguments.output, f"{_SPLIT_MARKER}\n".encode().join(outputs))
    return succeeded


def _pieces(source: str | bytes) -> Iterator[str]:
    """The pieces of a split file, padded with blank lines so that they keep their line numbers."""
    if isinstance(source, bytes):
        raise ResizeError("--split-input-file needs text, but the input is bytecode")
    lines_before = 0
    for piece in re.split(rf"(?m)^[ \t]*{_SPLIT_MARKER}[ \t]*$", source):
        yield "\n" * lines_before + piece
        lines_before += piece.count("\n")


def _process(
    source: str | bytes, stages: Sequence[Stage], arguments: argparse.Namespace
) -> tuple[bytes, list[Diagnostic]]:
    diagnostics: list[Diagnostic] = []
    seconds: list[float] = []

    def keep(diagnostic: ir.Diagnostic) -> bool:
        diagnostics.append(Diagnostic.from_mlir(diagnostic))
        return True

    try:
        module = mlir_module.parse(source)
        if arguments.mlir_disable_threading:
            module.context.enable_multithreading(False)
        with module.context.attach_diagnostic_handler(keep):
            for stage in stages:
                start = time.perf_counter()
                if isinstance(stage.action, str):
                    _run_upstream(stage, module, arguments)
                else:
                    _run_ours(stage.action, stage.targets(module.operation), arguments, diagnostics)
                seconds.append(time.perf_counter() - start)
    except LoweringError as error:
        return b"", [*diagnostics, *error.diagnostics]
    if arguments.mlir_timing:
        _show_timing(stages, seconds)
    if arguments.emit_bytecode or files.names_bytecode(arguments.output):
        return bytecode(module), diagnostics
    options = arguments.mlir_print_op_generic, arguments.mlir_print_debuginfo
    return files.print_mlir(module, *options, arguments.elide_above).encode(), diagnostics


def _show_timing(stages: Sequence[Stage], seconds: Sequence[float]) -> None:
    reporting.say(f"Execution time report\n  Total Execution Time: {sum(seconds):.4f} seconds")
    for stage, each in zip(stages, seconds, strict=True):
        name = (
            stage.action.removesuffix("{}") if isinstance(stage.action, str) else stage.action.NAME
        )
        reporting.say(f"  {each:8.4f} ({each / sum(seconds):6.1%})  {name}")


def _run_upstream(stage: Stage, module: ir.Module, arguments: argparse.Namespace) -> None:
    manager = stage.manager(module.context)
    if arguments.mlir_print_ir_before_all or arguments.mlir_print_ir_after_all:
        module.context.enable_multithreading(False)
        manager.enable_ir_printing(
            print_before_all=arguments.mlir_print_ir_before_all,
            print_after_all=arguments.mlir_print_ir_after_all,
            large_elements_limit=arguments.elide_above,
            print_generic_op_form=arguments.mlir_print_op_generic,
        )
    run_manager(module.operation, manager)


def _run_ours(
    lowering: Lowering,
    targets: Sequence[ir.Operation],
    arguments: argparse.Namespace,
    diagnostics: list[Diagnostic],
) -> None:
    def report(outcome: Outcome) -> None:
        if arguments.explain:
            reporting.explain(outcome, arguments.input)
        if lowering.warns and outcome.refused:
            diagnostics.append(Diagnostic.of(outcome, "warning"))
        if outcome.caveat:
            message = f"{outcome.op}: {outcome.caveat}"
            diagnostics.append(Diagnostic(outcome.location, message, "warning"))

    def dump(op: ir.Operation, when: str) -> None:
        title = f"IR Dump {when} {type(lowering).__name__} ({lowering.NAME})"
        text = op.get_asm(
            print_generic_op_form=arguments.mlir_print_op_generic,
            large_elements_limit=arguments.elide_above,
        )
        reporting.say(f"// -----// {title} //----- //\n{text}")

    for op in targets:
        if arguments.mlir_print_ir_before_all:
            dump(op, "Before")
        with reporting.warnings_as_diagnostics() as warned:
            outcomes = lowering.run(op, report)
        diagnostics += warned
        if arguments.explain and not (outcomes or warned or has_resize(op)):
            reporting.say(f"{files.display_name(arguments.input)}: {NO_RESIZE}")
        if arguments.mlir_print_ir_after_all:
            dump(op, "After")
