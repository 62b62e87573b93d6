"""The table as code: for each vector of outputs and each tap, a constant shuffle and weight.

A short row is written out in full. A long one needs a period: its middle is then a loop over one
stretch of whole vectors, between a head and a tail that are written out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from mlir_resize.builder.value import Value, constant, vector_constant
from mlir_resize.targets.cpu.forms import Resample, RowForm, blocks, per_element
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.vectors import shuffle
from mlir_resize.targets.cpu.workspace import Load, Span, Store, Workspace
from resize_core.arithmetic import Quantity, equal, maximum, minimum
from resize_core.elements import Element
from resize_core.failure import MatchFailure
from resize_core.periods import find_period
from resize_core.tables import Array, Table

# Shuffles in one kernel. Compile time grows with them, and a loop is preferred past the first.
_FEW_SHUFFLES = 64
_MAX_SHUFFLES = 400
_MAX_PERIOD = 1024


@dataclass(frozen=True, eq=False)
class _Stretch:
    """Straight-line code for some blocks of outputs."""

    outputs: Array
    """The first of each block."""
    indices: Array
    """Blocks × lanes × taps, like `weights`."""
    weights: Array
    sources: Array
    """For each index, the offset of the vector that it is taken from."""
    lanes: int

    @property
    def loads(self) -> int:
        return len(np.unique(self.sources))

    @property
    def shuffles(self) -> int:
        distinct = (np.diff(np.sort(self.sources, axis=1), axis=1) != 0).sum(axis=1)
        return int(np.maximum(distinct, 1).sum())

    def emit(self, load: Load, store: Store, in_shift: Quantity = 0, out_shift: Quantity = 0) -> None:
        vector_at = cache(lambda source: load(in_shift + source, self.lanes))
        for output, *block in zip(self.outputs, self.indices, self.sources, self.weights, strict=True):
            terms = []
            for indices, sources, weights in zip(*(part.T for part in block), strict=True):
                if weights.any() or not terms:
                    picked = _pick(vector_at, sources, indices - sources)
                    copies = (weights == 1).all()
                    terms.append(picked if copies else picked * vector_constant(weights, picked.element))
            total = sum(terms[1:], terms[0])
            if (empty := block[2][:, 0] == 0).any():
                mask = np.arange(len(empty)) + len(empty) * empty
                total = shuffle(total, constant(0, total.type), mask.tolist())
            store(out_shift + int(output), total)


def _pick(vector_at: Callable[[int], Value], sources: Array, lanes: Array) -> Value:
    """Lane `i` is lane `lanes[i]` of the vector at `sources[i]`."""
    first, *others = np.unique(sources).tolist()
    result, mask = vector_at(first), np.where(sources == first, lanes, -1)
    for source in others or [first]:
        mask = np.where((sources == source) & (mask < 0), lanes + result.lanes, mask)
        result = shuffle(result, vector_at(source), mask.tolist())
        mask = np.where(mask < 0, -1, np.arange(len(mask)))
    return result


def _stretch(outputs: Array, indices: Array, weights: Array, lanes: int, width: int | None) -> _Stretch:
    """Loads start either at each block's first input, or on one grid that all blocks share."""
    lanes = min(lanes, width or lanes)
    options = []
    for origin in (indices.min(axis=(1, 2), keepdims=True), indices.min()):
        sources = origin + (indices - origin) // lanes * lanes
        sources = sources if width is None else np.minimum(sources, width - lanes)
        options.append(_Stretch(outputs[:, 0], indices, weights, sources, lanes))
    # Without AVX-512, a shuffle of two vectors is three instructions.
    return min(options, key=lambda each: each.loads if lanes >= 16 else each.loads / 4 + each.shuffles)


@dataclass(frozen=True)
class _Loop:
    head: _Stretch | None
    body: _Stretch
    tail: _Stretch | None
    outputs: range
    """Where each iteration starts."""
    advance: int
    """Inputs per iteration."""

    def prepare(self, workspace: Workspace, layout: Layout, tile: Span) -> Resample:
        first, step = self.outputs.start, self.outputs.step

        def resample(load: Load, store: Store) -> None:
            if self.head:
                workspace.branch(equal(tile.start, 0), partial(self.head.emit, load, store))
            start = (maximum(tile.start, first) - first) // step
            stop = minimum((tile.stop - first) // step, len(self.outputs))
            with workspace.loop(start, stop) as count:
                self.body.emit(load, store, count * self.advance, count * step)
            if self.tail:
                is_last = equal(tile.stop, layout.out_width)
                workspace.branch(is_last, partial(self.tail.emit, load, store))

        return resample


def plan(layout: Layout, lanes: int, element: Element, prefers_tiles: bool) -> RowForm:
    step = layout.pixels.step
    assert step is not None
    if step.table is None:
        raise MatchFailure("the row's table is known only at run time")
    width, size = layout.out_width, -(-layout.out_width // lanes) * step.taps
    loop = None
    if size > _FEW_SHUFFLES or prefers_tiles:
        loop = _plan_loop(layout, step.table, lanes, element)
    if loop:
        stretches = [part for part in (loop.head, loop.body, loop.tail) if part]
        cuts = loop.outputs[1:]
        form = _form("shuffle loop", loop.prepare, loop.body, loop.outputs.step, cuts)
    elif size <= _MAX_SHUFFLES:
        stretches = [whole := _written_out(layout, step.table, lanes, 0, width)]
        form = _form("shuffle", lambda *_: whole.emit, whole, width, range(0))
    if not (loop or size <= _MAX_SHUFFLES) or sum(s.shuffles for s in stretches) > _MAX_SHUFFLES:
        raise MatchFailure(f"the row would take more than {_MAX_SHUFFLES} shuffles")
    return form


def _form(
    name: str,
    prepare: Callable[[Workspace, Layout, Span], Resample],
    stretch: _Stretch,
    outputs: int,
    cuts: range,
) -> RowForm:
    sums = stretch.weights.shape[0] * stretch.weights.shape[2]
    return RowForm(name, prepare, stretch.loads / outputs, (stretch.shuffles + sums) / outputs, cuts)


def _written_out(layout: Layout, table: Table, lanes: int, start: int, stop: int) -> _Stretch:
    outputs = blocks(start, stop, lanes, layout.out_width)
    return _stretch(outputs, *per_element(table, layout.channels, outputs), lanes, layout.in_width)


def _plan_loop(layout: Layout, table: Table, lanes: int, element: Element) -> _Loop | None:
    assert layout.pixels.step is not None
    channels, width = layout.channels, layout.out_width
    found = find_period(layout.pixels.step, element, _MAX_PERIOD)
    if found is None:
        return None
    start, run = found
    size = math.lcm(run.period * channels, lanes)
    if size // lanes * run.phases.taps > _MAX_SHUFFLES:
        return None
    advance = size // (run.period * channels) * run.stride * channels

    # The head is whole vectors, and lasts until no tap of the loop lies before the row.
    for first in range(-(-start * channels // lanes) * lanes, width, lanes):
        outputs = blocks(first, first + size, lanes, first + size)
        repeat, phase = np.divmod(outputs - start * channels, run.period * channels)
        indices, weights = per_element(run.phases, channels, phase)
        indices = indices + repeat[..., None] * run.stride * channels
        if indices.min() >= 0:
            break
    else:
        return None
    body = _stretch(outputs, indices, weights, lanes, None)
    room = layout.in_width - int(body.sources.max()) - lanes
    repeats = min(((start + run.length) * channels - first) // size, room // max(advance, 1) + 1)
    stop = first + repeats * size
    if repeats < 2 or (width - stop + first) // lanes * table.taps > _MAX_SHUFFLES:
        return None
    head, tail = (
        _written_out(layout, table, lanes, *ends) if ends[0] < ends[1] else None
        for ends in ((0, first), (stop, width))
    )
    return _Loop(head, body, tail, range(first, stop, size), advance)
