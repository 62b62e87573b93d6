"""What every suite shares: its settings, a build, the timing, and the memory floor."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch_mlir import ir

from mlir_resize import CompiledModel, ResizeError
from mlir_resize.api import Build
from mlir_resize.compiler import cache
from mlir_resize.compiler.platforms import Platform
from resize_core.tables import Array
from resize_tools.bench.peers.runtimes import Contender, Makers, Unsupported
from resize_tools.bench.workloads.resizes import (
    DEFAULT_WORKLOADS,
    Workload,
    allocate,
    load_workloads,
)
from resize_tools.timing import clocked, median_seconds

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    """The command's options."""

    suite: str
    only: list[str]
    workloads: Path | None
    threads: int
    cpu: str
    rounds: int
    chart: str | None
    folder: Path

    def chosen(self, cases: Mapping[str, T]) -> list[tuple[str, T]]:
        """The cases that `only` names, by themselves or by their group."""
        groups = {name: getattr(case, "group", self.suite) for name, case in cases.items()}
        for name in (only := set(self.only)) - {*groups, *groups.values()}:
            raise ResizeError(f"there is no workload or group {name!r}")
        return [(n, case) for n, case in cases.items() if not only or {n, groups[n]} & only]

    def resizes(self) -> list[Workload]:
        listed = load_workloads(self.workloads or DEFAULT_WORKLOADS)
        names = dict(self.chosen({work.id: work for work in listed}))
        return [work for work in listed if work.id in names]


@dataclass(frozen=True)
class Timing:
    seconds: dict[str, float]
    untimed: dict[str, str]
    """Why a contender has no time. It "differs" if its result was not the framework's."""

    def cells(self, names: Sequence[str]) -> list[str]:
        return [
            f"{self.seconds[n] * 1e3:.2f}" if n in self.seconds else f"– {self.untimed[n]}"
            for n in names
        ]

    def gain(self, ours: Sequence[str], others: Sequence[str]) -> float:
        """The time of the fastest of `others` over that of the slowest of `ours`."""
        own, theirs = ([s for n, s in self.seconds.items() if n in side] for side in (ours, others))
        return min(theirs) / max(own)


def build(
    module: ir.Module, target: str | None, settings: Settings, **options: Any
) -> tuple[CompiledModel, float]:
    """The model, and its seconds in iree-compile. With no target, IREE does its own lowering."""
    lowered = Build(module, target, Platform.cpu(settings.cpu), **options)
    with cache.switched(False):
        return clocked(partial(lowered.compile, threads=settings.threads))


def bound(model: CompiledModel, *inputs: Array) -> Contender:
    call = model.bind(*inputs)
    return Contender(call.run, call.results)


def timed(
    subject: str,
    makers: Makers,
    ours: Sequence[str],
    problem_with: Callable[[Array], str | None],
    settings: Settings,
    unchecked: Mapping[str, Callable[[], object]] = {},
    moved: Sequence[Array] = (),
) -> Timing:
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
    return Timing(seconds, untimed)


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
