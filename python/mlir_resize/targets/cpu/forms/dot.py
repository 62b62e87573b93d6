"""For wide filters: each output is a dot product of contiguous inputs, with no shuffle per tap.

A vector holds `group` neighbouring pixels. `group` outputs are summed side by side, and then
halved pairwise until one vector holds them all.
"""

from collections.abc import Sequence

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value
from mlir_resize.targets.cpu import vectors
from mlir_resize.targets.cpu.forms import Resample, RowForm
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.rows import entry
from mlir_resize.targets.cpu.workspace import Load, Span, Store, Workspace
from resize_core.arithmetic import Quantity, ceil_div, equal, minimum, select
from resize_core.elements import Element
from resize_core.failure import MatchFailure

_MAX_UNROLLED_PRODUCTS = 48


def plan(layout: Layout, lanes: int, element: Element) -> RowForm:
    step, channels = layout.pixels.step, layout.channels
    assert step is not None
    table = step.table
    if table is None or table.is_selection:
        raise MatchFailure("it needs constant weights")
    pixels = table.out_length
    group = 1 << (max(min(lanes // channels, 2 * table.taps - 1, pixels), 1).bit_length() - 1)
    lanes, chunks = 1 << (group * channels - 1).bit_length(), ceil_div(table.taps, group)
    weights = np.pad(table.weights, ((0, 0), (0, chunks * group - table.taps))).astype(np.float32)
    spread = [lane // channels if lane < group * channels else -1 for lane in range(lanes)]

    def product(load: Load, pixel: Quantity, first: Quantity, chunk: Quantity) -> Value:
        factors = vectors.read(Tensor.of(weights), (pixel, chunk * group), group)
        factors = factors if channels == 1 else vectors.shuffle(factors, factors, spread)
        inputs = load(first + chunk * (group * channels), lanes)
        # Padding must not meet a neighbour's Inf.
        inputs = select(equal(factors, 0), 0, inputs) if element.is_float else inputs
        result: Value = inputs * factors
        return result

    def sums(load: Load, start: Quantity) -> list[Value]:
        outputs = [(start + n, entry(table.first * channels, start + n)) for n in range(group)]
        totals = [Variable(product(load, *output, 0)) for output in outputs]

        def add(chunk: Quantity) -> None:
            for total, output in zip(totals, outputs, strict=True):
                total.value = total.value + product(load, *output, chunk)

        if group * chunks <= _MAX_UNROLLED_PRODUCTS:
            for chunk in range(1, chunks):
                add(chunk)
        else:
            with loop(1, chunks, carrying=totals) as chunk:
                add(chunk)
        return [total.value for total in totals]

    def prepare(workspace: Workspace, _: Layout, tile: Span) -> Resample:
        def resample(load: Load, store: Store) -> None:
            with workspace.loop(tile.start // channels, tile.stop // channels, group) as start:
                start = minimum(start, pixels - group)
                total = _halved(sums(load, start), channels)
                store(start * channels, vectors.shuffle(total, total, range(group * channels)))

        return resample

    size = group * channels
    work = (chunks * (2 + element.is_float) + 4) / channels
    cuts = range(size, layout.out_width - size + 1, size)
    return RowForm("dot", prepare, chunks / channels, work, cuts, overrun=chunks * size + lanes)


def _halved(totals: Sequence[Value], channels: int) -> Value:
    group, lanes = len(totals), totals[0].lanes
    assert lanes is not None
    pixel, channel = np.divmod(np.arange(group * channels), channels)
    side, pair = np.divmod(2 * pixel, group)
    even = side * lanes + pair * channels + channel
    masks = [[*mask, *[-1] * (lanes - len(mask))] for mask in (even, even + channels)]
    while len(totals) > 1:
        totals = [
            vectors.shuffle(left, right, masks[0]) + vectors.shuffle(left, right, masks[1])
            for left, right in zip(totals[::2], totals[1::2], strict=True)
        ]
    return totals[0]
