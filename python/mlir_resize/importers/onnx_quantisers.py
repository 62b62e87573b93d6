"""Rewrites what onnxruntime's quantisers write in the standard's own ops."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from mlir_resize.importers.onnx_graphs import nodes_in, replace_nodes
from mlir_resize.importers.onnx_microsoft import DOMAIN

# The operands of each op. With the result, each comes with a scale and a zero point.
_OPERANDS = {
    **{(DOMAIN, f"QLinear{name}"): 2 for name in ("Add", "Mul")},
    **{(DOMAIN, f"QLinear{name}"): 1 for name in ("Sigmoid", "LeakyRelu", "Softmax", "Concat")},
    **{(DOMAIN, f"QLinear{name}"): 1 for name in ("AveragePool", "GlobalAveragePool")},
    # torch-mlir's own conversion of QLinearConv prints to stdout, where the IR goes.
    **dict.fromkeys([("", "QLinearConv"), ("", "QLinearMatMul"), (DOMAIN, "QGemm")], 2),
    (DOMAIN, "QLinearWhere"): 2,
}
_WIDER = {TensorProto.INT4: np.int8, TensorProto.UINT4: np.uint8}


def standardise(graph: onnx.GraphProto, opset: int) -> None:
    for node in graph.node:
        if node.domain == DOMAIN and node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            node.domain = ""
    singles = (each for each in graph.initializer if math.prod(each.dims) == 1)
    scalars = {each.name for each in singles if each.data_type == TensorProto.FLOAT}
    matrices = {each.name for each in graph.initializer if len(each.dims) == 2}
    matrices |= {each.name for each in graph.input if len(each.type.tensor_type.shape.dim) == 2}

    def rewritten(node: onnx.NodeProto) -> Sequence[onnx.NodeProto]:
        numbers = {each.name: each.i for each in node.attribute}
        if (node.domain, node.op_type) not in _OPERANDS or numbers.get("channels_last"):
            return ()
        # Any other product stays whole, since its scales may go along any axis.
        if node.op_type == "QLinearMatMul" and not (
            node.input[3] in matrices and {node.input[n] for n in (1, 6)} <= scalars
        ):
            return ()
        return _InFloats(node, numbers, opset).nodes

    replace_nodes(graph, rewritten)
    replace_nodes(graph, partial(_pool_of_reals, _grids_in(graph)))
    _widen_nibbles(graph)


def _grids_in(graph: onnx.GraphProto) -> dict[str, list[str]]:
    """The scale and the zero point of the integers that quantisers give, and max pools of those."""
    grids = {}
    for node in graph.node:
        if node.op_type == "QuantizeLinear" and len(node.input) == 3 and not node.attribute:
            grids[node.output[0]] = list(node.input[1:])
        elif node.op_type == "MaxPool" and node.input[0] in grids and not node.output[1:]:
            grids[node.output[0]] = grids[node.input[0]]
    return grids


def _pool_of_reals(grids: Mapping[str, list[str]], node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """A max pool of such integers becomes one between quantisers, as a network takes it."""
    if node.op_type != "MaxPool" or node.output[0] not in grids:
        return []
    (x,), (y,), pool, grid = node.input, node.output, copy(node), grids[node.output[0]]
    pool.input[0], pool.output[0] = f"{y}.real", f"{y}.pooled"
    first = helper.make_node("DequantizeLinear", [x, *grid], pool.input, node.name)
    return [first, pool, helper.make_node("QuantizeLinear", [*pool.output, *grid], [y], node.name)]


class _InFloats:
    """One quantised op as the op of floats between quantisers."""

    def __init__(self, node: onnx.NodeProto, numbers: Mapping[str, int], opset: int) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._node, op, given = node, node.op_type.removeprefix("QLinear"), [*node.input, *[""] * 9]
        first, count = [given.pop(0)] if op == "Where" else [], _OPERANDS[node.domain, node.op_type]
        operands, rest = given[: 3 * count], given[3 * count :]
        if op == "Concat":
            operands, rest = list(node.input[2:]), [*given[:2], ""]
        bias, result = (
            (rest[0], rest[1:3]) if op == "QGemm" else (rest[2] * (op == "Conv"), rest[:2])
        )
        axis = {"Conv": 0, "MatMul": 1, "QGemm": 1 - numbers.get("transB", 0)}.get(op)
        reals = [
            self._add("DequantizeLinear", operands[n : n + 3], axis=axis if n else None)
            for n in range(0, len(operands), 3)
        ]
        kept = [each for each in node.attribute if each.name not in ("channels_last", "opset")]
        if bias:
            scale = self._add("Mul", [operands[1], operands[4]])
            reals.append(self._add("Mul", [self._add("Cast", [bias], to=TensorProto.FLOAT), scale]))
            kept += [helper.make_attribute("beta", x.f) for x in kept if x.name == "alpha"]
        if op == "Softmax":
            self._softmax(reals[0], numbers.get("axis", -1), numbers.get("opset", 13), opset)
        else:
            self._add("Gemm" if op == "QGemm" else op, [*first, *reals])
            self.nodes[-1].attribute.extend(kept)
        if result[0]:
            real = self.nodes[-1].output[0]
            # The result has the type of the operands, where QuantizeLinear's own would be uint8.
            zero = result[1] or self._add("CastLike", [self._constant(np.uint8(0)), operands[0]])
            self._add("QuantizeLinear", [real, result[0], zero])
        self.nodes[-1].output[0] = node.output[0]

    def _add(self, op: str, inputs: Sequence[str], **attributes: Any) -> str:
        name = f"{self._node.output[0]}.{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], self._node.name, **attributes))
        return name

    def _constant(self, array: Any) -> str:
        return self._add("Constant", [], value=numpy_helper.from_array(np.asarray(array)))

    def _softmax(self, x: str, axis: int, meant: int, opset: int) -> None:
        """Before opset 13, a softmax takes every axis from `axis` on together."""
        if axis == -1 or (meant < 13) == (opset < 13):
            self._add("Softmax", [x], axis=axis)
        elif meant < 13:
            shape, rows = self._add("Shape", [x]), self._add("Flatten", [x], axis=axis)
            self._add("Reshape", [self._add("Softmax", [rows], axis=1), shape])
        else:
            largest = self._add("ReduceMax", [x], axes=[axis])
            powers = self._add("Exp", [self._add("Sub", [x, largest])])
            self._add("Div", [powers, self._add("ReduceSum", [powers], axes=[axis])])


def _widen_nibbles(graph: onnx.GraphProto) -> None:
    """IREE cannot compile weights of 4 bits. As bytes they are dequantised to the same floats."""
    narrow = {each.name: each for each in graph.initializer if each.data_type in _WIDER}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in narrow:
            for number, name in enumerate(node.input):
                if name in narrow:
                    array = numpy_helper.to_array(narrow[name]).astype(
                        _WIDER[narrow[name].data_type]
                    )
                    node.input[number] = f"{node.output[0]}.bytes{number}"
                    graph.initializer.append(numpy_helper.from_array(array, node.input[number]))
    used = {name for node in nodes_in(graph) for name in node.input}
    for name in narrow.keys() - used:
        graph.initializer.remove(narrow[name])
