"""Imports an ONNX model. `onnx` is slow to load, so it is imported only when it is called for."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from torch_mlir import ir

from mlir_resize.compiler.interface import record_names
from mlir_resize.importers.foreign import failing_as
from mlir_resize.mends import opsets
from mlir_resize.torch_ir.context import create_context
from mlir_resize.torch_ir.upstream import lowering_error

if TYPE_CHECKING:
    import onnx


def import_onnx(
    model: "onnx.ModelProto | str | os.PathLike[str]",
    shapes: Mapping[str, Sequence[int]] | None = None,
) -> ir.Module:
    """`shapes` fixes the dynamic lengths of the inputs that it names."""
    import onnx
    from torch_mlir.extras.onnx_importer import Config, ModelInfo, NodeImporter

    from mlir_resize.importers import onnx_graphs, onnx_microsoft, onnx_quantisers, onnx_shapes
    from mlir_resize.importers.onnx_files import load_onnx
    from mlir_resize.importers.onnx_tables import compute_tables
    from mlir_resize.importers.onnx_tensors import Initialisers, state_constants

    if not isinstance(model, onnx.ModelProto):
        model = load_onnx(model)
    with failing_as("cannot import the ONNX model"):
        context = create_context()
        weights = Initialisers(context)
        copy = onnx.ModelProto()
        copy.CopyFrom(model)
        weights.take_from(copy)
        model = onnx_graphs.flattened(copy)
        state_constants(model.graph)
        opset = next((each.version for each in model.opset_import if not each.domain), 0)
        for graph in onnx_graphs.graphs_in(model.graph):
            onnx_microsoft.standardise(graph, opset)
            onnx_quantisers.standardise(graph, opset)
        model = onnx_shapes.inferred(onnx_graphs.normalised(model), shapes or {})
        compute_tables(model)
        no_expansions = Config(function_expansion_allowlists_by_domain={})
        info = ModelInfo(model, config=no_expansions)
        module = info.create_module(context)
        NodeImporter.define_function(info.main_graph, module.operation, weights).import_all()
        names = [*info.main_graph.input_map, *info.main_graph.output_map]
        record_names(module.body.operations[0].operation, names)
        try:
            module.operation.verify()
        except ir.MLIRError as error:
            raise lowering_error(error) from None
    with context:
        opsets.upgrade(module.body.operations[0].operation)
    return module
