"""A PyTorch module as either of its ONNX exporters writes it."""

import io
import warnings
from typing import Any

import onnx
import torch


def export_onnx(
    module: Any,
    inputs: tuple[Any, ...],
    dynamo: bool,
    opset: int | None = None,
    dynamic: Any = None,
) -> onnx.ModelProto:
    """`dynamic` maps axes of the first input to `torch.export.Dim`s."""
    names = [f"x{number}" for number in range(len(inputs))]
    options = {"input_names": names, "opset_version": opset, "dynamo": dynamo}
    with warnings.catch_warnings(action="ignore"):
        if dynamo:
            shapes = dynamic and (dynamic,)
            model: onnx.ModelProto = torch.onnx.export(
                module, inputs, dynamic_shapes=shapes, verbose=False, **options
            ).model_proto
            return model
        # A failed export logs its graph, by default to stdout, where the benchmark's table goes.
        torch._C._jit_set_onnx_log_output_stream("stderr")
        stream = io.BytesIO()
        axes = dynamic and {"x0": {axis: f"axis{axis}" for axis in dynamic}}
        torch.onnx.export(module, inputs, stream, dynamic_axes=axes, **options)
    return onnx.load_from_string(stream.getvalue())
