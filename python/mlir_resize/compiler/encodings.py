"""How the int8 inputs and outputs of a function for an NPU stand for those of the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from torch_mlir import ir

from resize_core.quantisation import Encoding

_SCALES, _ZERO_POINTS, _LAYOUTS = "resize.scales", "resize.zero_points", "resize.layouts"


class AxisOrder(StrEnum):
    AS_GIVEN = "axes as in the model"
    FIRST = "NCHW, as in the model"
    LAST = "NHWC, as in the model"
    MOVED = "NHWC, where the model has NCHW"

    def order(self, rank: int) -> tuple[int, ...]:
        """The model's axes in the order that the function has them."""
        return (0, 2, 3, 1) if self is AxisOrder.MOVED else tuple(range(rank))


@dataclass(frozen=True)
class Port:
    encoding: Encoding
    layout: AxisOrder


def record_edges(function: ir.Operation, edges: Sequence[Port]) -> None:
    """`edges` has the inputs, and then the outputs."""
    attributes = function.attributes
    attributes[_SCALES] = ir.DenseF32ArrayAttr.get([x.encoding.scale for x in edges])
    attributes[_ZERO_POINTS] = ir.DenseI32ArrayAttr.get([x.encoding.zero_point for x in edges])
    attributes[_LAYOUTS] = ir.ArrayAttr.get([ir.StringAttr.get(x.layout.value) for x in edges])


def edges_of(function: ir.Operation) -> list[Port]:
    found = function.attributes
    encodings = map(Encoding, found[_SCALES], found[_ZERO_POINTS])
    return list(map(Port, encodings, (AxisOrder(each.value) for each in found[_LAYOUTS])))
