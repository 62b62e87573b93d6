"""A PyTorch module as each exporter writes it."""

import torch

import mlir_resize
from resize_tools.bench.peers.exporters import export_onnx


def importer(exporter, module, inputs, dynamic=None):
    """Exports once, and gives a function that imports afresh. `exporter` is as in `legacy-11`."""
    if exporter == "export":
        program = torch.export.export(module, inputs, dynamic_shapes=dynamic and (dynamic,))
        return lambda: mlir_resize.import_torch(program)
    kind, opset = exporter.split("-")
    model = export_onnx(module, inputs, kind == "dynamo", int(opset), dynamic)
    return lambda: mlir_resize.import_onnx(model)
