"""Constant tap tables."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from resize_core.failure import MatchFailure, check_table_size
from resize_core.quantities import known
from resize_core.spec import SampledAxis
from resize_core.windows import normalised

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

# Tables are built this many entries at a time, so that temporaries stay small.
_CHUNK_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class Table:
    """Output `o` is the sum over `t < count[o]` of `weights[o, t] · input[first[o] + t]`.

    A row neither starts nor ends with a zero weight, and is padded with zeros. A row may be
    empty: a gradient has one for each pixel that the resize never read.
    """

    in_length: int
    first: Array
    count: Array
    weights: Array

    @staticmethod
    def trimmed(in_length: int, first: Array, weights: Array) -> "Table":
        """Makes a table from rows of consecutive taps that may have zeros at their ends."""
        used = weights != 0
        leading = used.argmax(axis=1)
        ends = np.where(used.any(axis=1), used.shape[1] - used[:, ::-1].argmax(axis=1), 0)
        count = ends - leading
        taps = np.arange(max(count.max(), 1))
        columns = np.minimum(leading[:, None] + taps, used.shape[1] - 1)
        kept = np.where(taps < count[:, None], np.take_along_axis(weights, columns, axis=1), 0)
        first = np.clip(first + leading, 0, in_length - 1)
        return Table(in_length, first.astype(np.int32), count.astype(np.int32), kept)

    @property
    def out_length(self) -> int:
        return len(self.first)

    @property
    def taps(self) -> int:
        return int(self.weights.shape[1])

    @cached_property
    def last(self) -> Array:
        last: Array = self.first + np.maximum(self.count - 1, 0)
        return last

    @cached_property
    def indices(self) -> Array:
        """Outputs × taps. Padding repeats the last tap, so that 0 · Inf spoils no neighbour."""
        taps = np.arange(self.taps, dtype=np.int32)
        return np.minimum(self.first[:, None] + taps, self.last[:, None])

    @cached_property
    def has_empty_rows(self) -> bool:
        return not self.count.all()

    @cached_property
    def is_selection(self) -> bool:
        """Whether every output is a copy of one input."""
        return self.taps == 1 and bool((self.weights == 1).all())

    @property
    def is_identity(self) -> bool:
        same_length = self.in_length == self.out_length
        return same_length and self.is_selection and bool((np.diff(self.first) == 1).all())

    def transposed(self) -> "Table":
        outputs, taps = np.nonzero(self.weights)
        inputs = self.first[outputs] + taps
        first, last = np.full(self.in_length, self.out_length), np.zeros(self.in_length, int)
        np.minimum.at(first, inputs, outputs)
        np.maximum.at(last, inputs, outputs)
        width = max(int((last - first).max()) + 1, 1)
        check_table_size(self.in_length, width)
        weights = np.zeros((self.in_length, width), self.weights.dtype)
        weights[inputs, outputs - first[inputs]] = self.weights[outputs, taps]
        # An empty row points where its successor does, which keeps `first` in order.
        first = np.where(weights.any(axis=1), first, np.minimum.accumulate(first[::-1])[::-1])
        return Table.trimmed(self.out_length, first, weights)

    def distances(self, other: "Table") -> Array:
        """Per output, the sum of the differences between the weights that each input gets."""
        columns = (self.first - other.first)[:, None] + np.arange(self.taps)
        theirs = np.take_along_axis(other.weights, columns.clip(0, other.taps - 1), axis=1)
        theirs = np.where((columns >= 0) & (columns < other.taps), theirs, 0)
        shared = np.abs(self.weights.astype(np.float64) - theirs).sum(axis=1)
        columns = (other.first - self.first)[:, None] + np.arange(other.taps)
        elsewhere = np.where((columns < 0) | (columns >= self.taps), np.abs(other.weights), 0)
        total: Array = shared + elsewhere.sum(axis=1)
        return total


def merge_taps(in_length: int, indices: Array, weights: Array) -> tuple[Array, Array]:
    """Sums the taps that a clamped border sends to one pixel. Returns `first` and the weights."""
    first = indices[:, 0]
    merged = np.zeros((len(indices), min(indices.shape[1], in_length)), weights.dtype)
    np.add.at(merged, (np.arange(len(indices))[:, None], indices - first[:, None]), weights)
    return first, merged


def build_table(axis: SampledAxis, refuses_noise: bool = True) -> Table:
    """The table of a static axis."""
    if axis.transposed:
        return build_table(axis.forward, refuses_noise).transposed()
    taps, length = known(axis.taps), known(axis.out_length)
    axis = replace(axis, sampling=replace(axis.sampling, copies=bool(axis.sampling.copies)))
    rows = max(_CHUNK_ENTRIES // taps, 1)
    chunks = [
        _build_rows(axis, np.arange(start, min(start + rows, length)), taps, refuses_noise)
        for start in range(0, length, rows)
    ]
    first, weights = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
    return Table.trimmed(known(axis.in_length), first, weights)


def _build_rows(
    axis: SampledAxis, outputs: Array, taps: int, refuses_noise: bool
) -> tuple[Array, Array]:
    footprint = axis.footprint(outputs[:, None])
    indices = footprint.index(np.arange(taps))
    weights = np.broadcast_to(footprint.raw_weight(np.arange(taps)), indices.shape)
    if taps == 1 and not footprint.normalises:
        return indices[:, 0], weights.astype(np.float32)
    first, merged = merge_taps(known(axis.in_length), indices, weights.astype(np.float64))
    if footprint.normalises:
        totals = merged.sum(axis=1, keepdims=True)
        if (
            refuses_noise
            and not axis.sampling.crops
            and np.asarray(footprint.is_noise(totals)).any()
        ):
            raise MatchFailure(
                "an output lies so far past the input that its weights are rounding errors; "
                "give scales that agree with the output size, or none"
            )
        merged = normalised(merged, totals)
    return first, merged.astype(weights.dtype)
