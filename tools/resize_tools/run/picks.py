"""Judges the outputs behind a TopK, a threshold or a suppression. They are lists of picks.

Where scores tie, rounding decides the order of two picks, or which of them is picked at all. So as
many picks may differ as the framework's own scores have such ties.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from resize_core.tables import Array
from resize_tools.run.slack import Slack


@dataclass(frozen=True)
class Ties:
    count: int
    """The number of picks that the framework made."""
    in_order: int = 0
    """So many picks have a neighbour with which they may change places."""
    at_the_border: int = 0
    """So many may be picked by one side alone."""


def ties_of(
    selection: Slack,
    value: Callable[[str | float], Array],
    margin: Callable[[Array], float],
    near_ties: Callable[[Slack], Array],
) -> Ties:
    """`near_ties` tells where the comparison that made a mask could go either way."""
    op = selection.op
    assert op is not None
    made = value(op.result)
    if op.kind == "nonzero":
        masks = (each for each in selection.sources.values() if each.choice)
        return Ties(max(made.shape, default=0), 0, sum(int(near_ties(x).sum()) for x in masks))
    scores = value(op.operands[op.kind == "suppress"])
    near, wide = margin(scores), scores.astype(np.float64)
    if op.kind == "top":
        count, rows = made.shape[op.axis or 0], np.sort(np.moveaxis(wide, op.axis or 0, -1))
        # A TopK may take either end, and the one that it took holds its values.
        rows = rows if np.isin(rows[..., 0], made).all() else rows[..., ::-1]
        is_last = abs(rows - rows[..., count - 1 : count]) <= near if count else rows < rows
        border = is_last.sum(-1) * is_last[..., count:].any(-1)
        return Ties(count, _with_a_twin(rows[..., :count], near), int(border.sum()))
    least = value(op.operands[4]) if any(op.operands[4:]) else np.array(-np.inf)
    picks = made.reshape(len(made), scores.ndim)
    rivals = [(abs(wide[*each[:-1]] - wide[*each]) <= near).sum() > 1 for each in picks]
    return Ties(len(picks), sum(rivals), sum(rivals) + int((abs(wide - least) <= near).sum()))


def _with_a_twin(rows: Array, near: float) -> int:
    is_close = np.pad(abs(np.diff(rows)) <= near, [(0, 0)] * (rows.ndim - 1) + [(1, 1)])
    return int((is_close[..., 1:] | is_close[..., :-1]).sum())


def problem_with(
    got: Array, expected: Array, ties: list[Ties], allowed: float, oracle: str
) -> str | None:
    pairs = list(enumerate(zip(got.shape, expected.shape, strict=True)))
    axes = [axis for axis, (ours, theirs) in pairs if ours != theirs]
    if axes[1:] or not pairs:
        return f"got {got.shape}, where {oracle} has {expected.shape}"
    counts = [each.count for each in ties]
    axis = (axes or [axis for axis, (_, length) in pairs if length in counts] or [0])[0]
    border, order = (sum(getattr(x, name) for x in ties) for name in ("at_the_border", "in_order"))
    if abs(got.shape[axis] - expected.shape[axis]) > border:
        return f"it has {got.shape[axis]} results, where {oracle} has {expected.shape[axis]}"
    # The coordinates that NonZero gives are its columns, and those of a batch of picks its rows.
    is_transposed = bool(axes and axis) or (got.ndim == 2 and axis == 1 and not order)
    ours, theirs = (
        _rows(*(np.moveaxis(x, axis, 0), 0) if is_transposed else (x, axis))
        for x in (got, expected)
    )
    is_free = np.ones(len(theirs), bool)
    for row in ours:
        matches = np.flatnonzero(is_free & _alike(theirs, row, allowed))
        is_free[matches[:1]] = False
    if (strays := int(is_free.sum()) + max(len(ours) - len(theirs), 0)) > border:
        return f"{strays} of its {len(theirs)} results are not {oracle}'s, and only {border} tie"
    if (
        not strays
        and len(ours) == len(theirs)
        and (~_alike(ours, theirs, allowed)).sum() > order + border
    ):
        return f"it has {oracle}'s results in another order"
    return None


def _rows(x: Array, axis: int) -> Array:
    return x.astype(np.float64).reshape(
        np.prod(x.shape[: axis + 1]), np.prod(x.shape[axis + 1 :], dtype=int)
    )


def _alike(a: Array, b: Array, allowed: float) -> Array:
    return np.asarray(np.isclose(a, b, rtol=0, atol=allowed, equal_nan=True).all(-1))
