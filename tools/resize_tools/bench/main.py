"""The command line. Markdown goes to stdout, and progress to stderr."""

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path

from mlir_resize import ResizeError
from mlir_resize.importers.foreign import require
from resize_tools import reporting
from resize_tools.command_line import Parser, positive


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="resize-bench", description="Times the lowerings beside their peers.")
    add = parser.add_argument
    add("suite", nargs="?", default="kernels", choices=["kernels", "models", "tooling", "cuda"])
    add("--only", nargs="+", default=[], metavar="NAME", help="workloads or groups, such as core")
    add("--workloads", type=Path, metavar="FILE.json", help="workloads of your own")
    add("--threads", type=positive, default=1, help="for every contender (default 1)")
    add("--cpu", default="host", help="the LLVM CPU that IREE compiles for")
    add("--rounds", type=positive, default=7, help="turns that each contender gets (default 7)")
    add("--chart", metavar="FILE.svg", help="draw the kernels' results, as .svg or .png")
    add("--folder", type=Path, default=Path("build/cuda"), help="where the cuda suite is saved")
    arguments = parser.parse_args(argv)
    if arguments.chart and not arguments.chart.endswith((".svg", ".png")):
        parser.error("--chart needs a .svg or a .png file")
    return reporting.exit_status("resize-bench", lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    torch, cv2, *_ = (
        require(name, "bench")
        for name in ("torch", "cv2", "onnxruntime", "matplotlib", "cykooz_resizer")
    )
    import iree.runtime

    from resize_tools.bench import cuda, kernels, models, report, tooling
    from resize_tools.bench.workloads import DEFAULT_WORKLOADS, load_workloads

    warnings.simplefilter("ignore", FutureWarning)
    torch.set_num_threads(arguments.threads)
    cv2.setNumThreads(arguments.threads)
    iree.runtime.flags.parse_flags(f"--task_topology_group_count={arguments.threads}")
    settings = kernels.Settings(arguments.threads, arguments.cpu, arguments.rounds)
    if arguments.suite in ("models", "tooling"):
        print({"models": models, "tooling": tooling}[arguments.suite].report(settings))
        return True

    workloads = load_workloads(arguments.workloads or DEFAULT_WORKLOADS)
    for name in set(arguments.only) - {name for w in workloads for name in (w.id, w.group)}:
        raise ResizeError(f"there is no workload or group {name!r}")
    workloads = [
        w for w in workloads if not arguments.only or {w.id, w.group} & set(arguments.only)
    ]
    if arguments.suite == "cuda":
        cuda.compile_into(arguments.folder, workloads)
        reporting.say(f"on a machine with a GPU, run: python {arguments.folder / 'cuda_timing.py'}")
        return True
    rows = []
    for work in workloads:
        rows.append(kernels.measure(work, settings))
        reporting.say(f"{work.id}: {rows[-1].speedup:.1f}×, {rows[-1].form}")
    print(report.kernel_report(rows))
    if arguments.chart:
        title = f"mlir-resize on {arguments.threads} thread{'s' * (arguments.threads > 1)}"
        report.draw_chart(rows, title, arguments.chart)
    return True
