"""Evaluates an elementwise expression for one vector of a row."""

from collections.abc import Mapping

from mlir_resize.builder import pointwise
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.access import Access, Position
from mlir_resize.targets.cpu.layout import Layout
from resize_core.expressions import Apply, Expression, Number, Shape, View, leaves, nodes
from resize_core.quantities import Quantity


class Formula:
    def __init__(
        self, expression: Expression, shape: Shape, layout: Layout, inputs: Mapping[int, Buffer]
    ) -> None:
        self.expression = expression
        self.accesses = {
            view: Access(view, shape, layout, inputs[view.source])
            for view in leaves(expression, View)
        }

    def __call__(
        self,
        position: Position,
        offset: Quantity,
        lanes: int,
        given: Mapping[Expression, Value] = {},
        whole_pixels: bool = False,
    ) -> Value:
        """`given` has the resizes' results. Those, and what it gives, are as they are stored."""
        result = self.expression
        inputs = {
            view: access.load(position, offset, lanes, whole_pixels)
            for view, access in self.accesses.items()
        }
        stored: dict[Expression, Value] = {**given}
        stored.update(inputs.items())
        if result in stored:
            return stored[result]
        values: dict[Expression, Value] = {}
        for node in nodes(result):
            if isinstance(node, Number):
                values[node] = pointwise.number(node.value, node.element, lanes)
            elif not isinstance(node, Apply):
                values[node] = pointwise.loaded(stored[node], node.element)
            elif node.name == "cast":
                values[node] = pointwise.converted(values[node.operands[0]], node.element)
            else:
                value = pointwise.FUNCTIONS[node.name](*(values[each] for each in node.operands))
                values[node] = pointwise.rounded(value, node.element)
        return pointwise.stored(values[result], result.element)
