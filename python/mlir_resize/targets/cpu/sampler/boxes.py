"""RoiAlign as a producer. A workgroup takes a block of channels through all boxes."""

import math
from dataclasses import dataclass
from functools import partial

from mlir_resize.builder.control import loop
from mlir_resize.builder.value import Value, float_type, vector_type
from mlir_resize.builder.vectors import lane
from mlir_resize.language import functions
from mlir_resize.language.expressions import WholeSampler, leaves
from mlir_resize.language.region import Region
from mlir_resize.language.strides import stride_of
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.access import Access, RowAxes
from mlir_resize.targets.cpu.frame.endings import ending_of
from mlir_resize.targets.cpu.frame.kernel import Kernel, Producer, free_stack
from mlir_resize.targets.cpu.frame.sweep import Load, sweep
from mlir_resize.targets.cpu.frame.tiles import padded
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.sampler import channels
from mlir_resize.targets.cpu.sampler.kernel import as_stored, chunk_span
from mlir_resize.targets.cpu.sampler.schedule import Channels, along
from mlir_resize.targets.plan import Resolver
from mlir_resize.targets.sampling import RoiBox, check_boxes, image_of
from resize_core.quantities import Quantity, ceil_div, certainly, equal, minimum
from resize_core.samplers import BoxSampling

_AXES = along((2, 3), 4)


@dataclass(frozen=True)
class _Work:
    axes: RowAxes
    copy: Quantity
    """The floats of one block of all images."""


def _term(region: Region) -> tuple[WholeSampler, BoxSampling]:
    (term,) = leaves(region.body, WholeSampler)
    assert isinstance(term.sampling, BoxSampling)
    return term, term.sampling


@dataclass(frozen=True)
class BoxKernel(Producer[_Work]):
    channels: Channels
    chunk: int

    @staticmethod
    def planned(region: Region, machine: Machine) -> "BoxKernel":
        term, _ = _term(region)
        ending_of(region).check(_AXES)
        is_copied = not certainly(equal(stride_of(term.sources[0], 1, term.shape[1]), 1))
        lanes = Channels.of(1, term.shape[1], [is_copied], machine, costs.BOX_BLOCK)
        chunk = free_stack(region, has_pixels=True) // (8 * lanes.block) // 16 * 16
        return BoxKernel(region, machine.lanes(), lanes, chunk)

    def work_of(self, region: Region, resolve: Resolver) -> tuple[_Work, list[Quantity]]:
        (term, sampling), block = _term(region), self.channels.block
        _, boxes, *images = term.sources
        indices = resolve.source(images[0].source) if images else None
        check_boxes(sampling, term.in_shape, resolve.source(boxes.source), boxes.element, indices)
        copy = padded(term.in_shape[0] * math.prod(term.lengths) * block)
        return _Work(_AXES, copy), [ceil_div(term.shape[1], block)]

    def scratch(self, work: _Work) -> Quantity | None:
        return work.copy if self.channels.copied[0] else None

    def produce(self, kernel: Kernel, work: _Work) -> None:
        (term, sampling), lanes, inputs = _term(kernel.region), self.channels, kernel.memory.inputs
        source, boxes, *images = term.sources
        batch, count, height, width = term.in_shape
        x = Access(source, term.in_shape, _AXES, inputs[source.source], repeats=False)
        buffer, bins = channels.TransposeBuffer(lanes, self.chunk), math.prod(sampling.bins)
        body, output = kernel.body(), kernel.output()
        types = [vector_type(lanes.lanes, float_type())] * (lanes.block // lanes.lanes)
        with kernel.share_of([ceil_div(count, lanes.block)]) as block:
            first = minimum(block * lanes.block, count - lanes.block)
            if lanes.copied[0]:
                copy = kernel.scratch(work.copy)
                with loop(0, batch) as number:

                    def plane(n: Quantity) -> Load:
                        return partial(x.load, (number, first + n), whole_pixels=False)

                    target = copy.at(number * (height * width * lanes.block))
                    channels.copy_block(plane, term.element, height * width, lanes, target)
                pixel, strides = channels.pixels_in(copy, None, lanes), [width, 1]
            else:
                pixel = channels.pixels_in(x.buffer, term.element, lanes)
                strides = [stride_of(source, 2, height), stride_of(source, 3, width)]

            with loop(0, term.shape[0]) as row:
                size = 4 if images else 5
                loaded = inputs[boxes.source].load(row * size, size)
                numbers = [lane(functions.loaded(loaded, boxes.element), n) for n in range(size)]
                image = image_of(
                    inputs[images[0].source].scalar(row) if images else numbers[0], batch
                )
                start = image * (height * width) if lanes.copied[0] else x.start((image, first))
                box = RoiBox.of(sampling, numbers[-4:], term.lengths)

                def read(y: Quantity, x: Quantity) -> list[Value]:
                    return list(pixel(start + y * strides[0] + x * strides[1]))

                with loop(0, ceil_div(bins, self.chunk)) as chunk:
                    span = chunk_span(chunk, bins, self.chunk)
                    with loop(span.start, span.stop) as at:
                        place = at // sampling.bins[1], at % sampling.bins[1]
                        buffer.put(at - span.start, box.pooled(place, read, types))
                    buffer.transpose(span.stop - span.start)
                    with loop(0, lanes.block) as n:

                        def load(offset: Quantity, width: int) -> Value:
                            return as_stored(term, buffer.row(n).load(offset - span.start, width))

                        store = partial(output.store, (row, first + n), ahead=costs.ELEMENTS_AHEAD)
                        values = body.row((row, first + n), {term: load})
                        sweep(span, self.lanes, values, store, unroll=1)
