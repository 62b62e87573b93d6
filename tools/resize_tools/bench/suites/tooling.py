"""What the lowering itself costs: start-up, large weights, many resizes and long rows."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mlir_resize import import_onnx, lower
from mlir_resize.compiler.platforms import bytecode
from mlir_resize.passes.registry import PIPELINES
from resize_tools.bench.measuring import Settings, build
from resize_tools.bench.peers import frameworks
from resize_tools.bench.report import table
from resize_tools.bench.workloads.resizes import Workload
from resize_tools.timing import clocked, median_seconds

# A child's peak memory counts its parent's at the fork, unless it reads its own high-water mark.
_RESIZE_OPT = """
import sys
from resize_tools.launch import opt
status = opt()
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
sys.exit(status)
"""
_LONG_ROWS = [
    Workload("7680-wide image", [1, 3, 108, 1921], [432, 7680], "bicubic"),
    Workload("million-sample signal", [1, 2, 441_001], [1_000_000], "linear"),
]


def report(settings: Settings) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = [*_files(Path(folder), settings), *_many_resizes(), *_long_rows(settings)]
    print(table(["Measure", "Result"], rows))


def _chain(resizes: int, channels: int = 4) -> onnx.ModelProto:
    """A 1×1 convolution, and then resizes that each have a size of their own."""
    weights = np.random.default_rng(0).random((channels, channels, 1, 1), np.float32)
    constants = [numpy_helper.from_array(weights, "w")]
    nodes = [helper.make_node("Conv", ["x", "w"], ["v0"])]
    for n in range(resizes):
        sizes = np.array([1, channels, 20 + n % 10 + n // 100 % 10, 32 + n // 10 % 10])
        constants.append(numpy_helper.from_array(sizes, f"s{n}"))
        nodes.append(
            helper.make_node("Resize", [f"v{n}", "", "", f"s{n}"], [f"v{n + 1}"], mode="linear")
        )
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, channels, 8, 8])
    y = helper.make_tensor_value_info(f"v{resizes}", onnx.TensorProto.FLOAT, [None] * 4)
    graph = helper.make_graph(nodes, "main", [x], [y], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)])


def _resize_opt(path: Path, rounds: int, *flags: str) -> tuple[float, float]:
    """The least seconds, and megabytes at the peak."""
    command = [sys.executable, "-c", _RESIZE_OPT, str(path), "-o", f"{path}.out", *flags]
    runs = (clocked(partial(subprocess.check_output, command)) for _ in range(rounds))
    output, seconds = min(runs, key=lambda run: run[1])
    return seconds, int(output) * 1024 / 1e6


def _files(folder: Path, settings: Settings) -> Iterator[list[str]]:
    small, large = folder / "small.mlir", folder / "large.mlirbc"
    small.write_text(str(import_onnx(_chain(1))))
    large.write_bytes(bytecode(import_onnx(_chain(2, channels=5000))))
    copy_seconds, copy_megabytes = _resize_opt(large, settings.rounds, "--emit-bytecode")
    for target in PIPELINES:
        pipeline = f"--resize-to-{target}-pipeline"
        seconds, _ = _resize_opt(small, settings.rounds, pipeline)
        yield [f"`resize-opt` on a small file, {target}", f"{seconds:.2f} s"]
        seconds, megabytes = _resize_opt(large, settings.rounds, pipeline, "--emit-bytecode")
        yield [
            f"100 MB of weights, {target}, beyond reading and writing them",
            f"{seconds - copy_seconds:+.2f} s, {megabytes - copy_megabytes:+.0f} MB",
        ]


def _many_resizes() -> Iterator[list[str]]:
    for target in PIPELINES:
        modules = (import_onnx(_chain(count)) for count in (100, 1000))
        few, many = (clocked(partial(lower, each, target))[1] for each in modules)
        yield [f"Lowering 1,000 resizes against 100, {target}", f"{many / few:.1f}× ({many:.1f} s)"]


def _long_rows(settings: Settings) -> Iterator[list[str]]:
    for work in _LONG_ROWS:
        # The first resized axis grows, so that both sizes take the same kernel form.
        axis = work.axes.start
        shape = [n * 10 if d == axis else n for d, n in enumerate(work.shape)]
        larger = replace(work, id="larger", shape=shape, size=[work.size[0] * 10, *work.size[1:]])
        calls = {}
        for each in (work, larger):
            x = each.make_input()
            model, seconds = build(frameworks.mlir_module(each, x), "iree-cpu", settings)
            calls[each.id] = model.bind(x).run
            if each is work:
                yield [f"`iree-compile` on a {work.id}", f"{seconds:.1f} s"]
        before, after = median_seconds(calls, settings.rounds).values()
        yield [f"Run time at ten times that {work.id.split()[-1]}", f"{after / before:.1f}×"]
