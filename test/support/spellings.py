"""The steps of `graphs` as an ONNX model of any opset, and as a PyTorch module."""

import copy

import numpy as np
import torch
from onnx import helper
from torch.nn import functional

from resize_tools.tolerance import mismatch
from support import models
from support.graphs import Input
from support.models import expected_of
from support.onnx_node import make_model, tensor_info


def steps_of(graph):
    return [*graph.steps, *filter(None, [graph.decision])]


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

    def write(self, graph, inputs):
        """`inputs` gives their names, in order."""
        x, self.dtype = next(inputs), graph.in_dtype
        for name, *arguments in steps_of(graph):
            arguments = [next(inputs) if isinstance(each, Input) else each for each in arguments]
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

    def swish(self, x):
        return self.node("Mul", x, self.node("Sigmoid", x))

    def leaky_relu(self, x):
        return self.node("LeakyRelu", x)

    def hardsigmoid(self, x):
        return self.node("HardSigmoid", x, alpha=1 / 6)

    def add_resized(self, x, other, mode):
        return self.node("Add", x, self.resize(other, mode, [2.0, 2.0], False))

    def reduced(self, op, x, axis):
        return self.node(op, x, axes=[axis]) if self.opset < 18 else self.node(op, x, [axis])

    def add_mean(self, x):
        return self.node("Add", self.node("Relu", x), self.reduced("ReduceMean", x, 2))

    def differences(self, x, axis):
        return self.node("Sub", self.slice(x, axis, 1, 2**31 - 1), self.slice(x, axis, 0, -1))

    def square(self, x, factor):
        return self.node("Mul", self.node("Mul", x, x), factor)

    def overwrite(self, x, channel, rank):
        zeros = np.zeros((1,) * rank, "f4")
        return self.node("ScatterElements", x, zeros.astype("i8") + channel, zeros, axis=1)

    def amax(self, x, axis):
        return self.reduced("ReduceMax", x, axis)

    def tokens(self, x, shape):
        return self.node("Transpose", self.node("Reshape", x, shape), perm=(0, 2, 1))

    def labels(self, x, axis, through_softmax):
        x = self.node("Softmax", x, axis=axis) if through_softmax else x
        return self.node("ArgMax", x, axis=axis)

    def mask(self, x, bound):
        return self.node("Greater", x, bound)

    def batch_norm(self, x, *numbers):
        return self.node("BatchNormalization", x, *numbers)

    def conv(self, x, weights, bias, stride, pads, dilations, group):
        options = {"strides": [stride] * 2, "pads": pads, "dilations": dilations, "group": group}
        return self.node("Conv", x, weights, bias, **options)

    def layer(self, x, weights, bias, options):
        op = "ConvTranspose" if "output_padding" in options else "Conv"
        return self.node(op, x, weights, "" if bias is None else bias, **options)

    def shuffle(self, x, block, mode):
        return self.node("DepthToSpace", x, blocksize=block, mode=mode)

    def grid_sample(self, x, recipe, mode, padding, aligned, grid, *others):
        if recipe == "doubled":
            grid = self.node("Sub", self.node("Mul", grid, np.float32(2)), np.float32(1))
        elif recipe == "flow":
            order = 0, *range(2, others[0].ndim), 1
            grid = self.transpose(self.node("Add", others[0], grid), order)
        elif recipe == "joined":
            grid = self.node("Concat", grid, *others, axis=-1)
        elif recipe == "affine":
            grid = self.node("AffineGrid", grid, others[0], align_corners=aligned)
        mode = mode if self.opset >= 20 else _two_dimensional(mode)
        options = {"mode": mode, "padding_mode": padding, "align_corners": aligned}
        return self.node("GridSample", x, grid, **options)

    def weighted_sum(self, x, weights):
        return self.node("ReduceSum", self.node("Mul", x, weights), [-1], keepdims=0)

    def roi_align(self, x, boxes, images, options):
        return self.node("RoiAlign", x, boxes, images, **options)

    def requantise(self, x, scale, zero):
        return self.node(
            "DequantizeLinear", self.node("QuantizeLinear", x, scale, zero), scale, zero
        )


def _two_dimensional(mode):
    return mode if mode == "nearest" else f"bi{mode}"


def _torch_layer(x, weights, bias, options):
    given = {"stride": options["strides"], "padding": options["pads"][: x.ndim - 2]}
    given |= {"dilation": options["dilations"], "groups": options["group"]}
    if "output_padding" not in options:
        return getattr(functional, f"conv{x.ndim - 2}d")(x, weights, bias, **given)
    given["output_padding"] = options["output_padding"]
    return getattr(functional, f"conv_transpose{x.ndim - 2}d")(x, weights, bias, **given)


def _torch_grid_sample(x, recipe, mode, padding, aligned, grid, *others):
    makers = {
        "given": lambda: grid,
        "doubled": lambda: 2 * grid - 1,
        "flow": lambda: (others[0] + grid).permute(0, *range(2, grid.ndim), 1),
        "joined": lambda: torch.cat([grid, *others], -1),
        "affine": lambda: functional.affine_grid(grid, others[0], aligned),
    }
    return functional.grid_sample(x, makers[recipe](), _two_dimensional(mode), padding, aligned)


def _torch_resize(x, mode, scales, aligned):
    mode = _two_dimensional(mode)
    # The oracle is PyTorch on contiguous input.
    if x.dtype == torch.uint8 and x.shape[-1] == 1:
        # A view of width 1 may count as contiguous, and PyTorch then reads its rows wrongly.
        x = x.clone(memory_format=torch.contiguous_format)
    return functional.interpolate(x.contiguous(), None, scales, mode, aligned or None)


def _torch_requantise(x, scale, zero):
    limits = torch.iinfo(zero.dtype)
    scale, offset = scale.view(1, -1, 1, 1), zero.view(1, -1, 1, 1).float()
    stored = ((x / scale).round() + offset).clamp(limits.min, limits.max).to(zero.dtype)
    return (stored.float() - offset) * scale


def _torch_overwrite(x, channel, _):
    y = x.clone()
    y[:, channel] = 0
    return y


TORCH_STEPS = {
    "overwrite": _torch_overwrite,
    "differences": lambda x, axis: (
        x.narrow(axis, 1, x.shape[axis] - 1) - x.narrow(axis, 0, x.shape[axis] - 1)
    ),
    "square": lambda x, factor: x * x * factor,
    "resize": _torch_resize,
    "requantise": _torch_requantise,
    "layer": _torch_layer,
    "shuffle": lambda x, block, _: functional.pixel_shuffle(x, block),
    "grid_sample": _torch_grid_sample,
    "weighted_sum": lambda x, weights: (x * weights).sum(-1),
    **{
        name: getattr(functional, name) for name in ("leaky_relu", "elu", "softplus", "hardsigmoid")
    },
    "swish": functional.silu,
    "add_resized": lambda x, y, mode: x + _torch_resize(y, mode, [2.0, 2.0], False),
    "add_mean": lambda x: x.relu() + x.mean(2, keepdim=True),
    "amax": lambda x, axis: x.amax(axis, keepdim=True),
    "tokens": lambda x, shape: x.reshape(shape).transpose(1, 2),
    "labels": lambda x, axis, soft: (x.softmax(axis) if soft else x).argmax(axis, keepdim=True),
    "mask": lambda x, bound: x > float(bound),
    "batch_norm": lambda x, scale, bias, *moments: functional.batch_norm(x, *moments, scale, bias),
    "conv": lambda x, w, b, stride, pads, *rest: functional.conv2d(
        x, w, b, stride, pads[:2], *rest
    ),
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
            [
                [torch.from_numpy(a) if isinstance(a, np.ndarray) else a for a in s]
                for s in steps_of(g)
            ]
            for g in graphs
        ]

    def forward(self, *inputs):
        results, inputs = [], iter(inputs)
        for program in self.programs:
            x = next(inputs)
            for name, *arguments in program:
                arguments = [next(inputs) if isinstance(a, Input) else a for a in arguments]
                x = (TORCH_STEPS.get(name) or getattr(torch, name))(x, *arguments)
            results.append(x)
        return tuple(results)


def _open_axes(graphs, dynamic_axes):
    """Each input, and its dynamic axes. In a later input, those are all that are not broadcast."""
    for graph in graphs:
        first = graph.inputs()[0]
        yield first, [axis for axis in dynamic_axes if axis < first.ndim]
        for each in graph.operands:
            axes = range(each.array.ndim) if each.open_axes is None else each.open_axes
            yield each.array, [axis for axis in axes if each.array.shape[axis] > 1 and dynamic_axes]


def imported(graphs, dynamic_axes=()):
    model, inputs = model_of(graphs, dynamic_axes), list(_open_axes(graphs, dynamic_axes))
    if graphs[0].opset:
        return models.imported(model, ())
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for _, axes in inputs)
    return models.imported(model, [x for x, _ in inputs], dynamic_shapes=(shapes,))


def model_of(graphs, dynamic_axes=()):
    """One model for graphs of one opset, side by side. Export is told of `dynamic_axes` later."""
    if graphs[0].opset is None:
        return TorchGraphs(graphs)
    writer = OnnxWriter(graphs[0].opset)
    infos, outputs = [], []
    for number, (x, axes) in enumerate(_open_axes(graphs, dynamic_axes)):
        shape = [None if axis in axes else n for axis, n in enumerate(x.shape)]
        infos.append(tensor_info(f"x{number}", x.dtype, shape))
    names = (info.name for info in infos)
    for graph in graphs:
        dtype = {"labels": "int64", "mask": "bool"}.get((graph.decision or [0])[0], graph.dtype)
        name = writer.write(graph, names)
        outputs.append(tensor_info(name, np.dtype(dtype), [None] * len(graph.shape)))
    return make_model(writer.nodes, infos, outputs, writer.constants, graphs[0].opset)


def problems(graphs, results):
    """For each graph, how its result is wrong, if it is."""
    undecided = [copy.copy(graph) for graph in graphs]
    for graph in undecided:
        graph.decision = None
    inputs = [x for graph in graphs for x in graph.inputs(tamed=True)]
    values = expected_of(model_of(undecided), inputs)
    return list(map(_problem, graphs, results, values))


def _problem(graph, got, values):
    if graph.decision is None:
        return mismatch(got, values, graph.error)
    kind, argument, *_ = graph.decision
    if kind == "mask":
        expected, may_differ = values > argument, np.abs(values - argument) <= graph.error
    else:
        if graph.has_nan:
            # PyTorch's first NaN wins. onnxruntime's does only in the first place.
            wins = np.indices(values.shape)[argument] == 0 if graph.opset else True
            values = np.where(np.isnan(values), np.where(wins, 1e30, -1e30), values)
        expected, best = values.argmax(argument, keepdims=True), values.max(argument, keepdims=True)
        if got.shape != expected.shape or not 0 <= got.min() <= got.max() < values.shape[argument]:
            return "the labels have the wrong shape or range"
        gap = best - np.take_along_axis(values, got, argument)
        may_differ = (gap <= 2 * graph.error) & (graph.error > 0) & (best < 1e30)
    return mismatch(np.where(may_differ, expected, got), expected, 0)
