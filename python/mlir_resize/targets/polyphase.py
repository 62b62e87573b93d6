"""Lays out `resize_core.periods`' runs as convolutions, for any dialect that has the few ops.

The tensor is seen as [outer, length, inner]. Each phase is convolved on its own, so no zero is
multiplied, and the results are interleaved by a concatenation and a reshape.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Protocol

from mlir_resize.builder.tensors import Tensor
from resize_core.periods import Run
from resize_core.quantities import certainly, equal, known
from resize_core.tables import Array

MAX_PERIOD = 64
"""Each phase costs a kernel, and TOSA's level 8k concatenates at most this many."""


class ConvolutionOps(Protocol):
    def sliced(self, x: Tensor, dimension: int, start: int, length: int) -> Tensor: ...

    def concatenated(self, parts: Sequence[Tensor], dimension: int) -> Tensor: ...

    def repeated(self, x: Tensor, times: int) -> Tensor:
        """[outer, 1, inner] to [outer, times, inner]."""

    def convolved(self, x: Tensor, kernels: Array, stride: int) -> Tensor:
        """[outer, length, inner] by [taps, phases] to [outer, repeats, phases, inner]."""

    def zeros(self, like: Tensor, repeats: int, phases: int) -> Tensor:
        """What `convolved` would give for kernels of no taps."""

    def interleaved(self, x: Tensor) -> Tensor:
        """[outer, repeats, phases, inner] to [outer, repeats · phases, inner]."""


def apply_runs(ops: ConvolutionOps, x: Tensor, runs: Sequence[Run]) -> Tensor:
    return ops.concatenated([_apply_run(ops, x, run) for run in runs], 1)


def with_edges(ops: ConvolutionOps, x: Tensor, start: int, stop: int) -> Tensor:
    """The inputs from `start` to `stop`, with the edge in the place of those that do not exist."""
    length = known(x.shape[1])
    before, after = min(stop, 0) - start, stop - max(start, length)
    inside = min(stop, length) - max(start, 0)
    parts = [ops.repeated(ops.sliced(x, 1, 0, 1), before)] if before > 0 else []
    parts += [ops.sliced(x, 1, max(start, 0), inside)] if inside > 0 else []
    parts += [ops.repeated(ops.sliced(x, 1, length - 1, 1), after)] if after > 0 else []
    return ops.concatenated(parts, 1)


def _apply_run(ops: ConvolutionOps, x: Tensor, run: Run) -> Tensor:
    phases = run.phases
    # An input of one pixel has a stride of 0. Its replicas serve as well.
    stride = max(run.stride, 1) if run.repeats > 1 else 1
    span = (run.repeats - 1) * stride
    start = int(phases.first.min())
    padded = with_edges(ops, x, start, int(phases.last.max()) + span + 1)

    # Phases with one window share a convolution, unless that would take a transpose to undo.
    shares = certainly(equal(x.shape[2], 1))
    parts = []
    for (first, taps, _), members in groupby(
        range(run.period), lambda p: (int(phases.first[p]), int(phases.count[p]), shares or p)
    ):
        kernels = phases.weights[list(members), :taps].T
        if taps:
            window = ops.sliced(padded, 1, first - start, span + taps)
            parts.append(ops.convolved(window, kernels, stride))
        else:
            parts.append(ops.zeros(x, run.repeats, kernels.shape[1]))
    return ops.sliced(ops.interleaved(ops.concatenated(parts, 2)), 1, 0, run.length)
