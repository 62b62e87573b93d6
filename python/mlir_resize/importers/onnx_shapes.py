"""Gives every value of an ONNX model its type, or says which node is at fault."""

from collections.abc import Mapping, Sequence

import onnx
from onnx import helper, numpy_helper, shape_inference

from mlir_resize.importers import onnx_folding
from mlir_resize.importers.onnx_folding import ranks_in
from mlir_resize.importers.onnx_graphs import describe, graphs_in, nodes_in
from mlir_resize.outcome import ResizeError
from mlir_resize.runtime.signature import fits, show

_RESIZES = ("Resize", "Upsample")
_KEEP_TYPE = ("GroupNormalization", "Gelu")


def inferred(model: onnx.ModelProto, shapes: Mapping[str, Sequence[int]]) -> onnx.ModelProto:
    """`shapes` fixes the dynamic lengths of the inputs that it names. May change `model` too."""
    for graph in graphs_in(model.graph):
        _open_negative_lengths(graph)
        _hide_inexact_scales(graph)
    _fix_shapes(model.graph, shapes)
    typed = shape_inference.infer_shapes(model, data_prop=True)
    while onnx_folding.fold(typed) or _fill_in_ranks(typed.graph) or _fill_in_types(typed.graph):
        typed = shape_inference.infer_shapes(typed, data_prop=True)
    _check_branches(typed.graph)
    if culprit := _first_without_type(typed.graph):
        if culprit.domain:
            raise ValueError(
                f"{describe(culprit)} is no op of the standard, but of {culprit.domain!r}; export "
                "without onnxruntime's optimiser, and quantise in QDQ format"
            )
        try:
            shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        except shape_inference.InferenceError as error:
            raise ValueError(f"{describe(culprit)} is invalid: {error}") from None
        raise ValueError(
            f"{describe(culprit)} has a result of unknown type or rank; declare it, or fix the "
            "input shapes"
        )
    return typed


def _open_negative_lengths(graph: onnx.GraphProto) -> None:
    """Some exporters write an unknown length as -1."""
    for info in (*graph.input, *graph.value_info, *graph.output):
        for dimension in info.type.tensor_type.shape.dim:
            if dimension.dim_value < 0:
                dimension.ClearField("dim_value")


def _hide_inexact_scales(graph: onnx.GraphProto) -> None:
    """ONNX's shape inference makes 10 × 0.7f a 6, where onnxruntime and we make it a 7."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type not in _RESIZES or len(node.input) < 2:
            continue
        number = min(len(node.input) - 1, 2)
        scales = constants.get(node.input[number])
        if scales is not None and scales.dims and (numpy_helper.to_array(scales) * 1024 % 1).any():
            copy = helper.make_node("Identity", [node.input[number]], [f"{node.output[0]}.scales"])
            node.input[number] = copy.output[0]
            graph.node.insert(place, copy)


def _fix_shapes(graph: onnx.GraphProto, shapes: Mapping[str, Sequence[int]]) -> None:
    inputs = {each.name: each.type.tensor_type.shape.dim for each in graph.input}
    for name, shape in shapes.items():
        if name not in inputs:
            raise ResizeError(f"the model has no input {name!r}; it has {', '.join(inputs)}")
        declared = [d.dim_value if d.HasField("dim_value") else None for d in inputs[name]]
        if not fits(shape, declared) or min(shape, default=0) < 0:
            raise ResizeError(f"input {name!r} is {show(declared)}, so it cannot be {show(shape)}")
        for dimension, length in zip(inputs[name], shape, strict=True):
            dimension.dim_value = length


def _fill_in_ranks(root: onnx.GraphProto) -> bool:
    """Inference gives a loop's carried values no shape, since their lengths may change."""
    ranks = {name: rank for graph in graphs_in(root) for name, rank in ranks_in(graph).items()}
    found: dict[str, int | None] = {}
    for node in nodes_in(root):
        if node.op_type == "Loop":
            body = helper.get_node_attr_value(node, "body")
            starts = [ranks.get(name) for name in node.input[2:]]
            found.update(zip(node.output, starts, strict=False))
            found.update(zip((info.name for info in body.input[2:]), starts, strict=False))
    infos = [each for g in graphs_in(root) for each in (*g.input, *g.value_info, *g.output)]
    lacking = [
        each for each in infos if each.name not in ranks and each.type.HasField("tensor_type")
    ]
    lacking = [each for each in lacking if found.get(each.name) is not None]
    for info in lacking:
        dimensions = [onnx.TensorShapeProto.Dimension()] * (found[info.name] or 0)
        info.type.tensor_type.shape.CopyFrom(onnx.TensorShapeProto(dim=dimensions))
    return bool(lacking)


def _fill_in_types(root: onnx.GraphProto) -> bool:
    """Inference passes over these ops, whose result has the type of their input."""
    has_changed = False
    for graph in graphs_in(root):
        infos = {each.name: each for each in (*graph.value_info, *graph.input, *graph.output)}
        for node in graph.node:
            if node.op_type in _KEEP_TYPE and (given := infos.get(node.input[0])) is not None:
                result = infos.get(node.output[0]) or graph.value_info.add(name=node.output[0])
                if _known_lengths(given) > _known_lengths(result):
                    result.type.CopyFrom(given.type)
                    has_changed = True
    return has_changed


def _known_lengths(info: onnx.ValueInfoProto) -> int:
    type_ = info.type.tensor_type
    return sum(d.HasField("dim_value") for d in type_.shape.dim) if type_.HasField("shape") else -1


def _check_branches(root: onnx.GraphProto) -> None:
    for node in nodes_in(root):
        branches = [attribute.g for attribute in node.attribute] if node.op_type == "If" else []
        ranks = [[ranks_in(each).get(info.name) for info in each.output] for each in branches]
        if any(len(set(pair) - {None}) > 1 for pair in zip(*ranks, strict=False)):
            raise ValueError(
                f"the branches of {describe(node)} differ in rank, as when a squeeze of a dynamic "
                "axis is exported; fix the input shapes, or export with that axis static"
            )


def _first_without_type(root: onnx.GraphProto) -> onnx.NodeProto | None:
    """Inference passes over a node that it finds invalid, and the next one would get the blame."""
    for graph in graphs_in(root):
        infos = (*graph.value_info, *graph.output)
        typed = {info.name for info in infos if info.type.WhichOneof("value")}
        # torch-mlir would take a missing rank for rank 0.
        tensors = {info.name for info in infos if info.type.HasField("tensor_type")}
        unranked = tensors - ranks_in(graph).keys()
        used = {name for node in graph.node for name in node.input if name}
        for node in graph.node:
            needed = used.intersection(node.output)
            if needed - typed or needed & unranked:
                culprit: onnx.NodeProto = node
                return culprit
    return None
