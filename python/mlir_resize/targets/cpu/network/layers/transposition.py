"""The way into a network and out of it: from planes to blocks, and back."""

from mlir_resize.builder.control import branch, loop
from mlir_resize.builder.vectors import (
    interleaved,
)
from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.frame.sweep import copy_transposed
from mlir_resize.targets.cpu.memory import (
    Interval,
    Strip,
)
from mlir_resize.targets.cpu.network.layer import Layer, Turn
from resize_core.quantities import (
    Quantity,
    minimum,
)


class Transposition(Layer):
    FOLLOWS_BLOCKS = True

    @property
    def is_export(self) -> bool:
        return self.result.is_planar

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        to_planes, source = self.result.is_planar, turn.strip(self.source)
        strips = (source, target) if to_planes else (target, source)
        rest = turn.pixels, turn.blocks, self.result.channels
        turn.call(transpose, (turn.lanes, to_planes), *strips, *rest)


def transpose(
    variant: tuple[int, bool],
    blocked: Strip,
    planar: Strip,
    count: Quantity,
    blocks: Interval,
    channels: Quantity,
) -> None:
    """The variant is the lanes, and whether the planar map is the target."""
    lanes, to_planes = variant
    with loop(blocks.start, blocks.stop) as block:
        pixels, first = blocked.block(block), block * lanes

        def squares() -> None:
            # A lane past the last channel stands for that channel, which is stored after it.
            planes = [planar.block(minimum(first + n, channels - 1)) for n in range(lanes)]
            with loop(0, count, lanes) as step:
                square = pixels.at((x := minimum(step, count - lanes)) * lanes)
                if to_planes:
                    rows = interleaved([square.load(n * lanes, lanes) for n in range(lanes)])
                    for plane, vector in reversed(list(zip(planes, rows, strict=True))):
                        plane.store(x, vector)
                else:
                    copy_transposed([each.load(x, lanes) for each in planes], square, 0, lanes)

        def singly() -> None:
            with loop(0, count) as x, loop(0, minimum(channels - first, lanes)) as n:
                ends = pixels.at(x * lanes + n), planar.block(first + n).at(x)
                ends[to_planes].store(0, ends[not to_planes].load(0, 1))

        branch(count >= lanes, squares, singly)
