"""Elementwise ops that no layer before them has taken as its epilogue."""

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.memory import (
    Strip,
)
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layer import Layer, Turn
from mlir_resize.targets.cpu.network.maps import Map
from resize_core.failure import MatchFailure


def take(network: Network, node: Node, record: records.Elementwise) -> bool:
    for edge in (each for each in records.operands_of(record.term) if each in network.placements):
        x = network.placements[edge]
        epilogue = network.epilogue(edge, x.extent, sum(x.blocks), [node], is_weighted=False)
        if epilogue.nodes and not epilogue.recipe.steps:
            for each in epilogue.nodes:
                network.name(each, x)
            return True
        if epilogue.nodes and network.is_regular(x):
            network.end(
                Member(Arithmetic((), Map(x.extent, x.blocks)), node, x.checks), x, epilogue
            )
            return True
    raise MatchFailure("it has jumps or another type than f32, or broadcasts over the channels")


class Arithmetic(Layer):
    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        turn.finish(turn.strip(self.source), target)
