"""Takes the transpose by which a map becomes tokens, with the activation behind it."""

from dataclasses import replace

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu.epilogues import EpilogueReader, Reach
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layers.channels_last import ChannelsLast
from mlir_resize.targets.cpu.network.maps import Map, Placement
from resize_core.failure import MatchFailure
from resize_core.quantities import equal
from resize_core.spec import checks_of


def take_transpose(network: Network, node: Node, record: records.Transpose) -> bool:
    if record.order != (0, 2, 3, 1):
        raise MatchFailure("it does not move the channels last")
    return _leave(network, network.regular(record.input), [node])


def take_flattening(network: Network, node: Node, record: records.Reshape) -> bool:
    x, result, last = network.regular(record.input), node.output, node.output.only_reader
    turn = last.find(records.Transpose) if last and result.readers == [last] else None
    if not (last and turn and turn.order == (0, 2, 1) and last.block == node.block):
        raise MatchFailure("it does not make tokens of the pixels")
    keeps_batch = result.shape[0] is not None or record.only_merges or len(record.sizes) == 3
    if result.shape[:2] != (record.input.shape[0], sum(x.blocks)) or not keeps_batch:
        raise MatchFailure("it merges more than the rows")
    if result.shape[0] is None and record.sizes:
        holds = equal(record.sizes[0], x.extent.batch)
        x = replace(x, checks=x.checks + checks_of(holds, node.name, "it changes the batch"))
    return _leave(network, x, [node, last])


def _leave(network: Network, x: Placement, nodes: list[Node]) -> bool:
    if (own := nodes[-1].output).element != "f32" or not own.has_rank:
        raise MatchFailure("it is not of f32")
    reader = EpilogueReader(own, sum(x.blocks), Reach(own.rank - 1, operands=0))
    epilogue = reader.read(
        own.readers * all(n.block == nodes[0].block for n in own.readers), network.taken
    )
    nodes, result = [*nodes, *epilogue.nodes], Map(x.extent, x.blocks, has_channels_last=True)
    layer = ChannelsLast((network.piece(x, nodes[-1]),), result)
    layer = replace(layer, recipe=epilogue.recipe, constants=epilogue.constants)
    network.taken.update(nodes)
    network.add(Member(layer, nodes[-1], x.checks, tuple(nodes), epilogue.result))
    return True
