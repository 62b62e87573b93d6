"""Emits one dispatch of a network. Each thread gets one workgroup, and walks down its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlir_resize.builder.casts import stored_type
from mlir_resize.builder.control import loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import index
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.frame import dispatch as frame
from mlir_resize.targets.cpu.frame.tiles import share
from mlir_resize.targets.cpu.memory import Interval, Plane, Strip, pitch_of
from mlir_resize.targets.cpu.network.bands import Bands
from mlir_resize.targets.cpu.network.dispatches import Dispatch
from mlir_resize.targets.cpu.network.layer import Effort, Layer, Lengths, Turn, channels_in
from mlir_resize.targets.cpu.network.maps import Map, Piece
from mlir_resize.targets.cpu.shared import Packing, Shared
from resize_core.elements import ELEMENTS
from resize_core.quantities import Quantity, ceil_div, clamp, is_known, maximum, minimum, select

Places = Mapping[Layer, Sequence[int]]
"""Where each layer's constants start among the function's weights, and then its own packings."""


def reserve(layer: Layer, shared: Shared) -> list[int]:
    constants = np.reshape(layer.constants, (-1, layer.result.channels))
    by_block = constants[:, channels_in(layer.result.blocks, shared.machine.lanes())].swapaxes(0, 1)
    return list(map(shared.reserve, [Packing.of(by_block), *layer.pack(shared.machine)]))


def emit(
    dispatch: Dispatch, inputs: Sequence[Tensor], places: Places, length: Lengths, shared: Shared
) -> Tensor:
    """`inputs` are the tensors of `dispatch.inputs`."""
    lanes, result, threads = shared.machine.lanes(), dispatch.result, shared.threads
    batch, height, width = map(length, _lengths_of(result))
    shape: tuple[Quantity, ...] = batch, result.channels, height, width
    if result.has_channels_last:
        shape = batch, height, width, result.channels
    elif not result.is_planar:
        shape = (batch * pitch_of(height * width, result.words(lanes)) * len(result.blocks),)
    maps = [*dispatch.inputs, *(each.result for each in dispatch.layers)]
    planned = {id(n): n for each in maps for n in _lengths_of(each) if not is_known(n)}

    # With the start of its weights as an argument, a kernel serves every block of its shape.
    first = min(places[each][0] for each in dispatch.layers)
    relative = {each: [n - first for n in places[each]] for each in dispatch.layers}

    def body(workgroup: frame.Workgroup, given: tuple[Quantity, Quantity, list[Quantity]]) -> None:
        workgroup = workgroup.unsized()
        own, (*maps, weights) = dict(zip(planned, given[2], strict=True)), workgroup.inputs
        workgroup = replace(workgroup, inputs=[*maps, weights.at(given[1])])
        _Kernel(dispatch, relative, workgroup, lambda n: own.get(id(n), n), shared).emit(given[0])

    return frame.dispatch(
        [*inputs, shared.weights],
        shape,
        stored_type(ELEMENTS[result.element]),
        threads,
        (threads, index(first), list(map(length, planned.values()))),
        body,
        scratch=threads * (Bands(dispatch, lanes, length).floats + lanes),
        define=shared.library.define,
    )


def _lengths_of(map_: Map) -> tuple[Quantity, ...]:
    return map_.extent.batch, map_.extent.height, map_.extent.width


class _Kernel:
    def __init__(
        self,
        dispatch: Dispatch,
        places: Places,
        workgroup: frame.Workgroup,
        length: Lengths,
        shared: Shared,
    ) -> None:
        self._dispatch, self._places, self._length = dispatch, places, length
        self._workgroup, self._machine, self._call = workgroup, shared.machine, shared.library.call
        self._lanes = shared.machine.lanes()
        self._bands = Bands(dispatch, self._lanes, length)
        self._memory = dict(zip(dispatch.inputs, workgroup.inputs, strict=False))
        self._memory[dispatch.result] = workgroup.output
        assert workgroup.scratch is not None
        self._scratch = workgroup.scratch.at(workgroup.number * self._bands.floats)

    def emit(self, workgroups: Quantity) -> None:
        dispatch, bands, number = self._dispatch, self._bands, self._workgroup.number
        batch, height, _ = map(self._length, _lengths_of(dispatch.result))
        per_image, parts = ceil_div(height, bands.unit), self._channel_parts(workgroups)
        # Workgroups that an uneven split leaves over get no rows.
        first, stop = share(number // parts, workgroups // parts, batch * per_image)
        with loop(first // per_image, minimum(ceil_div(stop, per_image), batch)) as image:
            top, bottom = (clamp(each - image * per_image, 0, per_image) for each in (first, stop))
            count = ceil_div(bottom - top, bands.units)
            with loop(0, count) as place:
                ends = (top + each for each in share(place, count, bottom - top))
                band = Interval(*(minimum(each * bands.unit, height) for each in ends))
                turns = partial(self._turns, image, (number % parts, parts))
                if reader := dispatch.ring_reader:
                    self._fill_ring(reader, band, place, partial(turns, dispatch.early))
                turns(dispatch.late, band)

    def _channel_parts(self, workgroups: Quantity) -> Quantity:
        """A small deep map is shared out by its channels, so that each weight is fetched once."""
        if (layer := self._dispatch.split_by_channels) is None:
            return 1
        batch, height, width = map(self._length, _lengths_of(layer.result))
        unit, blocks = self._bands.unit, len(layer.result.blocks)
        if (panels := ceil_div(blocks, layer.panel_blocks(self._machine))) == 1:
            return 1
        rows = batch * ceil_div(height, unit)
        is_small = rows * ceil_div(width, unit) < layer.result.channels
        if any(each.EFFORT is Effort.WINDOW for each in self._dispatch.layers):
            # Repeating that layer pays only where some thread would be left without rows for long.
            is_small = (rows < 2 * workgroups) & (rows % workgroups > 0)
        return select(is_small, minimum(workgroups, panels), 1)

    def _fill_ring(
        self, reader: Layer, band: Interval, place: Quantity, make: Callable[[Interval], None]
    ) -> None:
        axis, ring = reader.taps[0], self._bands.ring
        height = self._length(self._dispatch.early[-1].result.extent.height)
        start, last = (y * axis.stride - axis.pads[0] for y in (band.start, band.stop - 1))
        start = start + select(place > 0, max(axis.reach - axis.stride, 0), 0)
        start, stop = clamp(start, 0, height), clamp(last + axis.reach, 0, height)
        with loop(select(start < stop, start // ring * ring, stop), stop, ring) as lap:
            make(Interval(maximum(start, lap), minimum(stop, lap + ring)))

    def _turns(
        self,
        image: Quantity,
        part: tuple[Quantity, Quantity],
        layers: Sequence[Layer],
        band: Interval,
    ) -> None:
        read = (
            x.map for each in layers for x in each.reads if each.is_pointwise or x in each.operands
        )
        maps = dict.fromkeys([*read, *(each.result for each in layers)])
        planes, strips = (
            partial(self._plane, image, band),
            {x: self._strip(image, band, x) for x in maps},
        )
        _, height, width = map(self._length, _lengths_of(layers[-1].result))
        pixels = width if is_known(height) and height == 1 else (band.stop - band.start) * width
        own: Interval | None = None
        for layer in layers:
            blocks, size = len(layer.result.blocks), layer.panel_blocks(self._machine)
            panels = Interval(0, ceil_div(blocks, size))
            if layer is self._dispatch.split_by_channels and not is_known(part[1]):
                panels = Interval(*share(*part, panels.stop))
                own = Interval(
                    minimum(panels.start * size, blocks - size), minimum(panels.stop * size, blocks)
                )
            constants, *weights = map(self._workgroup.inputs[-1].at, self._places[layer])
            memory = planes, strips, constants, weights, self._scratch.at(self._bands.rooms[layer])
            rows, made = (self._bands.size, band, width, pixels), own or Interval(0, blocks)
            turn = Turn(layer, self._machine, self._call, *memory, *rows, panels, made)
            target = turn.strip(Piece.of(layer.result))
            if room := self._bands.sums.get(layer):
                layer.emit(turn, sums := Strip(self._scratch.at(room.start), room.pitch), Recipe())
                turn.finish(sums, target)
            else:
                layer.emit(turn, target, layer.recipe)

    def _strip(self, image: Quantity, band: Interval, map_: Map) -> Strip:
        if (room := self._bands.maps.get(map_)) and not self._is_ring(map_):
            return Strip(self._scratch.at(room.start), room.pitch)
        return self._plane(image, band, map_).row(band.start, map_.words(self._lanes))

    def _is_ring(self, map_: Map) -> bool:
        return any(map_ is each.result for each in self._dispatch.early[-1:])

    def _plane(self, image: Quantity, band: Interval, map_: Map) -> Plane:
        _, height, width = map(self._length, _lengths_of(map_))
        words = map_.words(self._lanes)
        if map_ in self._memory:
            pitch = height * width if map_.is_foreign else pitch_of(height * width, words)
            count = map_.channels if map_.is_foreign else len(map_.blocks)
            return Plane(
                Strip(self._memory[map_].at(image * pitch * count), pitch), height, width, height
            )
        room = self._bands.maps[map_]
        strip = Strip(self._scratch.at(room.start), room.pitch)
        if self._is_ring(map_):
            return Plane(strip, height, width, self._bands.ring)
        # The band's first row lies at the start of the room.
        return Plane(strip.at(0 - band.start * width * words), height, width, height)
