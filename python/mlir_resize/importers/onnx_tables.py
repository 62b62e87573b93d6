"""Computes the tables that a model derives from constants, such as an attention's bias and mask.

IREE would compute them too, but it first compiles a program for them, which can take longer than
the model itself.
"""

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mlir_resize.importers.onnx_graphs import drop_unused, names_read_by
from mlir_resize.importers.onnx_inputs import declared_shape
from mlir_resize.importers.onnx_values import PLAIN_OPS, by_the_reference
from resize_core.tables import Array

# A table is stored in the module, so a larger one is left to the run.
_MAX_ELEMENTS = 2**20
# Runtimes round these in their own ways, and differ at infinity.
_ON_FINITE_FLOATS = ("MatMul", "Relu", "Sigmoid", "Exp", "Clip")


def compute_tables(model: onnx.ModelProto) -> None:
    """The model's values have their types, and its large weights are set aside."""
    graph, arrays = model.graph, dict[str, Array]()
    opsets = {each.domain: each.version for each in model.opset_import}
    shapes = {info.name: declared_shape(info) for info in graph.value_info}
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {x.output[0]: x.attribute[0].t for x in graph.node if x.op_type == "Constant"}

    def array_of(name: str) -> Array:
        return arrays[name] if name in arrays else numpy_helper.to_array(tensors[name])

    def is_known(name: str) -> bool:
        return name in arrays or (name in tensors and not tensors[name].data_location)

    for node in graph.node:
        names, shape = list(filter(None, node.input)), shapes.get(node.output[0])
        if node.domain or node.op_type not in (*PLAIN_OPS, *_ON_FINITE_FLOATS):
            continue
        if shape is None or math.prod(n or math.inf for n in shape) > _MAX_ELEMENTS:
            continue
        if all(map(is_known, names)) and _takes(node, given := list(map(array_of, names))):
            array = by_the_reference(node, given, opsets)
            if array is not None and array.shape == tuple(shape) and _is_plain(array):
                arrays[node.output[0]] = array
    _store(graph, arrays)


def _is_plain(array: Array) -> bool:
    """A runtime may compute a chain of 16-bit floats in 32 bits, or round each step."""
    return array.dtype.kind in "iub" or array.dtype == np.float32


def _takes(node: onnx.NodeProto, given: list[Array]) -> bool:
    if node.op_type in PLAIN_OPS:
        return all(map(_is_plain, given))
    return all(each.dtype == np.float32 and np.isfinite(each).all() for each in given)


def _store(graph: onnx.GraphProto, arrays: dict[str, Array]) -> None:
    """Keeps the tables that the rest of the graph reads. Layers that have the same one share it."""
    others = (node for node in graph.node if node.output[0] not in arrays)
    needed, first = arrays.keys() & set().union(*map(names_read_by, others)), dict[bytes, str]()
    for node in graph.node:
        if (name := node.output[0]) in needed:
            tensor = numpy_helper.from_array(arrays[name])
            if (same := first.setdefault(tensor.SerializeToString(), name)) == name:
                node.CopyFrom(helper.make_node("Constant", [], [name], node.name, value=tensor))
            else:
                node.CopyFrom(helper.make_node("Identity", [same], [name], node.name))
    drop_unused(graph)
