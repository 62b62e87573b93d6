"""The three selections that a target provides."""

from typing import Protocol

from mlir_resize.builder.tensors import Tensor
from resize_core.elements import Element
from resize_core.quantities import Quantity
from resize_core.suppression import Overlap


class Selector(Protocol):
    """Each gives indices as i64."""

    def top(self, rows: Tensor, element: Element, count: Quantity, largest: bool) -> Tensor:
        """The places of the best `count` in each row of a matrix, from the best on."""

    def places(self, mask: Tensor) -> Tensor:
        """The places at which a vector of bools is set."""

    def suppress(self, boxes: Tensor, scores: Tensor, rule: Overlap) -> Tensor:
        """A row of batch, class and box for each box that stays. `rule.most` is at most all."""
