"""`dot` for ui8, in integers. Two taps share a lane, which is one instruction on x86 (pmaddwd)."""

from dataclasses import replace

import numpy as np

from mlir_resize.builder import vectors
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, int_type
from mlir_resize.targets.cpu.forms import Resample, RowForm
from mlir_resize.targets.cpu.forms.dot import Dots, constant_weights
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.sweep import Load, Store
from mlir_resize.targets.cpu.tiles import Tile
from resize_core.failure import MatchFailure
from resize_core.quantisation import fixed_point
from resize_core.quantities import Quantity, cast

# 255 times a row of weights, lobes and all, stays within 32 bits.
_MAX_WEIGHT_BITS = 22


def plan(layout: Layout, lanes: int) -> RowForm:
    table, channels = constant_weights(layout), layout.channels
    bits = min(int(np.log2(32766 / (np.abs(table.weights).max() or 1))), _MAX_WEIGHT_BITS)
    if table.taps * 255 > 2 ** (bits - 2):
        raise MatchFailure("16-bit weights are too coarse for this filter")
    weights = fixed_point(table.weights, bits).astype(np.int16)
    dots = Dots.of(table.first, weights, channels, lanes, taps_per_lane=2)

    width, int32 = 2 * dots.lanes, int_type(32)
    lane, second = np.divmod(np.arange(width), 2)
    pair, channel = np.divmod(np.minimum(lane, dots.group * channels - 1), channels)
    taps = 2 * pair + second
    by_lane = dots.weights[..., taps]

    def products(inputs: Value, output: Quantity, chunk: Quantity) -> Value:
        paired = vectors.shuffle(inputs, inputs, (taps * channels + channel).tolist())
        factors = vectors.read(Tensor.of(by_lane), (output, chunk, 0), width)
        wide = paired.convert("arith.extui", int32) * factors.convert("arith.extsi", int32)
        even, odd = (vectors.shuffle(wide, wide, range(start, width, 2)) for start in (0, 1))
        result: Value = even + odd
        return result

    def prepare(_: Layout, tile: Tile) -> Resample:
        def resample(load: Load, store: Store) -> None:
            def scaled(offset: Quantity, sums: Value) -> None:
                store(offset, cast(sums, np.float32) * 2.0**-bits)

            dots.emit(products, tile.outputs, load, scaled)

        return resample

    return replace(dots.as_form("byte dot", prepare, cost=3), reads_stored=True)
