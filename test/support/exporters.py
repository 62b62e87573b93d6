"""A PyTorch module as each exporter writes it."""

import io
import warnings

import onnx
import torch

import mlir_resize


def export_onnx(module, inputs, dynamo, opset=None, dynamic=None):
    """`dynamic` maps axes of the first input to `torch.export.Dim`s."""
    names = [f"x{number}" for number in range(len(inputs))]
    options = {"input_names": names, "opset_version": opset, "dynamo": dynamo}
    with warnings.catch_warnings(action="ignore"):
        if dynamo:
            shapes = dynamic and (dynamic,)
            return torch.onnx.export(
                module, inputs, dynamic_shapes=shapes, verbose=False, **options
            ).model_proto
        stream = io.BytesIO()
        axes = dynamic and {"x0": {axis: f"axis{axis}" for axis in dynamic}}
        torch.onnx.export(module, inputs, stream, dynamic_axes=axes, **options)
    return onnx.load_from_string(stream.getvalue())


def importer(exporter, module, inputs, dynamic=None):
    """Exports once, and gives a function that imports afresh. `exporter` is as in `legacy-11`."""
    if exporter == "export":
        program = torch.export.export(module, inputs, dynamic_shapes=dynamic and (dynamic,))
        return lambda: mlir_resize.import_torch(program)
    kind, opset = exporter.split("-")
    model = export_onnx(module, inputs, kind == "dynamo", int(opset), dynamic)
    return lambda: mlir_resize.import_onnx(model)
