"""Emits the calls that make some rows of one layer."""

from collections.abc import Mapping
from dataclasses import dataclass

from mlir_resize.builder.control import loop
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.executables import Library
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.network import layers
from mlir_resize.targets.cpu.network.bands import Bands, keeps_sums, pitch_of
from mlir_resize.targets.cpu.network.forms import sums_for
from mlir_resize.targets.cpu.network.layers import Formula, Layer, Map, Piece
from mlir_resize.targets.cpu.network.routines import moves, product, transforms, windows
from mlir_resize.targets.cpu.network.routines.memory import Operands, Plane, Range, Strip
from mlir_resize.targets.cpu.network.routines.product import Matrix, Microkernel
from mlir_resize.targets.cpu.network.routines.transforms import Patch, Transform, Transformed
from mlir_resize.targets.cpu.network.routines.windows import Slider, Taps
from mlir_resize.targets.cpu.network.weights import Places
from resize_core.quantities import Quantity, ceil_div, is_int, minimum


@dataclass(frozen=True)
class Workspace:
    """What the layers of one workgroup share."""

    library: Library
    machine: Machine
    bands: Bands
    scratch: Buffer
    numbers: Buffer
    """The weights and the constants."""


def group_size(layer: Layer, machine: Machine) -> int:
    """The output blocks that are made together."""
    has_groups = isinstance(layer, layers.Product | layers.Winograd)
    return sums_for(len(layer.result.blocks), machine)[1] if has_groups else 1


@dataclass(frozen=True)
class Step:
    space: Workspace
    layer: Layer
    places: Places
    planes: Mapping[Map, Plane]
    band: Range
    groups: Range
    blocks: Range
    """The rows, and the groups and blocks of output channels, that are to be made."""

    @property
    def _lanes(self) -> int:
        return self.space.machine.lanes()

    @property
    def _width(self) -> Quantity:
        return self.planes[self.layer.result].width

    @property
    def _count(self) -> Quantity:
        if is_int(height := self.planes[self.layer.result].height) and height == 1:
            return self._width
        return (self.band.stop - self.band.start) * self._width

    def _plane(self, piece: Piece) -> Plane:
        whole = self.planes[piece.map]
        strip = (
            Strip(whole.strip.block(piece.first), whole.strip.pitch) if piece.first else whole.strip
        )
        return Plane(strip, whole.height, whole.width, whole.ring)

    def _strip(self, piece: Piece) -> Strip:
        return self._plane(piece).row(self.band.start, 1 if piece.map.is_planar else self._lanes)

    def _operands(self, formula: Formula) -> Operands:
        pairs = zip(self.layer.epilogue.operands, formula.gates, strict=False)
        strips = tuple(self._plane(x).strip if gate else self._strip(x) for x, gate in pairs)
        return Operands(strips, self.space.numbers.at(self.places.constants))

    def emit(self) -> None:
        layer, target = self.layer, self._strip(Piece.of(self.layer.result))
        if keeps_sums(layer):
            room = self.space.bands.sums[layer]
            self._compute(sums := Strip(self.space.scratch.at(room.start), room.pitch), Formula())
            self._finish(sums, target)
        else:
            self._compute(target, layer.epilogue.formula)

    def _compute(self, target: Strip, formula: Formula) -> None:
        layer, call = self.layer, self.space.library.call
        match layer:
            case layers.Elementwise():
                self._finish(self._strip(layer.source), target)
            case layers.Transposition():
                to_planes, source = layer.result.is_planar, self._strip(layer.source)
                strips = (source, target) if to_planes else (target, source)
                rest = self._count, self.blocks, layer.result.channels
                call(moves.transpose, (self._lanes, to_planes), *strips, *rest)
            case layers.Gather():
                self._gather(target)
            case layers.Labels():
                ends, channels = (self._strip(layer.source), target), sum(layer.source.blocks)
                rule = self._lanes, layer.beats, layer.nan_wins
                call(moves.label, rule, *ends, self._count, channels)
            case layers.Mean():
                call(moves.average, self._lanes, self._plane(layer.source), target, self.blocks)
            case layers.Product():
                self._multiply(self._strip(layer.source), target, self._count, formula)
            case layers.Winograd():
                self._winograd(layer, target)
            case _:
                self._slide(target, formula)

    def _finish(self, source: Strip, target: Strip) -> None:
        formula = self.layer.epilogue.formula
        arguments = source, target, self._count, self.blocks, self._operands(formula)
        self.space.library.call(moves.finish, (self._lanes, formula), *arguments)

    def _gather(self, target: Strip) -> None:
        layer, call, first = self.layer, self.space.library.call, 0
        rows, columns = map(Taps.of, layer.taps)
        where = moves.Windows(rows, columns, self.band, self._width)
        if layer.result.is_planar:
            line = self.space.scratch.at(self.space.bands.lines[layer])
            arguments = self._plane(layer.source), target, where, layer.source.map.channels, line
            call(moves.gather_planes, (self._lanes, layer.taps[1].stride), *arguments)
            return
        total = sum(each.count for each in layer.pieces)
        for piece in layer.pieces:
            ends = self._plane(piece), Strip(target.block(first), target.pitch)
            call(moves.gather, self._lanes, *ends, where, piece.count, total, piece.doublings)
            first += piece.count

    def _slide(self, target: Strip, formula: Formula) -> None:
        layer, space = self.layer, self.space
        pixels, is_pool = (
            costs.WINDOW_PIXELS[space.machine.registers],
            isinstance(layer, layers.MaxPool),
        )
        space.library.call(
            windows.slide,
            Slider(self._lanes, pixels, layer.taps[1], is_pool, formula),
            *(self._plane(layer.source), target, self._width, self.band, layer.source.count),
            *(
                Taps.of(layer.taps[0]),
                space.numbers.at(self.places.weights),
                self._operands(formula),
            ),
        )

    def _multiply(
        self, source: Strip, target: Strip, count: Quantity, formula: Formula, number: Quantity = 0
    ) -> None:
        """`number` says which of Winograd's products this is."""
        layer, space, places = self.layer, self.space, self.places
        is_planar, outputs = layer.source.map.is_planar, len(layer.result.blocks)
        pixels, vectors = sums_for(outputs, space.machine)
        # A gate has one pixel, and so needs no code for more.
        pixels = 1 if is_int(count) and count == 1 else pixels
        first = places.weights + number * (ceil_div(outputs, vectors) * places.group_size)
        numbers = space.numbers.at(first), places.group_size, space.numbers.at(places.channels)
        matrix = Matrix(*numbers, 1 if is_planar else layer.source.count, outputs)
        kernel = Microkernel(self._lanes, pixels, vectors, is_planar, formula)
        rest = count, matrix, self.groups, self._operands(formula)
        space.library.call(product.multiply, kernel, source, target, *rest)

    def _winograd(self, layer: layers.Winograd, target: Strip) -> None:
        space, tile, lanes, formula = self.space, layer.tile, self._lanes, layer.epilogue.formula
        height, across = self.band.stop - self.band.start, ceil_div(self._width, tile)
        most, products = ceil_div(across, ceil_div(across, space.bands.tiles)), (tile + 2) ** 2
        lines, (top, left) = (
            space.scratch.at(space.bands.lines[layer]),
            (x.pads[0] for x in layer.taps),
        )
        with loop(0, across, most) as first:
            rows, columns = ceil_div(height, tile), minimum(most, across - first)
            pitch, memory = (
                pitch_of(rows * columns, lanes),
                space.scratch.at(space.bands.transformed),
            )
            blocks = layer.source.count, len(layer.result.blocks)
            sizes = [pitch_of(pitch // lanes * each, lanes) for each in blocks]
            inputs = Transformed(Strip(memory, pitch), sizes[0])
            sums = Transformed(inputs.strip.at(sizes[0] * products), sizes[1])
            patch = Patch(self.band.start - top, first * tile - left, rows, columns)
            arguments = self._plane(layer.source), inputs, patch, layer.source.count, lines
            space.library.call(transforms.spread, Transform(lanes, tile, Formula()), *arguments)
            with loop(0, products) as n:
                ends = inputs.strip.at(n * inputs.pitch), sums.strip.at(n * sums.pitch)
                self._multiply(*ends, rows * columns, Formula(), n)
            space.library.call(
                transforms.collect,
                Transform(lanes, tile, formula),
                *(sums, target, (height, self._width), Patch(0, first * tile, rows, columns)),
                *(self.blocks, lines, space.numbers.at(self.places.bias), self._operands(formula)),
            )
