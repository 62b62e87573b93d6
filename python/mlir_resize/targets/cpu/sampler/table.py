"""The offsets and weights of a chunk of points, on the stack."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

from mlir_resize.builder.control import loop
from mlir_resize.builder.value import Value, coerce, float_type, int_type, vector_type
from mlir_resize.builder.vectors import Buffer
from mlir_resize.language import functions
from mlir_resize.language.expressions import Sampled, Shape
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.source import Source
from mlir_resize.targets.cpu.frame.sweep import Span, sweep
from mlir_resize.targets.cpu.sampler.schedule import Schedule, along, columns
from mlir_resize.targets.sampling import real
from resize_core.filters import LINEAR
from resize_core.quantities import Quantity, cast, minimum
from resize_core.samplers import joint_weights


class TapTable:
    """The taps of a chunk of points, with a column for each offset and weight of each sample."""

    def __init__(
        self,
        term: Sampled,
        shape: Shape,
        schedule: Schedule,
        inputs: Mapping[int, Buffer],
        strides: Sequence[Quantity],
    ) -> None:
        """Offsets count in `strides`, of which each spatial axis has one."""
        self.term, self._strides, self._pitch = term, strides, schedule.chunk
        self._axes = along(schedule.points, len(shape) + 1)
        whole = *shape, term.points
        self._sources = [Source(each, whole, self._axes, inputs) for each in term.by_point]
        self._counts = columns(term)
        self._offsets, self._weights = (
            Buffer.on_stack(term.points * count * schedule.chunk, element)
            for count, element in zip(self._counts, (int_type(32), float_type()), strict=True)
        )

    def fill(self, place: Mapping[int, Quantity], span: Span, lanes: int) -> None:
        with loop(0, self.term.points) as sample:
            position = (*(place.get(axis, 0) for (axis,) in self._axes.outer[:-1]), sample)
            rows = [source.row(position) for source in self._sources]

            def load(offset: Quantity, width: int) -> list[list[Value]]:
                for source in self._sources:
                    source.prefetch(position, offset + costs.ELEMENTS_AHEAD, width)
                pairs = zip(rows, self.term.by_point, strict=True)
                values = [functions.loaded(row(offset, width), each.element) for row, each in pairs]
                return self._taps(values, width)

            def store(offset: Quantity, found: list[list[Value]]) -> None:
                for buffer, vectors in zip((self._offsets, self._weights), found, strict=True):
                    for column, vector in enumerate(vectors):
                        start = (sample * len(vectors) + column) * self._pitch
                        buffer.store(start + (offset - span.start), vector)

            sweep(span, lanes, load, store, unroll=1)

    def _taps(self, values: Sequence[Value], lanes: int) -> list[list[Value]]:
        term = self.term
        pairs = zip(values, term.lengths, strict=False)
        by_axis = [term.sampling.taps(coordinate, real(length)) for coordinate, length in pairs]
        kept = 1 if term.sampling.filter is LINEAR else None
        offsets = [
            [cast(tap.index, int) * stride for tap in taps[:kept]]
            for taps, stride in zip(by_axis, self._strides, strict=True)
        ]
        factor = math.prod(values[len(term.lengths) :])
        return [
            [coerce(sum(each), vector_type(lanes, int_type(32))) for each in product(*offsets)],
            [coerce(w * factor, vector_type(lanes, float_type())) for w in joint_weights(by_axis)],
        ]

    @property
    def taps(self) -> int:
        return self._counts[1]

    @property
    def has_one_offset(self) -> bool:
        return self._counts[0] == 1

    def offset(self, sample: Quantity, tap: Quantity, point: Quantity) -> Value:
        """The offset of one tap of a point, without the tap's `distance`."""
        column = sample if self.has_one_offset else sample * self.taps + tap
        return self._offsets.scalar(column * self._pitch + point).to_index()

    def distance(self, tap: Quantity) -> Quantity:
        """The distance from the first tap to one that adjoins it."""
        if self.term.sampling.filter is not LINEAR:
            return 0
        steps = [
            minimum(n - 1, 1) * s for n, s in zip(self.term.lengths, self._strides, strict=True)
        ]
        return sum(tap // 2**bit % 2 * step for bit, step in enumerate(reversed(steps)))

    def weights(self, sample: Quantity, tap: Quantity, point: Quantity, lanes: int) -> Value:
        return self._weights.load((sample * self.taps + tap) * self._pitch + point, lanes)
