"""Rewrites the other legal spellings of an ONNX graph into the one that torch-mlir reads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import Any

import onnx
from onnx import helper, inliner, version_converter

# The first result of these is the same, whether or not the others are asked for.
_WITH_SPARE_RESULTS = ("Dropout", "MaxPool", "LayerNormalization")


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


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def names_read_by(node: onnx.NodeProto) -> set[str]:
    """The node's inputs, and whatever the bodies of its control flow read or give."""
    names = set(node.input)
    for body in (each.g for each in node.attribute if each.HasField("g")):
        names.update((info.name for info in body.output), *map(names_read_by, body.node))
    return names - {""}


def replace_nodes(
    graph: onnx.GraphProto, rewritten: Callable[[onnx.NodeProto], Iterable[onnx.NodeProto]]
) -> None:
    """`rewritten` gives the nodes that stand for one. If it gives none, that one stays."""
    for place, node in reversed(list(enumerate(graph.node))):
        if others := list(rewritten(node)):
            for offset, each in enumerate(others, start=1):
                graph.node.insert(place + offset, each)
            del graph.node[place]


def drop_unused(graph: onnx.GraphProto) -> None:
    """Removes the nodes, spare results and constants on which no output depends."""
    needed = {info.name for info in graph.output}
    for place, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[place]
            continue
        needed |= names_read_by(node)
        while node.op_type in _WITH_SPARE_RESULTS and {*node.output[1:][-1:]} - needed:
            del node.output[-1]
    unused = {tensor.name for tensor in graph.initializer} - needed
    for field in (graph.initializer, graph.input):
        for place in reversed([n for n, each in enumerate(field) if each.name in unused]):
            del field[place]


def branch_inlined(node: onnx.NodeProto, side: str) -> onnx.GraphProto:
    """One branch of an If, with names of its own, and ending in the results of the If."""
    branch: onnx.GraphProto = attributes_of(node)[f"{side}_branch"]
    own = [name for each in branch.node for name in each.output]
    own += [tensor.name for tensor in branch.initializer]
    renamed = {name: f"{node.output[0]}.{name}" for name in own if name}
    for each in nodes_in(branch):
        each.input[:] = [renamed.get(name, name) for name in each.input]
        each.output[:] = [renamed.get(name, name) for name in each.output]
    for inner in graphs_in(branch):
        for named in (*inner.initializer, *inner.value_info, *inner.output):
            named.name = renamed.get(named.name, named.name)
    pairs = zip(branch.output, node.output, strict=True)
    branch.node.extend(helper.make_node("Identity", [a.name], [b], node.name) for a, b in pairs)
    return branch


def flattened(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with its nodes in order and its functions inlined. May change `model` too."""
    _respell_default_domain(model)
    for graph in graphs_in(model.graph):
        _sort(graph)
    if not model.functions:
        return model
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    own = list(_with_attributes_bound(model.graph, functions, count()))
    model.ClearField("functions")
    model.functions.extend(own)
    return inliner.inline_local_functions(model, convert_version=True)


def _with_attributes_bound(
    root: onnx.GraphProto | onnx.FunctionProto,
    functions: Mapping[tuple[str, str, str], onnx.FunctionProto],
    numbers: Iterator[int],
) -> Iterator[onnx.FunctionProto]:
    """A function of its own for each call. ONNX's inliner would drop the attributes' defaults."""
    for call in nodes_in(root):
        if (key := (call.domain, call.op_type, call.overload)) not in functions:
            continue
        (function := onnx.FunctionProto()).CopyFrom(functions[key])
        function.name = call.op_type = f"{call.op_type}.{next(numbers)}"
        given = {each.name: each for each in (*function.attribute_proto, *call.attribute)}
        for node in nodes_in(function):
            for attribute in [each for each in node.attribute if each.ref_attr_name]:
                if attribute.ref_attr_name in given:
                    name = attribute.name
                    attribute.CopyFrom(given[attribute.ref_attr_name])
                    attribute.name = name
                else:
                    node.attribute.remove(attribute)
        # A function that calls itself then calls nothing that exists, which is an error later.
        others = {name: each for name, each in functions.items() if name != key}
        yield from _with_attributes_bound(function, others, numbers)
        yield function


def normalised(model: onnx.ModelProto) -> onnx.ModelProto:
    """May change `model` too."""
    if any(node.op_type == "Upsample" and len(node.input) == 1 for node in nodes_in(model.graph)):
        model = _with_scales_as_operands(model)
    drop_unused(model.graph)
    for node in nodes_in(model.graph):
        _check_domain(node)
        # A last input may be left empty or left out. On the first, torch-mlir can fail or hang.
        while node.input[-1:] == [""] and node.op_type not in ("Loop", "Resize"):
            del node.input[-1]
        # The name is the op's location in every message.
        node.name = node.name or next(filter(None, node.output), "")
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
    """Opset 9, which has them as an input. The lengths inferred on the way are dropped."""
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

    edges = {
        number: {makers[name] for name in names_read_by(node) & makers.keys()}
        for number, node in enumerate(graph.node)
    }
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
    if node.domain and onnx.defs.has(node.op_type):
        raise ValueError(
            f"{describe(node)} is from the domain {node.domain!r}, and no function defines it"
        )
