"""The rows of the ops that join no chain. Networks and NPUs read them, which take whole models."""

from collections.abc import Sequence
from functools import partial

from mlir_resize.graph.records import Linear, Mean, Pool, Quantiser, Reshape
from mlir_resize.read import readers
from mlir_resize.read.operand import Operand
from mlir_resize.read.readers import Row
from resize_core.failure import MatchFailure


def _onnx_quantiser(
    x: Operand,
    scale: Operand,
    zero_point: Operand,
    *,
    restores: bool,
    axis: int = 1,
    block_size: int = 0,
    _output_dtype: int = 0,
    _precision: int = 0,
    _saturate: int = 1,
) -> Quantiser:
    if block_size:
        raise MatchFailure("it has a scale for each block; quantise per tensor or per channel")
    axis = x.axis(axis) if set(scale.shape) - {1} else 0
    return Quantiser(x.edge, scale.edge, zero_point.optional, restores, axis)


def _torch_quantiser(
    x: Operand, scale: Operand, zero_point: Operand, low: Operand, high: Operand, axis: int = 0
) -> Quantiser:
    bounds = low.constant(), high.constant()
    return Quantiser(x.edge, scale.edge, zero_point.optional, False, axis, bounds)


def _restoring(operands: Sequence[Operand], by_channel: bool) -> Quantiser:
    """Not every export lists the last operand of PyTorch's dequantisers, the type of the result."""
    x, scale, zero_point, axis, *_ = operands
    number = x.axis(axis.constant()) if by_channel else 0
    return Quantiser(x.edge, scale.edge, zero_point.optional, True, number)


def _onnx_pool(
    x: Operand,
    *,
    takes_maximum: bool,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: tuple[int, ...] = (),
    kernel_shape: tuple[int, ...] = (),
    pads: tuple[int, ...] = (),
    _storage_order: int = 0,
    strides: tuple[int, ...] = (),
) -> Pool:
    padding = pads if auto_pad == "NOTSET" else auto_pad
    options = strides, dilations, padding, bool(ceil_mode), bool(count_include_pad)
    return Pool(x.edge, takes_maximum, kernel_shape, *options)


def _pair(operand: Operand) -> tuple[int, ...]:
    items = tuple(operand.constants())
    return items * 2 if len(items) == 1 else items


def _max_pool(
    self: Operand,
    kernel_size: Operand,
    stride: Operand,
    padding: Operand,
    dilation: Operand,
    ceil_mode: Operand,
) -> Pool:
    sizes, pads = _pair(kernel_size), _pair(padding) * 2
    options = _pair(stride) or sizes, _pair(dilation), pads, ceil_mode.constant()
    return Pool(self.edge, True, sizes, *options)


def _average_pool(
    self: Operand,
    kernel_size: Operand,
    stride: Operand,
    padding: Operand,
    ceil_mode: Operand,
    count_include_pad: Operand,
    divisor_override: Operand,
) -> Pool:
    if divisor_override:
        raise MatchFailure("it has a divisor of its own; multiply a plain average instead")
    sizes, pads = _pair(kernel_size), _pair(padding) * 2
    flags = ceil_mode.constant(), count_include_pad.constant()
    return Pool(self.edge, False, sizes, _pair(stride) or sizes, (), pads, *flags)


def _mean(x: Operand, axes: Sequence[int], keeps_all: int = 0) -> Mean:
    every = () if keeps_all else range(x.rank)
    return Mean(x.edge, tuple(sorted(map(x.axis, axes or every))))


def _gemm(
    a: Operand,
    b: Operand,
    c: Operand,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Linear:
    if alpha != 1 or (c and beta != 1) or transA:
        raise MatchFailure("it has factors, or a transposed input; fold those into the weights")
    return Linear(a.edge, b.edge, c.optional, bool(transB))


def _addmm(self: Operand, mat1: Operand, mat2: Operand, beta: Operand, alpha: Operand) -> Linear:
    beta.require(1)
    alpha.require(1)
    return Linear(mat1.edge, mat2.edge, self.edge)


def _global_mean(self: Operand, output_size: Operand) -> Mean:
    if set(output_size.constants()) != {1}:
        raise MatchFailure("it leaves more than one pixel")
    return _mean(self, (-2, -1))


SPLITS: dict[str, Row] = {
    "aten.split.Tensor": lambda self, split_size, dim: readers.split(
        self, dim.constant(), (), split_size.constant()
    ),
    "aten.split_with_sizes": lambda self, split_sizes, dim: readers.split(
        self, dim.constant(), split_sizes.constants()
    ),
}
ONNX: dict[str, dict[int, Row]] = {
    "onnx.QuantizeLinear": {10: partial(_onnx_quantiser, restores=False)},
    "onnx.DequantizeLinear": {10: partial(_onnx_quantiser, restores=True)},
    "onnx.MaxPool": {1: partial(_onnx_pool, takes_maximum=True)},
    "onnx.AveragePool": {1: partial(_onnx_pool, takes_maximum=False)},
    "onnx.GlobalMaxPool": {1: lambda x: Pool(x.edge, True, x.static_shape[2:])},
    "onnx.GlobalAveragePool": {1: lambda x: _mean(x, range(2, x.rank))},
    "onnx.ReduceMean": {
        1: lambda data, *, axes=(), _keepdims=1: _mean(data, axes),
        18: lambda data, axes, *, _keepdims=1, noop_with_empty_axes=0: _mean(
            data, axes.constants(), noop_with_empty_axes
        ),
    },
    "onnx.Gemm": {7: _gemm},
}
ATEN: dict[str, Row] = {
    "quantized_decomposed.quantize_per_tensor": (
        lambda input, scale, zero_point, low, high, _dtype: _torch_quantiser(
            input, scale, zero_point, low, high
        )
    ),
    "quantized_decomposed.quantize_per_channel": (
        lambda input, scales, zero_points, axis, low, high, _dtype: _torch_quantiser(
            input, scales, zero_points, low, high, input.axis(axis.constant())
        )
    ),
    "quantized_decomposed.dequantize_per_tensor": lambda *operands: _restoring(operands, False),
    "quantized_decomposed.dequantize_per_channel": lambda *operands: _restoring(operands, True),
    "aten.max_pool2d": _max_pool,
    "aten.max_pool2d_with_indices": _max_pool,
    "aten.avg_pool2d": _average_pool,
    "aten.adaptive_avg_pool2d": _global_mean,
    "aten.mean.dim": lambda self, dim, _keepdim, _dtype: _mean(self, dim.constants()),
    "aten.addmm": _addmm,
    "aten.mm": lambda self, mat2: Linear(self.edge, mat2.edge),
    "aten.t": lambda self: readers.transpose(self, range(self.rank)[::-1]),
    "aten.index_select": lambda self, dim, index: readers.gather(self, dim.constant(), index),
    "aten.unflatten.int": lambda self, _dim, _sizes: Reshape(self.edge),
}
