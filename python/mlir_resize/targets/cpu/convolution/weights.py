"""Lays the weights out in the order in which the kernel reads them.

That order is group, bundle, block, tap, input channel and row of the block. Constants are packed
now. Other weights are packed by the same formula as IR, which IREE runs once for a parameter.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlir_resize.builder import tensors
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import float_type
from mlir_resize.targets.cpu.convolution.schedule import Bundle, Schedule, joint_table, strides
from resize_core.convolutions import Convolution
from resize_core.quantities import select
from resize_core.tables import Array

Held = Tensor | Array
_CHUNK = 2**16


def packed_weights(weights: Held, convolution: Convolution, schedule: Schedule) -> Tensor:
    counts, inputs = [each.count for each in convolution.taps], convolution.inputs
    taps, channels = math.prod(counts), _channel_count(convolution)
    is_transposed = convolution.taps[0].transposed
    per_output, per_input = (taps, channels * taps) if is_transposed else (inputs * taps, taps)
    most = math.prod(
        max(len(tap.weights) for one in each.products for tap in one.taps)
        for each in schedule.phases
    )
    all_places, all_factors = [], []
    for bundle in schedule.bundles:
        if not bundle.reads:
            continue
        shape = len(bundle.products), len(bundle.reads), most
        places, factors = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        for number, picked in enumerate(bundle.products):
            products = [each.products[n] for each, n in zip(schedule.phases, picked, strict=True)]
            indices, own = joint_table([[tap.weights for tap in each.taps] for each in products])
            terms = np.arange(most) % own.shape[1]
            places[number] = (indices @ np.array(strides(counts)))[:, terms]
            factors[number, :, : own.shape[1]] = own
        owner, channel = _rows(bundle, convolution, schedule)
        places = places[owner] + channel[..., None, None] * per_output
        all_places.append(places.swapaxes(1, 2).reshape(-1, schedule.block, most))
        all_factors.append(factors[owner].swapaxes(1, 2).reshape(-1, schedule.block, most))

    def weight(flat: Any, places: Any, factors: Any, at: Sequence[Any]) -> Any:
        group, tap, channel, row = at
        start = group * (channels * inputs * taps) + channel * per_input
        terms = [flat(start + places(tap, row, n)) * factors(tap, row, n) for n in range(most)]
        return sum(terms[1:], terms[0])

    places, factors = np.concatenate(all_places), np.concatenate(all_factors)
    shape4 = convolution.groups, len(places), inputs, schedule.block
    return _tabulated(shape4, weight, weights, places, factors)


def packed_bias(bias: Held, convolution: Convolution, schedule: Schedule) -> Tensor:
    """The bias by group, bundle, block and row. It is zero for the products that carry none."""
    channels, factors = [], []
    for bundle in schedule.bundles:
        owner, channel = _rows(bundle, convolution, schedule)
        carries = [
            all(each.products[n].has_bias for each, n in zip(schedule.phases, picked, strict=True))
            for picked in bundle.products
        ]
        channels.append(channel.ravel())
        factors.append(np.array(carries, np.float32)[owner].ravel())

    def value(flat: Any, channel: Any, factor: Any, at: Sequence[Any]) -> Any:
        group, row = at
        # A product with zero would spread a bias of −inf to the other sums, as NaN.
        return select(factor(row) > 0, flat(group * _channel_count(convolution) + channel(row)), 0)

    places = np.concatenate(channels)
    shape = convolution.groups, len(places)
    return _tabulated(shape, value, bias, places, np.concatenate(factors))


def _channel_count(convolution: Convolution) -> int:
    """The output channels of one group, before the shuffle."""
    pixels: int = convolution.shuffle.block ** len(convolution.taps)
    return convolution.outputs * pixels


def _rows(bundle: Bundle, convolution: Convolution, schedule: Schedule) -> tuple[Array, Array]:
    """The product and the output channel of each row in each of the bundle's blocks."""
    shuffle, outputs = convolution.shuffle, convolution.outputs
    rows = np.arange(schedule.blocks(bundle) * schedule.block).reshape(-1, schedule.block)
    owner, channel = np.divmod(np.minimum(rows, len(bundle.products) * outputs - 1), outputs)
    pixels = [
        [each.products[n].pixel for each, n in zip(schedule.phases, picked, strict=True)]
        for picked in bundle.products
    ]
    pixel = (np.array(pixels) @ np.array(strides([shuffle.block] * len(schedule.phases))))[owner]
    if shuffle.channels_first:
        return owner, channel * (_channel_count(convolution) // outputs) + pixel
    return owner, pixel * outputs + channel


def _tabulated(
    shape: Sequence[int], formula: Callable[..., Any], x: Held, *tables: Array
) -> Tensor:
    """`formula` gets a function that reads each of the flattened `x` and `tables`, and a place."""
    if isinstance(x, np.ndarray):

        def reader(array: Array) -> Callable[..., Any]:
            return lambda *at: array[at]

        values, readers = np.empty(shape, np.float32), list(map(reader, (x.ravel(), *tables)))
        # The indices of all values at once would take several times the memory of the weights.
        step = max(_CHUNK * shape[1] // values.size, 1)
        for start in range(0, shape[1], step):
            part = slice(start, min(start + step, shape[1]))
            with np.errstate(all="ignore"):
                at = np.ogrid[slice(shape[0]), part, *map(slice, shape[2:])]
                values[:, part] = formula(*readers, at)
        return Tensor.of(values)

    def emitter(table: Held) -> Callable[..., Any]:
        if isinstance(table, np.ndarray) and table.dtype.kind == "i":
            return lambda *at: tensors.entry(table, *at)
        return lambda *at: (table if isinstance(table, Tensor) else Tensor.of(table))[at]

    readers = [emitter(tensors.collapsed(x, [len(x.shape)])), *map(emitter, tables)]
    return tensors.generic(
        tensors.empty(shape, float_type()),
        [],
        lambda at: formula(*readers, [at[axis] for axis in range(len(shape))]),
    )
