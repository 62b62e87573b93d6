"""Works out the constants that exporters leave as arithmetic on shapes, where one is needed.

Only three kinds of operand are replaced: the condition of an If, pads and axes, and those for
lack of which inference finds no rank. torch-mlir folds the others itself.
"""

import math
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mlir_resize.importers.onnx_graphs import graphs_in, nodes_in

_UNKNOWN = -(2**62) - 1
"""Stands for a dynamic length among the elements of a shape."""
_MAX_ELEMENTS = 1024
_NEED_CONSTANTS = ("Pad", "Squeeze", "Unsqueeze", "Reduce")
_MOVES = ("Identity", "Gather", "Slice", "Concat", "Reshape", "Squeeze", "Unsqueeze", "Transpose")
_ARITHMETIC = ("Constant", "ConstantOfShape", "Cast", "Add", "Sub", "Mul", "Div", "Mod", "Neg")
_LOGIC = ("Equal", "Greater", "Less", "Not", "And", "Or", "Where", "Size")


def ranks_in(graph: onnx.GraphProto) -> dict[str, int]:
    infos = (*graph.input, *graph.value_info, *graph.output)
    tensors = [(each.name, each.type.tensor_type) for each in infos]
    ranks = {name: len(type_.shape.dim) for name, type_ in tensors if type_.HasField("shape")}
    return ranks | {each.name: len(each.dims) for each in graph.initializer}


def fold(model: onnx.ModelProto) -> bool:
    """Takes a model whose shapes have been inferred, and says whether it changed it."""
    graph, values, ranked = model.graph, _Values(model), ranks_in(model.graph)
    has_changed = False
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "If":
            with suppress(KeyError):
                _inline(graph, place, "then" if values.known(node.input[0]).all() else "else")
                has_changed = True
        elif node.op_type.startswith(_NEED_CONSTANTS) or not ranked.keys() >= set(
            filter(None, node.output)
        ):
            has_changed |= _with_constant_operands(graph, node, values)
    return has_changed


def _with_constant_operands(
    graph: onnx.GraphProto, node: onnx.NodeProto, values: "_Values"
) -> bool:
    before = len(graph.initializer)
    for number, name in enumerate(node.input):
        if number and values.is_computed(name) and node.op_type not in ("Resize", "Upsample"):
            with suppress(KeyError):
                folded = f"{node.output[0]}.operand{number}"
                graph.initializer.append(numpy_helper.from_array(values.known(name), folded))
                node.input[number] = folded
    return len(graph.initializer) > before


def _inline(graph: onnx.GraphProto, place: int, side: str) -> None:
    node = graph.node[place]
    branch = helper.get_node_attr_value(node, f"{side}_branch")
    # Two branches of one model may use the same names.
    own = [
        *(name for each in branch.node for name in each.output),
        *(t.name for t in branch.initializer),
    ]
    renamed = {name: f"{node.output[0]}.{name}" for name in own if name}
    for each in nodes_in(branch):
        each.input[:] = [renamed.get(name, name) for name in each.input]
        each.output[:] = [renamed.get(name, name) for name in each.output]
    for inner in graphs_in(branch):
        for named in (*inner.initializer, *inner.value_info, *inner.output):
            named.name = renamed.get(named.name, named.name)
    pairs = zip(branch.output, node.output, strict=True)
    copies = [helper.make_node("Identity", [a.name], [b], node.name) for a, b in pairs]
    graph.initializer.extend(branch.initializer)
    for offset, each in enumerate([*branch.node, *copies], start=1):
        graph.node.insert(place + offset, each)
    del graph.node[place]


class _Values:
    """Evaluates small tensors on demand. One that cannot be known is a `KeyError`."""

    def __init__(self, model: onnx.ModelProto) -> None:
        graph = model.graph
        self._opsets = {each.domain: each.version for each in model.opset_import}
        self._makers = {name: node for node in graph.node for name in node.output}
        self._tensors = {each.name: each for each in graph.initializer if not each.data_location}
        self._types = {each.name: each.type for each in (*graph.input, *graph.value_info)}
        self._partly = cache(self._evaluate)

    def is_computed(self, name: str) -> bool:
        return name in self._makers and self._makers[name].op_type != "Constant"

    def known(self, name: str) -> Any:
        if (array := self._partly(name)).dtype == np.int64 and (array == _UNKNOWN).any():
            raise KeyError(name)
        return array

    def _evaluate(self, name: str) -> Any:
        if name in self._tensors:
            return numpy_helper.to_array(self._tensors[name])
        node = self._makers[name]
        if node.op_type == "Shape":
            return self._shape(node)
        is_large = any(attribute.t.data_location for attribute in node.attribute)
        if node.op_type not in (*_MOVES, *_ARITHMETIC, *_LOGIC) or node.domain or is_large:
            raise KeyError(name)
        moved = len(node.input) if node.op_type == "Concat" else int(node.op_type in _MOVES)
        feeds = {each: self._partly(each) for each in node.input[:moved]}
        feeds |= {each: self.known(each) for each in node.input[moved:] if each}
        if (
            node.op_type == "ConstantOfShape"
            and math.prod(feeds[node.input[0]].tolist()) > _MAX_ELEMENTS
        ):
            raise KeyError(name)
        from onnx.reference import ReferenceEvaluator

        (result,) = ReferenceEvaluator(node, opsets=self._opsets).run(None, feeds)
        return np.asarray(result)

    def _shape(self, node: onnx.NodeProto) -> Any:
        if (name := node.input[0]) in self._tensors:
            lengths = list(self._tensors[name].dims)
        elif (type_ := self._types[name].tensor_type).HasField("shape"):
            lengths = [
                d.dim_value if d.HasField("dim_value") else _UNKNOWN for d in type_.shape.dim
            ]
        else:
            raise KeyError(name)
        bounds = {each.name: each.i for each in node.attribute}
        return np.array(lengths[bounds.get("start") : bounds.get("end")], np.int64)
