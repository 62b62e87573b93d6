"""Measures one graph: ours from each exporter, beside five runtimes and the memory floor."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import onnx
import torch
from torch_mlir import fx

from mlir_resize import ResizeError, import_onnx, import_torch
from mlir_resize.importers.foreign import failing_as
from resize_core.tables import Array
from resize_tools.bench.measuring import Row, Settings, bound, build, timed
from resize_tools.bench.peers import runtimes
from resize_tools.bench.peers.exporters import export_onnx
from resize_tools.bench.peers.runtimes import Contender, Unsupported
from resize_tools.bench.workloads.graphs import Graph
from resize_tools.bench.workloads.resizes import allocate
from resize_tools.tolerance import allowed_model_error, mismatch

OURS = ("export", "ONNX, dynamo", "ONNX, legacy")
PEERS = ("stock IREE", "onnxruntime", "OpenVINO", "PyTorch", "torch.compile")
BESIDE = {"networks": ("dynamic",), "samplers": ("OpenCV",)}
"""The contenders of each group that are timed too, and count for neither side."""

# Of labels, masks and levels: on noise, about a tenth of this lie within rounding of a tie.
_SHARE_OF_TIES = 1e-3


def problem_with(got: Array, expected: Array, inputs: list[Array]) -> str | None:
    if expected.dtype.kind == "f" or got.shape != expected.shape:
        return mismatch(got, expected, allowed_model_error(inputs, expected.astype(np.float32)))
    share = (got != expected).mean()
    return f"{share:.2%} of its values differ" if share > _SHARE_OF_TIES else None


def measure(name: str, group: str, graph: Graph, settings: Settings) -> Row:
    module, inputs = graph.module(), tuple(graph.inputs())
    arrays = [x.numpy() for x in inputs]
    is_onnx = isinstance(graph.function, onnx.ModelProto)
    if is_onnx:
        expected = runtimes.result_of(graph.function, arrays)
    else:
        expected = in_pytorch(module, inputs).result()
    built, stock_seconds = [], []

    @cache
    def as_onnx(dynamo: bool) -> Any:
        if is_onnx:
            return graph.function
        try:
            # AffineGrid came with opset 20.
            opset = 21 if dynamo else 20 if group == "samplers" else 17
            return export_onnx(module, inputs, dynamo, opset)
        except torch.onnx.errors.UnsupportedOperatorError:
            raise Unsupported("no such op") from None

    def ours(load: Callable[[], Any]) -> Contender:
        built.append(build(load(), "iree-cpu", settings))
        return bound(built[-1][0], *arrays)

    def theirs() -> Contender:
        load = partial(import_onnx, graph.function) if is_onnx else partial(stock, module, inputs)
        model, seconds = build(load(), None, settings)
        stock_seconds.append(seconds)
        return bound(model, *arrays)

    y, threads = allocate(expected.shape, expected.dtype), settings.threads
    makers: dict[str, Callable[[], Contender]] = {
        "export": partial(ours, lambda: import_torch(module, *inputs)),
        "ONNX, dynamo": partial(ours, lambda: import_onnx(as_onnx(True))),
        "ONNX, legacy": partial(ours, lambda: import_onnx(as_onnx(False))),
        "stock IREE": theirs,
        "onnxruntime": lambda: runtimes.onnxruntime(as_onnx(True), arrays, y, threads),
        "OpenVINO": lambda: runtimes.openvino(as_onnx(True), arrays, threads),
        "PyTorch": partial(in_pytorch, module, inputs),
        "torch.compile": lambda: in_pytorch(torch.compile(module, dynamic=False), inputs),
    }
    if is_onnx:
        makers |= dict.fromkeys(("export", "PyTorch", "torch.compile"), lacking)
    if group == "networks":
        shapes = tuple(dict.fromkeys(range(2, x.ndim), torch.export.Dim.AUTO) for x in inputs)
        load = partial(import_torch, module, *inputs, dynamic_shapes=(shapes,))
        makers["dynamic"] = lambda: bound(build(load(), "iree-cpu", settings)[0], *arrays)
    torch.compiler.reset()
    beside = {"OpenCV": graph.in_opencv(*arrays)} if graph.in_opencv else {}
    # OpenCV's weights may have as few as 5 bits.
    if beside and (problem := mismatch(beside["OpenCV"](), expected, np.abs(expected).max() / 16)):
        raise ResizeError(f"{name}: OpenCV is wrong: {problem}")
    judge = partial(problem_with, expected=expected, inputs=arrays)
    seconds, untimed = timed(name, makers, OURS, judge, settings, beside, [*arrays, expected])
    untimed |= {"OpenCV": "no such op"} if group == "samplers" and not beside else {}
    form, slowest = built[0][0].outcomes[-1].form or "", max(each for _, each in built)
    return Row(name, group, form, slowest, seconds, untimed, OURS, PEERS, *stock_seconds)


def lacking() -> Contender:
    raise Unsupported("no such op")


def stock(module: Any, inputs: tuple[Any, ...]) -> Any:
    with failing_as("torch-mlir cannot import it"):
        return fx.export_and_import(module, *inputs)


def in_pytorch(module: Any, inputs: tuple[Any, ...]) -> Contender:
    def run() -> Any:
        # The others give a dense result too.
        with torch.no_grad():
            return module(*inputs).contiguous()

    return Contender(run, lambda: run().numpy())
