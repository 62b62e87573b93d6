"""Measures graphs: ours from each exporter, beside five runtimes and the memory floor."""

from collections.abc import Callable
from functools import partial

import torch
from torch_mlir import ir

from mlir_resize import ResizeError, import_onnx
from resize_tools.bench.measuring import Settings, bound, build, timed
from resize_tools.bench.peers.graphs import Subject
from resize_tools.bench.peers.runtimes import Contender, Makers
from resize_tools.bench.report import Row, beside_peers
from resize_tools.bench.workloads import decoders, graphs, samplers
from resize_tools.tolerance import mismatch

_OURS = ("export", "ONNX, dynamo", "ONNX, legacy")
_PEERS = ("stock IREE", "onnxruntime", "OpenVINO", "PyTorch", "torch.compile")
_BESIDE = {"networks": ("dynamic",), "samplers": ("OpenCV",)}
"""The contenders of each group that are timed too, and count for neither side."""
_GROUPS = {"chains": graphs.CHAINS, "blocks": graphs.BLOCKS, "samplers": samplers.SAMPLERS}
_GROUPS |= {"upsamplers": decoders.UPSAMPLERS, "networks": decoders.NETWORKS}


def report(settings: Settings) -> None:
    rows = (_row(*each, settings) for each in settings.chosen(_GROUPS[settings.suite]))
    beside_peers(rows, (*_OURS, *_PEERS, *_BESIDE.get(settings.suite, ())), settings)


def _row(name: str, graph: graphs.Graph, settings: Settings) -> Row:
    subject, group, models, seconds = Subject(graph), settings.suite, {}, {}
    arrays, expected = subject.arrays, subject.expected
    axes = tuple(dict.fromkeys(range(2, x.ndim), torch.export.Dim.AUTO) for x in arrays)
    # AffineGrid came with opset 20.
    opset = 20 if group == "samplers" else 17
    modules: dict[str, Callable[[], ir.Module]] = {
        "export": subject.imported,
        "ONNX, dynamo": lambda: import_onnx(subject.as_onnx()),
        "ONNX, legacy": lambda: import_onnx(subject.as_onnx(False, opset)),
        "stock IREE": subject.stock,
        **({"dynamic": lambda: subject.imported((axes,))} if group == "networks" else {}),
    }

    def through_iree(key: str) -> Contender:
        target = None if key in _PEERS else "iree-cpu"
        models[key], seconds[key] = build(modules[key](), target, settings)
        return bound(models[key], *arrays)

    makers: Makers = {key: partial(through_iree, key) for key in modules}
    makers |= subject.peers(settings.threads)
    makers["PyTorch"] = subject.in_pytorch
    makers["torch.compile"] = partial(subject.in_pytorch, partial(torch.compile, dynamic=False))
    beside = {"OpenCV": graph.in_opencv(*arrays)} if graph.in_opencv else {}
    # OpenCV's weights may have as few as 5 bits.
    if beside and (problem := mismatch(beside["OpenCV"](), expected, abs(expected).max() / 16)):
        raise ResizeError(f"{name}: OpenCV is wrong: {problem}")
    timing = timed(name, makers, _OURS, subject.problem, settings, beside, [*arrays, expected])
    timing.untimed.setdefault("OpenCV", "no such op")
    slowest = f"{max(seconds.get(key, 0) for key in _OURS):.1f}"
    slowest += f" (stock {seconds['stock IREE']:.1f})" if "stock IREE" in seconds else ""
    form = next(iter(models.values())).outcomes[-1].form or ""
    return Row(name, group, form, slowest, timing, _OURS, _PEERS)
