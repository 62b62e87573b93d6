"""Emits one dispatch for each block. Each thread gets one workgroup, and walks down its rows."""

from collections.abc import Callable, Sequence
from functools import partial

from mlir_resize.builder.control import loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import float_type, int_type
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch, threads
from mlir_resize.targets.cpu.frame.executables import Library
from mlir_resize.targets.cpu.frame.tiles import share
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.network.bands import Bands, pitch_of
from mlir_resize.targets.cpu.network.blocks import Block, pieces_of
from mlir_resize.targets.cpu.network.layers import Depthwise, Labels, Layer, Map
from mlir_resize.targets.cpu.network.routines.memory import Plane, Range, Strip
from mlir_resize.targets.cpu.network.steps import Step, Workspace, group_size
from mlir_resize.targets.cpu.network.weights import Weights
from resize_core.quantities import Quantity, ceil_div, clamp, is_known, maximum, minimum, select

Lengths = Callable[[Quantity], Quantity]
"""Gives the value of a planned length at the place where ops are being emitted."""


class Emitter:
    def __init__(self, machine: Machine, length: Lengths, layers: list[Layer]) -> None:
        self._machine, self._length, self._weights = machine, length, Weights(layers, machine)
        self._numbers = Tensor.of(self._weights.array)
        self._library, self._threads = Library(), threads()

    def emit(self, block: Block, inputs: Sequence[Tensor]) -> Tensor:
        """`inputs` are the tensors of `block.inputs`."""
        lanes, length, result = self._machine.lanes(), self._length, block.result
        batch, height, width = map(length, _lengths_of(result))
        shape: tuple[Quantity, ...] = batch, result.channels, height, width
        if not result.is_planar:
            shape = (batch * pitch_of(height * width, lanes) * len(result.blocks),)
        maps = [*block.inputs, *(each.result for each in block.layers)]
        planned = {id(n): n for each in maps for n in _lengths_of(each) if not is_known(n)}
        weights = self._weights

        def body(workgroup: Workgroup, given: tuple[Quantity, list[Quantity]]) -> None:
            own = dict(zip(planned, given[1], strict=True))
            kernel = _Kernel(block, weights, workgroup, lambda n: own.get(id(n), n), self._machine)
            kernel.emit(self._library, given[0])

        return dispatch(
            [*inputs, self._numbers],
            shape,
            int_type(64) if isinstance(block.late[-1], Labels) else float_type(),
            self._threads,
            (self._threads, list(map(length, planned.values()))),
            body,
            scratch=self._threads * (Bands(block, lanes, length).size + lanes),
            define=self._library.define,
        )


def _lengths_of(map_: Map) -> tuple[Quantity, ...]:
    return map_.extent.batch, map_.extent.height, map_.extent.width


class _Kernel:
    def __init__(
        self,
        block: Block,
        weights: Weights,
        workgroup: Workgroup,
        length: Lengths,
        machine: Machine,
    ) -> None:
        self._block, self._places, self._length = block, weights.places, length
        self._workgroup, self._machine, self._lanes = workgroup, machine, machine.lanes()
        self._bands = Bands(block, self._lanes, length)
        self._memory = dict(zip(block.inputs, workgroup.inputs, strict=False))
        self._memory[block.result] = workgroup.output
        assert workgroup.scratch is not None
        self._scratch = workgroup.scratch.at(workgroup.number * self._bands.size)

    def emit(self, library: Library, workgroups: Quantity) -> None:
        block, bands, number = self._block, self._bands, self._workgroup.number
        space = Workspace(library, self._machine, bands, self._scratch, self._workgroup.inputs[-1])
        batch, height, _ = map(self._length, _lengths_of(block.result))
        per_image, parts = ceil_div(height, bands.unit), self._channel_parts(workgroups)
        # Workgroups that an uneven split leaves over get no rows.
        first, stop = share(number // parts, workgroups // parts, batch * per_image)
        with loop(first // per_image, minimum(ceil_div(stop, per_image), batch)) as image:
            top, bottom = (clamp(each - image * per_image, 0, per_image) for each in (first, stop))
            count = ceil_div(bottom - top, bands.units)
            with loop(0, count) as place:
                ends = (top + each for each in share(place, count, bottom - top))
                band = Range(*(minimum(each * bands.unit, height) for each in ends))
                steps = partial(self._steps, space, image, (number % parts, parts))
                if block.ring_reader:
                    self._fill_ring(block.ring_reader, band, place, partial(steps, block.early))
                steps(block.late, band)

    def _channel_parts(self, workgroups: Quantity) -> Quantity:
        """A small deep map is shared out by its channels, so that each weight is fetched once."""
        if (layer := self._block.shared_by_channels) is None:
            return 1
        batch, height, width = map(self._length, _lengths_of(layer.result))
        unit, blocks = self._bands.unit, len(layer.result.blocks)
        if (groups := ceil_div(blocks, group_size(layer, self._machine))) == 1:
            return 1
        rows = batch * ceil_div(height, unit)
        is_small = rows * ceil_div(width, unit) < layer.result.channels
        if any(isinstance(each, Depthwise) for each in self._block.layers):
            # Repeating that layer pays only where some thread would be left without rows for long.
            is_small = (rows < 2 * workgroups) & (rows % workgroups > 0)
        return select(is_small, minimum(workgroups, groups), 1)

    def _fill_ring(
        self, reader: Layer, band: Range, place: Quantity, make: Callable[[Range], None]
    ) -> None:
        axis, ring = reader.taps[0], self._bands.ring
        height = self._length(self._block.early[-1].result.extent.height)
        start, last = (y * axis.stride - axis.pads[0] for y in (band.start, band.stop - 1))
        start = start + select(place > 0, max(axis.reach - axis.stride, 0), 0)
        start, stop = clamp(start, 0, height), clamp(last + axis.reach, 0, height)
        with loop(select(start < stop, start // ring * ring, stop), stop, ring) as lap:
            make(Range(maximum(start, lap), minimum(stop, lap + ring)))

    def _steps(
        self,
        space: Workspace,
        image: Quantity,
        part: tuple[Quantity, Quantity],
        layers: Sequence[Layer],
        band: Range,
    ) -> None:
        maps = (m for each in layers for m in (each.result, *(x.map for x in pieces_of(each))))
        planes = {each: self._plane(image, band, each) for each in dict.fromkeys(maps)}
        shared: Range | None = None
        for layer in layers:
            blocks, size = len(layer.result.blocks), group_size(layer, self._machine)
            groups = Range(0, ceil_div(blocks, size))
            if layer is self._block.shared_by_channels and not is_known(part[1]):
                groups = Range(*share(*part, groups.stop))
                shared = Range(
                    minimum(groups.start * size, blocks - size), minimum(groups.stop * size, blocks)
                )
            Step(
                space,
                layer,
                self._places[layer],
                planes,
                band,
                groups,
                shared or Range(0, blocks),
            ).emit()

    def _plane(self, image: Quantity, band: Range, map_: Map) -> Plane:
        _, height, width = map(self._length, _lengths_of(map_))
        if map_ in self._memory:
            pitch = height * width if map_.is_planar else pitch_of(height * width, self._lanes)
            count = map_.channels if map_.is_planar else len(map_.blocks)
            return Plane(
                Strip(self._memory[map_].at(image * pitch * count), pitch), height, width, height
            )
        room = self._bands.maps[map_]
        strip = Strip(self._scratch.at(room.start), room.pitch)
        if self._block.early and map_ is self._block.early[-1].result:
            return Plane(strip, height, width, self._bands.ring)
        # The band's first row lies at the start of the room.
        line = width * (1 if map_.is_planar else self._lanes)
        return Plane(strip.at(0 - band.start * line), height, width, height)
