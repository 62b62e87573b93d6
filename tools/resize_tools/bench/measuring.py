"""What every suite shares: its settings, a row of results, a build, and the memory floor."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch_mlir import ir

from mlir_resize import CompiledModel, ResizeError
from mlir_resize.api import Build
from mlir_resize.compiler import cache
from mlir_resize.compiler.platforms import Platform
from resize_core.tables import Array
from resize_tools.bench.peers.runtimes import Contender, Unsupported
from resize_tools.bench.workloads.resizes import allocate
from resize_tools.timing import median_seconds


@dataclass(frozen=True)
class Settings:
    threads: int
    cpu: str
    rounds: int


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    form: str
    compile_seconds: float
    seconds: dict[str, float]
    """The time of each contender, and that of the `floor`."""
    untimed: dict[str, str]
    """Why a contender has no time. It "differs" if its result was not the framework's."""
    ours: Sequence[str]
    """The slowest of these counts."""
    peers: Sequence[str]
    stock_compile_seconds: float | None = None

    @property
    def our_seconds(self) -> float:
        return max(self.seconds[name] for name in self.ours if name in self.seconds)

    @property
    def speedup(self) -> float:
        return (
            min(self.seconds[name] for name in self.peers if name in self.seconds)
            / self.our_seconds
        )

    @property
    def over_floor(self) -> float:
        return self.our_seconds / self.seconds["floor"]


def build(
    module: ir.Module, target: str | None, settings: Settings, **options: Any
) -> tuple[CompiledModel, float]:
    """The model, and its seconds in iree-compile. With no target, IREE does its own lowering."""
    lowered = Build(module, target, Platform.cpu(settings.cpu), **options)
    start = time.perf_counter()
    with cache.switched(False):
        model = lowered.compile(threads=settings.threads)
    return model, time.perf_counter() - start


def bound(model: CompiledModel, *inputs: Array) -> Contender:
    call = model.bind(*inputs)
    return Contender(call.run, call.results)


def timed(
    subject: str,
    makers: Mapping[str, Callable[[], Contender]],
    ours: Sequence[str],
    problem_with: Callable[[Array], str | None],
    settings: Settings,
    unchecked: Mapping[str, Callable[[], object]] = {},
    moved: Sequence[Array] = (),
) -> tuple[dict[str, float], dict[str, str]]:
    """The seconds of the contenders that are right, and why the others have none. Ours must be.

    `moved` holds the inputs and then the output. With it, the memory floor is timed too.
    """
    calls, untimed = {}, {}
    for name, make in makers.items():
        try:
            contender = make()
            problem = problem_with(contender.result())
        except Unsupported as error:
            untimed[name] = str(error)
        except ResizeError:
            if name in ours:
                raise
            untimed[name] = "fails"
        else:
            if problem and name in ours:
                raise ResizeError(f"{subject}: {name} is wrong: {problem}")
            if problem:
                untimed[name] = "differs"
            else:
                calls[name] = contender.run
    floors = _floors(moved[:-1], moved[-1]) if moved else {}
    seconds = median_seconds({**calls, **unchecked, **floors}, settings.rounds)
    if floors:
        seconds["floor"] = min([seconds.pop(name) for name in floors])
    return seconds, untimed


def _floors(inputs: Sequence[Array], y: Array) -> dict[str, Callable[[], object]]:
    """Reads each input once and writes the output once, in each library's fastest way."""
    arrays = [a.reshape(-1).view(np.uint8) for a in (*inputs, allocate(y.shape, y.dtype))]
    words = [torch.from_numpy(a[: len(a) // 4 * 4].view(np.int32)) for a in arrays]

    def through(buffers: Sequence[Any], fill: Callable[[], object]) -> Callable[[], object]:
        return lambda: ([each.max() for each in buffers[:-1]], fill())

    return {
        "numpy": through(arrays, lambda: arrays[-1].fill(0)),
        "torch": through(words, lambda: words[-1].fill_(1)),
    }
