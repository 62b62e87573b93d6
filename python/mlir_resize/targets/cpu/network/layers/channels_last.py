"""The way into a network and out of it where a model has its channels last, as tokens do.

Such a pixel is its blocks side by side. So a copy takes the place of the model's own transpose, and
of the one between planes and blocks.
"""

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.memory import Finishing, Interval, Strip, applied
from mlir_resize.targets.cpu.network.layer import Layer, Turn
from resize_core.quantities import Quantity


class ChannelsLast(Layer):
    FOLLOWS_BLOCKS = True

    @property
    def is_export(self) -> bool:
        return self.result.is_foreign

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        source = turn.strip(self.source)
        blocked, pixels = (source, target) if self.is_export else (target, source)
        rest = turn.pixels, turn.blocks, self.result.channels, turn.constants
        turn.call(copy, (turn.lanes, self.is_export, recipe), blocked, pixels.memory, *rest)


def copy(
    variant: tuple[int, bool, Recipe],
    blocked: Strip,
    pixels: Buffer,
    count: Quantity,
    blocks: Interval,
    channels: Quantity,
    constants: Buffer,
) -> None:
    """The variant also says whether `pixels` is the target. The recipe reads no other map."""
    lanes, is_export, recipe = variant
    with loop(blocks.start, blocks.stop) as block:
        own, theirs, left = blocked.block(block), pixels.at(block * lanes), channels - block * lanes
        numbers = Finishing((), constants).numbers(recipe, block, lanes)

        def finished(pixel: Quantity) -> Value:
            return applied(recipe, [own.load(pixel * lanes, lanes), *numbers])

        def whole() -> None:
            with loop(0, count) as pixel:
                if is_export:
                    theirs.store(pixel * channels, finished(pixel))
                else:
                    own.store(pixel * lanes, theirs.load(pixel * channels, lanes))

        def partly() -> None:
            with loop(0, count) as pixel:
                if is_export:
                    theirs.store_some(pixel * channels, left, finished(pixel))
                else:
                    own.store(pixel * lanes, theirs.load_some(pixel * channels, left, lanes))

        branch(left >= lanes, whole, partly)
