"""The driver: read, run the passes on each piece, report and write."""

import argparse
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TypeAlias

from torch_mlir import ir

from mlir_resize import LoweringError, Outcome, ResizeError, create_context, import_onnx
from mlir_resize.compiler.platforms import bytecode
from mlir_resize.importers import mlir_module
from mlir_resize.outcome import NO_RESIZE, Diagnostic
from mlir_resize.passes.base import Lowering, Watch
from mlir_resize.passes.pipelines import Pipeline, has_resize
from mlir_resize.torch_ir.upstream import run_manager
from resize_tools import files, reporting
from resize_tools.opt import pipeline, verify
from resize_tools.opt.arguments import parse_arguments
from resize_tools.opt.pipeline import Entry

_SPLIT_MARKER = "// -----"
Source: TypeAlias = "str | bytes | ir.Module"


def main(argv: Sequence[str] | None = None) -> int:
    given = sys.argv[1:] if argv is None else argv
    return reporting.exit_status("resize-opt", lambda: _run(parse_arguments(given)))


def _run(arguments: argparse.Namespace) -> bool:
    scratch = cache(create_context)
    entries = [pipeline.from_flag(flag, scratch) for flag in arguments.passes]
    if arguments.pass_pipeline is not None:
        entries = pipeline.from_text(arguments.pass_pipeline, scratch)
    try:
        is_onnx = arguments.input.lower().endswith(".onnx")
        source = import_onnx(arguments.input) if is_onnx else files.read_mlir(arguments.input)
    except LoweringError as error:
        reporting.show_diagnostic(error.diagnostics[0], arguments.input)
        return False

    outputs, succeeded = [], True
    for piece in _pieces(source) if arguments.split_input_file else [source]:
        output, diagnostics = _process(piece, entries, arguments)
        if arguments.verify_diagnostics:
            diagnostics = verify.discrepancies(piece if isinstance(piece, str) else "", diagnostics)
        for diagnostic in diagnostics:
            reporting.show_diagnostic(diagnostic, arguments.input)
        succeeded &= not any(diagnostic.severity == "error" for diagnostic in diagnostics)
        outputs.append(output)
    if succeeded or (files.is_stdout(arguments.output) and any(outputs)):
        files.write_atomically(arguments.output, f"{_SPLIT_MARKER}\n".encode().join(outputs))
    return succeeded


def _pieces(source: Source) -> Iterator[str]:
    """The pieces of a split file, padded with blank lines so that they keep their line numbers."""
    if not isinstance(source, str):
        raise ResizeError("--split-input-file needs text, but the input is bytecode or a model")
    lines_before = 0
    for piece in re.split(rf"(?m)^[ \t]*{_SPLIT_MARKER}[ \t]*$", source):
        yield "\n" * lines_before + piece
        lines_before += piece.count("\n")


def _process(
    source: Source, entries: Sequence[Entry], arguments: argparse.Namespace
) -> tuple[bytes, list[Diagnostic]]:
    diagnostics: list[Diagnostic] = []
    seconds: list[tuple[str, float]] = []

    @contextmanager
    def timed(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds.append((name, time.perf_counter() - start))

    def keep(diagnostic: ir.Diagnostic) -> bool:
        diagnostics.append(Diagnostic.from_mlir(diagnostic))
        return True

    try:
        module = mlir_module.parse(source) if isinstance(source, str | bytes) else source
        if arguments.mlir_disable_threading:
            module.context.enable_multithreading(False)
        with module.context.attach_diagnostic_handler(keep):
            for entry in entries:
                if isinstance(entry.action, str):
                    with timed(entry.action.removesuffix("{}")):
                        _run_upstream(entry, module, arguments)
                else:
                    for op in entry.targets(module.operation):
                        diagnostics += _run_ours(
                            entry.action, op, arguments, timed, diagnostics.append
                        )
    except LoweringError as error:
        return b"", [*diagnostics, *error.diagnostics]
    if arguments.mlir_timing:
        _show_timing(seconds)
    if arguments.emit_bytecode or files.names_bytecode(arguments.output):
        return bytecode(module), diagnostics
    options = arguments.mlir_print_op_generic, arguments.mlir_print_debuginfo
    return files.print_mlir(module, *options, arguments.elide_above).encode(), diagnostics


def _show_timing(seconds: Sequence[tuple[str, float]]) -> None:
    total = sum(each for _, each in seconds)
    reporting.say(f"Execution time report\n  Total Execution Time: {total:.4f} seconds")
    for name, each in seconds:
        reporting.say(f"  {each:8.4f} ({each / total:6.1%})  {name}")


def _run_upstream(entry: Entry, module: ir.Module, arguments: argparse.Namespace) -> None:
    manager = entry.manager(module.context)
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
    op: ir.Operation,
    arguments: argparse.Namespace,
    timed: Watch,
    tell: Callable[[Diagnostic], None],
) -> list[Diagnostic]:
    """Gives the warnings about the module as a whole."""

    def report(outcome: Outcome) -> None:
        if arguments.explain:
            reporting.explain(outcome, arguments.input)
        if lowering.warns and outcome.refused:
            tell(Diagnostic.of(outcome, "warning"))
        if outcome.caveat:
            tell(Diagnostic(outcome.location, f"{outcome.op}: {outcome.caveat}", "warning"))

    def dump(when: str, name: str) -> None:
        if getattr(arguments, f"mlir_print_ir_{when.lower()}_all"):
            text = op.get_asm(
                print_generic_op_form=arguments.mlir_print_op_generic,
                large_elements_limit=arguments.elide_above,
            )
            title = f"IR Dump {when} {type(lowering).__name__} ({name})"
            reporting.say(f"// -----// {title} //----- //\n{text}")

    @contextmanager
    def shown(name: str) -> Iterator[None]:
        dump("Before", name)
        with timed(name):
            yield
        dump("After", name)

    with reporting.warnings_as_diagnostics() as warned:
        if isinstance(lowering, Pipeline):
            outcomes = lowering.run(op, report, watch=lambda x: shown(f"{lowering.NAME}/{x}"))
        else:
            with shown(lowering.NAME):
                outcomes = lowering.run(op, report)
    if arguments.explain and not (outcomes or warned or has_resize(op)):
        reporting.say(f"{files.display_name(arguments.input)}: {NO_RESIZE}")
    return warned
