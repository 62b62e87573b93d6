"""Writes the body straight into its part of a concatenation. IREE copies the other parts."""

from collections.abc import Callable
from dataclasses import replace

from mlir_resize.builder import tensors
from mlir_resize.builder.casts import stored_type
from mlir_resize.builder.tensors import Tensor
from mlir_resize.language.expressions import Shape, View
from mlir_resize.language.region import Concatenation
from mlir_resize.targets.cpu.frame.endings.store import Ending
from resize_core.quantities import Quantity


class ConcatEnding(Ending):
    spec: Concatenation

    @property
    def shape(self) -> Shape:
        """The other parts only have to make the axis longer than the body's."""
        return self._with_length(self.region.shape[self.spec.axis] + 1)

    def _with_length(self, length: Quantity) -> Shape:
        shape, axis = self.region.shape, self.spec.axis
        return *shape[:axis], length, *shape[axis + 1 :]

    def view(self, whole: Shape, start: Quantity = 0) -> View:
        return replace(super().view(whole), starts=((self.spec.axis, start),))

    def destination(self, source: Callable[[int], Tensor]) -> tuple[Tensor | None, Quantity]:
        axis, region = self.spec.axis, self.region
        parts = [None if number is None else source(number) for number in self.spec.parts]
        lengths = [(part or region).shape[axis] for part in parts]
        into = tensors.empty(self._with_length(sum(lengths)), stored_type(region.body.element))
        for number, part in enumerate(parts):
            into = tensors.inserted(part, into, axis, sum(lengths[:number])) if part else into
        return into, sum(lengths[: self.spec.parts.index(None)])
