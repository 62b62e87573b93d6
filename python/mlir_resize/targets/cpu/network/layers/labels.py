"""An argmax or an argmin over the channels. Its result leaves the network, as one plane of i64."""

from dataclasses import dataclass

from mlir_resize.builder.control import Variable, branch, loop
from mlir_resize.builder.value import coerce, constant, int_type, vector_type
from mlir_resize.builder.vectors import (
    from_lanes,
    interleaved,
    lane,
)
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.language.functions import wins
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.memory import (
    Strip,
    mask_of,
)
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layer import Layer, Turn
from mlir_resize.targets.cpu.network.maps import Map
from resize_core.failure import MatchFailure
from resize_core.quantities import (
    Quantity,
    ceil_div,
    minimum,
    select,
)


def take(network: Network, node: Node, best: records.Extremum) -> bool:
    if best.axis != 1 or best.gives != ("index",):
        raise MatchFailure("it gives more than labels, or along another axis than the channels")
    x = network.regular(best.input)
    result = Map(x.extent, (1,), is_planar=True, element="si64")
    layer = Labelling((network.piece(x, node),), result, beats=best.beats, nan_wins=best.nan_wins)
    network.add(Member(layer, node, x.checks, (node,), node.output))
    return True


@dataclass(frozen=True, eq=False, kw_only=True)
class Labelling(Layer):
    beats: str
    nan_wins: bool

    @property
    def is_export(self) -> bool:
        return True

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        arguments = turn.strip(self.source), target, turn.pixels, sum(self.source.blocks)
        turn.call(label, (turn.lanes, self.beats, self.nan_wins), *arguments)


def label(
    variant: tuple[int, str, bool],
    source: Strip,
    target: Strip,
    count: Quantity,
    channels: Quantity,
) -> None:
    """The variant is the lanes, and the rule of `wins`."""
    lanes, beats, nan_wins = variant
    with loop(0, count, lanes) as first:
        places = [minimum(first + n, count - 1) * lanes for n in range(lanes)]
        best = Variable(from_lanes([source.memory.scalar(each) for each in places]))
        winner = Variable(constant(0, vector_type(lanes, int_type(32))))
        with loop(0, ceil_div(channels, lanes), carrying=[best, winner]) as block:
            square = [source.block(block).load(each, lanes) for each in places]
            for n, scores in enumerate(interleaved(square)):
                channel = block * lanes + n
                leads = wins(scores, best.value, beats, nan_wins) & mask_of(
                    channel < channels, lanes
                )
                best.value = select(leads, scores, best.value)
                winner.value = select(leads, coerce(channel, winner.value.type), winner.value)
        labels = winner.value.convert("arith.extui", int_type(64))

        def singly() -> None:
            with loop(0, count - first) as n:
                target.memory.store_scalar(first + n, lane(labels, n))

        branch(first + lanes <= count, lambda: target.memory.store(first, labels), singly)
