"""ONNX's neighbours, by op and opset. A test holds each row against every schema that it covers."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mlir_resize.graph.nodes import Record
from mlir_resize.graph.records import BatchNorm, Elementwise, Expand, Linear, Reshape, Softmax
from mlir_resize.read import convolutions, readers, samplers
from mlir_resize.read.operand import Operand
from mlir_resize.read.readers import Row, clamp, extremum, function
from mlir_resize.torch_ir.attributes import Decoder, flag, integer, integers, real, text
from resize_core.failure import MatchFailure
from resize_core.quantities import ceil_div

_LARGEST = float(np.finfo(np.float32).max)

DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(("alpha", "beta", "min", "max", "value", "epsilon", "momentum"), real),
    **dict.fromkeys(("axis", "to", "group", "blocksize"), integer),
    **dict.fromkeys(("keepdims", "select_last_index", "noop_with_empty_axes", "allowzero"), flag),
    **dict.fromkeys(("saturate", "spatial", "training_mode"), flag),
    **dict.fromkeys(("perm", "axes", "starts", "ends", "pads"), integers),
    **dict.fromkeys(("strides", "dilations", "kernel_shape"), integers),
    **dict.fromkeys(("output_padding", "output_shape"), integers),
    **dict.fromkeys(("mode", "approximate", "auto_pad", "round_mode"), text),
    **dict.fromkeys(("padding_mode", "coordinate_transformation_mode"), text),
    **dict.fromkeys(("output_height", "output_width", "sampling_ratio", "num_outputs"), integer),
    **dict.fromkeys(("ceil_mode", "count_include_pad", "storage_order", "transA", "transB"), flag),
    **dict.fromkeys(("block_size", "output_dtype", "precision"), integer),
    **dict.fromkeys(("align_corners", "largest", "sorted", "center_point_box"), flag),
    **dict.fromkeys(("stash_type", "num_groups"), integer),
    "spatial_scale": real,
    "split": integers,
}
"""An attribute has one type in all the ops of this table."""


def _softmax(is_logarithm: bool) -> dict[int, Row]:
    def flattening(x: Operand, *, axis: int = 1) -> Softmax:
        if x.axis(axis) != x.rank - 1:
            raise MatchFailure("before opset 13, it takes every axis from `axis` on together")
        return Softmax(x.edge, x.rank - 1, is_logarithm)

    return {1: flattening, 13: lambda x, *, axis=-1: Softmax(x.edge, x.axis(axis), is_logarithm)}


def _convolution(
    x: Operand,
    w: Operand,
    b: Operand,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] | None = (),
    output_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Record:
    if kernel_shape not in ((), w.static_shape[2:]):
        raise MatchFailure("its `kernel_shape` is not that of `w`")
    if auto_pad != "NOTSET" and any(pads):
        raise MatchFailure("it has both `auto_pad` and `pads`")
    options = strides, pads if auto_pad == "NOTSET" else auto_pad, dilations, group
    return convolutions.read((x, w, b), *options, output_padding, output_shape)


def _depth_to_space(x: Operand, *, blocksize: int | None = None, mode: str = "DCR") -> Record:
    if mode not in ("DCR", "CRD"):
        raise MatchFailure(f'its mode is "{mode}"')
    return readers.pixel_shuffle(x, blocksize, channels_first=mode == "CRD")


def _batch_norm(
    x: Operand,
    scale: Operand,
    b: Operand,
    mean: Operand,
    var: Operand,
    *,
    epsilon: float = 1e-5,
    _momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Record:
    if training_mode or not spatial:
        raise MatchFailure("it trains, or has statistics for each pixel")
    return BatchNorm(x.edge, scale.edge, b.edge, mean.edge, var.edge, epsilon)


def _grid_sample(*modes: str) -> Row:
    return lambda x, grid, *, align_corners=0, mode=modes[0], padding_mode="zeros": (
        samplers.onnx_grid_sample(x, grid, mode, padding_mode, align_corners, modes)
    )


def _split(x: Operand, split: Operand, *, axis: int = 0, num_outputs: int | None = None) -> Record:
    size = ceil_div(x.shape[x.axis(axis)] or 0, num_outputs) if num_outputs else 0
    return readers.split(x, axis, split.constants(), size)


def _unary(name: str, since: int) -> dict[int, Row]:
    return {since: lambda x: function(name, x)}


def _binary(name: str, since: int = 7) -> dict[int, Row]:
    return {since: lambda a, b: function(name, a, b)}


def _variadic(name: str) -> dict[int, Row]:
    return {6: lambda *data: readers.folded(name, data)}


def _on_unit_axes() -> dict[int, Row]:
    return {
        1: lambda data, *, _axes=(): Reshape(data.edge, only_unit_axes=True),
        13: lambda data, _axes: Reshape(data.edge, only_unit_axes=True),
    }


def _index_of(beats: str) -> dict[int, Row]:
    def row(x: Operand, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Record:
        return extremum(x, [axis], keepdims, ("index",), beats + "te"[select_last_index], False)

    return {1: partial(row, select_last_index=0), 12: row}


def _value_of(beats: str) -> dict[int, Row]:
    rule = ("value",), beats, False
    return {
        1: lambda data, *, axes=(), keepdims=1: extremum(data, axes, keepdims, *rule),
        18: lambda data, axes, *, keepdims=1, _noop_with_empty_axes=0: extremum(
            data, axes.constants(), keepdims, *rule
        ),
    }


_OPS: dict[str, dict[int, Row]] = {
    "Identity": {1: lambda x: Elementwise(x.edge)},
    # A cast is read off the result's type. Its other options are for floats of 8 bits.
    "Cast": {
        6: lambda x, *, _to=None: Elementwise(x.edge),
        19: lambda x, *, _to=None, _saturate=1: Elementwise(x.edge),
        24: lambda x, *, _to=None, _saturate=1, _round_mode="up": Elementwise(x.edge),
    },
    **{
        name: _unary(name.lower(), 6)
        for name in ("Neg", "Abs", "Floor", "Ceil", "Exp", "Tanh", "Sqrt", "Relu", "Sigmoid")
    },
    "Not": _unary("not", 1),
    "Softplus": _unary("softplus", 1),
    "Erf": _unary("erf", 9),
    "Round": _unary("round", 11),
    "HardSwish": _unary("hardswish", 14),
    "Mish": _unary("mish", 18),
    **{name: _binary(name.lower()) for name in ("Add", "Sub", "Mul", "Div", "And", "Or")},
    "PRelu": _binary("leaky_relu"),
    "Equal": _binary("eq"),
    "Greater": _binary("gt"),
    "Less": _binary("lt"),
    "GreaterOrEqual": _binary("ge", 12),
    "LessOrEqual": _binary("le", 12),
    "Sum": _variadic("add"),
    "Max": _variadic("max"),
    "Min": _variadic("min"),
    "Reciprocal": {6: lambda x: function("div", 1.0, x)},
    "Pow": {7: lambda x, y: readers.power(x, y)},
    "Clip": {
        6: lambda x, *, min=-_LARGEST, max=_LARGEST: clamp(x, min, max),
        11: lambda x, min, max: clamp(x, min, max),
    },
    "LeakyRelu": {6: lambda x, *, alpha=0.01: function("leaky_relu", x, alpha)},
    "Elu": {6: lambda x, *, alpha=1.0: function("elu", x, alpha)},
    "HardSigmoid": {6: lambda x, *, alpha=0.2, beta=0.5: function("hardsigmoid", x, alpha, beta)},
    "Gelu": {20: lambda x, *, approximate="none": readers.gelu(x, approximate)},
    "Where": {9: lambda condition, x, y: function("where", condition, x, y)},
    "Transpose": {
        1: lambda data, *, perm=(): readers.transpose(data, perm or range(data.rank)[::-1])
    },
    "Reshape": {
        5: lambda data, _shape: Reshape(data.edge),
        14: lambda data, _shape, *, _allowzero=0: Reshape(data.edge),
    },
    "Flatten": {1: lambda x, *, _axis=1: Reshape(x.edge)},
    "Squeeze": _on_unit_axes(),
    "Unsqueeze": _on_unit_axes(),
    "Slice": {
        1: lambda data, *, starts=(), ends=(), axes=(): readers.crop(data, axes, starts, ends),
        10: lambda data, starts, ends, axes, steps: readers.crop(
            data, axes.constants(), starts.numbers(), ends.numbers(), steps.constants()
        ),
    },
    "Pad": {
        2: lambda x, *, mode="constant", pads=(), value=0.0: readers.pad(x, (), pads, value, mode),
        11: lambda data, pads, value, *, mode="constant": readers.pad(
            data, (), pads.constants(), value.constant(0), mode
        ),
        18: lambda data, pads, value, axes, *, mode="constant": readers.pad(
            data, axes.constants(), pads.constants(), value.constant(0), mode
        ),
    },
    "Concat": {4: lambda *inputs, axis=None: readers.concat(inputs, axis)},
    "Softmax": _softmax(is_logarithm=False),
    "LogSoftmax": _softmax(is_logarithm=True),
    "ArgMax": _index_of("g"),
    "ArgMin": _index_of("l"),
    "ReduceMax": _value_of("gt"),
    "ReduceMin": _value_of("lt"),
    "DepthToSpace": {1: partial(_depth_to_space, mode="DCR"), 11: _depth_to_space},
    "MatMul": {1: lambda a, b: Linear(a.edge, b.edge)},
    "BatchNormalization": {
        7: partial(_batch_norm, training_mode=0),
        9: partial(_batch_norm, training_mode=0, spatial=1),
        14: partial(_batch_norm, spatial=1),
    },
}
CONVOLUTIONS: dict[str, dict[int, Row]] = {
    "onnx.Conv": {1: partial(_convolution, output_padding=None, output_shape=())},
    "onnx.ConvTranspose": {1: _convolution},
}
SAMPLERS: dict[str, dict[int, Row]] = {
    "onnx.GridSample": {
        16: _grid_sample("bilinear", "nearest", "bicubic"),
        20: _grid_sample("linear", "nearest", "cubic"),
    },
    "onnx.AffineGrid": {
        20: lambda theta, size, *, align_corners=0: samplers.affine_grid(theta, size, align_corners)
    },
    "onnx.RoiAlign": {
        10: partial(samplers.onnx_roi_align, coordinate_transformation_mode="output_half_pixel"),
        16: samplers.onnx_roi_align,
    },
}
AROUND_SAMPLERS: dict[str, dict[int, Row]] = {
    "onnx.Gather": {1: lambda data, indices, *, axis=0: readers.gather(data, axis, indices)},
    "onnx.Expand": {8: lambda x, _shape: Expand(x.edge)},
    "onnx.Split": {
        2: lambda x, *, axis=0, split=(): readers.split(x, axis, split),
        13: partial(_split, num_outputs=None),
        18: _split,
    },
    "onnx.ReduceSum": {
        1: lambda data, *, axes=(), keepdims=1: readers.total(data, axes, keepdims),
        13: lambda data, axes, *, keepdims=1, _noop_with_empty_axes=0: readers.total(
            data, axes.constants(), keepdims
        ),
    },
}
ROWS = {f"onnx.{name}": _OPS[name] for name in _OPS} | CONVOLUTIONS | SAMPLERS | AROUND_SAMPLERS
"""The rows of each op, by the first opset that each covers."""
