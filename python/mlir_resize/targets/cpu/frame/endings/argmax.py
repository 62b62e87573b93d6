"""Reduces the body along its first axis, to the best score or its place. No score is stored."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.value import Value, coerce, float_type, int_type, vector_type
from mlir_resize.language import functions
from mlir_resize.language.expressions import Expression, Placeholder, Reduced, Shape, View, leaves
from mlir_resize.language.region import Reduction
from mlir_resize.targets.cpu.frame.access import Position, RowAxes
from mlir_resize.targets.cpu.frame.endings.store import Ending, Memory, Planes, Put
from mlir_resize.targets.cpu.frame.source import Source
from mlir_resize.targets.cpu.frame.sweep import sweep
from mlir_resize.targets.cpu.frame.tiles import Patch, PatchBuffer
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, equal, select


class Argmax(Ending):
    spec: Reduction
    STACK_PER_ELEMENT, REDUCED_AXES = 8, (0,)

    @property
    def stored(self) -> Expression:
        return self.spec.after

    @property
    def expressions(self) -> list[Expression]:
        return [self.spec.after]

    @property
    def shape(self) -> Shape:
        return self.region.shape[1:]

    def view(self, whole: Shape, start: Quantity = 0) -> View:
        return replace(view := super().view(whole), axes=((), *view.axes))

    def check(self, axes: RowAxes) -> None:
        if len(axes.outer) < 2:
            raise MatchFailure("an argmax needs rows to work on, which a single signal lacks")
        super().check(axes)

    def collect(self, memory: Memory, planes: Planes, store: Put) -> None:
        state, patch = _ArgmaxState(self.spec.best, planes.patch), planes.patch
        after = Source(self.spec.after, self.region.shape, memory.axes, memory.inputs)
        (result,) = leaves(self.spec.after, Placeholder)
        with loop(planes.span.start, planes.span.stop) as plane:
            with loop(0, self.region.shape[0]) as channel:
                planes.make(channel * planes.total + plane, partial(state.update, channel))
            with loop(patch.rows.start, patch.rows.stop) as row:
                position = planes.position(plane, row)

                def load(offset: Quantity, lanes: int) -> Value:
                    return after.load(
                        position, offset, lanes, {result: state.result(row, offset, lanes)}
                    )

                sweep(patch.outputs, memory.lanes, load, partial(store, position))


class _ArgmaxState:
    """The best score so far for each element of a patch, and the channel that had it."""

    def __init__(self, best: Reduced, patch: Patch) -> None:
        self._best, self._element = best, best.inner.element
        self._scores = PatchBuffer(float_type() if self._element.is_float else int_type(32), patch)
        self._labels = PatchBuffer(int_type(32), patch) if best.gives == "index" else None

    def update(
        self, channel: Quantity, position: Position, offset: Quantity, vector: Value
    ) -> None:
        score, lanes, row = functions.loaded(vector, self._element), vector.lanes or 1, position[-1]
        label = coerce(channel, vector_type(lanes, int_type(32)))

        def put(pick: Callable[[Value, PatchBuffer], Value]) -> None:
            for buffer, value in ((self._scores, score), (self._labels, label)):
                if buffer:
                    buffer.store(row, offset, pick(value, buffer))

        def compare() -> None:
            leader = self._scores.load(row, offset, lanes)
            wins = functions.wins(score, leader, self._best.beats, self._best.nan_wins)
            put(lambda value, buffer: select(wins, value, buffer.load(row, offset, lanes)))

        branch(equal(channel, 0), lambda: put(lambda value, _: value), compare)

    def result(self, row: Quantity, offset: Quantity, lanes: int) -> Value:
        """A vector of results, in the type in which they are stored."""
        vector = (self._labels or self._scores).load(row, offset, lanes)
        return functions.stored(vector, self._best.element)
