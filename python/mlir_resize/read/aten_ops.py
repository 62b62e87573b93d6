"""PyTorch's neighbours, by full overload. A test holds each row against the op's schema."""

from collections.abc import Callable, Sequence

import numpy as np

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Record
from mlir_resize.graph.records import Elementwise, Factor, Linear, Reshape, Softmax, Term
from mlir_resize.read import convolutions, readers, samplers
from mlir_resize.read.operand import Operand
from mlir_resize.read.readers import Row, call, clamp, extremum, function

_END = 2**62


def _times(x: Operand, factor: Operand) -> "Operand | Term":
    return x if factor.constant() == 1 else call("mul", x, factor)


def _leaky_relu(self: Operand, negative_slope: Operand) -> Elementwise:
    slope = Factor(negative_slope.edge)
    if abs(slope.edge.number or 0) < float(np.finfo(np.float32).max):
        return function("leaky_relu", self, slope)
    # Unlike ONNX, PyTorch multiplies a zero by the slope too, which an infinite one makes NaN.
    return function("where", call("gt", self, 0.0), self, call("mul", self, slope))


def _elu(self: Operand, alpha: Operand, scale: Operand, input_scale: Operand) -> Elementwise:
    scale.require(1)
    input_scale.require(1)
    return function("elu", self, float(alpha.constant()))


def _softplus(self: Operand, beta: Operand, threshold: Operand) -> Elementwise:
    beta.require(1)
    threshold.require(20)
    return function("softplus", self)


def _swap(self: Operand, dim0: Operand, dim1: Operand) -> Record:
    order, (a, b) = list(range(self.rank)), (self.axis(d.constant()) for d in (dim0, dim1))
    order[a], order[b] = b, a
    return readers.transpose(self, order)


def _constant_pad(self: Operand, pad: Operand, value: Operand) -> Record:
    flat = pad.constants() or [0, 0]
    axes = range(-1, -1 - len(flat) // 2, -1)
    return readers.pad(self, axes, flat[::2] + flat[1::2], value.constant(0))


def _pad(self: Operand, pad: Operand, mode: Operand, value: Operand) -> Record:
    mode.require("constant")
    return _constant_pad(self, pad, value)


def _convolution(
    input: Operand,
    weight: Operand,
    bias: Operand,
    stride: Operand,
    padding: Operand,
    output_padding: Operand | None,
    groups: Operand,
    dilation: Operand,
) -> Record:
    """Without an `output_padding`, the convolution is an ordinary one."""
    given = padding.constants()
    pads: Sequence[int] | str = given * 2 if len(given) > 1 else given
    if given in (["same"], ["valid"]):
        pads = "SAME_UPPER" if given == ["same"] else "VALID"
    extras = None if output_padding is None else output_padding.constants()
    options = stride.constants(), pads, dilation.constants(), groups.constant(), extras
    return convolutions.read((input, weight, bias), *options)


def _batch_norm(
    input: Operand,
    weight: Operand,
    bias: Operand,
    running_mean: Operand,
    running_var: Operand,
    training: Operand,
    _momentum: Operand,
    eps: Operand,
    _cudnn_enabled: Operand,
) -> Record:
    training.require(False)
    statistics = running_mean.edge, running_var.edge, eps.constant()
    return records.BatchNorm(input.edge, weight.optional, bias.optional, *statistics)


def _softmax(self: Operand, dim: Operand, is_logarithm: bool = False) -> Softmax:
    return Softmax(self.edge, self.axis(dim.constant()), is_logarithm)


def _unary(name: str) -> Row:
    return lambda self: function(name, self)


def _binary(name: str) -> Row:
    return lambda self, other: function(name, self, other)


def _scaling(name: str) -> Row:
    """Half precision keeps such a number in f32: `x / 65535` would else be `x / inf`."""
    return lambda self, other: function(name, self, Factor(other.edge))


def _sum(name: str) -> Row:
    return lambda self, other, alpha: function(name, self, _times(other, alpha))


def _extremum(*gives: str) -> Callable[[str], Row]:
    def row(beats: str) -> Row:
        return lambda self, dim, keepdim: extremum(
            self, dim.constants(), keepdim.constant(), gives, beats, True
        )

    return row


def _named(row: Callable[[str], Row], *overloads: str, **functions: str) -> dict[str, Row]:
    """Rows for the ops that `functions` names, in each of these overloads."""
    return {op + each: row(name) for op, name in functions.items() for each in overloads or [""]}


def _alike(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


_BOTH = ".Tensor", ".Scalar"
_ATEN: dict[str, Row] = {
    # A cast is read off the result's type.
    **dict.fromkeys(("alias", "detach"), lambda self: Elementwise(self.edge)),
    **dict.fromkeys(("clone", "contiguous"), lambda self, _memory_format: Elementwise(self.edge)),
    "type_as": lambda self, _other: Elementwise(self.edge),
    "to.dtype": lambda self, _dtype, _non_blocking, _copy, _memory_format: Elementwise(self.edge),
    "to.dtype_layout": (
        lambda self, _dtype, _layout, _device, _pin_memory, _non_blocking, _copy, _memory_format: (
            Elementwise(self.edge)
        )
    ),
    "_to_copy": lambda self, _dtype, _layout, _device, _pin_memory, _non_blocking, _memory_format: (
        Elementwise(self.edge)
    ),
    **_named(_unary, **_alike("neg abs floor ceil round exp expm1 erf tanh log1p sqrt")),
    **_named(_unary, **_alike("relu sigmoid silu mish hardsigmoid hardswish"), logical_not="not"),
    **_named(_binary, maximum="max", minimum="min", logical_and="and", logical_or="or"),
    **_named(_binary, ".other", max="max", min="min"),
    **_named(_binary, *_BOTH, **_alike("gt ge lt le eq ne"), bitwise_and="and", bitwise_or="or"),
    **_named(_scaling, *_BOTH, **_alike("mul div")),
    **_named(_sum, *_BOTH, **_alike("add sub")),
    **dict.fromkeys(
        ("rsub.Tensor", "rsub.Scalar"),
        lambda self, other, alpha: function("sub", other, _times(self, alpha)),
    ),
    "reciprocal": lambda self: function("div", 1.0, self),
    **dict.fromkeys(
        ("pow.Tensor_Scalar", "pow.Tensor_Tensor"),
        lambda self, exponent: readers.power(self, exponent),
    ),
    **dict.fromkeys(("clamp", "clamp.Tensor"), lambda self, min, max: clamp(self, min, max)),
    **dict.fromkeys(("clamp_min", "clamp_min.Tensor"), lambda self, min: clamp(self, min, None)),
    **dict.fromkeys(("clamp_max", "clamp_max.Tensor"), lambda self, max: clamp(self, None, max)),
    "hardtanh": lambda self, min_val, max_val: clamp(self, min_val, max_val),
    "relu6": lambda self: clamp(self, 0.0, 6.0),
    "leaky_relu": _leaky_relu,
    "elu": _elu,
    "softplus": _softplus,
    "gelu": lambda self, approximate: readers.gelu(self, approximate.constant()),
    **dict.fromkeys(
        ("where.self", "where.ScalarSelf", "where.ScalarOther", "where.Scalar"),
        lambda condition, self, other: function("where", condition, self, other),
    ),
    "permute": lambda self, dims: readers.transpose(self, dims.constants()),
    "transpose.int": _swap,
    **dict.fromkeys(("view", "_unsafe_view"), lambda self, size: readers.reshape(self, size)),
    "reshape": lambda self, shape: readers.reshape(self, shape),
    "flatten.using_ints": lambda self, _start_dim, _end_dim: Reshape(self.edge, only_merges=True),
    "squeeze": lambda self: Reshape(self.edge, only_unit_axes=True),
    **dict.fromkeys(
        ("squeeze.dim", "squeeze.dims", "unsqueeze"),
        lambda self, _dim: Reshape(self.edge, only_unit_axes=True),
    ),
    "slice.Tensor": lambda self, dim, start, end, step: readers.crop(
        self, dim.constants(), start.numbers() or [0], end.numbers() or [_END], step.constants()
    ),
    "constant_pad_nd": _constant_pad,
    "pad": _pad,
    "cat": lambda tensors, dim: readers.concat(tensors.tensors(), dim.constant()),
    "softmax.int": lambda self, dim, _dtype: _softmax(self, dim),
    "log_softmax.int": lambda self, dim, _dtype: _softmax(self, dim, is_logarithm=True),
    "_softmax": lambda self, dim, _half_to_float: _softmax(self, dim),
    "_log_softmax": lambda self, dim, _half_to_float: _softmax(self, dim, is_logarithm=True),
    **_named(_extremum("index"), argmax="gt", argmin="lt"),
    **_named(_extremum("value"), amax="gt", amin="lt"),
    **_named(_extremum("value", "index"), ".dim", max="gt", min="lt"),
    "pixel_shuffle": lambda self, upscale_factor: readers.pixel_shuffle(
        self, upscale_factor.constant(), channels_first=True
    ),
    "linear": lambda input, weight, bias: Linear(input.edge, weight.edge, bias.optional, True),
    "matmul": lambda self, other: Linear(self.edge, other.edge),
    "batch_norm": _batch_norm,
}
CONVOLUTIONS: dict[str, Row] = {
    **{f"aten.conv_transpose{each}": _convolution for each in ("1d", "2d.input", "3d.input")},
    **{
        f"aten.conv{n}d{each}": lambda input, weight, bias, stride, padding, dilation, groups: (
            _convolution(input, weight, bias, stride, padding, None, groups, dilation)
        )
        for n in (1, 2, 3)
        for each in ("", ".padding")
    },
    "aten.convolution": (
        lambda input, weight, bias, stride, padding, dilation, transposed, output_padding, groups: (
            _convolution(input, weight, bias, stride, padding, output_padding, groups, dilation)
            if transposed.constant()
            else _convolution(input, weight, bias, stride, padding, None, groups, dilation)
        )
    ),
}
SAMPLERS: dict[str, Row] = {
    **{f"aten.grid_sampler{each}": samplers.aten_grid_sample for each in ("", "_2d", "_3d")},
    "aten.affine_grid_generator": lambda theta, size, align_corners: samplers.affine_grid(
        theta, size, align_corners.constant()
    ),
    "torchvision.roi_align": samplers.torchvision_roi_align,
}
AROUND_SAMPLERS: dict[str, Row] = {
    "aten.select.int": lambda self, dim, index: readers.select(
        self, dim.constant(), index.constant()
    ),
    "aten.expand": lambda self, _size, _implicit: records.Expand(self.edge),
    "aten.stack": lambda tensors, dim: readers.stack(tensors.tensors(), dim.constant()),
    "aten.sum.dim_IntList": lambda self, dim, keepdim, _dtype: readers.total(
        self, dim.constants(), keepdim.constant()
    ),
    "aten.arange": lambda _end, _dtype, _layout, _device, _pin_memory: readers.counting(0, 1),
    "aten.arange.start": lambda start, _end, _dtype, _layout, _device, _pin_memory: (
        readers.counting(start.constant(), 1)
    ),
    "aten.arange.start_step": (
        lambda start, _end, step, _dtype, _layout, _device, _pin_memory: readers.counting(
            start.constant(), step.constant()
        )
    ),
}
ROWS: dict[str, Row] = {
    **CONVOLUTIONS,
    **SAMPLERS,
    **AROUND_SAMPLERS,
    **{f"aten.{name}": row for name, row in _ATEN.items()},
    "prims.convert_element_type": lambda a, _dtype: Elementwise(a.edge),
}
