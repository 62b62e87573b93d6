"""Rewrites the other legal spellings of an ONNX graph into the one that torch-mlir reads."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import onnx
from onnx import inliner, numpy_helper, version_converter

# onnxruntime's own ops that mean what the standard's ops of the same name do.
_SAME_AS_STANDARD = {("com.microsoft", op) for op in ("QuantizeLinear", "DequantizeLinear", "Gelu")}
_MAKE_PADS = ("Constant", "ConstantOfShape", "Concat", "Reshape", "Slice", "Transpose", "Cast")


def graphs_in(root: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.GraphProto]:
    """`root`, if it is a graph, and then the bodies of its control flow."""
    if isinstance(root, onnx.GraphProto):
        yield root
    for node in root.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def nodes_in(root: onnx.GraphProto | onnx.FunctionProto) -> list[onnx.NodeProto]:
    bodies = [graph for graph in graphs_in(root) if graph is not root]
    return [*root.node, *(node for graph in bodies for node in graph.node)]


def describe(node: onnx.NodeProto) -> str:
    return f"{node.op_type} node {node.name or next(iter(node.output), '')!r}"


def normalised(model: onnx.ModelProto) -> onnx.ModelProto:
    """May change `model` too."""
    _respell_default_domain(model)
    if model.functions:
        model = inliner.inline_local_functions(model, convert_version=True)
    if any(node.op_type == "Upsample" and len(node.input) == 1 for node in nodes_in(model.graph)):
        model = _with_scales_as_operands(model)
    _fold_pads(model)
    for node in nodes_in(model.graph):
        _check_domain(node)
        # The name is the op's location in every message.
        node.name = node.name or next(iter(node.output), "")
    # IREE keeps such names for functions of its own.
    if not model.graph.name or model.graph.name.startswith("__"):
        model.graph.name = "main"
    return model


def _respell_default_domain(model: onnx.ModelProto) -> None:
    imports = [each for owner in (model, *model.functions) for each in owner.opset_import]
    nodes = [node for root in (model.graph, *model.functions) for node in nodes_in(root)]
    for each in (*imports, *nodes):
        if each.domain == "ai.onnx":
            each.domain = ""
    for node in nodes_in(model.graph):
        if node.domain not in [each.domain for each in model.opset_import]:
            raise ValueError(f"{describe(node)}: the model imports no opset {node.domain!r}")


def _with_scales_as_operands(model: onnx.ModelProto) -> onnx.ModelProto:
    """Opset 9, where `onnx_shapes` can hide them. The lengths inferred on the way are dropped."""
    converted = version_converter.convert_version(model, 9)
    for before, after in zip(graphs_in(model.graph), graphs_in(converted.graph), strict=True):
        for field in ("value_info", "output"):
            del getattr(after, field)[:]
            getattr(after, field).extend(getattr(before, field))
    return converted


def _fold_pads(model: onnx.ModelProto) -> None:
    """PyTorch's older exporter reorders constant pads with six ops that torch-mlir cannot fold."""
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    constants = {each.name: each for each in graph.initializer if not each.data_location}
    opsets = {each.domain: each.version for each in model.opset_import}

    def value(name: str) -> Any:
        if name in constants:
            return numpy_helper.to_array(constants[name])
        if (node := makers[name]).op_type not in _MAKE_PADS:
            raise KeyError(name)
        feeds = {each: value(each) for each in node.input if each}
        (result,) = ReferenceEvaluator(node, opsets=opsets).run(None, feeds)
        return result

    for node in graph.node:
        if node.op_type == "Pad" and len(node.input) > 1 and node.input[1] in makers:
            from onnx.reference import ReferenceEvaluator

            with suppress(KeyError):
                name = f"{node.output[0]}.pads"
                graph.initializer.append(numpy_helper.from_array(value(node.input[1]), name))
                node.input[1] = name


def _check_domain(node: onnx.NodeProto) -> None:
    """torch-mlir drops the domain, and would take the node for the standard's op."""
    is_namesake = node.domain and onnx.defs.has(node.op_type)
    if is_namesake and (node.domain, node.op_type) not in _SAME_AS_STANDARD:
        raise ValueError(
            f"{describe(node)} is from the domain {node.domain!r}, and no function defines it"
        )
