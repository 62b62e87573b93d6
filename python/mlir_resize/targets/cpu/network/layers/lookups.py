"""What needs no reals: a dequantiser, and any function of one level, which is a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from mlir_resize.builder.control import loop
from mlir_resize.builder.vectors import Buffer, joined, part
from mlir_resize.graph import records
from mlir_resize.graph.constants import computed, quantised
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.graph.walks import in_order
from mlir_resize.targets.cpu import levels
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.levels import BYTES
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.memory import Interval, Strip, in_tiles
from mlir_resize.targets.cpu.network.builder import Member, Network, of_integers
from mlir_resize.targets.cpu.network.layer import Layer, Turn
from mlir_resize.targets.cpu.network.maps import Map, Piece
from mlir_resize.targets.cpu.shared import Packing
from resize_core.failure import MatchFailure
from resize_core.quantisation import INT8_VALUES, Encoding
from resize_core.quantities import Quantity
from resize_core.tables import Array


def take_dequantiser(network: Network, node: Node, record: records.Quantiser) -> bool:
    if not record.restores:
        return False
    x, encoding = network.inside(record.input), node.output.encoding
    if encoding is None or node.output.element != "f32":
        raise MatchFailure("it has more than one scale, or other types than 8 bits and f32")
    whole = of_integers(record.input)
    x = x if x.encoding == whole else network.narrowed(x, whole, node)
    network.exportable.add(node.output)
    return network.name(node, x.encoded(encoding))


def take(network: Network, node: Node, _: records.Elementwise | records.Quantiser) -> bool:
    """Takes the longest run of nodes that leads from one quantised edge to a quantiser."""
    if (edge := next((x for x in node.inputs if x in network.placements), None)) is None:
        return False
    x, run = network.placements[edge], cache(partial(_run, node, edge))
    if not all(each.encoding for each in x.pieces) or not (nodes := run(x.pieces[0].encoding)[0]):
        return False
    result, pieces = nodes[-1].output, []
    for piece in x.pieces:
        table = run(piece.encoding)[1] + 128 * (result.element == "si8")
        if (table != np.arange(256)).any():
            made = Map(piece.map.extent, piece.blocks, depth=BYTES)
            layer = Lookup((replace(piece, doublings=(0, 0)),), made, table=table)
            network.add(Member(layer, nodes[-1]))
            piece = replace(Piece.of(made), doublings=piece.doublings)
        pieces.append(piece)
    network.exportable.add(result)
    for each in nodes:
        network.name(each, replace(x, pieces=tuple(pieces)).encoded(of_integers(result)))
    return True


def _run(first: Node, edge: Edge, encoding: Encoding) -> tuple[list[Node], Array]:
    """The nodes, and the integer that the last one gives for each byte."""
    values, nodes = {edge: encoding.decode(INT8_VALUES)}, list[Node]()
    found = list[Node](), values[edge]
    for node, waiting in in_order([first]):
        with np.errstate(all="ignore"):
            result = _result(node, values)
        if result is None:
            break
        nodes.append(node)
        values[node.output] = result.ravel()
        if not waiting and node.output.element != "f32":
            found = nodes.copy(), result.ravel()
    return found


def _result(node: Node, values: dict[Edge, Array]) -> Array | None:
    record, others = node.record, (each for each in node.inputs if each not in values)
    if node.is_claimed or not all(
        x.is_fixed and set(x.shape) <= {1} and x.rank <= 4 for x in others
    ):
        return None
    if isinstance(record, records.Elementwise) and node.output.element == "f32":
        result = computed(record.term, known=values)
        return None if result is None else result.astype(np.float32)
    if not (isinstance(record, records.Quantiser) and record.input in values):
        return None
    is_plain = (encoding := node.output.encoding) and encoding.real == np.float32
    return quantised(record, values[record.input], node.output) if is_plain else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Lookup(Layer):
    table: Array

    FOLLOWS_BLOCKS = True

    def pack(self, machine: Machine) -> Sequence[Packing]:
        return [Packing.of(levels.packed_table(self.table, machine.byte_shuffle, machine.lanes()))]

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        arguments = turn.strip(self.source), target, turn.pixels, turn.blocks, turn.weights[0]
        turn.call(look_up, (turn.lanes, turn.machine.byte_shuffle), *arguments)


def look_up(
    variant: tuple[int, str | None],
    source: Strip,
    target: Strip,
    count: Quantity,
    blocks: Interval,
    table: Buffer,
) -> None:
    lanes, shuffle = variant
    words, size = lanes // BYTES, BYTES if shuffle else 1
    with loop(blocks.start, blocks.stop) as block:

        def tile(first: Quantity, pixels: int) -> None:
            x = joined([source.block(block).load(first * words, pixels * words)] * (size // pixels))
            found = levels.looked_up(x, table, shuffle)
            target.block(block).store(first * words, part(found, 0, pixels * words))

        in_tiles(count, size, tile)
