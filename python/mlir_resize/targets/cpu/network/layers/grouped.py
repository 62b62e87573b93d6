"""A convolution in groups of whole blocks. Each group is a gather and a product of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mlir_resize.builder.control import loop
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.memory import (
    Finishing,
    Interval,
    Strip,
    pitch_of,
)
from mlir_resize.targets.cpu.network.builder import Network
from mlir_resize.targets.cpu.network.layer import Effort, Lengths, Turn
from mlir_resize.targets.cpu.network.layers.gather import Windows, gather, padding
from mlir_resize.targets.cpu.network.layers.product import MatrixProduct, pack_alike
from mlir_resize.targets.cpu.network.layers.weighted import Weighted, add, numbers_of
from mlir_resize.targets.cpu.network.maps import Map, Piece
from mlir_resize.targets.cpu.shared import Packing
from resize_core.failure import MatchFailure
from resize_core.quantities import (
    Quantity,
    ceil_div,
)


def take(network: Network, node: Node, record: records.Convolution) -> bool:
    if (groups := record.groups) == 1:
        return False
    numbers_of(node, record)
    # In a block of several groups, zero weights would meet foreign channels, and spread their NaN.
    if any(count // groups % network.lanes for count in (record.in_channels, record.out_channels)):
        raise MatchFailure(f"its groups are no whole blocks of {network.lanes} channels")
    x = network.blocked(record.input, node)
    return add(network, node, x, record.taps, partial(Grouped, groups=groups))


@dataclass(frozen=True, eq=False, kw_only=True)
class Grouped(Weighted):
    groups: int

    EFFORT = Effort.PRODUCT

    @property
    def form(self) -> str:
        return f"{self.groups} groups"

    @property
    def weight_count(self) -> int:
        return int(self.weights.size)

    @cached_property
    def _products(self) -> list[MatrixProduct]:
        """Each of these reads the gathered windows of one group."""
        inputs, outputs = (
            x.blocks[: len(x.blocks) // self.groups] for x in (self.source, self.result)
        )
        extent = self.result.extent
        ends = (Piece.of(Map(extent, inputs * self.weights[0, 0].size)),), Map(extent, outputs)
        shares = (np.split(each, self.groups) for each in (self.weights, self.bias, self.gain))
        return [
            MatrixProduct(*ends, weights=w, bias=b, gain=g) for w, b, g in zip(*shares, strict=True)
        ]

    def room(self, size: int, pixels: Quantity, length: Lengths, lanes: int) -> Quantity:
        return pitch_of(pixels, lanes) * self._products[0].source.count

    def pack(self, machine: Machine) -> Sequence[Packing]:
        return [*pack_alike(self._products, machine), padding(0)]

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        product, lanes = self._products[0], turn.lanes
        inputs, outputs = self.source.count // self.groups, len(product.result.blocks)
        windows, whole = Strip(turn.room, pitch_of(turn.pixels, lanes)), turn.finishing(recipe)
        panels = Interval(0, ceil_div(outputs, product.panel_blocks(turn.machine)))
        with loop(0, self.groups) as group:
            source = turn.plane(self.source)
            source = replace(source, strip=source.strip.at(group * inputs * source.strip.pitch))
            rest = inputs, inputs, (0, 0), turn.weights[2]
            turn.call(gather, (lanes, 1), source, windows, Windows.of(turn), *rest)
            first = group * outputs
            strips = tuple(each.at(first * each.pitch) for each in whole.strips)
            finishing = Finishing(strips, whole.constants.at(first * (recipe.constants * lanes)))
            own = replace(turn, panels=panels), windows, target.at(first * target.pitch)
            product.multiply(*own, turn.pixels, recipe, group, finishing)
