"""A layer that is nothing but its recipe."""

from mlir_resize.targets.cpu.epilogues import Recipe
from mlir_resize.targets.cpu.memory import Strip
from mlir_resize.targets.cpu.network.layer import Layer, Turn


class Arithmetic(Layer):
    FOLLOWS_BLOCKS = True

    def emit(self, turn: Turn, target: Strip, recipe: Recipe) -> None:
        turn.finish(turn.strip(self.source), target)
