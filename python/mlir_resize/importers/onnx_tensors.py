"""An ONNX model's constants: checked, in one encoding, and with the large ones set aside."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch_mlir import ir
from torch_mlir.extras.onnx_importer import ELEM_TYPE_INLINE_TENSOR_PROTO_CB, ContextCache

from mlir_resize.importers.foreign import failing_as
from mlir_resize.importers.onnx_graphs import describe, graphs_in, nodes_in

# Shape inference reads no tensor as large as this.
_LARGE_BYTES = 2**16
_NUMBER_TYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


class Initialisers(ContextCache):  # type: ignore[misc]
    """Keeps large tensors out of the model, which ONNX's tools cannot take past 2 GiB."""

    def __init__(self, context: ir.Context) -> None:
        super().__init__(context)
        self._large: list[bytes] = []

    def take_from(self, model: onnx.ModelProto) -> None:
        """Makes each large tensor a reference to this object."""
        for tensor in _dense_tensors(model):
            with failing_as(f"cannot read the ONNX tensor {tensor.name!r}"):
                _check_and_encode(tensor)
            # Initialisers of 4 bits are widened later, for which they have to be in the model.
            is_nibbles = tensor.data_type in (TensorProto.INT4, TensorProto.UINT4)
            if len(data := tensor.raw_data) >= _LARGE_BYTES and not is_nibbles:
                tensor.ClearField("raw_data")
                tensor.data_location = TensorProto.EXTERNAL
                del tensor.external_data[:]
                tensor.external_data.add(key="location", value=str(len(self._large)))
                self._large.append(data)

    def tensor_proto_to_attr(self, tensor: TensorProto) -> ir.Attribute:
        if tensor.data_location != TensorProto.EXTERNAL:
            return super().tensor_proto_to_attr(tensor)
        return ir.DenseResourceElementsAttr.get_from_buffer(
            self._large[int(tensor.external_data[0].value)],
            self._sanitize_name(tensor.name),
            self.tensor_proto_to_builtin_type(tensor),
            alignment=8,
        )


def _dense_tensors(model: onnx.ModelProto) -> Iterator[TensorProto]:
    """Every tensor, once sparse ones and plain numbers have been made into tensors."""
    roots: list[onnx.GraphProto | onnx.FunctionProto] = [model.graph, *model.functions]
    for root in roots:
        for graph in graphs_in(root):
            graph.initializer.extend(map(_dense, graph.sparse_initializer))
            del graph.sparse_initializer[:]
            yield from graph.initializer
        for node in nodes_in(root):
            if node.op_type == "Constant":
                _as_tensor(node)
            yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))


def state_constants(graph: onnx.GraphProto) -> None:
    """A Constant that refers to an attribute of its function gets its number only when inlined."""
    for node in (each for each in nodes_in(graph) if each.op_type == "Constant"):
        _as_tensor(node)


def _as_tensor(constant: onnx.NodeProto) -> None:
    if len(constant.attribute) != 1:
        raise ValueError(
            f"{describe(constant)} must have one value, but has {len(constant.attribute)}"
        )
    (attribute,) = constant.attribute
    if attribute.name == "sparse_value":
        attribute.CopyFrom(helper.make_attribute("value", _dense(attribute.sparse_tensor)))
    elif attribute.name in _NUMBER_TYPES and not attribute.ref_attr_name:
        array = np.array(helper.get_attribute_value(attribute), _NUMBER_TYPES[attribute.name])
        attribute.CopyFrom(helper.make_attribute("value", numpy_helper.from_array(array)))


def _dense(sparse: onnx.SparseTensorProto) -> TensorProto:
    values, indices = map(numpy_helper.to_array, (sparse.values, sparse.indices))
    array = np.zeros(tuple(sparse.dims), values.dtype)
    array.flat[
        indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), array.shape)
    ] = values
    return numpy_helper.from_array(array, sparse.values.name)


def _check_and_encode(tensor: TensorProto) -> None:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise ValueError("its data is in a file that was not loaded; give the model's path")
    if tensor.data_type not in helper.get_all_tensor_dtypes():
        raise ValueError(f"there is no element type {tensor.data_type}")
    if min(tensor.dims, default=0) < 0:
        raise ValueError(f"its shape {list(tensor.dims)} has a negative length")
    array = numpy_helper.to_array(tensor)
    is_readable = tensor.data_type in ELEM_TYPE_INLINE_TENSOR_PROTO_CB
    if not (tensor.HasField("raw_data") or is_readable):
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
