"""A convolution after a resize, as one matrix product before it and one table after.

A resize R acts on each channel alike, and a 1×1 convolution W on each pixel alike, so they commute.
A wider convolution is one W_t for each tap t, each followed by a shift S_t:

    conv(R x) = Σ_t S_t R (W_t x)

Lay the k products W_t x side by side along the axis, pixel by pixel. The whole sum is then a single
table over k times the inputs: row o holds the rows o + t · dilation − padding of R, interleaved,
and a row that the padding would supply is left out. The axes stay separable.
"""

import numpy as np

from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.tables import Array, Table


def identity(length: int) -> Table:
    return Table.trimmed(length, np.arange(length), np.ones((length, 1), np.float32))


def shifted_sum(table: Table, taps: ConvolutionAxis) -> Table:
    """Input `i · count + s` is pixel `i` of the product for tap `count − 1 − s`.

    In that order the inputs of an output adjoin: after nearest 2×, three taps read three inputs.
    """
    count, tap = taps.count, np.arange(taps.count)
    if taps.out_length(table.out_length) < 1:
        raise MatchFailure("it is wider than its input")
    rows = (
        np.arange(taps.out_length(table.out_length))[:, None] + tap * taps.dilation - taps.pads[0]
    )
    is_inside, rows = (rows >= 0) & (rows < table.out_length), rows.clip(0, table.out_length - 1)
    _check_no_gaps(table.first[rows], table.last[rows], is_inside)
    indices = table.indices[rows] * count + (count - 1 - tap)[:, None]
    first = indices.min(axis=(1, 2))
    columns = indices - first[:, None, None]
    weights = np.zeros((len(rows), columns.max() + 1), np.float32)
    places = np.arange(len(rows))[:, None, None], columns
    np.add.at(weights, places, table.weights[rows] * is_inside[..., None])
    return Table.trimmed(table.in_length * count, first, weights)


def _check_no_gaps(first: Array, last: Array, is_inside: Array) -> None:
    """A table's row has no holes, and a zero weight in one would spread a NaN that lies there."""
    gaps = np.maximum(first[:, 1:] - last[:, :-1], first[:, :-1] - last[:, 1:]) > 1
    if (gaps & is_inside[:, 1:] & is_inside[:, :-1]).any():
        raise MatchFailure("its taps lie so far apart that they skip pixels of the small image")


def after_repeat(taps: ConvolutionAxis, factor: int) -> tuple[ConvolutionAxis, Array]:
    """Repeating each pixel is a transposed convolution with ones, so the two are one such.

    Also gives the matrix that adds the old taps up into the new ones. No length enters either.
    """
    back = taps.reach - 1
    starts = back - np.arange(taps.count)[:, None] * taps.dilation
    places = np.arange(factor + back)
    matrix = ((places >= starts) & (places < starts + factor)).astype(np.float32)
    pads = back - taps.pads[0], back - taps.pads[1]
    return ConvolutionAxis(len(places), 1, pads, factor, transposed=True), matrix
