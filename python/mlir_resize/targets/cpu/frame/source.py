"""An elementwise expression over tensors in memory, loaded one vector of a row at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer, shuffle
from mlir_resize.language.evaluate import evaluate
from mlir_resize.language.expressions import Apply, Expression, Shape, View, leaves
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.access import Access, Addressing, Position, RowAxes
from mlir_resize.targets.cpu.frame.sweep import Load
from resize_core.quantities import Quantity, known


class Source:
    def __init__(
        self, expression: Expression, shape: Shape, axes: RowAxes, inputs: Mapping[int, Buffer]
    ) -> None:
        self._expression, views = expression, leaves(expression, View)
        self.accesses = {view: Access(view, shape, axes, inputs[view.source]) for view in views}

    def load(
        self,
        position: Position,
        offset: Quantity,
        lanes: int,
        produced: Mapping[Any, Value] = {},
        whole_pixels: bool = False,
        fixed: Mapping[View, Value] = {},
    ) -> Value:
        """`produced` has the vectors of the leaves that are no views, and `fixed` single values."""
        values = dict(produced)
        for view, access in self.accesses.items():
            if view in fixed:
                values[view] = shuffle(fixed[view], fixed[view], [0] * lanes)
            else:
                values[view] = access.load(position, offset, lanes, whole_pixels)
        return evaluate(self._expression, values, lanes)

    def row(self, position: Position, produced: Mapping[Any, Load] = {}) -> Load:
        """What is constant along the row is loaded now, so that LLVM can hoist all work on it."""
        constant = (each for each in self.accesses.items() if each[1].kind == "broadcast")
        fixed = {view: access.load(position, 0, 1, False) for view, access in constant}

        def load(offset: Quantity, lanes: int) -> Value:
            values = {node: make(offset, lanes) for node, make in produced.items()}
            return self.load(position, offset, lanes, values, fixed=fixed)

        return load

    def prefetch(self, position: Position, offset: Quantity, lanes: int) -> None:
        for access in self.accesses.values():
            access.prefetch(position, offset, lanes, 0)


@dataclass(frozen=True)
class SourceCosts:
    """What planning has to know of a source. Costs are instructions for one vector."""

    load: float
    staged_load: float
    """A stage is filled in whole pixels, which a planar source can interleave with shuffles."""
    period: int
    """The elements of such a pixel."""
    shared_planes: int
    """How many planes lie interleaved in memory, and so are best made by one workgroup."""

    @staticmethod
    def of(expression: Expression, shape: Shape, axes: RowAxes) -> "SourceCosts":
        views = [Addressing(view, shape, axes) for view in leaves(expression, View)]
        work = sum(1 for _ in leaves(expression, Apply))
        return SourceCosts(
            work + sum(each.cost for each in views),
            work + sum(costs.LOADS[each.kind] for each in views),
            math.lcm(*(each.period for each in views if each.kind == "planar")),
            max((known(each.along(1)) for each in views if each.kind == "strided"), default=1),
        )
