"""Gives every value of an ONNX model its type, or says which node is at fault."""

from collections.abc import Mapping, Sequence

import onnx
from onnx import helper, numpy_helper, shape_inference

from mlir_resize.importers.onnx_graphs import describe, graphs_in
from mlir_resize.outcome import ResizeError
from mlir_resize.runtime.interface import fits, show

_RESIZES = ("Resize", "Upsample")


def inferred(model: onnx.ModelProto, shapes: Mapping[str, Sequence[int]]) -> onnx.ModelProto:
    """`shapes` fixes the dynamic lengths of the inputs that it names. May change `model` too."""
    for graph in graphs_in(model.graph):
        _open_negative_lengths(graph)
        _hide_inexact_scales(graph)
    _fix_shapes(model.graph, shapes)
    typed = shape_inference.infer_shapes(model, data_prop=True)
    if culprit := _first_without_type(typed.graph):
        try:
            shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        except shape_inference.InferenceError as error:
            raise ValueError(f"{describe(culprit)} is invalid: {error}") from None
        raise ValueError(f"{describe(culprit)} has a result of unknown type; declare it")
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


def _first_without_type(root: onnx.GraphProto) -> onnx.NodeProto | None:
    """Inference passes over a node that it finds invalid, and the next one would get the blame."""
    for graph in graphs_in(root):
        infos = (*graph.value_info, *graph.output)
        typed = {info.name for info in infos if info.type.WhichOneof("value")}
        # torch-mlir would take a missing rank for rank 0.
        unranked = {info.name for info in infos if not info.type.tensor_type.HasField("shape")}
        used = {name for node in graph.node for name in node.input if name}
        for node in graph.node:
            needed = used.intersection(node.output)
            if needed - typed or (node.op_type in _RESIZES and needed & unranked):
                culprit: onnx.NodeProto = node
                return culprit
    return None
