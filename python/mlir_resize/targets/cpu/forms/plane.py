"""A whole small plane as one row of constant shuffles, so that narrow rows still fill vectors."""

from dataclasses import replace

import numpy as np

from mlir_resize.targets.cpu.forms import RowForm, blocks, per_element
from mlir_resize.targets.cpu.forms.stretch import Stretch, fits, may_fit
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.machine import Machine
from resize_core.failure import MatchFailure
from resize_core.quantities import known
from resize_core.tables import Array


def plan(layout: Layout, machine: Machine, lanes: int) -> RowForm:
    """The form is for `layout.with_rows_folded()`."""
    rows, pixels = layout.rows.table, layout.pixels.table
    if not (rows and pixels):
        raise MatchFailure("it needs constant tables for both rows and columns")
    size = rows.out_length * layout.out_width
    if may_fit(size, rows.taps * pixels.taps, lanes):
        outputs = blocks(0, size, lanes, size)
        row, column = np.divmod(outputs, known(layout.out_width))
        indices, weights = per_element(pixels, layout.channels, column)
        whole = Stretch.of(
            outputs,
            _each_pair(np.add, rows.indices[row] * layout.in_width, indices),
            _each_pair(np.multiply, rows.weights[row], weights),
            machine,
            lanes,
            rows.in_length * layout.in_width,
        )
        if fits(whole):
            return replace(whole.as_form("plane shuffle", size), folds_rows=True)
    raise MatchFailure("the plane is too large to write out")


def _each_pair(combine: np.ufunc, row_taps: Array, column_taps: Array) -> Array:
    pairs: Array = combine(row_taps[..., :, None], column_taps[..., None, :])
    return pairs.reshape(*pairs.shape[:2], -1)
