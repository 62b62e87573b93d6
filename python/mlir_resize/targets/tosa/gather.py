"""Applies any table to [outer, length, inner] with `tosa.gather`."""

from functools import partial, reduce

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import int_type, integer
from mlir_resize.targets.tosa import ops
from resize_core.tables import Array, Table

# More taps than this are gathered together and summed by a reduction.
MAX_UNROLLED_TAPS = 8


def picked(x: Tensor, indices: Array) -> Tensor:
    # Tiling at run time keeps the constant at one row, however large the batch is.
    outer, _, inner = x.shape
    rows = ops.tiled(ops.const(indices.astype(np.int32).reshape(1, -1)), 0, outer)
    return ops.op("gather", [x, rows], (outer, indices.size, inner), x.element)


def weighted(x: Tensor, table: Table, weights: Array) -> Tensor:
    """`weights` are the table's, in the type of `x`."""
    outer, _, inner = x.shape
    if table.taps <= MAX_UNROLLED_TAPS:
        terms = [
            ops.binary("mul", picked(x, indices), ops.const(column.reshape(1, -1, 1)))
            for indices, column in zip(table.indices.T, weights.T, strict=True)
        ]
        total = reduce(partial(ops.binary, "add"), terms)
    else:
        taps = ops.reshaped(picked(x, table.indices), (outer, *weights.shape, inner))
        products = ops.binary("mul", taps, ops.const(weights[None, :, :, None]))
        shape = products.shape_with(2, 1)
        sums = ops.op("reduce_sum", [products], shape, x.element, axis=integer(2, int_type(32)))
        total = ops.reshaped(sums, (outer, table.out_length, inner))
    return ops.kept_where(table.count > 0, total, 0) if table.has_empty_rows else total
