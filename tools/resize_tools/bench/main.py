"""The command line. Markdown goes to stdout, and progress to stderr."""

import argparse
import logging
import warnings
from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path

from mlir_resize.importers.foreign import require
from resize_tools import reporting
from resize_tools.command_line import Parser, positive

_OF_GRAPHS = ("chains", "blocks", "upsamplers", "networks", "samplers")
_OF_FILES = ("published", "detectors", "int8", "classifiers", "attention")
_OTHERS = ("forms", "models", "calls", "backend", "tooling", "cuda")


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="resize-bench", description="Times the lowerings beside their peers.")
    add = parser.add_argument
    add(
        "suite",
        nargs="?",
        default="kernels",
        choices=["kernels", *_OF_GRAPHS, *_OF_FILES, *_OTHERS],
    )
    add("--only", nargs="+", default=[], metavar="NAME", help="workloads or groups, such as core")
    add("--workloads", type=Path, metavar="FILE.json", help="workloads of your own")
    add("--threads", type=positive, default=1, help="for every contender (default 1)")
    add("--cpu", default="host", help="the LLVM CPU that IREE compiles for")
    add("--rounds", type=positive, default=7, help="turns that each contender gets (default 7)")
    add("--chart", metavar="FILE.svg", help="draw the results, as .svg or .png")
    add("--folder", type=Path, default=Path("build/cuda"), help="where the cuda suite is saved")
    arguments = parser.parse_args(argv)
    if arguments.chart and not arguments.chart.endswith((".svg", ".png")):
        parser.error("--chart needs a .svg or a .png file")
    return reporting.exit_status("resize-bench", lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    torch, cv2, *_ = (
        require(name, "bench")
        for name in ("torch", "cv2", "onnxruntime", "matplotlib", "cykooz_resizer", "onnxscript")
    )
    from resize_tools.bench.measuring import Settings

    warnings.simplefilter("ignore", FutureWarning)
    logging.disable(logging.WARNING)
    torch.set_num_threads(arguments.threads)
    cv2.setNumThreads(arguments.threads)
    homes = dict.fromkeys(_OF_GRAPHS, "chains") | dict.fromkeys(_OF_FILES, "whole")
    name = homes.get(arguments.suite, arguments.suite)
    settings = Settings(*(getattr(arguments, each.name) for each in fields(Settings)))
    import_module(f"resize_tools.bench.suites.{name}").report(settings)
    return True
