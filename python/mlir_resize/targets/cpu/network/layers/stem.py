"""The first convolution of a quantised model, which reads a picture's few channels in f32.

Its quantiser puts a pixel's channels into one word, so that one instruction multiplies them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_

import numpy as np

from mlir_resize.builder.control import loop
from mlir_resize.builder.value import Value, coerce, float_type
from mlir_resize.builder.vectors import Buffer, bitcast
from mlir_resize.graph import records
from mlir_resize.graph.constants import levels_of
from mlir_resize.graph.nodes import Node
from mlir_resize.graph.walks import RoundTrip, round_trip_to
from mlir_resize.targets.cpu import levels
from mlir_resize.targets.cpu.epilogues import Recipe, byte_bounds
from mlir_resize.targets.cpu.frame.sweep import Span, sweep
from mlir_resize.targets.cpu.levels import Dot
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.memory import Strip
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layer import Layer, Turn
from mlir_resize.targets.cpu.network.layers import integers
from mlir_resize.targets.cpu.network.layers.product import source_of, windows_of
from mlir_resize.targets.cpu.network.maps import POINTWISE, Map, Placement, blocks_of
from mlir_resize.targets.cpu.shared import Packing
from resize_core.quantities import Quantity, ceil_div, minimum


def take(network: Network, node: Node, record: records.Convolution) -> bool:
    trip, channels = round_trip_to(record.input), record.in_channels
    if not (trip and source_of(network, node, record).pieces[0].map.is_planar):
        return False
    found = levels_of(record.weights)
    if not (found and (dot := integers.fastest_dot(network, found[0]))):
        return False
    spare, zero = -channels % dot.depth, dot.zero_of(trip.target)
    if channels + spare > channels * dot.gain:
        return False
    weights = np.pad(found[0], [(0, 0), (0, spare), (0, 0), (0, 0)])
    x = windows_of(network, node, _quantised(network, node, trip, dot), record.taps, zero % 256)
    start = integers.start_of(weights, zero)
    kind = partial(integers.IntegerProduct, weights=weights, bias=start, dot=dot)
    return integers.add(network, node, x, POINTWISE, kind, found[1] * np.float32(trip.target.scale))


def _quantised(network: Network, node: Node, trip: RoundTrip, dot: Dot) -> Placement:
    x, source = network.planar(trip.input), trip.source
    low, high = byte_bounds(trip.quantise.read(records.Quantiser), source)
    # Only PyTorch states bounds, and it multiplies by the reciprocal of the scale.
    scale = float(1 / np.float32(source.scale)) if trip.bounds else source.scale
    zero = source.zero_byte - trip.target.zero_byte + dot.zero_of(trip.target)
    layer = PlanarQuantiser(
        x.pieces,
        Map(x.extent, blocks_of(ceil_div(sum(x.blocks), dot.depth), network.lanes), is_planar=True),
        numbers=(scale, low - source.zero_byte, high - source.zero_byte, zero),
        depth=dot.depth,
        divides=not trip.bounds,
    )
    is_alone = trip.quantise.readers == [trip.restore] and trip.restore.readers == [node]
    return network.add(Member(layer, node, x.checks, (trip.quantise, trip.restore) * is_alone))


@dataclass(frozen=True, eq=False, kw_only=True)
class PlanarQuantiser(Layer):
    """Each plane of its result has the levels of `depth` planes of its source."""

    numbers: tuple[float, float, float, float]
    """The scale, the bounds on the steps, and what is added to those."""
    depth: int
    divides: bool

    def pack(self, machine: Machine) -> Sequence[Packing]:
        return [Packing.of(np.array(self.numbers, np.float32))]

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        arguments = turn.strip(self.source), target, turn.pixels, self.source.map.channels
        turn.call(quantise, (turn.lanes, self.depth, self.divides), *arguments, turn.weights[0])


def quantise(
    variant: tuple[int, int, bool],
    source: Strip,
    target: Strip,
    count: Quantity,
    channels: Quantity,
    numbers: Buffer,
) -> None:
    (lanes, depth, divides), given = variant, list(map(numbers.scalar, range(4)))
    bits = 32 // depth
    with loop(0, ceil_div(channels, depth)) as word:
        # A spare place repeats the last channel, and meets a weight of 0.
        planes = [source.block(minimum(word * depth + n, channels - 1)) for n in range(depth)]

        def level(x: Value) -> Value:
            scale, low, high, zero = (coerce(each, x.type) for each in given)
            steps = levels.clamped(x / scale if divides else x * scale, low, high)
            return levels.nearest(steps, zero)

        def words(first: Quantity, pixels: int) -> Value:
            whole = (level(each.load(first, pixels)) for each in planes)
            parts = ((each & 2**bits - 1) << n * bits for n, each in enumerate(whole))
            return bitcast(reduce(or_, parts), float_type())

        sweep(Span(0, count), lanes, words, target.block(word).store, unroll=1)
