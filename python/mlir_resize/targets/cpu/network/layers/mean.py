"""The mean of each channel of each image, as in a squeeze and excitation."""

import numpy as np

from mlir_resize.builder.control import loop
from mlir_resize.builder.value import Value
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.frame.sums import total
from mlir_resize.targets.cpu.memory import (
    Interval,
    Plane,
    Strip,
)
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layer import Layer, Turn
from mlir_resize.targets.cpu.network.maps import Extent, Map
from resize_core.failure import MatchFailure
from resize_core.quantities import (
    Quantity,
    cast,
)


def take(network: Network, node: Node, mean: records.Mean) -> bool:
    if mean.axes != (2, 3) or node.output.rank != 4 or node.output.element != "f32":
        raise MatchFailure("it is no mean over the pixels of images in f32")
    x = network.regular(mean.input)
    layer = Average((network.piece(x, node),), Map(Extent(x.extent.batch, 1, 1, (1, 1)), x.blocks))
    network.add(Member(layer, node, x.checks, (node,), node.output))
    return True


class Average(Layer):
    TAKES_WHOLE_IMAGES = SPLITS_BY_CHANNELS = True

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        turn.call(average, turn.lanes, turn.plane(self.source), target, turn.blocks)


def average(lanes: int, source: Plane, target: Strip, blocks: Interval) -> None:
    with loop(blocks.start, blocks.stop) as block:

        def of_a_row(y: Quantity, block: Quantity = block) -> Value:
            inputs = source.row(y, lanes).block(block)
            return total(source.width, lambda x: inputs.load(x * lanes, lanes), lanes)

        sums = total(source.height, of_a_row, lanes)
        target.block(block).store(0, sums / cast(source.height * source.width, np.float32))
