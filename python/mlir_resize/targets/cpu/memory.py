"""How a routine sees a map, and the two loops that all of them share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mlir_resize.builder.control import loop
from mlir_resize.builder.value import Value, coerce, int_type, vector_type
from mlir_resize.builder.vectors import Buffer, multiply_add
from mlir_resize.language.approximations import at_least, at_most
from mlir_resize.language.functions import FUNCTIONS
from mlir_resize.targets.cpu import levels
from mlir_resize.targets.cpu.epilogues import Recipe
from resize_core.quantities import Condition, Quantity, minimum, select

_ON_LEVELS = levels.widened, levels.counted, levels.clamped, levels.narrowed, levels.rounded
STEPS: dict[str, Callable[..., Value]] = FUNCTIONS | {
    "fma": multiply_add,
    "at_least": at_least,
    "at_most": at_most,
    **{x.__name__: x for x in _ON_LEVELS},
}
"""The functions of a recipe. Their bounds are known to be no NaN."""


def applied(recipe: Recipe, given: Sequence[Value]) -> Value:
    """`given` has the layer's own value, the other operands, and the constants."""
    values = list(given)
    for name, operands in recipe.steps:
        values.append(STEPS[name](*(values[number] for number in operands)))
    return values[-1 if recipe.steps else 0]


@dataclass(frozen=True)
class Strip:
    """Consecutive pixels of each block or, in a planar map, of each channel."""

    memory: Buffer
    pitch: Quantity
    """The distance from one block or channel to the next."""

    def block(self, number: Quantity) -> Buffer:
        return self.memory.at(number * self.pitch)

    def from_block(self, number: int) -> "Strip":
        return Strip(self.block(number), self.pitch) if number else self

    def at(self, offset: Quantity) -> "Strip":
        return Strip(self.memory.at(offset), self.pitch)


@dataclass(frozen=True)
class Plane:
    """One image, of which memory may hold only the latest rows."""

    strip: Strip
    height: Quantity
    width: Quantity
    ring: Quantity
    """Row y lies at y modulo this."""

    def row(self, y: Quantity, words: int) -> Strip:
        """`words` is the size of a pixel in one block."""
        return self.strip.at(y % self.ring * self.width * words)


@dataclass(frozen=True)
class Spot:
    """One vector of a line."""

    offset: Quantity
    place: Quantity
    """How far along the line it is."""
    lanes: int
    count: Quantity | None = None
    """The lanes that it has, if they are not all."""

    def load(self, memory: Buffer) -> Value:
        if self.count is None:
            return memory.load(self.offset, self.lanes)
        return memory.load_some(self.offset, self.count, self.lanes)

    def store(self, memory: Buffer, x: Value) -> None:
        if self.count is None:
            memory.store(self.offset, x)
        else:
            memory.store_some(self.offset, self.count, x)


@dataclass(frozen=True)
class Interval:
    start: Quantity
    stop: Quantity


@dataclass(frozen=True)
class Finishing:
    """What an epilogue reads. The strips start at the same pixel as the routine's target does."""

    strips: tuple[Strip, ...]
    constants: Buffer

    def numbers(self, recipe: Recipe, block: Quantity, lanes: int) -> list[Value]:
        first = block * (recipe.constants * lanes)
        return [self.constants.load(first + n * lanes, lanes) for n in range(recipe.constants)]

    def storer(
        self, recipe: Recipe, target: Strip, block: Quantity, lanes: int
    ) -> Callable[[Value, Quantity], None]:
        """A function that stores the own value of a pixel of one block, through the recipe."""
        output, constants = target.block(block), self.numbers(recipe, block, lanes)
        sources = [each.block(block) for each in self.strips]

        def operand(number: int, pixel: Quantity) -> Value:
            words = lanes // recipe.depth(1 + number)
            return sources[number].load(pixel * words, words)

        gates = {n: operand(n, 0) for n, is_gate in enumerate(recipe.gates) if is_gate}

        def store(own: Value, pixel: Quantity) -> None:
            loaded = (gates[n] if n in gates else operand(n, pixel) for n in range(len(sources)))
            result = applied(recipe, [own, *loaded, *constants])
            output.store(pixel * result.type.shape[0], result)

        return store


def mask_of(condition: Condition, lanes: int) -> Value:
    """A condition in every lane. LLVM would make a branch of a select by a single one."""
    return coerce(condition, vector_type(lanes, int_type(1)))


def in_tiles(count: Quantity, size: int, tile: Callable[[Quantity, int], None]) -> None:
    """Calls `tile(first, length)` to cover `count` pixels.

    The last tile overlaps its neighbour, unless so few pixels are left that single ones cost less.
    """
    tiled: Quantity = 0
    if size > 1:
        rest = count % size
        tiled = count - select((count < size) | (rest <= size // 3), rest, 0)
        with loop(0, tiled, size) as first:
            tile(minimum(first, count - size), size)
    with loop(tiled, count) as first:
        tile(first, 1)


def pitch_of(pixels: Quantity, lanes: int) -> Quantity:
    """Blocks that are an odd number of vectors apart fall into different sets of the cache."""
    return (pixels | 1) * lanes  # type: ignore[operator]
