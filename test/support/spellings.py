"""The steps of `graphs` as an ONNX model of any opset, and as a PyTorch module."""

import numpy as np
import torch
from onnx import helper
from torch.nn import functional

import mlir_resize
from support.onnx_node import make_model, run_onnxruntime, tensor_info


class OnnxWriter:
    def __init__(self, opset):
        self.opset, self.nodes, self.constants = opset, [], {}

    def node(self, op, *operands, **attributes):
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                self.constants[f"c{len(self.constants)}"] = np.asarray(operand)
                operand = f"c{len(self.constants) - 1}"
            names.append(operand)
        self.nodes.append(helper.make_node(op, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def write(self, graph, x):
        self.dtype = graph.in_dtype
        for name, *arguments in graph.steps:
            if hasattr(self, name):
                x = getattr(self, name)(x, *arguments)
            else:
                x = self.node(name.capitalize(), x, *arguments)
        return x

    def resize(self, x, mode, scales, aligned):
        scales, empty = np.float32([1, 1, *scales]), np.float32([])
        if self.opset < 9:
            return self.node("Upsample", x, mode=mode, scales=scales.tolist())
        if self.opset < 11:
            return self.node("Upsample" if self.opset == 9 else "Resize", x, scales, mode=mode)
        coordinates = "align_corners" if aligned else "half_pixel"
        roi = empty if self.opset < 13 else ""
        return self.node(
            "Resize", x, roi, scales, mode=mode, coordinate_transformation_mode=coordinates
        )

    def cast(self, x, dtype):
        self.dtype = dtype
        return self.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def clip(self, x, low, high):
        if self.opset < 11:
            return self.node("Clip", x, min=low, max=high)
        return self.node("Clip", x, np.array(low, self.dtype), np.array(high, self.dtype))

    def transpose(self, x, order):
        return self.node("Transpose", x, perm=order)

    def slice(self, x, axis, start, stop):
        if self.opset < 10:
            return self.node("Slice", x, starts=[start], ends=[stop], axes=[axis])
        return self.node("Slice", x, [start], [stop], [axis])

    def pad(self, x, axis, before, after, value):
        pads = [0] * 8
        pads[axis], pads[4 + axis] = before, after
        if self.opset < 11:
            return self.node("Pad", x, pads=pads, value=float(value))
        return self.node("Pad", x, pads, np.array(value, self.dtype))

    def concat(self, x, axis, other, is_first):
        return self.node("Concat", *([x, other] if is_first else [other, x]), axis=axis)

    def requantise(self, x, scale, zero):
        return self.node(
            "DequantizeLinear", self.node("QuantizeLinear", x, scale, zero), scale, zero
        )


def _torch_resize(x, mode, scales, aligned):
    mode = mode if mode == "nearest" else f"bi{mode}"
    # The oracle is PyTorch on contiguous input.
    return functional.interpolate(x.contiguous(), None, scales, mode, aligned or None)


def _torch_requantise(x, scale, zero):
    limits = torch.iinfo(zero.dtype)
    scale, offset = scale.view(1, -1, 1, 1), zero.view(1, -1, 1, 1).float()
    stored = ((x / scale).round() + offset).clamp(limits.min, limits.max).to(zero.dtype)
    return (stored.float() - offset) * scale


TORCH_STEPS = {
    "resize": _torch_resize,
    "requantise": _torch_requantise,
    "cast": lambda x, dtype: x.to(getattr(torch, dtype)),
    "transpose": torch.permute,
    "slice": lambda x, axis, start, stop: x[(slice(None),) * axis + (slice(start, stop),)],
    "pad": lambda x, axis, before, after, value: functional.pad(
        x, (0, 0) * (3 - axis) + (before, after), value=value
    ),
    "concat": lambda x, axis, y, is_first: torch.cat([x, y] if is_first else [y, x], axis),
}


class TorchGraphs(torch.nn.Module):
    def __init__(self, graphs):
        super().__init__()
        self.programs = [
            [[torch.from_numpy(a) if isinstance(a, np.ndarray) else a for a in s] for s in g.steps]
            for g in graphs
        ]

    def forward(self, *inputs):
        results = []
        for x, program in zip(inputs, self.programs, strict=True):
            for name, *arguments in program:
                x = (TORCH_STEPS.get(name) or getattr(torch, name))(x, *arguments)
            results.append(x)
        return tuple(results)


def imported(graphs):
    """One module for graphs of one opset, side by side, and the framework's results."""
    inputs, opset = [graph.input() for graph in graphs], graphs[0].opset
    if opset is None:
        module, tensors = TorchGraphs(graphs), [torch.from_numpy(x) for x in inputs]
        return mlir_resize.import_torch(module, *tensors), [y.numpy() for y in module(*tensors)]
    writer = OnnxWriter(opset)
    infos = [tensor_info(f"x{n}", x.dtype, x.shape) for n, x in enumerate(inputs)]
    outputs = [
        tensor_info(
            writer.write(graph, info.name), np.dtype(graph.dtype), [None] * len(graph.shape)
        )
        for graph, info in zip(graphs, infos, strict=True)
    ]
    model = make_model(writer.nodes, infos, outputs, writer.constants, opset)
    return mlir_resize.import_onnx(model), run_onnxruntime(model, inputs)
