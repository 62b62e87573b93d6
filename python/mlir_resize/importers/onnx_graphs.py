"""Rewrites the other legal spellings of an ONNX graph into the one that torch-mlir reads."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

import onnx
from onnx import inliner, version_converter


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
    for graph in graphs_in(model.graph):
        _sort(graph)
    if model.functions:
        model = inliner.inline_local_functions(model, convert_version=True)
    if any(node.op_type == "Upsample" and len(node.input) == 1 for node in nodes_in(model.graph)):
        model = _with_scales_as_operands(model)
    for node in nodes_in(model.graph):
        _check_domain(node)
        # A last input may be left empty or left out. On the first, torch-mlir can fail or hang.
        while node.input[-1:] == [""] and node.op_type not in ("Loop", "Resize"):
            del node.input[-1]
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


def _sort(graph: onnx.GraphProto) -> None:
    """onnxruntime takes nodes in any order, and its own tools write them so."""
    makers = {
        name: number for number, node in enumerate(graph.node) for name in node.output if name
    }

    def needs(node: onnx.NodeProto) -> set[int]:
        bodies = [each for a in node.attribute if a.HasField("g") for each in graphs_in(a.g)]
        names = [
            name for each in (node, *(n for g in bodies for n in g.node)) for name in each.input
        ]
        names += [info.name for body in bodies for info in body.output]
        return {makers[name] for name in names if name in makers}

    edges = {number: needs(node) for number, node in enumerate(graph.node)}
    if any(before >= number for number, befores in edges.items() for before in befores):
        try:
            nodes = [graph.node[number] for number in TopologicalSorter(edges).static_order()]
        except CycleError as error:
            raise ValueError(
                f"{describe(graph.node[error.args[1][0]])} depends on itself"
            ) from None
        # A repeated field can be reordered in place only by sorting it.
        places = {id(node): place for place, node in enumerate(nodes)}
        graph.node.sort(key=lambda node: places[id(node)])


def _check_domain(node: onnx.NodeProto) -> None:
    """torch-mlir drops the domain, and would take the node for the standard's op."""
    if (node.domain, node.op_type) == ("com.microsoft", "Gelu"):
        node.domain = ""
    elif node.domain and onnx.defs.has(node.op_type):
        raise ValueError(
            f"{describe(node)} is from the domain {node.domain!r}, and no function defines it"
        )
