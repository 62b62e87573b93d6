"""Lays out, in one tensor, all the numbers that the layers of a dispatch read."""

from dataclasses import dataclass

import numpy as np

from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.network.forms import sums_for
from mlir_resize.targets.cpu.network.layers import Depthwise, Layer, Product, Winograd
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
        self._machine, self._lanes = machine, machine.lanes()
        self._parts, self._size = list[Array](), 0
        self.places = {layer: self._place(layer) for layer in layers}
        self.array = np.concatenate([*self._parts, np.zeros(self._lanes, np.float32)])

    def _add(self, array: Array) -> int:
        start, flat = self._size, array.astype(np.float32, copy=False).ravel()
        self._parts += [flat, np.zeros(-len(flat) % self._lanes, np.float32)]
        self._size += len(flat) + len(self._parts[-1])
        return start

    def _blocked(self, array: Array, blocks: tuple[int, ...]) -> Array:
        """Splits the last axis into blocks and lanes. A spare lane repeats its block's last."""
        ends = np.cumsum(blocks)[:, None]
        return array[
            ..., np.minimum(ends - np.array(blocks)[:, None] + np.arange(self._lanes), ends - 1)
        ]

    def _place(self, layer: Layer) -> Places:
        blocks, weights, size, channels, bias = layer.result.blocks, 0, 0, 0, 0
        constants = np.reshape(layer.epilogue.constants, (-1, layer.result.channels))
        start = self._add(self._blocked(constants, blocks).swapaxes(0, 1)) if len(constants) else 0
        if isinstance(layer, Depthwise):
            taps = np.vstack([layer.bias, layer.weights.reshape(len(layer.bias), -1).T])
            weights = self._add(self._blocked(taps, blocks).swapaxes(0, 1))
        if isinstance(layer, Product | Winograd):
            matrices = self._matrices(layer)
            weights, size = self._add(matrices), matrices[0, 0].size
            source = layer.source
            counts = [source.map.channels] if source.map.is_planar else source.blocks
            channels, bias = (
                self._add(np.array(counts)),
                self._add(self._blocked(layer.bias, blocks)),
            )
        return Places(start, weights, size, channels, bias)

    def _matrices(self, layer: Product | Winograd) -> Array:
        """[product, group, bias and then inputs, block of the group, lane]"""
        blocks, outputs = layer.result.blocks, layer.result.channels
        if isinstance(layer, Winograd):
            weigh = minimal_filter(layer.tile).weigh
            with np.errstate(all="ignore"):
                products = np.kron(weigh, weigh) @ layer.weights.reshape(-1, 9).T
            rows, bias = (
                products.astype(np.float32).reshape(len(products), outputs, -1),
                np.zeros(1),
            )
        else:
            rows, bias = layer.weights.reshape(1, outputs, -1), layer.bias
        if not layer.source.map.is_planar:
            rows = self._blocked(rows, layer.source.blocks).reshape(len(rows), outputs, -1)
        first = np.broadcast_to(bias.astype(np.float32), rows.shape[:2])[..., None]
        columns = self._blocked(np.concatenate([first, rows], axis=2).swapaxes(1, 2), blocks)
        _, vectors = sums_for(len(blocks), self._machine)
        starts = np.minimum(np.arange(0, len(blocks), vectors), len(blocks) - vectors)
        return columns[:, :, starts[:, None] + np.arange(vectors)].swapaxes(1, 2)
