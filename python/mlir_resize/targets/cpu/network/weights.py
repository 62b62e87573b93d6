"""Lays out all the numbers that the layers read in one tensor, since many slow IREE down."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.network.forms import sums_for
from mlir_resize.targets.cpu.network.layers import Depthwise, Layer, Product, Weighted, Winograd
from resize_core.tables import Array
from resize_core.winograd import minimal_filter


@dataclass(frozen=True)
class Places:
    """Where the numbers of one layer start."""

    constants: int
    weights: int
    group_size: int
    channels: int
    bias: int


class Weights:
    def __init__(self, layers: list[Layer], machine: Machine) -> None:
        self._machine, self._lanes, self._size = machine, machine.lanes(), 0
        self._fills: list[tuple[slice, Callable[[Array], object]]] = []
        self.places = {layer: self._place(layer) for layer in layers}
        self.array = np.zeros(self._size + self._lanes, np.float32)
        for part, fill in self._fills:
            fill(self.array[part])

    def _reserve(self, size: int, fill: Callable[[Array], object]) -> int:
        start, self._size = self._size, self._size + size + -size % self._lanes
        self._fills.append((slice(start, start + size), fill))
        return start

    def _add(self, array: Array) -> int:
        return self._reserve(array.size, lambda part: np.copyto(part, array.ravel()))

    def _channels(self, blocks: tuple[int, ...]) -> Array:
        """The channel in each lane of each block. A spare lane repeats its block's last."""
        ends = np.cumsum(blocks)[:, None]
        channels: Array = np.minimum(
            ends - np.array(blocks)[:, None] + np.arange(self._lanes), ends - 1
        )
        return channels

    def _place(self, layer: Layer) -> Places:
        outputs, weights, size, channels, bias = self._channels(layer.result.blocks), 0, 0, 0, 0
        constants = np.reshape(layer.epilogue.constants, (-1, layer.result.channels))
        start = self._add(constants[:, outputs].swapaxes(0, 1))
        if isinstance(layer, Depthwise):
            taps = np.vstack(
                [layer.bias, layer.weights.reshape(len(layer.bias), -1).T * layer.gain]
            )
            weights = self._add(taps[:, outputs].swapaxes(0, 1))
        if isinstance(layer, Product | Winograd):
            source, (_, vectors) = layer.source, sums_for(len(outputs), self._machine)
            firsts = np.minimum(np.arange(0, len(outputs), vectors), len(outputs) - vectors)
            groups = [outputs[first : first + vectors].ravel() for first in firsts]
            counts = (source.map.channels,) if source.map.is_planar else source.blocks
            inputs = (
                np.arange(counts[0]) if source.map.is_planar else self._channels(counts).ravel()
            )
            products = (layer.tile + 2) ** 2 if isinstance(layer, Winograd) else 1
            size = (1 + len(inputs)) * len(groups[0])
            fill = partial(_fill_matrices, layer, groups, inputs)
            weights = self._reserve(products * len(groups) * size, fill)
            channels, bias = self._add(np.array(counts)), self._add(layer.bias[outputs])
        return Places(start, weights, size, channels, bias)


def _fill_matrices(layer: Weighted, groups: list[Array], inputs: Array, part: Array) -> None:
    """Fills in [product, group, bias and then inputs, output], one group at a time."""
    matrices = part.reshape(-1, len(groups), 1 + len(inputs), len(groups[0]))
    for number, outputs in enumerate(groups):
        with np.errstate(all="ignore"):
            own = layer.weights[outputs] * layer.gain[outputs, None, None, None]
            taps = own.transpose(2, 3, 1, 0).reshape(-1, own.shape[1] * len(outputs))
            if isinstance(layer, Winograd):
                weigh = minimal_filter(layer.tile).weigh
                taps = np.kron(weigh, weigh).astype(np.float32) @ taps
            else:
                matrices[:, number, 0] = layer.bias[outputs]
        matrices[:, number, 1:] = taps.reshape(len(matrices), -1, len(outputs))[:, inputs]
