"""What becomes of a quantiser with its dequantiser, where no network has taken the two."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Graph, Node, Role
from mlir_resize.graph.records import Call
from mlir_resize.graph.walks import RoundTrip, round_trip_to
from mlir_resize.targets.plan import Group
from resize_core.elements import ELEMENTS


def planned(graph: Graph) -> Iterator[Group]:
    """Two that change nothing are dropped. Others become one op, which a chain can take in."""
    for node, _ in graph.find(records.Quantiser):
        trip = round_trip_to(node.output)
        if trip is None or trip.quantise.readers != [node]:
            continue
        if _changes_nothing(trip):
            trip.quantise.is_claimed = node.is_claimed = True
            yield Group((trip.quantise, node), (trip.input,), partial(_passed_on, trip))
        else:
            _spell_out(trip, node)
            graph.absorb(node, [trip.quantise])


def _changes_nothing(trip: RoundTrip) -> bool:
    """Quantisers write such a pair behind every op that only moves elements."""
    edge = trip.input
    while edge.maker and isinstance(record := edge.maker.record, records.View | records.Split):
        edge = record.input
    return (
        edge.encoding == trip.source == trip.target and not trip.bounds and edge is not trip.input
    )


def _passed_on(trip: RoundTrip) -> dict[Edge, ir.Value]:
    return {trip.restore.output: trip.input.value}


def _spell_out(trip: RoundTrip, node: Node) -> None:
    x, source, target = trip.input, trip.source, trip.target
    zero = source.zero_byte if source.unsigned else source.zero_point
    low, high = trip.bounds or ELEMENTS[trip.quantise.output.element].range
    reciprocal = float(1 / np.float32(source.scale))
    term = Call("mul", (x, reciprocal)) if trip.bounds else Call("div", (x, source.scale))
    term = Call("max", (Call("round", (term,)), float(low - zero)))
    term = Call("min", (term, float(high - zero)))
    if change := source.zero_point - target.zero_point:
        term = Call("add", (term, float(change)))
    node.reread(records.Elementwise(Call("mul", (term, target.scale))), [x])
    node.role = Role.NEIGHBOUR
