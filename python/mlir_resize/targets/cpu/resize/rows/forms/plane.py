"""A whole small plane as one row of constant shuffles, so that narrow rows still fill vectors."""

from dataclasses import replace

import numpy as np

from mlir_resize.targets.cpu.resize.rows.forms import RowForm, blocks, per_element
from mlir_resize.targets.cpu.resize.rows.forms.shuffles import Shuffles, fits, may_fit
from mlir_resize.targets.cpu.resize.schedule import Problem
from resize_core.failure import MatchFailure
from resize_core.quantities import known
from resize_core.tables import Array


def plan(problem: Problem) -> RowForm:
    """The form is for `layout.with_rows_folded()`."""
    layout, machine, lanes = problem.layout, problem.machine, problem.lanes
    if not problem.may_fold_rows or problem.arithmetic.is_order_visible:
        raise MatchFailure("its neighbours, or the rounding of its passes, need rows")
    rows, pixels = layout.rows.table, layout.pixels.table
    if not (rows and pixels):
        raise MatchFailure("it needs constant tables for both rows and columns")
    size, in_width = rows.out_length * known(layout.out_width), known(layout.in_width)
    if may_fit(size, rows.taps * pixels.taps, lanes):
        outputs = blocks(0, size, lanes, size)
        row, column = np.divmod(outputs, known(layout.out_width))
        indices, weights = per_element(pixels, layout.channels, column)
        whole = Shuffles.of(
            outputs,
            _each_pair(np.add, rows.indices[row] * in_width, indices),
            _each_pair(np.multiply, rows.weights[row], weights),
            machine,
            lanes,
            rows.in_length * in_width,
        )
        if fits(whole):
            return replace(whole.as_form("plane shuffle", size), folds_rows=True)
    raise MatchFailure("the plane is too large to write out")


def _each_pair(combine: np.ufunc, row_taps: Array, column_taps: Array) -> Array:
    pairs: Array = combine(row_taps[..., :, None], column_taps[..., None, :])
    return pairs.reshape(*pairs.shape[:2], -1)
