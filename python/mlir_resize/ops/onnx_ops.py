"""ONNX's neighbours, by op and opset. A test holds each row against every schema that it covers."""

from collections.abc import Sequence

import numpy as np

from mlir_resize.frontends.onnx.attributes import Decoder, flag, integer, integers, real, text
from mlir_resize.ops import convolutions, readers, samplers
from mlir_resize.ops.operand import Operand
from mlir_resize.ops.readers import Row, clamp, extremum, function
from mlir_resize.ops.records import (
    BatchNorm,
    Convolution,
    Elementwise,
    Expand,
    Extremum,
    Pad,
    Reshape,
    Sampler,
    Select,
    Shuffle,
    Softmax,
)
from resize_core.failure import MatchFailure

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
    "align_corners": flag,
    "spatial_scale": real,
    "split": integers,
}
"""An attribute has one type in all the ops of this table."""


def _pad(x: Operand, mode: str, pads: Sequence[int], fill: float, axes: Sequence[int] = ()) -> Pad:
    if mode != "constant":
        raise MatchFailure("it does not pad with a constant")
    half = len(pads) // 2
    return readers.pad(x, axes or range(x.rank), pads[:half], pads[half:], fill)


def _flattening_softmax(x: Operand, *, axis: int = 1) -> Softmax:
    if x.axis(axis) != x.rank - 1:
        raise MatchFailure("before opset 13, it takes every axis from `axis` on together")
    return Softmax(x.value, x.rank - 1)


def _convolution(
    x: Operand,
    w: Operand,
    b: Operand,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Convolution:
    padding = _padding(w, kernel_shape, auto_pad, pads)
    return convolutions.ordinary(x, w, b, strides, padding, dilations, group)


def _transposed_convolution(
    x: Operand,
    w: Operand,
    b: Operand,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Convolution:
    options = strides, _padding(w, kernel_shape, auto_pad, pads), dilations, group
    return convolutions.transposed(x, w, b, *options, output_padding, output_shape)


def _padding(
    w: Operand, kernel_shape: Sequence[int], auto_pad: str, pads: Sequence[int]
) -> Sequence[int] | str:
    if kernel_shape not in ((), w.static_shape[2:]):
        raise MatchFailure("its `kernel_shape` is not that of `w`")
    if auto_pad != "NOTSET" and any(pads):
        raise MatchFailure("it has both `auto_pad` and `pads`")
    return pads if auto_pad == "NOTSET" else auto_pad


def _depth_to_space(x: Operand, *, blocksize: int | None = None, mode: str = "DCR") -> Shuffle:
    if mode not in ("DCR", "CRD"):
        raise MatchFailure(f'its mode is "{mode}"')
    return readers.pixel_shuffle(x, blocksize, channels_first=mode == "CRD")


def _batch_norm(x: Operand, *parameters: Operand, epsilon: float, is_fixed: bool) -> BatchNorm:
    if not is_fixed:
        raise MatchFailure("it trains, or has statistics for each pixel")
    scale, bias, mean, variance = (each.value for each in parameters)
    return BatchNorm(x.value, scale, bias, mean, variance, epsilon)


def _grid_sample(*modes: str) -> Row:
    return lambda x, grid, *, align_corners=0, mode=modes[0], padding_mode="zeros": (
        samplers.onnx_grid_sample(x, grid, mode, padding_mode, align_corners, modes)
    )


def _roi_align(
    x: Operand,
    rois: Operand,
    batch_indices: Operand,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Sampler:
    numbers = output_height, output_width, sampling_ratio, spatial_scale
    tensors = x, rois, batch_indices
    return samplers.onnx_roi_align(tensors, coordinate_transformation_mode, mode, *numbers)


def _unaligned_roi_align(
    x: Operand,
    rois: Operand,
    batch_indices: Operand,
    *,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Sampler:
    numbers = output_height, output_width, sampling_ratio, spatial_scale
    return samplers.onnx_roi_align((x, rois, batch_indices), "output_half_pixel", mode, *numbers)


def _gather(data: Operand, indices: Operand, *, axis: int = 0) -> Select:
    if indices.rank:
        raise MatchFailure("it has more than one index")
    return readers.select(data, axis, indices.constant())


def _unary(name: str, since: int) -> dict[int, Row]:
    return {since: lambda x: function(name, x)}


def _binary(name: str, since: int = 7) -> dict[int, Row]:
    return {since: lambda a, b: function(name, a, b)}


def _variadic(name: str) -> dict[int, Row]:
    return {6: lambda *data: readers.folded(name, data)}


def _on_unit_axes() -> dict[int, Row]:
    return {
        1: lambda data, *, _axes=(): Reshape(data.value, only_unit_axes=True),
        13: lambda data, _axes: Reshape(data.value, only_unit_axes=True),
    }


def _index_of(beats: str) -> dict[int, Row]:
    def row(data: Operand, axis: int, keepdims: int, is_last: int) -> Extremum:
        return extremum(data, [axis], keepdims, ("index",), beats + "te"[is_last], False)

    return {
        1: lambda data, *, axis=0, keepdims=1: row(data, axis, keepdims, 0),
        12: lambda data, *, axis=0, keepdims=1, select_last_index=0: row(
            data, axis, keepdims, select_last_index
        ),
    }


def _value_of(beats: str) -> dict[int, Row]:
    rule = ("value",), beats, False
    return {
        1: lambda data, *, axes=(), keepdims=1: extremum(data, axes, keepdims, *rule),
        18: lambda data, axes, *, keepdims=1, _noop_with_empty_axes=0: extremum(
            data, axes.constants(), keepdims, *rule
        ),
    }


_SOFTMAX: dict[int, Row] = {
    1: _flattening_softmax,
    13: lambda x, *, axis=-1: Softmax(x.value, x.axis(axis)),
}
_OPS: dict[str, dict[int, Row]] = {
    "Identity": {1: lambda x: Elementwise(x.value)},
    # A cast is read off the result's type. Its other options are for floats of 8 bits.
    "Cast": {
        6: lambda x, *, _to=None: Elementwise(x.value),
        19: lambda x, *, _to=None, _saturate=1: Elementwise(x.value),
        24: lambda x, *, _to=None, _saturate=1, _round_mode="up": Elementwise(x.value),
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
        5: lambda data, _shape: Reshape(data.value),
        14: lambda data, _shape, *, _allowzero=0: Reshape(data.value),
    },
    "Flatten": {1: lambda x, *, _axis=1: Reshape(x.value)},
    "Squeeze": _on_unit_axes(),
    "Unsqueeze": _on_unit_axes(),
    "Slice": {
        1: lambda data, *, starts=(), ends=(), axes=(): readers.crop(
            data, axes or range(len(starts)), starts, ends
        ),
        10: lambda data, starts, ends, axes, steps: readers.crop(
            data,
            axes.constants() or range(len(starts.numbers())),
            starts.numbers(),
            ends.numbers(),
            steps.constants(),
        ),
    },
    "Pad": {
        2: lambda data, *, mode="constant", pads=(), value=0.0: _pad(data, mode, pads, value),
        11: lambda data, pads, value, *, mode="constant": _pad(
            data, mode, pads.constants(), value.constant(0)
        ),
        18: lambda data, pads, value, axes, *, mode="constant": _pad(
            data, mode, pads.constants(), value.constant(0), axes.constants()
        ),
    },
    "Concat": {4: lambda *inputs, axis=None: readers.concat(inputs, axis)},
    "Softmax": _SOFTMAX,
    "LogSoftmax": _SOFTMAX,
    "ArgMax": _index_of("g"),
    "ArgMin": _index_of("l"),
    "ReduceMax": _value_of("gt"),
    "ReduceMin": _value_of("lt"),
    "Conv": {1: _convolution},
    "ConvTranspose": {1: _transposed_convolution},
    "DepthToSpace": {
        1: lambda x, *, blocksize=None: _depth_to_space(x, blocksize=blocksize),
        11: _depth_to_space,
    },
    "MatMul": {1: lambda a, b: readers.linear(a, b, outputs_first=False)},
    "BatchNormalization": {
        7: lambda x, scale, b, mean, var, *, epsilon=1e-5, _momentum=0.9, spatial=1: _batch_norm(
            x, scale, b, mean, var, epsilon=epsilon, is_fixed=spatial
        ),
        9: lambda x, scale, b, mean, var, *, epsilon=1e-5, _momentum=0.9: _batch_norm(
            x, scale, b, mean, var, epsilon=epsilon, is_fixed=True
        ),
        14: lambda x, scale, b, mean, var, *, epsilon=1e-5, _momentum=0.9, training_mode=0: (
            _batch_norm(x, scale, b, mean, var, epsilon=epsilon, is_fixed=not training_mode)
        ),
    },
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
        10: _unaligned_roi_align,
        16: _roi_align,
    },
}
AROUND_SAMPLERS: dict[str, dict[int, Row]] = {
    "onnx.Gather": {1: _gather},
    "onnx.Expand": {8: lambda x, _shape: Expand(x.value)},
    "onnx.Split": {
        2: lambda x, *, axis=0, split=(): readers.split(x, axis, split),
        13: lambda x, split, *, axis=0: readers.split(x, axis, split.constants()),
        18: lambda x, split, *, axis=0, num_outputs=None: readers.split(
            x, axis, split.constants(), num_outputs
        ),
    },
    "onnx.ReduceSum": {
        1: lambda data, *, axes=(), keepdims=1: readers.total(data, axes, keepdims),
        13: lambda data, axes, *, keepdims=1, _noop_with_empty_axes=0: readers.total(
            data, axes.constants(), keepdims
        ),
    },
}
ROWS = {f"onnx.{name}": by_opset for name, by_opset in _OPS.items()} | SAMPLERS | AROUND_SAMPLERS
"""The rows of each op, by the first opset that each covers."""
