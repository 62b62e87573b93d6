"""Published models with their own dynamic shapes, as whole calls beside two other runtimes."""

from collections.abc import Callable, Iterable
from functools import partial
from statistics import geometric_mean

import torch

from mlir_resize import compile_module, import_onnx
from resize_core.tables import Array
from resize_tools.bench.measuring import Settings, timed
from resize_tools.bench.peers import runtimes
from resize_tools.bench.peers.runtimes import Contender
from resize_tools.bench.report import table, times
from resize_tools.bench.workloads.zoo import MODELS
from resize_tools.tolerance import mismatch

_OURS, _PEERS = "mlir-resize", ("onnxruntime", "OpenVINO")
# Of the largest magnitude of an output.
_TOLERANCE = 2e-3


def report(settings: Settings, names: Iterable[str]) -> str:
    rows, gains = [], []
    for name in names:
        seconds, untimed = _measure(name, settings)
        gains.append(min(seconds[each] for each in _PEERS if each in seconds) / seconds[_OURS])
        rows.append([name, *times((_OURS, *_PEERS), seconds, untimed), f"{gains[-1]:.2f}×"])
    rows.append(["Mean", "", "", "", f"{geometric_mean(gains):.2f}×"])
    return table(["Model", _OURS, *_PEERS, "Over the best peer"], rows)


def _measure(name: str, settings: Settings) -> tuple[dict[str, float], dict[str, str]]:
    model, x = MODELS[name].load(), torch.tensor(MODELS[name].page())
    inputs, threads = [x.numpy()], settings.threads
    expected = runtimes.result_of(model, inputs)
    compiled = compile_module(import_onnx(model), cpu=settings.cpu, threads=threads)

    def first_result() -> Array:
        results = compiled(x)
        first: Array = results[0] if isinstance(results, tuple) else results
        return first

    makers: dict[str, Callable[[], Contender]] = {
        _OURS: lambda: Contender(partial(compiled, x), first_result),
        "onnxruntime": partial(runtimes.whole_call, model, inputs, threads),
        "OpenVINO": partial(runtimes.openvino, model, inputs, threads),
    }
    allowed = _TOLERANCE * float(abs(expected).max())
    return timed(name, makers, [_OURS], lambda got: mismatch(got, expected, allowed), settings)
