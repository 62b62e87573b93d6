"""The quantised files of small models, as each quantiser writes them."""

import torch
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.shape_inference import quant_pre_process

FORMATS = {
    "int8": {"per_channel": True},
    "uint8": {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
    "qoperator": {
        "quant_format": QuantFormat.QOperator,
        "activation_type": QuantType.QUInt8,
        "per_channel": True,
    },
}


def export(model, example, path):
    torch.onnx.export(
        model, (example,), path, input_names=["x"], external_data=False, verbose=False
    )
    quant_pre_process(path, path, skip_symbolic_shape=True)


def quantise(source, path, examples, form="int8"):
    class Examples(quantization.CalibrationDataReader):
        feeds = iter({"x": torch.as_tensor(x).numpy()} for x in examples)

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(source, path, Examples(), **FORMATS[form])


def quantised_program(model, examples):
    """The model as PT2E quantises it."""
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
    from torchao.testing.pt2e import _xnnpack_quantizer as xnnpack

    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True)
    graph = torch.export.export(model, examples[:1]).module()
    observed = prepare_pt2e(graph, xnnpack.XNNPACKQuantizer().set_global(config))
    with torch.no_grad():
        for x in examples:
            observed(x)
    return torch.export.export(convert_pt2e(observed), examples[:1])
