"""Rewrites the other legal spellings of an ONNX graph into the one that torch-mlir reads."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import onnx
from onnx import helper, version_converter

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
    if not model.functions and all(map(_is_in_order, graphs_in(model.graph))):
        return model
    # This takes half a second to load, which most models can do without.
    import onnx_ir
    from onnx_ir.passes import common

    _align_opsets(model)
    held = onnx_ir.from_proto(model)
    try:
        held.graph.sort()
    except ValueError:
        raise ValueError("a node of the graph depends on itself") from None
    flat: onnx.ModelProto = onnx_ir.to_proto(common.InlinePass()(held).model)
    for ours, theirs in zip(graphs_in(flat.graph), graphs_in(model.graph), strict=False):
        ours.sparse_initializer.extend(theirs.sparse_initializer)
    return flat


def _is_in_order(graph: onnx.GraphProto) -> bool:
    """onnxruntime takes nodes in any order, and its own tools write them so."""
    places = {name: place for place, node in enumerate(graph.node) for name in node.output}
    read = ((place, name) for place, node in enumerate(graph.node) for name in names_read_by(node))
    return all(places.get(name, -1) < place for place, name in read)


def _align_opsets(model: onnx.ModelProto) -> None:
    """A function may name another opset than its model, as long as its ops are the same in both."""
    versions = {each.domain: each.version for each in model.opset_import}
    for function, own in ((x, each) for x in model.functions for each in x.opset_import):
        pair = own.version, versions.setdefault(own.domain, own.version)
        for node in (x for x in nodes_in(function) if x.domain == own.domain == ""):
            if len({onnx.defs.get_schema(node.op_type, n).since_version for n in pair}) > 1:
                raise ValueError(f"{describe(node)} differs in the opsets {pair}; export with one")
        own.version = pair[1]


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


def _check_domain(node: onnx.NodeProto) -> None:
    """torch-mlir drops the domain, and would take the node for the standard's op."""
    if node.domain and onnx.defs.has(node.op_type):
        raise ValueError(
            f"{describe(node)} is from the domain {node.domain!r}, and no function defines it"
        )
