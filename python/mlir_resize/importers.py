"""Imports ONNX and PyTorch models with their resizes kept whole."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from torch_mlir import ir

from mlir_resize.context import create_context
from mlir_resize.outcome import ResizeError
from mlir_resize.signatures import fits, show
from mlir_resize.upstream import lowering_error

if TYPE_CHECKING:
    import onnx


def require(package: str, extra: str) -> ModuleType:
    """Imports a package that only one of our extras installs."""
    try:
        return import_module(package)
    except ImportError:
        raise ResizeError(
            f"this needs {package}; install mlir-resize with its [{extra}] extra"
        ) from None


def first_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def load_onnx(path: str | os.PathLike[str]) -> "onnx.ModelProto":
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load(path, format="protobuf")
    except (OSError, DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise ResizeError(f"cannot read {path} as an ONNX model: {first_line(error)}") from None
    if not model.graph.output:
        raise ResizeError(f"cannot read {path} as an ONNX model: it has no graph")
    return model


def import_onnx(
    model: "onnx.ModelProto | str | os.PathLike[str]",
    shapes: Mapping[str, Sequence[int]] | None = None,
) -> ir.Module:
    """`shapes` fixes the dynamic lengths of the inputs that it names."""
    import onnx
    from torch_mlir.extras import onnx_importer

    if not isinstance(model, onnx.ModelProto):
        model = load_onnx(model)
    try:
        model = onnx.shape_inference.infer_shapes(_prepared(model, shapes or {}), data_prop=True)
        info = onnx_importer.ModelInfo(model)
        module = info.create_module(context=create_context())
        onnx_importer.NodeImporter.define_function(info.main_graph, module.operation).import_all()
        module.operation.verify()
    except ir.MLIRError as error:
        raise lowering_error(error) from None
    except (onnx_importer.OnnxImportError, onnx.shape_inference.InferenceError) as error:
        raise ResizeError(f"cannot import the ONNX model: {first_line(error)}") from None
    return module


def _prepared(
    original: "onnx.ModelProto", shapes: Mapping[str, Sequence[int]]
) -> "onnx.ModelProto":
    model = type(original)()
    model.CopyFrom(original)
    _fix_shapes(model.graph, shapes)
    _hide_inexact_scales(model.graph)
    return model


def _hide_inexact_scales(graph: "onnx.GraphProto") -> None:
    """ONNX's shape inference makes 10 × 0.7f a 6, where onnxruntime and we make it a 7."""
    from onnx import helper, numpy_helper

    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type not in ("Resize", "Upsample") or len(node.input) < 2:
            continue
        number = min(len(node.input) - 1, 2)
        scales = constants.get(node.input[number])
        if scales is not None and scales.dims and (numpy_helper.to_array(scales) * 1024 % 1).any():
            copy = helper.make_node("Identity", [node.input[number]], [f"{node.output[0]}.scales"])
            node.input[number] = copy.output[0]
            graph.node.insert(place, copy)


def _fix_shapes(graph: "onnx.GraphProto", shapes: Mapping[str, Sequence[int]]) -> None:
    inputs = {each.name: each.type.tensor_type.shape.dim for each in graph.input}
    for name, shape in shapes.items():
        if name not in inputs:
            raise ResizeError(f"the model has no input {name!r}; it has {', '.join(inputs)}")
        declared = [d.dim_value if d.HasField("dim_value") else None for d in inputs[name]]
        if not fits(shape, declared):
            raise ResizeError(f"input {name!r} is {show(declared)}, so it cannot be {show(shape)}")
        for dimension, length in zip(inputs[name], shape, strict=True):
            dimension.dim_value = length


def import_torch(model: Any, *example_inputs: Any, dynamic_shapes: Any = None) -> ir.Module:
    """Imports a `torch.nn.Module`, traced on the examples, or a `torch.export.ExportedProgram`."""
    torch = require("torch", "torch")
    from torch_mlir import fx
    from torch_mlir.extras.fx_decomp_util import get_decomposition_table
    from torch_mlir.extras.fx_importer import FxImporter

    if not isinstance(model, torch.export.ExportedProgram):
        model = torch.export.export(model, example_inputs, dynamic_shapes=dynamic_shapes)
    table = {
        op: rule for op, rule in get_decomposition_table().items() if "upsample" not in str(op)
    }
    importer = FxImporter(context=create_context())
    return fx.export_and_import(model, fx_importer=importer, decomposition_table=table)
