"""One graph as each framework takes it, and the judge of their results."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import onnx
import torch
from torch_mlir import fx, ir

from mlir_resize import import_onnx, import_torch
from mlir_resize.importers.foreign import failing_as
from resize_core.tables import Array
from resize_tools.bench.peers import runtimes
from resize_tools.bench.peers.exporters import export_onnx
from resize_tools.bench.peers.runtimes import Contender, Makers, Unsupported
from resize_tools.bench.workloads.graphs import Graph
from resize_tools.bench.workloads.resizes import allocate
from resize_tools.tolerance import allowed_model_error, mismatch

# Of labels, masks and levels: on noise, about a tenth of this lie within rounding of a tie.
_SHARE_OF_TIES = 1e-3


def problem_with(got: Array, expected: Array, inputs: list[Array]) -> str | None:
    if expected.dtype.kind == "f" or got.shape != expected.shape:
        return mismatch(got, expected, allowed_model_error(inputs, expected.astype(np.float32)))
    share = (got != expected).mean()
    return f"{share:.2%} of its values differ" if share > _SHARE_OF_TIES else None


class Subject:
    def __init__(self, graph: Graph) -> None:
        torch.compiler.reset()
        self._module, self.inputs = graph.module(), tuple(graph.inputs())
        self.arrays = [x.numpy() for x in self.inputs]
        self._onnx = graph.function if isinstance(graph.function, onnx.ModelProto) else None
        self.as_onnx = cache(self._as_onnx)
        first = runtimes.whole_call(self._onnx, self.arrays, 0) if self._onnx else self.in_pytorch()
        self.expected = first.result()
        self.problem = partial(problem_with, expected=self.expected, inputs=self.arrays)

    @property
    def module(self) -> Any:
        if self._onnx:
            raise Unsupported("no such op")
        return self._module

    def imported(self, dynamic_shapes: Any = None) -> ir.Module:
        return import_torch(self.module, *self.inputs, dynamic_shapes=dynamic_shapes)

    def stock(self) -> ir.Module:
        if self._onnx:
            return import_onnx(self._onnx)
        with failing_as("torch-mlir cannot import it"):
            return fx.export_and_import(self.module, *self.inputs)

    def _as_onnx(self, dynamo: bool = True, opset: int = 21) -> onnx.ModelProto:
        try:
            return self._onnx or export_onnx(self.module, self.inputs, dynamo, opset)
        except torch.onnx.errors.UnsupportedOperatorError:
            raise Unsupported("no such op") from None

    def peers(self, threads: int) -> Makers:
        y = allocate(self.expected.shape, self.expected.dtype)
        return {
            "onnxruntime": lambda: runtimes.onnxruntime(self.as_onnx(), self.arrays, y, threads),
            "OpenVINO": lambda: runtimes.openvino(self.as_onnx(), self.arrays, threads),
        }

    def in_pytorch(self, compiler: Callable[[Any], Any] = lambda module: module) -> Contender:
        module, inputs = compiler(self.module), self.inputs

        def run() -> Any:
            # The others give a dense result too.
            with torch.no_grad():
                return module(*inputs).contiguous()

        return Contender(run, lambda: run().numpy())
