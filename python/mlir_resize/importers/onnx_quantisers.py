"""Rewrites what onnxruntime's quantisers write in the standard's own ops."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from mlir_resize.importers.onnx_graphs import nodes_in, replace_nodes
from mlir_resize.importers.onnx_microsoft import DOMAIN

_BETWEEN_QUANTISERS = ("Add", "Mul", "Sigmoid", "LeakyRelu", "Concat", "Softmax")
_POOLS = ("AveragePool", "GlobalAveragePool")
_WIDER = {TensorProto.INT4: np.int8, TensorProto.UINT4: np.uint8}


def standardise(graph: onnx.GraphProto) -> None:
    for node in graph.node:
        if node.domain == DOMAIN and node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            node.domain = ""
    replace_nodes(graph, lambda x: _in_floats(x) if _is_a_float_op_between_quantisers(x) else ())
    _widen_nibbles(graph)


def _is_a_float_op_between_quantisers(node: onnx.NodeProto) -> bool:
    if node.domain != DOMAIN:
        # torch-mlir's own conversion prints to stdout, where the IR goes.
        return node.op_type == "QLinearConv" and not node.domain
    numbers = {each.name: each.i for each in node.attribute}
    # A softmax names the opset that it means, and an early one is right only on the last axis.
    is_early = numbers.get("opset", 13) < 13 and numbers.get("axis") != -1
    is_listed = node.op_type in [f"QLinear{name}" for name in (*_BETWEEN_QUANTISERS, *_POOLS)]
    return is_listed and not numbers.get("channels_last") and not is_early


def _in_floats(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """Each operand comes with its scale and zero point. Those of the result are first or last."""
    name, given = node.output[0], list(node.input)
    if node.op_type == "QLinearConcat":
        result, operands = given[:2], given[2:]
    else:
        count = 6 if node.op_type in ("QLinearAdd", "QLinearMul", "QLinearConv") else 3
        operands, result = given[:count], given[count : count + 2]

    def made(op: str, inputs: Sequence[str], output: str) -> onnx.NodeProto:
        return helper.make_node(op, inputs, [output], node.name)

    if node.op_type == "QLinearConv" and any(given[8:]):
        yield made("Mul", [given[1], given[4]], f"{name}.bias_scale")
        operands += [given[8], f"{name}.bias_scale", ""]
    reals = [f"{name}.real{number}" for number in range(len(operands) // 3)]
    for number, real in enumerate(reals):
        dequantise = made("DequantizeLinear", operands[3 * number : 3 * number + 3], real)
        if node.op_type == "QLinearConv" and number:
            dequantise.attribute.append(helper.make_attribute("axis", 0))
        yield dequantise
    middle = made(node.op_type.removeprefix("QLinear"), reals, f"{name}.real")
    middle.attribute.extend(a for a in node.attribute if a.name not in ("channels_last", "opset"))
    yield middle
    if not any(result[1:]):
        # The result then has the type of the operands, where QuantizeLinear's would be uint8.
        zero = numpy_helper.from_array(np.zeros((), np.uint8))
        yield helper.make_node("Constant", [], [f"{name}.zero"], node.name, value=zero)
        yield made("CastLike", [f"{name}.zero", operands[0]], f"{name}.zero_point")
        result = [result[0], f"{name}.zero_point"]
    yield made("QuantizeLinear", [middle.output[0], *result], name)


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
