"""Reads an ONNX file with its external data, also behind links, as in a Hugging Face cache."""

import os
from collections.abc import Iterator
from pathlib import Path

import onnx
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from mlir_resize.importers.foreign import failing_as
from mlir_resize.importers.onnx_graphs import graphs_in, nodes_in
from mlir_resize.outcome import ResizeError


def load_onnx(path: str | os.PathLike[str]) -> onnx.ModelProto:
    model = load_graph(path)
    for tensor in external_tensors(model):
        load_data(tensor, path)
    return model


def load_graph(path: str | os.PathLike[str]) -> onnx.ModelProto:
    """The model without its external data."""
    with failing_as(f"cannot read {path} as an ONNX model"):
        model = onnx.load(path, format="protobuf", load_external_data=False)
    if not model.graph.output:
        raise ResizeError(f"cannot read {path} as an ONNX model: it has no graph")
    return model


def external_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    roots: list[onnx.GraphProto | onnx.FunctionProto] = [model.graph, *model.functions]
    for root in roots:
        graphs, attributes = list(graphs_in(root)), [x for n in nodes_in(root) for x in n.attribute]
        sparse = [each for graph in graphs for each in graph.sparse_initializer]
        sparse += [each.sparse_tensor for each in attributes]
        tensors = [each for graph in graphs for each in graph.initializer]
        tensors += [each for attribute in attributes for each in (attribute.t, *attribute.tensors)]
        tensors += [part for each in sparse for part in (each.values, each.indices)]
        yield from filter(uses_external_data, tensors)


def file_of(tensor: onnx.TensorProto, model: str | os.PathLike[str]) -> Path:
    """A link may lead anywhere, but the text of a location has to stay in the model's folder."""
    with failing_as(f"cannot read the ONNX tensor {tensor.name!r} of {model}"):
        location = Path(os.path.normpath(ExternalDataInfo(tensor).location))
        if location.is_absolute() or location.parts[:1] == ("..",):
            raise ValueError(f"its data is at {str(location)!r}, outside the model's folder")
        if not (file := Path(model).parent / location).is_file():
            raise ValueError(f"its data is in {str(file)!r}, which is missing or is no plain file")
    return file


def load_data(tensor: onnx.TensorProto, model: str | os.PathLike[str]) -> None:
    """ONNX's own loader refuses any file that is behind a link, or that has a second name."""
    file = file_of(tensor, model)
    with (
        failing_as(f"cannot read the ONNX tensor {tensor.name!r} of {model}"),
        file.open("rb") as f,
    ):
        info, size = ExternalDataInfo(tensor), file.stat().st_size
        start = f.seek(info.offset or 0)
        length = max(size - start, 0) if info.length is None else info.length
        if start + length > size:
            raise ValueError(f"{file} has {size} bytes, but its data ends at {start + length}")
        tensor.raw_data = f.read(length)
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")
