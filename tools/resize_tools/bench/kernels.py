"""Measures one workload: our two CPU lowerings, the peers and the memory floor."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from torch_mlir import ir

from mlir_resize import CompiledModel, ResizeError
from mlir_resize.api import Build
from mlir_resize.runtime.compiler import Platform
from resize_core.tables import Array
from resize_tools.bench import frameworks
from resize_tools.bench.runtimes import Contender, Unsupported
from resize_tools.bench.workloads import Workload
from resize_tools.timing import median_seconds
from resize_tools.tolerance import allowed_error, mismatch

PEERS = ("stock IREE", "onnxruntime", "OpenVINO", "PyTorch", "OpenCV", "fast_image_resize")
OURS = ("iree-cpu", "linalg")


@dataclass(frozen=True)
class Settings:
    threads: int
    cpu: str
    rounds: int
    skip: Collection[str] = ()


@dataclass(frozen=True)
class Row:
    workload: Workload
    form: str
    compile_seconds: float
    seconds: dict[str, float]
    """By contender, and `floor`."""
    untimed: dict[str, str]
    """Why a peer has no time. It "differs" if its result was neither ONNX's nor PyTorch's."""

    @property
    def fastest_peer(self) -> float:
        return min(self.seconds[peer] for peer in PEERS if peer in self.seconds)

    @property
    def speedup(self) -> float:
        return self.fastest_peer / self.seconds["iree-cpu"]

    @property
    def over_floor(self) -> float:
        return self.seconds["iree-cpu"] / self.seconds["floor"]


def build(module: ir.Module, target: str | None, settings: Settings) -> tuple[CompiledModel, float]:
    """Also gives the seconds in iree-compile. With no target, IREE does its own lowering."""
    lowered, start = Build(module, target, Platform.cpu(settings.cpu)), time.perf_counter()
    model = lowered.compile("local-sync" if settings.threads == 1 else "local-task")
    return model, time.perf_counter() - start


def measure(work: Workload, settings: Settings) -> Row:
    x = work.make_input()
    tuned, compile_seconds = build(frameworks.mlir_module(work, x), "iree-cpu", settings)

    def through_iree(target: str | None) -> Contender:
        return _on(build(frameworks.mlir_module(work, x), target, settings)[0], x)

    makers: dict[str, Callable[[], Contender]] = {
        "iree-cpu": partial(_on, tuned, x),
        "linalg": partial(through_iree, "linalg"),
        "stock IREE": partial(through_iree, None),
        "onnxruntime": partial(frameworks.ort, work, x, settings.threads),
        "OpenVINO": partial(frameworks.openvino, work, x, settings.threads),
        "fast_image_resize": partial(frameworks.fast_image_resize, work, x, settings.threads),
        "PyTorch": partial(frameworks.pytorch, work, x),
        "OpenCV": partial(frameworks.opencv, work, x),
    }
    expected, pytorchs = frameworks.reference(work, x), frameworks.pytorch(work, x).result()
    copies = work.mode == "nearest" and not work.backward
    allowed = allowed_error("copy" if copies else work.mode, x, expected, work.backward)
    calls, untimed = {}, {}
    for name in [name for name in makers if name not in settings.skip]:
        try:
            contender = makers[name]()
            result = contender.result()
        except (Unsupported, ResizeError) as error:
            if name in OURS:
                raise
            untimed[name] = str(error) if isinstance(error, Unsupported) else "fails"
            continue
        problem = mismatch(result, expected, allowed)
        if problem and name in OURS:
            raise ResizeError(f"{work.id}: {name} is wrong: {problem}")
        if problem and mismatch(result, pytorchs, allowed):
            untimed[name] = "differs"
        else:
            calls[name] = contender.run

    floors = frameworks.floors([x], expected)
    seconds = median_seconds(calls | floors, settings.rounds)
    seconds["floor"] = min([seconds.pop(name) for name in floors])
    return Row(work, tuned.outcomes[0].form or "", compile_seconds, seconds, untimed)


def _on(model: CompiledModel, x: Array) -> Contender:
    call = model.bind(x)
    return Contender(call.run, call.results)
