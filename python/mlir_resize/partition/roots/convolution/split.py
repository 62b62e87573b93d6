"""Writes a transposed convolution as ordinary ones, one for each phase, and an interleave.

It is the form for the targets that have no kernel. No zero is put between the inputs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, product

import numpy as np
from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.constants import held
from mlir_resize.graph.nodes import Edge, Node, element_of
from mlir_resize.read.convolutions import out_shape
from mlir_resize.torch_ir import layout, ops
from mlir_resize.torch_ir.layout import Held
from resize_core import phases
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.quantities import ceil_div

MAX_CONVOLUTIONS = 512


@dataclass(frozen=True)
class _Run:
    """Neighbouring phases of one axis that read the same inputs, and so are one convolution."""

    shifts: tuple[int, ...]
    taps: tuple[tuple[int, ...], ...]
    """The weight that goes with each shift, in each phase."""


def _runs(axis: ConvolutionAxis) -> list[_Run]:
    return [
        _Run(
            tuple(shift for _, shift in reads),
            tuple(tuple(tap.weights[0][0] for tap in each.taps) for each in alike),
        )
        for reads, alike in groupby(phases.direct(axis).products, lambda each: each.reads)
    ]


def convolution_count(node: Node) -> int:
    """The number of ordinary convolutions that stand for this one, if it can be split."""
    out_shape(record := node.read(records.Convolution), node.output)
    if not element_of(x := record.input).is_float:
        raise MatchFailure(f"it sums {element_of(x).name}, and no floats")
    if max(each.stride for each in record.taps) > MAX_CONVOLUTIONS:
        raise MatchFailure(f"its stride is over the limit of {MAX_CONVOLUTIONS}")
    runs = list(map(_runs, record.taps))
    count = math.prod(sum(bool(run.shifts) for run in each) for each in runs)
    if count > MAX_CONVOLUTIONS:
        raise MatchFailure(f"it would be {count} convolutions, and the limit is {MAX_CONVOLUTIONS}")
    return count


def by_phases(node: Node) -> dict[Edge, ir.Value]:
    record = node.read(records.Convolution)
    runs = list(map(_runs, record.taps))
    halos = [(each.reach - 1) // each.stride for each in record.taps]
    # The phases make whole strides, which is more than the taps reach, or less than is asked for.
    spares = [
        (halo + 1) * each.stride - each.reach + each.pads[1]
        for halo, each in zip(halos, record.taps, strict=True)
    ]
    extras = [ceil_div(max(-n, 0), e.stride) for n, e in zip(spares, record.taps, strict=True)]
    with ops.before(node.op):
        x = record.input.as_value()
        x = layout.padded(x, [(n, n + extra) for n, extra in zip(halos, extras, strict=True)])
        y = _Splitter(record, x, held(record.weights), runs, halos).interleaved(())
        for axis, (each, spare, extra) in enumerate(zip(record.taps, spares, extras, strict=True)):
            y = layout.trimmed(y, 2 + axis, each.pads[0], spare + extra * each.stride)
        if record.bias is not None:
            shape = [record.out_channels, *[1] * len(runs)]
            y = ops.elementwise("add.Tensor", y, layout.reshaped(record.bias.as_value(), shape), 1)
    return {node.output: y}


@dataclass(frozen=True)
class _Splitter:
    record: records.Convolution
    padded: ir.Value
    weights: Held
    runs: Sequence[Sequence[_Run]]
    halos: Sequence[int]

    def interleaved(self, picked: tuple[_Run, ...]) -> ir.Value:
        """The phases of the `picked` axes are still among the channels. The others are in place."""
        if (axis := len(picked)) == len(self.runs):
            return self._convolved(picked)
        parts: list[ir.Value] = []
        for run in self.runs[axis]:
            # The first phase has the first tap, so there is a part to take the lengths from.
            parts.append(
                layout.unflattened(self.interleaved((*picked, run)), 1, len(run.taps))
                if run.shifts
                else layout.zeros_like(parts[0], 2, len(run.taps))
            )
        order = [d for d in range(len(self.runs) + 3) if d != 2]
        order.insert(3 + axis, 2)
        return layout.flattened(layout.permuted(layout.concatenated(parts, 2), order), 2 + axis)

    def _convolved(self, picked: Sequence[_Run]) -> ir.Value:
        x, taps = self.padded, []
        for axis, (run, halo) in enumerate(zip(picked, self.halos, strict=True)):
            x = layout.trimmed(x, 2 + axis, run.shifts[0], halo - run.shifts[-1])
            taps.append(ConvolutionAxis(len(run.shifts), math.gcd(*np.diff(run.shifts)) or 1))
        return layout.convolved(x, self._weights_of(picked), taps, self.record.groups)

    def _weights_of(self, picked: Sequence[_Run]) -> Held:
        groups, counts = self.record.groups, [each.count for each in self.record.taps]
        inputs, outputs = self.record.in_channels // groups, self.record.out_channels // groups
        places = [
            [np.ravel_multi_index(tap, counts) for tap in product(*phase)]
            for phase in product(*(run.taps for run in picked))
        ]
        flat = layout.reshaped(self.weights, [groups * inputs * outputs, math.prod(counts)])
        own = layout.taken(flat, 1, np.ravel(places))
        own = layout.reshaped(own, [groups, inputs, outputs * len(places), len(places[0])])
        shape = [groups * outputs * len(places), inputs, *(len(run.shifts) for run in picked)]
        return layout.reshaped(layout.permuted(own, [0, 2, 1, 3]), shape)
