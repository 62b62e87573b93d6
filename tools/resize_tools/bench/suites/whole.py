"""Whole models from their ONNX files, as whole calls beside two other runtimes."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

import numpy as np
import onnx
import torch

from mlir_resize import compile_module, import_onnx
from resize_core.tables import Array
from resize_tools import reporting
from resize_tools.bench.measuring import Settings, timed
from resize_tools.bench.peers import runtimes
from resize_tools.bench.peers.runtimes import Contender, Makers
from resize_tools.bench.report import table
from resize_tools.bench.workloads.whole import GROUPS, Whole
from resize_tools.timing import clocked
from resize_tools.tolerance import magnitude_of, mismatch

_OURS, _OUR_FLOATS, _PEERS = "mlir-resize", "ours in f32", ("onnxruntime", "OpenVINO")
_TOLERANCE = 2e-3
"""This is a share of the largest magnitude of an output."""
_MOST_ERROR = 1.15
"""In int8, this is the mean error against the float model, as a multiple of onnxruntime's."""


def report(settings: Settings) -> None:
    rows, gains = [], []
    timed_ones = [_OURS, *_PEERS, *[_OUR_FLOATS] * (settings.suite in ("int8", "classifiers"))]
    for name, make in settings.chosen(GROUPS[settings.suite]):
        whole, seconds = make(), list[float]()
        inputs, threads = [whole.x], settings.threads
        makers: Makers = {
            _OURS: partial(_ours, whole.model, whole.x, settings, seconds.append),
            "onnxruntime": partial(runtimes.whole_call, whole.model, inputs, threads),
            "OpenVINO": partial(runtimes.openvino, whole.model, inputs, threads),
        }
        beside = {}
        if whole.in_floats:
            beside[_OUR_FLOATS] = _ours(whole.in_floats, whole.x, settings, seconds.append).run
            # The peers' integer kernels may saturate, which is their users' lot too.
            beside |= {each: makers.pop(each)().run for each in _PEERS}
        timing = timed(name, makers, [_OURS], _judge(whole), settings, beside)
        gains.append(timing.gain([_OURS], _PEERS))
        compiling = " / ".join(f"{each:.0f}" for each in seconds[::-1])
        rows.append([name, *timing.cells(timed_ones), f"{gains[-1]:.2f}×", compiling])
        reporting.say(" ".join(rows[-1]))
    rows.append(["Mean", *[""] * len(timed_ones), f"{geometric_mean(gains):.2f}×", ""])
    print(table(["Model", *timed_ones, "Over the best peer", "Compile (s)"], rows))


def _ours(
    model: onnx.ModelProto, array: Array, settings: Settings, tell: Callable[[float], None]
) -> Contender:
    x, build = (
        torch.tensor(array),
        partial(compile_module, cpu=settings.cpu, threads=settings.threads),
    )
    compiled, seconds = clocked(lambda: build(import_onnx(model), cache=False))
    tell(seconds)

    def first_result() -> Array:
        results = compiled(x)
        first: Array = results[0] if isinstance(results, tuple) else results
        return first

    return Contender(partial(compiled, x), first_result)


def _judge(whole: Whole) -> Callable[[Array], str | None]:
    expected = runtimes.whole_call(
        whole.model, [whole.x], 1, optimises=not whole.in_floats
    ).result()
    if whole.in_floats is None:
        return lambda got: mismatch(got, expected, _TOLERANCE * magnitude_of(expected))
    exact = runtimes.whole_call(whole.in_floats, [whole.x], 1).result()

    def problem(got: Array) -> str | None:
        ratio = np.abs(got - exact).mean() / np.abs(expected - exact).mean()
        reporting.say(f"the mean error is {ratio:.2f}× onnxruntime's")
        return None if ratio <= _MOST_ERROR else f"its mean error is {ratio:.2f}× onnxruntime's"

    return problem
