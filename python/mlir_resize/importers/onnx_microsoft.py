"""Rewrites the ops of onnxruntime's own domain that are only other spellings of the standard's."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mlir_resize.importers.onnx_graphs import attributes_of, replace_nodes

DOMAIN = "com.microsoft"
_SINCE_20 = {b"bilinear": b"linear", b"bicubic": b"cubic"}
_ACTIVATION_OPTIONS = {"LeakyRelu": ("alpha",), "HardSigmoid": ("alpha", "beta")}


class _Nodes:
    """Collects the nodes that stand for one."""

    def __init__(self, node: onnx.NodeProto, opset: int) -> None:
        self.node, self.opset, self.made = node, opset, list[onnx.NodeProto]()
        self.inputs, self.options = list(filter(None, node.input)), attributes_of(node)

    def add(self, op: str, inputs: Sequence[str], **options: Any) -> str:
        name = f"{self.node.output[0]}.{len(self.made)}"
        self.made.append(helper.make_node(op, inputs, [name], self.node.name, **options))
        return name

    def number(self, value: float, like: str) -> str:
        constant = self.add("Constant", [], value=numpy_helper.from_array(np.array(value, "f4")))
        return self.add("CastLike", [constant, like])

    def biased(self) -> str:
        return self.add("Add", self.inputs) if self.inputs[1:] else self.inputs[0]


def _renamed(op: str) -> Callable[[_Nodes], object]:
    return lambda nodes: nodes.add(op, nodes.node.input, **nodes.options)


def _grid_sample(nodes: _Nodes) -> None:
    if nodes.opset >= 20 and (mode := nodes.options.get("mode")):
        nodes.options["mode"] = _SINCE_20.get(mode, mode)
    nodes.add("GridSample", nodes.inputs, **nodes.options)


def _quick_gelu(nodes: _Nodes) -> None:
    (x,) = nodes.inputs
    scaled = nodes.add("Mul", [x, nodes.number(nodes.options.get("alpha", 1.702), x)])
    nodes.add("Mul", [x, nodes.add("Sigmoid", [scaled])])


def _fused(op: str) -> Callable[[_Nodes], None]:
    """A convolution or a Gemm with its activation. The fourth input is added before that."""

    def rewrite(nodes: _Nodes) -> None:
        own = {key: x for key, x in nodes.options.items() if not key.startswith("activation")}
        y = nodes.add(op, nodes.node.input[:3], **own)
        y = nodes.add("Add", [y, nodes.node.input[3]]) if any(nodes.node.input[3:]) else y
        activation = nodes.options.get("activation", b"Identity").decode()
        numbers = nodes.options.get("activation_params", [])
        if activation == "Clip" and nodes.opset >= 11:
            nodes.add("Clip", [y, *(nodes.number(each, y) for each in numbers)])
            return
        names = _ACTIVATION_OPTIONS.get(activation, ("min", "max"))
        options = dict(zip(names, numbers, strict=False))
        for name in ("alpha", "beta", "gamma"):
            if f"activation_{name}" in nodes.options:
                options[name] = nodes.options[f"activation_{name}"]
        nodes.add(activation, [y], **options)

    return rewrite


def _fused_product(nodes: _Nodes) -> None:
    if nodes.options.get("transBatchA") or nodes.options.get("transBatchB"):
        return
    a, b = (
        nodes.add("Einsum", [x], equation="...ij->...ji") if nodes.options.get(flag) else x
        for x, flag in zip(nodes.inputs, ("transA", "transB"), strict=True)
    )
    y = nodes.add("MatMul", [a, b])
    nodes.add("Mul", [y, nodes.number(nodes.options.get("alpha", 1.0), y)])


def _skip_layer_norm(nodes: _Nodes) -> None:
    x, skip, scale, shift, bias = [*nodes.node.input, "", ""][:5]
    total = nodes.add("Sum", list(filter(None, (x, skip, bias))))
    if any(nodes.node.output[3:]):
        nodes.made.append(helper.make_node("Identity", [total], nodes.node.output[3:]))
    epsilon = nodes.options.get("epsilon", 1e-12)
    nodes.add("LayerNormalization", [total, scale, shift], epsilon=epsilon)


_REWRITES: dict[str, Callable[[_Nodes], object]] = {
    **{op: _renamed(op) for op in ("Gelu", "Trilu", "GatherND", "Range")},
    "GridSample": _grid_sample,
    "BiasGelu": lambda nodes: nodes.add("Gelu", [nodes.biased()]),
    "FastGelu": lambda nodes: nodes.add("Gelu", [nodes.biased()], approximate="tanh"),
    "QuickGelu": _quick_gelu,
    "FusedConv": _fused("Conv"),
    "FusedGemm": _fused("Gemm"),
    "FusedMatMul": _fused_product,
    "SkipLayerNormalization": _skip_layer_norm,
}


def standardise(graph: onnx.GraphProto, opset: int) -> None:
    def rewritten(node: onnx.NodeProto) -> list[onnx.NodeProto]:
        if node.op_type == "SimplifiedLayerNormalization" and not any(node.output[1:]):
            # onnxruntime keeps this one in the standard's domain.
            node.op_type, node.domain = "RMSNormalization", ""
        if node.domain != DOMAIN or node.op_type not in _REWRITES:
            return []
        _REWRITES[node.op_type](nodes := _Nodes(node, opset))
        for last in nodes.made[-1:]:
            last.output[0] = node.output[0]
        return nodes.made

    replace_nodes(graph, rewritten)
