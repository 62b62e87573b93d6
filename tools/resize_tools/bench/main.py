"""The command line. Markdown goes to stdout, and progress to stderr."""

import argparse
import logging
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from mlir_resize import ResizeError
from mlir_resize.importers.foreign import require
from resize_tools import reporting
from resize_tools.command_line import Parser, positive

_SUITES = """kernels forms chains blocks upsamplers networks samplers models published calls backend
    tooling cuda"""


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="resize-bench", description="Times the lowerings beside their peers.")
    add = parser.add_argument
    add("suite", nargs="?", default="kernels", choices=_SUITES.split())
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
    from resize_tools.bench import report
    from resize_tools.bench.measuring import Settings
    from resize_tools.bench.suites import (
        backend,
        calls,
        chains,
        cuda,
        forms,
        kernels,
        models,
        published,
        tooling,
    )
    from resize_tools.bench.workloads import decoders, graphs, samplers, zoo
    from resize_tools.bench.workloads.resizes import DEFAULT_WORKLOADS, load_workloads

    warnings.simplefilter("ignore", FutureWarning)
    logging.disable(logging.WARNING)
    torch.set_num_threads(arguments.threads)
    cv2.setNumThreads(arguments.threads)
    settings, suite = Settings(arguments.threads, arguments.cpu, arguments.rounds), arguments.suite
    if suite == "tooling":
        print(tooling.report(settings))
        return True
    tables: dict[str, tuple[Callable[[Settings, list[str]], str], Iterable[str]]] = {
        "models": (models.report, models.NETWORKS),
        "published": (published.report, zoo.MODELS),
        "calls": (calls.report, calls.CALLS),
        "backend": (backend.report, backend.NETWORKS),
    }
    if suite in tables:
        make, listed = tables[suite]
        print(make(settings, _chosen(dict.fromkeys(listed, suite), arguments.only)))
        return True
    groups = {
        "chains": graphs.CHAINS,
        "blocks": graphs.BLOCKS,
        "upsamplers": decoders.UPSAMPLERS,
        "networks": decoders.NETWORKS,
        "samplers": samplers.SAMPLERS,
    }
    if cases := groups.get(suite):
        names, contenders = (
            _chosen(dict.fromkeys(cases, suite), arguments.only),
            (*chains.OURS, *chains.PEERS, *chains.BESIDE.get(suite, ())),
        )
        results = (chains.measure(name, suite, cases[name], settings) for name in names)
    else:
        workloads = load_workloads(arguments.workloads or DEFAULT_WORKLOADS)
        names = _chosen({work.id: work.group for work in workloads}, arguments.only)
        workloads = [work for work in workloads if work.id in names]
        if suite == "forms":
            print(forms.report(workloads, settings))
            return True
        if suite == "cuda":
            cuda.compile_into(arguments.folder, workloads)
            reporting.say(
                f"on a machine with a GPU, run: python {arguments.folder / 'cuda_timing.py'}"
            )
            return True
        results = (kernels.measure(work, settings) for work in workloads)
        contenders = (*kernels.OURS, *kernels.PEERS)
    rows = []
    for row in results:
        rows.append(row)
        reporting.say(f"{row.name}: {row.speedup:.1f}×, {row.form}")
    print(report.report(rows, contenders))
    if arguments.chart:
        title = f"mlir-resize on {arguments.threads} thread{'s' * (arguments.threads > 1)}"
        report.draw_chart(rows, title, arguments.chart)
    return True


def _chosen(groups: dict[str, str], only: list[str]) -> list[str]:
    """`groups` has the group of each name."""
    for name in set(only) - {*groups, *groups.values()}:
        raise ResizeError(f"there is no workload or group {name!r}")
    return [name for name, group in groups.items() if not only or {name, group} & set(only)]
