"""The command line of `resize-run`."""

import argparse
import contextlib
import math
from collections.abc import Sequence

from mlir_resize.api import choices_of
from mlir_resize.compiler.platforms import GPUS, TIME_LIMIT
from mlir_resize.passes.registry import PIPELINES
from mlir_resize.runtime.threads import MOST_THREADS
from mlir_resize.targets.npu.chips import CHIPS
from resize_tools.command_line import Parser, positive, whole


def _dimension(text: str) -> tuple[str, int]:
    name, _, length = text.rpartition("=")
    if not (name and length.isdecimal() and len(length) < 19):
        raise argparse.ArgumentTypeError(f"needs NAME=LENGTH, but got {text!r}")
    return name, int(length)


def _not_negative(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"needs a number that is not negative, but got {text!r}")


def _archive(text: str) -> tuple[str, str]:
    scope, equals, path = text.partition("=")
    return (scope, path) if equals and "/" not in scope else ("model", text)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(prog="resize-run", description="Imports, lowers, compiles and runs a model.")
    add = parser.add_argument
    add("model", help="a .onnx, .pt2, .mlir or .vmfb file")
    add(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="a .npy file or a picture, by name or in order; those not given are random",
    )
    add(
        "--dim",
        action="append",
        default=[],
        type=_dimension,
        metavar="NAME=LENGTH",
        help="the value of a dynamic dimension",
    )
    add("--static", action="store_true", help="compile an ONNX model for these lengths alone")
    add("--seed", type=whole, default=0, help="for the random inputs (default 0)")
    add(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help="a .npy file or a picture to save an output in; repeat it for the next ones",
    )
    add("--target", choices=PIPELINES, help="the lowering (default iree-cpu)")
    add("--npu", choices=CHIPS, help="lower a quantised model to this chip's integer-only TOSA")
    add("--channels-last", action="store_true", help="for --npu: take and give NHWC")
    strategies = dict.fromkeys(
        each for target in PIPELINES for each in choices_of(target, "strategy")
    )
    add("--strategy", choices=strategies, default="auto", help="for linalg and tosa")
    add(
        "--form",
        default="auto",
        help="forces the kernel of every resize, as in lookup-cached; for convolutions, direct "
        "turns Winograd off, and winograd-4x4 allows its faster and less exact form",
    )
    for flag, what in (
        ("--fuse", "the neighbours of a resize with it"),
        ("--convolutions", "convolutions, transposed or not"),
        ("--samplers", "grid_sample, affine_grid and RoiAlign"),
    ):
        add(flag, action=argparse.BooleanOptionalAction, default=True, help=f"lower {what}")
    add("--cpu", default="host", help="the LLVM CPU to compile for, which sets the lane count")
    add("--triple", help="the LLVM triple, to cross-compile with --compile-only")
    add("--device", choices=["cpu", *GPUS], default="cpu", help="what to run on (default cpu)")
    add("--chip", help="the GPU to compile for, such as sm_86, gfx942 or rdna3")
    add(
        "--parameters",
        action="append",
        default=[],
        type=_archive,
        metavar="[SCOPE=]FILE.irpa",
        help="an archive of weights (default scope: model)",
    )
    add(
        "-X",
        "--iree-flag",
        action="append",
        default=[],
        metavar="FLAG",
        help="for iree-compile, as -X=FLAG; one that starts with --iree- can stand alone",
    )
    add("--threads", type=positive, help="to run on (default: one for each core that may be used)")
    add("--check", action="store_true", help="compare with onnxruntime or PyTorch")
    add("--atol", type=_not_negative, help="for --check: the absolute error to allow")
    add(
        "--rtol", type=_not_negative, help="for --check: the error to allow, relative to each value"
    )
    add(
        "--reference",
        metavar="MODEL",
        help="for --check of a quantised model: the float model that it was made from",
    )
    add("--benchmark", action="store_true", help="time the compiled model")
    add("--profile", action="store_true", help="list the time by the model's nodes, on one thread")
    add("--explain", action="store_true", help="say how each op was lowered, and why")
    add("--save-ir", metavar="FILE.mlir", help="save the lowered IR")
    add("--save-vmfb", metavar="FILE.vmfb", help="save the compiled module")
    add("--no-cache", dest="cache", action="store_false", help="compile afresh, and keep nothing")
    add(
        "--time-limit",
        type=_not_negative,
        default=TIME_LIMIT,
        metavar="SECONDS",
        help=f"stop iree-compile after this long, or never with 0 (default {TIME_LIMIT})",
    )
    add("--compile-only", action="store_true", help="stop once the files are saved")
    arguments, others = parser.parse_known_args(argv)
    if unknown := [each for each in others if not each.startswith("--iree-")]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    arguments.iree_flag += others
    _settle_target(parser, arguments)
    if (arguments.threads or 0) > MOST_THREADS:
        parser.error(f"--threads takes at most {MOST_THREADS}")
    if arguments.profile and (arguments.compile_only or arguments.device != "cpu"):
        parser.error("--profile runs the model, on the CPU")
    if arguments.chip and arguments.device == "cpu":
        parser.error("--chip needs a GPU as --device")
    for option in ("strategy", "form"):
        if (value := getattr(arguments, option)) not in choices_of(arguments.target, option):
            known = ", ".join(map(str, choices_of(arguments.target, option)))
            parser.error(f"--target {arguments.target} has no {option} {value}, only {known}")
    if arguments.compile_only and (arguments.check or arguments.benchmark or arguments.output):
        parser.error("--compile-only leaves nothing for --check, --benchmark or --output")
    if not arguments.check and (arguments.atol, arguments.rtol, arguments.reference) != (None,) * 3:
        parser.error("--atol, --rtol and --reference need --check")
    return arguments


def _settle_target(parser: Parser, arguments: argparse.Namespace) -> None:
    if arguments.channels_last and not arguments.npu:
        parser.error("--channels-last needs --npu")
    if arguments.npu and (arguments.target not in (None, "tosa") or arguments.strategy != "auto"):
        parser.error("--npu implies --target tosa, and chooses its own strategy")
    arguments.target = arguments.target or ("tosa" if arguments.npu else "iree-cpu")
