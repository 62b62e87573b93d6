"""How the int8 inputs and outputs of a function for an NPU stand for those of the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch_mlir import ir

from resize_core.quantisation import Encoding

_SCALES, _ZERO_POINTS, _CHANNELS_LAST = (
    "resize.scales",
    "resize.zero_points",
    "resize.channels_last",
)


@dataclass(frozen=True)
class Encodings:
    encodings: Sequence[Encoding]
    """The encodings of the inputs, and then those of the outputs."""
    channels_last: bool

    def order(self, rank: int) -> tuple[int, ...]:
        """The model's axes in the order that the function has them."""
        return (0, 2, 3, 1) if self.channels_last and rank == 4 else tuple(range(rank))

    def record(self, function: ir.Operation) -> None:
        scales = [each.scale for each in self.encodings]
        function.attributes[_SCALES] = ir.DenseF32ArrayAttr.get(scales)
        zero_points = [each.zero_point for each in self.encodings]
        function.attributes[_ZERO_POINTS] = ir.DenseI32ArrayAttr.get(zero_points)
        function.attributes[_CHANNELS_LAST] = ir.BoolAttr.get(self.channels_last)

    @staticmethod
    def of(function: ir.Operation) -> "Encodings":
        found = function.attributes
        encodings = list(map(Encoding, found[_SCALES], found[_ZERO_POINTS]))
        return Encodings(encodings, found[_CHANNELS_LAST].value)
