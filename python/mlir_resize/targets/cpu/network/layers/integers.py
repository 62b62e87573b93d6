"""A convolution of levels with levels, whose sums are exact in i32.

With 16 bits, Winograd's F(2×2) is exact too: its weights are whole once they are taken four times.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlir_resize.builder.control import loop
from mlir_resize.builder.value import coerce, float_type, int_type, vector_type
from mlir_resize.builder.vectors import Buffer, bitcast
from mlir_resize.graph import records
from mlir_resize.graph.constants import levels_of
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu.epilogues import Recipe, Start
from mlir_resize.targets.cpu.levels import BYTES, Dot
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.memory import Strip, in_tiles
from mlir_resize.targets.cpu.microkernel import Microkernel
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layer import Layer, Turn, channels_in
from mlir_resize.targets.cpu.network.layers.product import MatrixProduct, source_of, windows_of
from mlir_resize.targets.cpu.network.layers.weighted import Taps, numbers_of
from mlir_resize.targets.cpu.network.layers.winograd import Winograd, fastest_tile
from mlir_resize.targets.cpu.network.maps import POINTWISE, Map, Placement, blocks_of
from mlir_resize.targets.cpu.shared import Packing
from resize_core.quantities import Quantity, ceil_div
from resize_core.tables import Array


def take(network: Network, node: Node, record: records.Convolution) -> bool:
    if not (network.machine.dots and (found := levels_of(record.weights))):
        return False
    x, (weights, scales) = source_of(network, node, record), found
    if (encoding := x.encoding) is None or not (form := _fastest(network, record, x, weights)):
        return False
    (dot, tile), taps = form, record.taps
    x, zero = operands_of(network, node, x, dot), dot.zero_of(encoding)
    if not tile:
        x, taps = windows_of(network, node, x, taps, zero % 256), POINTWISE
    product = partial(IntegerWinograd, tile=tile) if tile else IntegerProduct
    kind = partial(product, weights=weights, bias=start_of(weights, zero), dot=dot)
    return add(
        network, node, x, taps, kind, scales * np.float32(encoding.scale / (4 if tile else 1))
    )


def add(
    network: Network, node: Node, x: Placement, taps: Taps, kind: Callable[..., Layer], unit: Array
) -> bool:
    """Adds a layer of this kind. `unit` is the real for which 1 stands in each output's sum."""
    _, bias = numbers_of(node, node.read(records.Convolution))
    extent, checks = network.extents.convolved(x.extent, taps)
    sums = Start(unit, bias, "counted")
    epilogue = network.epilogue(node.output, extent, len(bias), node.readers, False, sums)
    layer = kind((), Map(extent, blocks_of(len(bias), network.lanes)), taps, gain=epilogue.gain)
    network.end(Member(layer, node, x.checks + checks, (node,)), x, epilogue)
    return True


def start_of(weights: Array, zero: int) -> Array:
    """The sums start by making up for the inputs' zero point."""
    start: Array = -zero * weights.sum((1, 2, 3), np.int64)
    return start.astype(np.int32)


def fastest_dot(network: Network, weights: Array) -> Dot | None:
    """The instruction for the direct form, in which each one is faster than floats."""
    dots = [each for each in network.machine.dots if each.takes(weights)]
    return max(dots, key=lambda dot: (dot.name == network.form, dot.gain), default=None)


def _fastest(
    network: Network, record: records.Convolution, x: Placement, weights: Array
) -> tuple[Dot, int] | None:
    """An instruction and a tile of Winograd's, or nothing if floats are faster."""
    found, least = None, fastest_tile(network, record, x)[0]
    for dot in (each for each in network.machine.dots if each.takes(weights)):
        may_transform = dot.depth == 2 and dot.takes(4 * weights)
        cycles, tile = fastest_tile(network, record, x, dot.gain, 2 * may_transform)
        if dot.name == network.form:
            return dot, tile
        found, least = ((dot, tile), cycles) if cycles < least else (found, least)
    return found


def operands_of(network: Network, node: Node, x: Placement, dot: Dot) -> Placement:
    """A map of bytes, as the instruction takes it."""
    assert x.encoding is not None
    shift = x.encoding.zero_byte - dot.zero_of(x.encoding)
    x = x.encoded(None)
    if dot.depth == BYTES and not shift:
        return x
    pieces = (network.piece(x, node),) if any(any(n.doublings) for n in x.pieces) else x.pieces
    layer = Shift(pieces, Map(x.extent, x.blocks, depth=dot.depth), amount=shift)
    return network.add(Member(layer, node, x.checks))


@dataclass(frozen=True, eq=False, kw_only=True)
class Shift(Layer):
    """Takes an amount off each byte, and lays its pieces side by side."""

    amount: int

    def pack(self, machine: Machine) -> Sequence[Packing]:
        depth = self.result.depth
        return [Packing.of(np.full(depth, self.amount, f"u{4 // depth}").view(np.float32))]

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        for piece in self.pieces:
            arguments = turn.strip(piece), target, turn.pixels, piece.count, turn.weights[0]
            turn.call(shift, (turn.lanes, self.result.depth), *arguments)
            target = target.at(piece.count * target.pitch)


def shift(
    variant: tuple[int, int],
    source: Strip,
    target: Strip,
    count: Quantity,
    blocks: Quantity,
    amounts: Buffer,
) -> None:
    (lanes, depth), word = variant, amounts.scalar(0)
    with loop(0, blocks) as block:

        def tile(first: Quantity, pixels: int) -> None:
            words = source.block(block).load(first * (lanes // BYTES), pixels * lanes // BYTES)
            x = bitcast(words, int_type(8)).convert("arith.extui", int_type(32 // depth))
            amount = coerce(word, vector_type(pixels * lanes // depth, float_type()))
            moved = bitcast(x - bitcast(amount, x.element), float_type())
            target.block(block).store(first * (lanes // depth), moved)

        in_tiles(count, BYTES, tile)


@dataclass(frozen=True, eq=False, kw_only=True)
class IntegerProduct(MatrixProduct):
    """Its weights are levels less their zero point, and its bias is where the sums start."""

    dot: Dot

    @property
    def form(self) -> str:
        return f"{super().form}, {self.dot.name}"

    @property
    def weight_count(self) -> int:
        return super().weight_count // self.dot.depth

    def microkernel(self, machine: Machine) -> Microkernel:
        return Microkernel.of(len(self.result.blocks), machine, self.dot)

    def panels(self, machine: Machine, transform: Array, bias: Array) -> Packing:
        kernel, depth = self.microkernel(machine), self.dot.depth
        inputs, outputs = (channels_in(x.blocks, kernel.lanes) for x in (self.source, self.result))
        is_spare = (np.arange(kernel.lanes) >= np.array(self.source.blocks)[:, None]).ravel()
        if self.source.map.is_planar:
            inputs = np.arange(self.source.map.channels * depth)
            is_spare = np.zeros(len(inputs), bool)
        whole = (transform * (4 if transform.size > 1 else 1)).astype(np.float32)
        inputs, outputs = inputs.ravel(), outputs.ravel()
        panels, lines = ceil_div(len(outputs), kernel.width), 1 + len(inputs) // depth
        shape = len(transform), panels, lines, kernel.width

        def columns(lanes: Array) -> Array:
            taps = self.weights[outputs[lanes]].transpose(2, 3, 1, 0).reshape(whole.shape[1], -1)
            matrices = (whole @ taps).reshape(len(whole), -1, kernel.width)[:, inputs]
            matrices[:, is_spare] = 0
            words = matrices.reshape(len(whole), -1, depth, kernel.width).swapaxes(2, 3)
            return np.ascontiguousarray(words, self.dot.dtype).view(np.float32)[..., 0]

        start = bias[outputs].view(np.float32)
        return Packing(math.prod(shape), lambda x: kernel.pack(columns, start, x.reshape(shape)))


@dataclass(frozen=True, eq=False, kw_only=True)
class IntegerWinograd(IntegerProduct, Winograd):
    pass
