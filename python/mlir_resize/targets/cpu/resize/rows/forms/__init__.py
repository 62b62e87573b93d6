"""Ways to resample along a row. Each has a `plan` that gives a `RowForm` or a `MatchFailure`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlir_resize.targets.cpu.frame.sweep import Load, Store
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.tiles import Tile
from resize_core.failure import MatchFailure
from resize_core.steps import StaticStep, static
from resize_core.tables import Array, Table

Resample = Callable[[Load, Store], None]
"""Makes a tile's outputs of one row. Offsets count from the start of the row."""


@dataclass(frozen=True)
class RowForm:
    name: str
    prepare: Callable[[RowLayout, Tile], Resample]
    """Runs once in each workgroup."""
    loads: float
    """Vector loads per output element."""
    work: float
    """Other instructions per output element."""
    cuts: range | None = None
    """Where a tile may end, in a row of static length."""
    load_sites: int = 1
    """How many times its code loads."""
    overrun: int = 0
    """How far it may read past the end of its inputs, which only a staged row allows."""
    stack_per_output: int = 0
    """Bytes of stack for each element of a tile."""
    resamples: bool = True
    folds_rows: bool = False
    """Whether the form takes a whole plane for one row."""


def per_element(table: Table, channels: int, outputs: Array) -> tuple[Array, Array]:
    """Indices and weights, with a last axis of taps, where a row interleaves its channels."""
    pixel, channel = np.divmod(outputs, channels)
    return table.indices[pixel] * channels + channel[..., None], table.weights[pixel]


def blocks(start: int, stop: int, size: int, width: int) -> Array:
    """Blocks × outputs to cover a range. One that would pass the row's end overlaps instead."""
    size = min(size, width)
    firsts = np.minimum(np.arange(start, stop, size), width - size)
    outputs: Array = firsts[:, None] + np.arange(size)
    return outputs


def constant_step(layout: RowLayout) -> StaticStep:
    if layout.pixels.step is None:
        raise MatchFailure("the row is not resampled")
    return static(layout.pixels.step)
