"""The way into a network and out of it where a model has its channels last, as tokens do.

Such a pixel is its blocks side by side. So a copy takes the place of the model's own transpose, and
of the one between planes and blocks.
"""

from mlir_resize.builder.control import loop
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.memory import Finishing, Interval, Spot, Strip, applied
from mlir_resize.targets.cpu.network.layer import Layer, Turn
from resize_core.quantities import Quantity, minimum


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
    whole = minimum(blocks.stop, channels // lanes)

    def move(pixel: Quantity, block: Quantity, left: Quantity | None) -> None:
        own = blocked.block(block).at(pixel * lanes)
        spot = Spot(pixel * channels + block * lanes, block, lanes, left)
        if is_export:
            numbers = Finishing((), constants).numbers(recipe, block, lanes)
            spot.store(pixels, applied(recipe, [own.load(0, lanes), *numbers]))
        else:
            own.store(0, spot.load(pixels))

    # Pixels are often a power of two apart, so a walk along one block would thrash the cache.
    with loop(0, count) as pixel:
        with loop(blocks.start, whole) as block:
            move(pixel, block, None)
        with loop(whole, blocks.stop) as block:
            move(pixel, block, channels % lanes)
