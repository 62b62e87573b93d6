"""Grid samplers as a producer: the loops around the tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer
from mlir_resize.language import functions
from mlir_resize.language.expressions import Expression, Sampled, leaves
from mlir_resize.language.region import Region
from mlir_resize.language.strides import stride_of
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.access import Access, Position, RowAxes
from mlir_resize.targets.cpu.frame.kernel import Kernel, Producer
from mlir_resize.targets.cpu.frame.sweep import Load, Span, sweep
from mlir_resize.targets.cpu.frame.tiles import padded, share, unravel
from mlir_resize.targets.cpu.sampler import channels, points
from mlir_resize.targets.cpu.sampler.schedule import Channels, Schedule, along, runs_through
from mlir_resize.targets.cpu.sampler.table import TapTable
from mlir_resize.targets.plan import Resolver
from resize_core.filters import LINEAR
from resize_core.quantities import Quantity, all_of, ceil_div, certainly, equal, is_int, minimum

Place = dict[int, Quantity]
"""An index for some of the axes. The first axis of the points has the number of a chunk."""


@dataclass(frozen=True)
class _Work:
    axes: RowAxes
    outer: Place
    """The lengths of the loops that the workgroups share out."""
    inner: Place
    """The lengths of the loops that use one copy of the input."""
    copies: tuple[Quantity, ...]
    """The floats that a workgroup needs for each term."""


def as_stored(term: Expression, vector: Value) -> Value:
    return functions.stored(functions.rounded(vector, term.element), term.element)


def chunk_span(number: Quantity, total: Quantity, chunk: int) -> Span:
    """Chunks are equally long, so that none is shorter than a vector unless the row is."""
    count = ceil_div(total, chunk)
    least = total // count if is_int(total) and is_int(count) else 0
    return Span(*share(number, count, total), at_least=least)


@dataclass(frozen=True)
class GridKernel(Producer[_Work]):
    schedule: Schedule

    def work_of(self, region: Region, resolve: Resolver) -> tuple[_Work, list[Quantity]]:
        schedule, lanes, shape = self.schedule, self.schedule.channels, region.shape
        terms = list(leaves(region.body, Sampled))
        counts = {axis: n for axis, n in enumerate(shape) if axis not in schedule.points}
        if lanes:
            counts[lanes.axis] = ceil_div(shape[lanes.axis], lanes.block)
        else:
            counts = {axis: n for axis, n in counts.items() if axis not in schedule.shared}
        images = {a: n for a, n in counts.items() if runs_through((t.image for t in terms), a)}
        total = math.prod(shape[axis] for axis in schedule.points)
        counts[schedule.points[0]] = ceil_div(total, schedule.chunk)
        rest = {axis: n for axis, n in counts.items() if axis not in images}
        axes, copies = schedule.output_axes(len(shape)), (0,) * len(terms)
        if not (lanes and any(lanes.copied)):
            return _Work(axes, images | rest, {}, copies), list(counts.values())
        sizes = (padded(math.prod(term.lengths) * lanes.block) for term in terms)
        sizes = (size if copied else 0 for size, copied in zip(sizes, lanes.copied, strict=True))
        return _Work(axes, images, rest, tuple(sizes)), list(images.values())

    def workgroups_per_thread(self, work: _Work) -> int:
        return 1 if work.inner else costs.WORKGROUPS_PER_THREAD

    def scratch(self, work: _Work) -> Quantity | None:
        return sum(work.copies) if work.inner else None

    def produce(self, kernel: Kernel, work: _Work) -> None:
        nest, lanes = _Nest(kernel, work, self.schedule, self.lanes), self.schedule.channels
        with kernel.share_of(list(work.outer.values())) as number:
            outer = _place(work.outer, number)
            if lanes:
                last = kernel.region.shape[lanes.axis] - lanes.block
                outer[lanes.axis] = minimum(outer[lanes.axis] * lanes.block, last)
            pixels = nest.pixels(outer, lanes) if lanes else []
            with _places(work.inner) as inner:
                place = outer | inner
                span = nest.fill_tables(place)
                if lanes is None:
                    nest.by_points(place, span)
                elif lanes.axis in work.axes.row:
                    nest.to_pixels(place, span, lanes, pixels)
                else:
                    nest.to_planes(place, span, lanes, pixels)


def _place(lengths: Mapping[int, Quantity], number: Quantity) -> Place:
    return dict(zip(lengths, unravel(number, tuple(lengths.values())), strict=True))


@contextmanager
def _places(lengths: Mapping[int, Quantity]) -> Iterator[Place]:
    with loop(0, math.prod(lengths.values())) as number:
        yield _place(lengths, number)


class _Nest:
    def __init__(self, kernel: Kernel, work: _Work, schedule: Schedule, lanes: int) -> None:
        self._kernel, self._work, self._schedule, self._lanes = kernel, work, schedule, lanes
        self._shape, inputs = kernel.region.shape, kernel.memory.inputs
        self._terms, rank = list(leaves(kernel.region.body, Sampled)), len(self._shape)
        self._body, self._output = kernel.body(), kernel.output()
        self._images, self._strides, self._tables = [], [], []
        for number, term in enumerate(self._terms):
            whole = *self._shape, *term.lengths
            axes = along(range(rank, len(whole)), len(whole))
            self._images.append(
                Access(term.image, whole, axes, inputs[term.image.source], repeats=False)
            )
            strides = [stride_of(term.image, axis, whole[axis]) for axis in axes.row]
            if schedule.channels and schedule.channels.copied[number]:
                strides = [math.prod(whole[axis + 1 :]) for axis in axes.row]
            self._strides.append(strides)
            self._tables.append(TapTable(term, self._shape, schedule, inputs, strides))
        is_transposed = schedule.channels and schedule.channels.axis not in work.axes.row
        self._buffers = [
            channels.TransposeBuffer(schedule.channels, schedule.chunk)
            for _ in self._terms
            if schedule.channels and is_transposed
        ]

    def _whole(self, place: Place) -> Position:
        return tuple(place.get(axis, 0) for axis in range(len(self._shape)))

    def _row(self, place: Place) -> Position:
        return tuple(place[axis] for (axis,) in self._work.axes.outer)

    def _put(self, place: Place, span: Span, loads: Sequence[Load]) -> None:
        """`loads` give f32, and count from the start of the span."""

        def stored(term: Sampled, load: Load) -> Load:
            return lambda offset, lanes: as_stored(term, load(offset - span.start, lanes))

        produced = dict(zip(self._terms, map(stored, self._terms, loads), strict=True))
        store = partial(self._output.store, self._row(place), ahead=costs.ELEMENTS_AHEAD)
        sweep(span, self._lanes, self._body.row(self._row(place), produced), store, unroll=1)

    def fill_tables(self, place: Place) -> Span:
        schedule = self._schedule
        total = math.prod(self._shape[axis] for axis in schedule.points)
        span = chunk_span(place[schedule.points[0]], total, schedule.chunk)
        for table in self._tables:
            table.fill(place, span, self._lanes)
        return span

    def by_points(self, place: Place, span: Span) -> None:
        shared = {
            a: self._shape[a] for a in self._schedule.shared if a not in self._schedule.points
        }
        adjoin = all_of(
            *(
                term.sampling.filter is LINEAR
                and all_of(equal(strides[-1], 1), term.lengths[-1] > 1)
                for term, strides in zip(self._terms, self._strides, strict=True)
            )
        )
        with _places(shared) as channel:
            place = place | channel
            planes, later = self._planes(place), self._later_planes(place)

            def put(by_pairs: bool) -> None:
                reads = zip(self._tables, planes, later, strict=True)
                self._put(place, span, [partial(points.sampled, *each, by_pairs) for each in reads])

            branch(adjoin, partial(put, True), partial(put, False))

    def _planes(self, place: Place) -> list[Buffer]:
        return [x.buffer.at(x.start(self._whole(place))) for x in self._images]

    def _later_planes(self, place: Place) -> Sequence[Buffer | None]:
        """Where one chunk has all points of a plane, as in a cost volume, its rows end too soon."""
        turning = [axis for axis, n in self._work.outer.items() if not certainly(equal(n, 1))]
        images, has_chunks = [t.image for t in self._terms], self._schedule.points[0] in turning
        if turning and not has_chunks and all(runs_through(images, axis) for axis in turning):
            return self._planes(place | {turning[-1]: place[turning[-1]] + costs.PLANES_AHEAD})
        return [None] * len(self._terms)

    def pixels(self, place: Place, lanes: Channels) -> list[channels.Pixel]:
        """Where each term's block of channels at `place` lies. This also makes the copies."""
        found, sizes = [], self._work.copies
        for number, (term, image) in enumerate(zip(self._terms, self._images, strict=True)):
            if not lanes.copied[number]:
                start = image.buffer.at(image.start(self._whole(place)))
                found.append(channels.pixels_in(start, term.element, lanes))
                continue

            def plane(n: Quantity, image: Access = image) -> Load:
                position = self._whole(place | {lanes.axis: place[lanes.axis] + n})
                return partial(image.load, position, whole_pixels=False)

            copy = self._kernel.scratch(sum(sizes)).at(sum(sizes[:number]))
            channels.copy_block(plane, term.element, math.prod(term.lengths), lanes, copy)
            found.append(channels.pixels_in(copy, None, lanes))
        return found

    def to_pixels(
        self, place: Place, span: Span, lanes: Channels, pixels: Sequence[channels.Pixel]
    ) -> None:
        with loop(span.start, span.stop) as point:
            position = self._row(place | {self._schedule.points[0]: point})
            pairs = zip(self._tables, pixels, strict=True)
            blocks = [channels.sampled(*each, lanes, point - span.start) for each in pairs]
            for n, vectors in enumerate(zip(*blocks, strict=True)):
                produced = dict(zip(self._terms, map(as_stored, self._terms, vectors), strict=True))
                offset = place[lanes.axis] + n * lanes.lanes
                vector = self._body.load(position, offset, lanes.lanes, produced)
                self._output.store(position, offset, vector, ahead=None)

    def to_planes(
        self, place: Place, span: Span, lanes: Channels, pixels: Sequence[channels.Pixel]
    ) -> None:
        for table, pixel, buffer in zip(self._tables, pixels, self._buffers, strict=True):
            with loop(0, span.stop - span.start) as point:
                buffer.put(point, channels.sampled(table, pixel, lanes, point))
            buffer.transpose(span.stop - span.start)
        with loop(0, lanes.block) as n:
            own = place | {lanes.axis: place[lanes.axis] + n}
            self._put(own, span, [buffer.row(n).load for buffer in self._buffers])
