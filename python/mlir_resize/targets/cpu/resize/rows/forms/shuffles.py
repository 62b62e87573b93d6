"""Part of a row's table as straight-line code: a constant shuffle and weight per tap.

    output vector = Σ_t shuffle(loaded vectors, mask_t) · weights_t

At linear 2×, the outputs 1 to 4 come from one load at input 0:

    shuffle [0, 0, 1, 1] · [¾, ¼, ¾, ¼]  +  shuffle [1, 1, 2, 2] · [¼, ¾, ¼, ¾]
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from mlir_resize.builder.value import Value, constant, vector_constant
from mlir_resize.builder.vectors import shuffle
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.sweep import Load, Store
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.resize.rows.forms import RowForm
from resize_core.quantities import Quantity
from resize_core.tables import Array


def may_fit(outputs: int, taps: int, lanes: int) -> bool:
    """Rules out most of what `fits` would, before anything is built."""
    return (
        outputs // lanes <= costs.MOST_ACCESSES and outputs // lanes * taps <= costs.MOST_SHUFFLES
    )


def fits(*parts: "Shuffles") -> bool:
    accesses = sum(each.loads + len(each.outputs) for each in parts)
    return (
        accesses <= costs.MOST_ACCESSES
        and sum(each.shuffles for each in parts) <= costs.MOST_SHUFFLES
    )


@dataclass(frozen=True, eq=False)
class Shuffles:
    outputs: Array
    """The first of each block."""
    indices: Array
    """Blocks × lanes × taps, like `weights` and `sources`."""
    weights: Array
    sources: Array
    """The offset of the vector from which each index is taken."""
    lanes: int
    machine: Machine

    @staticmethod
    def of(
        outputs: Array,
        indices: Array,
        weights: Array,
        machine: Machine,
        lanes: int,
        width: int | None,
    ) -> "Shuffles":
        """Loads start at each block's first input or on one grid, whichever is cheaper.

        Where the row's `width` is given, no load reaches past its end.
        """
        lanes = min(lanes, width or lanes, 1 << int(np.ptp(indices)).bit_length())
        options = []
        for origin in (indices.min(axis=(1, 2), keepdims=True), indices.min()):
            sources = origin + (indices - origin) // lanes * lanes
            sources = sources if width is None else np.minimum(sources, width - lanes)
            options.append(Shuffles(outputs[:, 0], indices, weights, sources, lanes, machine))
        return min(options, key=lambda each: each.loads + each.work)

    @property
    def loads(self) -> int:
        return len(set(self.sources.flat))

    @property
    def merges(self) -> int:
        """The shuffles that draw on two vectors."""
        return int(self._merges_by_tap.sum())

    @property
    def shuffles(self) -> int:
        return int(np.maximum(self._merges_by_tap, 1).sum())

    @property
    def work(self) -> int:
        extra = 0 if self.machine.permutes_two_vectors else 2 * self.merges
        return self.shuffles + self._merges_by_tap.size + extra

    @property
    def _merges_by_tap(self) -> Array:
        merges: Array = (np.diff(np.sort(self.sources, axis=1), axis=1) != 0).sum(axis=1)
        return merges

    def as_form(self, name: str, outputs: int) -> RowForm:
        costs = self.loads / outputs, self.work / outputs
        return RowForm(name, lambda *_: self.emit, *costs, range(0), load_sites=self.loads)

    def emit(
        self, load: Load, store: Store, in_shift: Quantity = 0, out_shift: Quantity = 0
    ) -> None:
        vector_at = cache(lambda source: load(in_shift + source, self.lanes))
        for block, output in enumerate(self.outputs.tolist()):
            store(out_shift + output, self._block(block, vector_at))

    def _block(self, block: int, vector_at: Callable[[int], Value]) -> Value:
        terms: list[Value] = []
        by_tap = (part[block].T for part in (self.indices, self.sources, self.weights))
        for indices, sources, weights in zip(*by_tap, strict=True):
            if weights.any() or not terms:
                picked = _pick(vector_at, sources, indices - sources)
                copies = (weights == 1).all()
                terms.append(
                    picked if copies else picked * vector_constant(weights, picked.element)
                )
        total: Value = sum(terms[1:], terms[0])
        if (empty := ~self.weights[block].any(axis=1)).any():
            mask = np.arange(len(empty)) + len(empty) * empty
            total = shuffle(total, constant(0, total.type), mask.tolist())
        return total


def _pick(vector_at: Callable[[int], Value], sources: Array, lanes: Array) -> Value:
    """Lane `i` is lane `lanes[i]` of the vector at `sources[i]`."""
    first, *others = sorted(set(sources.tolist()))
    result, mask = vector_at(first), np.where(sources == first, lanes, -1)
    for source in others or [first]:
        mask = np.where((sources == source) & (mask < 0), lanes + result.lanes, mask)
        result = shuffle(result, vector_at(source), mask.tolist())
        mask = np.where(mask < 0, -1, np.arange(len(mask)))
    return result
