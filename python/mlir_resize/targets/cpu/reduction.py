"""A long sum of f32 along neighbouring axes. IREE's is one chain of scalar additions."""

import math

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import float_type
from mlir_resize.builder.vectors import Buffer, reduced
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch, threads
from mlir_resize.targets.cpu.frame.sums import total
from mlir_resize.targets.cpu.frame.tiles import share
from resize_core.quantities import Quantity, ceil_div, certainly, equal, is_int

# A tile of columns takes whole cache lines from each row.
_TILE_VECTORS = 4


def summed(x: Tensor, axes: range, lanes: int) -> Tensor:
    """The axes stay, with length 1."""
    parts = x.shape[: axes.start], x.shape[axes.start : axes.stop], x.shape[axes.stop :]
    lengths = tuple(map(math.prod, parts))

    def body(workgroup: Workgroup, given: tuple[Quantity, ...]) -> None:
        count, outer, length, inner = given
        if certainly(equal(inner, 1)):
            with loop(*share(workgroup.number, count, outer)) as row:
                _of_a_row(
                    workgroup.inputs[0].at(row * length), length, workgroup.output.at(row), lanes
                )
            return
        width = _TILE_VECTORS * lanes
        width = min(width, ceil_div(inner, lanes) * lanes) if is_int(inner) else width
        tiles = ceil_div(inner, width)
        with loop(*share(workgroup.number, count, outer * tiles)) as tile:
            plane, first = tile // tiles, tile % tiles * width
            source = workgroup.inputs[0].at(plane * length * inner + first)
            target = workgroup.output.at(plane * inner + first)
            _of_columns(source, (length, inner), target, inner - first, width)

    shape, count = (*parts[0], *[1] * len(axes), *parts[2]), threads()
    return dispatch([x], shape, float_type(), count, (count, *lengths), body)


def _of_a_row(source: Buffer, length: Quantity, target: Buffer, lanes: int) -> None:
    whole = length // lanes
    sums = total(whole, lambda n: source.load(n * lanes, lanes), lanes)
    sums = sums + source.load_some(whole * lanes, length - whole * lanes, lanes)
    target.store_scalar(0, reduced("add", sums))


def _of_columns(
    source: Buffer, shape: tuple[Quantity, Quantity], target: Buffer, left: Quantity, width: int
) -> None:
    """Sums the next `width` columns, or the `left` ones where those are fewer."""
    rows, stride = shape

    def whole() -> None:
        target.store(0, total(rows, lambda n: source.load(n * stride, width), width))

    def last() -> None:
        sums = total(rows, lambda n: source.load_some(n * stride, left, width), width)
        target.store_some(0, left, sums)

    branch(left >= width, whole, last)
