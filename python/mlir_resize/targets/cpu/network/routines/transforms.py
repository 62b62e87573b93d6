"""Winograd's transforms. Each is two passes along one axis, with a few lines in between."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from mlir_resize.builder.control import loop
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer, filled, multiply_add
from mlir_resize.targets.cpu.network.layers import Formula
from mlir_resize.targets.cpu.network.routines.memory import Operands, Plane, Range, Strip, mask_of
from resize_core.quantities import Quantity, clamp, minimum, select
from resize_core.tables import Array
from resize_core.winograd import minimal_filter


@dataclass(frozen=True)
class Transform:
    lanes: int
    tile: int
    formula: Formula

    @property
    def points(self) -> int:
        return self.tile + 2


@dataclass(frozen=True)
class Patch:
    """Some rows and columns of tiles."""

    top: Quantity
    left: Quantity
    rows: Quantity
    columns: Quantity


@dataclass(frozen=True)
class Transformed:
    """The tiles of a patch, as one strip for each product."""

    strip: Strip
    pitch: Quantity
    """The distance from one product to the next."""


def spread(
    transform: Transform,
    source: Plane,
    target: Transformed,
    patch: Patch,
    blocks: Quantity,
    lines: Buffer,
) -> None:
    lanes, tile, points = transform.lanes, transform.tile, transform.points
    matrix, groups = minimal_filter(tile).spread, [range(n, points, 2) for n in (0, 1)]
    length, zeros = patch.columns * tile + 2, filled(0, lanes)
    start, stop = (clamp(end - patch.left, 0, length) for end in (0, source.width))
    for span in ((0, start * points), (stop * points, length * points)):
        with loop(*span) as n:
            lines.store(n * lanes, zeros)
    with loop(0, blocks) as block, loop(0, patch.rows) as row:
        ys = [patch.top + row * tile + n for n in range(points)]
        masks = [mask_of((y >= 0) & (y < source.height), lanes) for y in ys]
        inputs = [source.row(clamp(y, 0, source.height - 1), lanes).block(block) for y in ys]
        with loop(start, stop) as x:
            offset, output = (patch.left + x) * lanes, lines.at(x * (points * lanes))
            pairs = zip(masks, inputs, strict=True)
            column = [select(mask, each.load(offset, lanes), zeros) for mask, each in pairs]
            for n, vector in enumerate(_times(matrix, column, groups)):
                output.store(n * lanes, vector)
        tiles = target.strip.block(block).at(row * patch.columns * lanes)
        with loop(0, points) as line, loop(0, patch.columns) as x:
            window = lines.at((x * (tile * points) + line) * lanes)
            output = tiles.at(line * points * target.pitch + x * lanes)
            vectors = [window.load(n * points * lanes, lanes) for n in range(points)]
            for n, vector in enumerate(_times(matrix, vectors, groups)):
                output.store(n * target.pitch, vector)


def collect(
    transform: Transform,
    source: Transformed,
    target: Strip,
    size: tuple[Quantity, Quantity],
    patch: Patch,
    blocks: Range,
    lines: Buffer,
    bias: Buffer,
    operands: Operands,
) -> None:
    """`size` is the height and the width of the target, which the last tiles may pass."""
    lanes, tile, points, (height, width) = transform.lanes, transform.tile, transform.points, size
    matrix = minimal_filter(tile).collect
    groups = [range(1), *(range(n, n + 2) for n in range(1, tile, 2)), range(tile + 1, points)]
    with loop(blocks.start, blocks.stop) as block, loop(0, patch.rows) as row:
        tiles = source.strip.block(block).at(row * patch.columns * lanes)
        with loop(0, points) as line, loop(0, patch.columns) as x:
            inputs = tiles.at(line * points * source.pitch + x * lanes)
            window = lines.at((x * (tile * points) + line) * lanes)
            vectors = [inputs.load(n * source.pitch, lanes) for n in range(points)]
            for n, vector in enumerate(_times(matrix, vectors, groups)):
                window.store(n * points * lanes, vector)
        finish, output = operands.finisher(transform.formula, block, lanes), target.block(block)
        # A row past the last stands for the last, which is stored after it.
        ys = [minimum(patch.top + row * tile + n, height - 1) for n in range(tile)]
        starts, own = (
            [(y * width + patch.left) * lanes for y in ys],
            bias.load(block * lanes, lanes),
        )
        with loop(0, minimum(patch.columns * tile, width - patch.left)) as x:
            column = [lines.load((x * points + n) * lanes, lanes) for n in range(points)]
            for start, vector in zip(
                starts[::-1], _times(matrix, column, groups)[::-1], strict=True
            ):
                output.store(offset := start + x * lanes, finish(vector + own, offset))


def _times(matrix: Array, vectors: Sequence[Value], groups: Sequence[range]) -> list[Value]:
    """Rows that weigh one group of columns alike, up to a factor, share that sum."""

    @cache
    def shared(terms: tuple[tuple[int, float], ...]) -> Value:
        return _weighted([(vectors[column], factor) for column, factor in terms])

    def parts(row: Array) -> list[tuple[Value, float]]:
        used = (columns for group in groups if (columns := [n for n in group if row[n]]))
        return [
            (shared(tuple((n, float(row[n] / row[each[-1]])) for n in each)), float(row[each[-1]]))
            for each in used
        ]

    return [_weighted(parts(row)) for row in matrix]


def _weighted(terms: Sequence[tuple[Value, float]]) -> Value:
    (total, factor), *others = sorted(terms, key=lambda term: term[1] != 1)
    total = total * factor
    for vector, factor in others:
        if abs(factor) == 1:
            total = total + vector if factor == 1 else total - vector
        else:
            total = multiply_add(vector, factor, total)
    return total
