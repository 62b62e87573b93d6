"""The ops that need no layer, since they only name blocks: splits, concats and repeats."""

from dataclasses import replace
from functools import partial
from itertools import accumulate

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu.network.builder import Network
from mlir_resize.targets.cpu.network.maps import Placement
from resize_core.failure import MatchFailure
from resize_core.quantities import (
    Quantity,
    is_int,
)
from resize_core.repeats import doublings_of


def take_resize(network: Network, node: Node, record: records.Resizing) -> bool:
    x = network.inside(record.input)
    down, across = doublings_of(record.resize)
    pieces = [
        replace(each, doublings=(each.doublings[0] + down, each.doublings[1] + across))
        for each in x.pieces
    ]
    extent = network.extents.doubled(x.extent, (down, across))
    return network.name(node, replace(x, pieces=tuple(pieces), extent=extent))


def take_concat(network: Network, node: Node, concat: records.Concat) -> bool:
    if concat.axis != 1 or network.placements.keys().isdisjoint(concat.parts):
        raise MatchFailure("it does not join channels")
    parts = [network.placements.get(each) or network.blocked(each, node) for each in concat.parts]
    extent = parts[0].extent
    checks = (x.checks + network.extents.alike(extent, x.extent, node.name) for x in parts)
    pieces = tuple(piece for each in parts for piece in each.pieces)
    return network.name(node, Placement(pieces, extent, sum(checks, ())))


def take_split(network: Network, node: Node, split: records.Split) -> bool:
    ends, x = list(accumulate(split.lengths)), network.inside(split.input)
    return network.name(node, *map(partial(_sliced, x, split.axis), [0, *ends], ends))


def take_slice(network: Network, node: Node, record: records.Slice) -> bool:
    if len(record.bounds) != 1:
        raise MatchFailure("it crops more than the channels")
    return network.name(node, _sliced(network.inside(record.input), *record.bounds[0]))


def _sliced(x: Placement, axis: int, start: Quantity, stop: Quantity) -> Placement:
    if axis != 1 or not (is_int(start) and is_int(stop)):
        raise MatchFailure("it takes no fixed range of channels")
    ends = [0, *accumulate(x.blocks)]
    start, stop, _ = slice(start, stop).indices(ends[-1])
    if start >= stop or start not in ends or stop not in ends:
        raise MatchFailure("it cuts through a block of channels")
    first, last, pieces = ends.index(start), ends.index(stop), []
    for each in x.pieces:
        if (count := min(last, each.count) - max(first, 0)) > 0:
            pieces.append(replace(each, first=each.first + max(first, 0), count=count))
        first, last = first - each.count, last - each.count
    return replace(x, pieces=tuple(pieces))
