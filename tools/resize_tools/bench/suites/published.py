"""Published models with their own dynamic shapes, as whole calls beside two other runtimes."""

from functools import partial
from statistics import geometric_mean

import torch

from mlir_resize import compile_module, import_onnx
from resize_core.tables import Array
from resize_tools.bench.measuring import Settings, Timing, timed
from resize_tools.bench.peers import runtimes
from resize_tools.bench.peers.runtimes import Contender, Makers
from resize_tools.bench.report import table
from resize_tools.bench.workloads.zoo import MODELS, Published
from resize_tools.tolerance import mismatch

_OURS, _PEERS = "mlir-resize", ("onnxruntime", "OpenVINO")
# Of the largest magnitude of an output.
_TOLERANCE = 2e-3


def report(settings: Settings) -> None:
    rows, gains = [], []
    for name, published in settings.chosen(MODELS):
        timing = _measure(name, published, settings)
        gains.append(timing.gain([_OURS], _PEERS))
        rows.append([name, *timing.cells((_OURS, *_PEERS)), f"{gains[-1]:.2f}×"])
    rows.append(["Mean", "", "", "", f"{geometric_mean(gains):.2f}×"])
    print(table(["Model", _OURS, *_PEERS, "Over the best peer"], rows))


def _measure(name: str, published: Published, settings: Settings) -> Timing:
    model, x = published.load(), torch.tensor(published.page())
    inputs, threads = [x.numpy()], settings.threads
    expected = runtimes.whole_call(model, inputs, threads).result()
    compiled = compile_module(import_onnx(model), cpu=settings.cpu, threads=threads)

    def first_result() -> Array:
        results = compiled(x)
        first: Array = results[0] if isinstance(results, tuple) else results
        return first

    makers: Makers = {
        _OURS: lambda: Contender(partial(compiled, x), first_result),
        "onnxruntime": partial(runtimes.whole_call, model, inputs, threads),
        "OpenVINO": partial(runtimes.openvino, model, inputs, threads),
    }
    allowed = _TOLERANCE * float(abs(expected).max())
    return timed(name, makers, [_OURS], lambda got: mismatch(got, expected, allowed), settings)
