"""Emits an expression for one vector of elements."""

from collections.abc import Mapping

from mlir_resize.builder.value import Value
from mlir_resize.language import functions
from mlir_resize.language.expressions import Apply, Expression, Number, nodes


def evaluate(expression: Expression, leaves: Mapping[Expression, Value], lanes: int) -> Value:
    """The values of the leaves, and the result, have the types in which they are stored."""
    if expression in leaves:
        return leaves[expression]
    values: dict[Expression, Value] = {}
    for node in nodes(expression):
        if isinstance(node, Number):
            values[node] = functions.number(node.value, node.element, lanes)
        elif not isinstance(node, Apply):
            values[node] = functions.loaded(leaves[node], node.element)
        elif node.name == "cast":
            values[node] = functions.converted(values[node.operands[0]], node.element)
        else:
            value = functions.FUNCTIONS[node.name](*(values[each] for each in node.operands))
            values[node] = functions.rounded(value, node.element)
    return functions.stored(values[expression], expression.element)
