"""The driver: read, run the stages on each piece, report and write."""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache

from torch_mlir import ir

from mlir_resize import LoweringError, Outcome, ResizeError, create_context
from mlir_resize.outcome import Diagnostic
from mlir_resize.passes.base import Lowering
from mlir_resize.runtime.compiler import bytecode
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
    """Each is padded with blank lines, so that its line numbers are those of the file."""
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

    def keep(diagnostic: ir.Diagnostic) -> bool:
        diagnostics.append(Diagnostic.from_mlir(diagnostic))
        return True

    try:
        module = files.parse_mlir(source)
        with module.context.attach_diagnostic_handler(keep):
            for stage in stages:
                if isinstance(stage.action, str):
                    _run_upstream(stage, module, arguments)
                else:
                    _run_ours(stage.action, stage.targets(module.operation), arguments, diagnostics)
    except LoweringError as error:
        return b"", [*diagnostics, *error.diagnostics]
    if arguments.emit_bytecode:
        return bytecode(module), diagnostics
    text = files.print_mlir(module, arguments.mlir_print_op_generic, arguments.mlir_print_debuginfo)
    return text.encode(), diagnostics


def _run_upstream(stage: Stage, module: ir.Module, arguments: argparse.Namespace) -> None:
    manager = stage.manager(module.context)
    if arguments.mlir_print_ir_after_all:
        module.context.enable_multithreading(False)
        manager.enable_ir_printing(print_generic_op_form=arguments.mlir_print_op_generic)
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
        if not (outcome.lowered or lowering.strict):
            diagnostics.append(Diagnostic.of(outcome, "warning"))
        if outcome.caveat:
            message = f"{outcome.op}: {outcome.caveat}"
            diagnostics.append(Diagnostic(outcome.location, message, "warning"))

    for op in targets:
        lowering.run(op, report)
        if arguments.mlir_print_ir_after_all:
            title = f"IR Dump After {type(lowering).__name__} ({lowering.NAME})"
            text = op.get_asm(print_generic_op_form=arguments.mlir_print_op_generic)
            reporting.say(f"// -----// {title} //----- //\n{text}")
