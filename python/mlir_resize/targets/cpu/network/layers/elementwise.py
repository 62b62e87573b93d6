"""Elementwise ops and quantisers that no layer before them has taken as its epilogue."""

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layers.arithmetic import Arithmetic
from mlir_resize.targets.cpu.network.maps import Map
from resize_core.failure import MatchFailure


def take(network: Network, node: Node, _: records.Elementwise | records.Quantiser) -> bool:
    for edge in (each for each in node.inputs if each in network.placements):
        x = network.placements[edge]
        epilogue = network.epilogue(edge, x.extent, sum(x.blocks), [node], is_weighted=False)
        if epilogue.nodes and not epilogue.recipe.steps:
            for each in epilogue.nodes:
                network.name(each, x)
            return True
        if epilogue.nodes and network.is_regular(x):
            x = x.encoded(None) if network.encoding_of(edge) else x
            member = Member(Arithmetic((), Map(x.extent, x.blocks)), node, x.checks)
            network.end(member, x, epilogue)
            return True
    raise MatchFailure("it has jumps or another type than f32, or broadcasts over the channels")
