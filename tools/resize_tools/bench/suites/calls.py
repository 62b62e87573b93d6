"""Whole calls, as a user times them, beside the bound kernel, eager PyTorch and Inductor."""

from collections.abc import Callable, Iterable
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch
from torch import nn

from mlir_resize import import_torch
from resize_tools.bench.measuring import Settings, bound, build, timed
from resize_tools.bench.peers.runtimes import Contender
from resize_tools.bench.report import table, times
from resize_tools.bench.suites.chains import in_pytorch, problem_with
from resize_tools.bench.workloads.graphs import Graph, by, to
from resize_tools.tolerance import mismatch

CALLS = {
    "enlargement": Graph(lambda x: by(x, 2), ((1, 256, 64, 64),)),
    "shrink-1080p": Graph(lambda x: to(x, 384, 640), ((1, 3, 1080, 1920),)),
    "frames-uint8": Graph(
        lambda x: to(x.permute(0, 3, 1, 2), 384, 640).permute(0, 2, 3, 1),
        ((1, 1080, 1920, 3),),
        takes_bytes=True,
    ),
    "resize-then-3x3": Graph(
        lambda layer, x: layer(by(x, 2)),
        ((1, 128, 40, 40),),
        lambda: [nn.Conv2d(128, 64, 3, padding=1)],
    ),
}
_OURS = ("kernel", "call, tensor", "call, NumPy", "torch.compile")
_TIMED = (*_OURS, "eager", "Inductor")


def report(settings: Settings, names: Iterable[str]) -> str:
    rows, ratios = [], []
    for name in names:
        seconds, untimed = _measure(name, CALLS[name], settings)
        ratios.append([seconds[each] / seconds["kernel"] for each in _OURS[1:]])
        rows.append([name, *times(_TIMED, seconds, untimed)])
    means = [f"{geometric_mean(each):.2f}×" for each in zip(*ratios, strict=True)]
    return table(["Workload", *_TIMED], [*rows, ["Over the kernel", "", *means, "", ""]])


def through_backend(module: Any, settings: Settings, **options: Any) -> Any:
    return torch.compile(module, backend="mlir_resize", options={"cpu": settings.cpu}, **options)


def _measure(
    name: str, graph: Graph, settings: Settings
) -> tuple[dict[str, float], dict[str, str]]:
    module, inputs = graph.module(), tuple(graph.inputs())
    # A copy that NumPy allocates is not aligned as IREE needs, as a user's own array is not.
    arrays = [x.numpy().copy() for x in inputs]
    expected = in_pytorch(module, inputs).result()
    model, _ = build(import_torch(module, *inputs), "iree-cpu", settings)
    makers: dict[str, Callable[[], Contender]] = {
        "kernel": partial(bound, model, *arrays),
        "call, tensor": lambda: Contender(*[partial(model, *inputs)] * 2),
        "call, NumPy": lambda: Contender(*[partial(model, *arrays)] * 2),
        "torch.compile": lambda: in_pytorch(through_backend(module, settings), inputs),
        "eager": partial(in_pytorch, module, inputs),
        "Inductor": lambda: in_pytorch(torch.compile(module), inputs),
    }

    def problem(got: Any) -> str | None:
        # PyTorch rounds 8-bit results between its two passes, which may move one by a level.
        if expected.dtype == np.uint8:
            return mismatch(got, expected, 1)
        return problem_with(got, expected, arrays)

    torch.compiler.reset()
    return timed(name, makers, _OURS, problem, settings)
