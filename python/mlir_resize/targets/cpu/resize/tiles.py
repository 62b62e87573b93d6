"""Cuts the work into tiles of a row, bands of rows and groups of planes: one each per workgroup."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlir_resize.builder.tensors import entry
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.sweep import Span
from mlir_resize.targets.cpu.frame.tiles import STACK_BYTES, piece, share, unravel
from mlir_resize.targets.cpu.resize.layout import RowLayout
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, ceil_div, is_int, is_known, known, maximum, minimum
from resize_core.tables import Array


@dataclass(frozen=True)
class Tile:
    outputs: Span
    inputs: Span
    """The inputs that have to be staged for `outputs`."""


@dataclass(frozen=True, eq=False)
class Tiling:
    """Where a row is cut. A row of dynamic length is cut evenly, and is never staged."""

    widest: int
    bounds: Array | None = None
    """A row for each tile: the start and stop of its outputs, and then of its inputs."""

    @property
    def widest_input(self) -> int:
        if self.bounds is None:
            return self.widest
        return int((self.bounds[:, 3] - self.bounds[:, 2]).max())

    def count(self, layout: RowLayout) -> Quantity:
        if self.bounds is None:
            return maximum(ceil_div(layout.pixels.out_length, self.widest // layout.channels), 1)
        return len(self.bounds)

    def tile(self, layout: RowLayout, number: Quantity) -> Tile:
        if self.bounds is None:
            width, count = layout.pixels.out_length, self.count(layout)
            at_least = known(width // count) * layout.channels if is_known(width) else 0
            start, stop = (n * layout.channels for n in share(number, count, width))
            outputs = Span(start, stop, at_least, self.widest)
            return Tile(outputs, outputs)
        outputs, inputs = (
            Span(entry(starts, number), entry(stops, number), min(lengths), max(lengths))
            for starts, stops in (self.bounds.T[:2], self.bounds.T[2:])
            for lengths in [(stops - starts).tolist()]
        )
        return Tile(outputs, inputs)


@dataclass(frozen=True)
class StackBudget:
    """What a nest gets of its workgroup."""

    stack_bytes: int = STACK_BYTES
    tile_width: int | None = None
    """The width is fixed where nests share their tiles with each other, or with a stack buffer."""

    def edges(self, layout: RowLayout) -> Array | None:
        if self.tile_width is None or not is_int(width := layout.out_width):
            return None
        # A short rest joins the tile before it, which `widest` allows for.
        return np.array([*range(0, max(width - self.tile_width // 4, 1), self.tile_width), width])

    @property
    def widest(self) -> int:
        return costs.WIDEST_TILE if self.tile_width is None else self.tile_width * 5 // 4

    def tiling(self, layout: RowLayout) -> Tiling | None:
        """The tiling for a nest that can be cut anywhere, if the budget fixes one."""
        if (edges := self.edges(layout)) is None:
            return None if self.tile_width is None else Tiling(self.tile_width)
        return Tiling(int(np.diff(edges).max()), np.stack([edges[:-1], edges[1:]] * 2, axis=1))


def at_edges(layout: RowLayout, edges: Array, margin: int, period: int) -> Tiling:
    """Each tile's inputs reach `margin` further than its taps, and on to whole periods."""
    table, channels, width = layout.pixels.table, layout.channels, known(layout.in_width)
    starts, stops = edges[:-1], edges[1:]
    lows, highs = np.zeros_like(starts), np.full_like(stops, width)
    if table is not None:
        pixels, ends = starts // channels, (stops - 1) // channels
        lows = np.minimum(np.minimum.reduceat(table.first, pixels), table.first[ends])
        highs = np.maximum(np.maximum.reduceat(table.last, pixels), table.last[ends]) + 1
        lows = np.maximum(lows * channels - margin, 0) // period * period
        highs = np.minimum(ceil_div(highs * channels + margin, period) * period, width)
    return Tiling(int((stops - starts).max()), np.stack([starts, stops, lows, highs], axis=1))


def cut(
    width: int, cuts: range, tiled: Callable[[Array], Tiling], widest: int, widest_input: float
) -> Tiling:
    """The fewest tiles, of nearly one width, that end at `cuts` and are within both limits."""
    count = min(ceil_div(width, widest), len(cuts) + 1)
    while True:
        chosen = np.arange(1, count) * (len(cuts) + 1) // count - 1
        tiling = tiled(np.concatenate([[0], cuts.start + chosen * cuts.step, [width]]))
        if tiling.widest <= widest and tiling.widest_input <= widest_input:
            return tiling
        if count > len(cuts):
            raise MatchFailure("its narrowest tile does not fit a workgroup's stack")
        count = min(count + max(count // 8, 1), len(cuts) + 1)


@dataclass(frozen=True)
class GridLimits:
    """What a kernel asks of the way in which its work is shared out."""

    caches_rows: bool
    block_rows: int
    """A band is a multiple of this."""
    most_rows: int | None
    planes: int
    """A group has at least these."""
    passes: Quantity
    """How many planes are resized for each one that is stored."""


@dataclass(frozen=True)
class Grid:
    tiles: Quantity
    bands: Quantity
    band_rows: Quantity
    groups: Quantity
    group_planes: Quantity
    planes: Quantity

    @staticmethod
    def of(layout: RowLayout, tiling: Tiling, planes: Quantity, limits: GridLimits) -> "Grid":
        tiles, rows = tiling.count(layout), maximum(layout.rows.out_length, 1)
        per_plane = layout.in_width * layout.rows.in_length + layout.out_width * rows
        per_plane = maximum(per_plane // tiles, 1) * limits.passes
        inputs = (costs.WINDOWS_PER_BAND if limits.caches_rows else 2) * (layout.rows.taps - 1)
        shortest = maximum(inputs * rows // maximum(layout.rows.in_length, 1), 1)
        bands = maximum(minimum(per_plane // costs.WORKGROUP_ELEMENTS, rows // shortest), 1)
        band_rows = ceil_div(rows, bands * limits.block_rows) * limits.block_rows
        if limits.most_rows:
            band_rows = minimum(rows, limits.most_rows)
            per_plane = maximum(per_plane * band_rows // rows, 1)
        group_planes = maximum(
            minimum(costs.WORKGROUP_ELEMENTS // per_plane, planes), limits.planes
        )
        groups = ceil_div(planes, group_planes)
        return Grid(tiles, ceil_div(rows, band_rows), band_rows, groups, group_planes, planes)

    def place(self, number: Quantity, layout: RowLayout) -> tuple[Quantity, Span, Span]:
        """A workgroup's tile number, rows and planes."""
        tile, band, group = unravel(number, (self.groups, self.bands, self.tiles))[::-1]
        rows = piece(band, self.band_rows, layout.rows.out_length)
        return tile, rows, piece(group, self.group_planes, self.planes)
