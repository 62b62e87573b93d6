"""The plain ending, which stores the body as it is. The others override what they do otherwise.

The last vector of a row overlaps its neighbour, so an element may arrive twice. No ending may
therefore add in place.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from mlir_resize.builder.control import loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer
from mlir_resize.language.expressions import Expression, Shape, View
from mlir_resize.language.region import Region
from mlir_resize.targets.cpu.frame.access import Addressing, Position, RowAxes
from mlir_resize.targets.cpu.frame.sweep import Span
from mlir_resize.targets.cpu.frame.tiles import Patch
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity

Put: TypeAlias = Callable[[Position, Quantity, Value], None]
"""Takes one vector of a row, with the row's position and the vector's offset in it."""


@dataclass(frozen=True)
class Memory:
    """What one workgroup reads and writes."""

    inputs: Mapping[int, Buffer]
    output: Buffer
    shape: Shape
    """The shape of the whole output."""
    axes: RowAxes
    lanes: int


@dataclass(frozen=True)
class Planes:
    """The planes that a workgroup stores, for a producer that makes one at a time."""

    span: Span
    total: Quantity
    patch: Patch
    position: Callable[[Quantity, Quantity], Position]
    """Gives the position of one row of one plane."""
    make: Callable[[Quantity, Put], None]
    """Makes the patch of one plane of the body."""


@dataclass(frozen=True)
class Ending:
    region: Region
    spec: Any
    """The region's own `ending`."""

    WORKGROUPS: ClassVar[int] = 0
    """The workgroups that the ending needs for itself, after the producer's."""
    STACK_PER_ELEMENT: ClassVar[int] = 0
    """The bytes that it keeps for each element of a patch."""
    REDUCED_AXES: ClassVar[tuple[int, ...]] = ()

    @property
    def stored(self) -> Expression:
        """What goes into the output."""
        return self.region.body

    @property
    def expressions(self) -> list[Expression]:
        """The expressions that the ending evaluates beside the body."""
        return []

    @property
    def shape(self) -> Shape:
        """The shape of the output, as far as planning has to know it."""
        return self.region.shape

    def view(self, whole: Shape, start: Quantity = 0) -> View:
        """Where the body goes in an output of shape `whole`."""
        return View.whole(self.region.body.element, 0, whole)

    def check(self, axes: RowAxes) -> None:
        if Addressing(self.view(self.shape), self.region.shape, axes).kind != "contiguous":
            raise MatchFailure("it would part the elements of a row")

    def destination(self, source: Callable[[int], Tensor]) -> tuple[Tensor | None, Quantity]:
        """A tensor to write into, if the output is not a new one, and the `start` for `view`."""
        return None, 0

    def run(self, memory: Memory, own_number: Quantity, produce: Callable[[], None]) -> None:
        """`own_number` counts the ending's own workgroups, and is negative in the producer's."""
        produce()

    def collect(self, memory: Memory, planes: Planes, store: Put) -> None:
        with loop(planes.span.start, planes.span.stop) as plane:
            planes.make(plane, store)
