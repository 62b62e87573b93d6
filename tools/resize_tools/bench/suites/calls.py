"""Whole calls, as a user times them, beside the bound kernel, eager PyTorch and Inductor."""

from functools import partial
from statistics import geometric_mean
from typing import Any

import torch
from torch import nn

from resize_tools.bench.measuring import Settings, Timing, bound, build, timed
from resize_tools.bench.peers.graphs import Subject
from resize_tools.bench.peers.runtimes import Contender, Makers
from resize_tools.bench.report import table
from resize_tools.bench.workloads.graphs import Graph, by, to
from resize_tools.tolerance import mismatch

_CALLS = {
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


def report(settings: Settings) -> None:
    timings = {name: _measure(name, graph, settings) for name, graph in settings.chosen(_CALLS)}
    rows = [[name, *each.cells(_TIMED)] for name, each in timings.items()]
    ratios = ([each.gain(["kernel"], [name]) for each in timings.values()] for name in _OURS[1:])
    means = [f"{geometric_mean(each):.2f}×" for each in ratios]
    print(table(["Workload", *_TIMED], [*rows, ["Over the kernel", "", *means, "", ""]]))


def through_backend(module: Any, settings: Settings) -> Any:
    return torch.compile(module, backend="mlir_resize", options={"cpu": settings.cpu})


def _measure(name: str, graph: Graph, settings: Settings) -> Timing:
    subject = Subject(graph)
    # A copy that NumPy allocates is not aligned as IREE needs, as a user's own array is not.
    arrays, expected = [x.copy() for x in subject.arrays], subject.expected
    model, _ = build(subject.imported(), "iree-cpu", settings)
    makers: Makers = {
        "kernel": partial(bound, model, *arrays),
        "call, tensor": lambda: Contender(*[partial(model, *subject.inputs)] * 2),
        "call, NumPy": lambda: Contender(*[partial(model, *arrays)] * 2),
        "torch.compile": partial(subject.in_pytorch, partial(through_backend, settings=settings)),
        "eager": subject.in_pytorch,
        "Inductor": partial(subject.in_pytorch, torch.compile),
    }
    # PyTorch rounds 8-bit results between its two passes, which may move one by a level.
    problem = (lambda got: mismatch(got, expected, 1)) if graph.takes_bytes else subject.problem
    return timed(name, makers, _OURS, problem, settings)
