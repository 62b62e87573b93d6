"""The command line of `resize-opt`."""

import argparse
from collections.abc import Sequence

from resize_tools.command_line import Parser, whole
from resize_tools.opt.options import describe_passes

_SWITCHES = {
    "--explain": "say, per resize, what was read, which form was chosen and why others were not",
    "--split-input-file": "process each piece between '// -----' lines by itself",
    "--verify-diagnostics": "check the diagnostics against expected-error and similar comments",
    "--emit-bytecode": "write bytecode, not text",
    "--mlir-print-op-generic": "print ops in generic form, as is always done where there is TOSA",
    "--mlir-print-debuginfo": "print locations",
    "--mlir-print-ir-after-all": "print the IR to stderr after each pass and stage",
    "--mlir-print-ir-before-all": "print the IR to stderr before each pass and stage",
    "--mlir-timing": "print the time of each pass and stage to stderr",
    "--mlir-disable-threading": "run MLIR's own passes on one thread",
    "--allow-unregistered-dialect": "always on, because IREE's dialects are not registered",
}
_ELIDE = "--mlir-elide-elementsattrs-if-larger"
_WITH_VALUE = ("-o", "-p", "--pass-pipeline", _ELIDE)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """`passes` holds, in order, every flag that is not an option of the tool."""
    parser = Parser(
        prog="resize-opt",
        usage="%(prog)s [options] [passes] [input]",
        description="Lowers resize ops in an MLIR file, text or bytecode, or in an ONNX model.",
        epilog=describe_passes(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("input", nargs="?", default="-", help="the file to read (default stdin)")
    parser.add_argument("-o", dest="output", default="-", help="the file to write (default stdout)")
    parser.add_argument(
        "-p", "--pass-pipeline", metavar="TEXT", help="passes, as in 'builtin.module(a, b{c=d})'"
    )
    parser.add_argument(
        _ELIDE,
        dest="elide_above",
        type=whole,
        metavar="N",
        help="print no constant of more elements",
    )
    for switch, description in _SWITCHES.items():
        parser.add_argument(switch, action="store_true", help=description)

    known = {*_SWITCHES, *_WITH_VALUE, "-h", "--help", "--version"}
    ours, passes = list[str](), list[str]()
    for argument in argv:
        name = argument.partition("=")[0]
        if not argument.startswith("-") or argument == "-" or (ours and ours[-1] in _WITH_VALUE):
            ours.append(argument)
        elif name in known or f"-{name}" in known:
            # LLVM's tools take one dash as well as two.
            ours.append(argument if name in known else f"-{argument}")
        else:
            passes.append(argument)
    arguments = parser.parse_args(ours)
    if passes and arguments.pass_pipeline is not None:
        parser.error(f"--pass-pipeline cannot be combined with a pass flag such as {passes[0]}")
    arguments.passes = passes
    return arguments
