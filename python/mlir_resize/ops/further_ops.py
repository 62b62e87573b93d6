"""The rows that only networks and NPUs need, which take whole models. They override the others."""

from collections.abc import Sequence

import numpy as np
from torch_mlir import ir

from mlir_resize.frontends.constants import constant_of
from mlir_resize.ops import readers, table
from mlir_resize.ops.operand import Operand
from mlir_resize.ops.readers import Row
from mlir_resize.ops.records import Mean, Pool, Product, Quantiser, Record, Reshape, Split, Take
from mlir_resize.torch_ir.types import op_name, producer
from resize_core.failure import MatchFailure

_NUMPY_PADS = ("edge", "reflect", "wrap")


def read(op: ir.Operation) -> Record | None:
    """Gives nothing for an op that neither table has."""
    name = op_name(op)
    if name == "prim.ListUnpack" and (split := producer(op.operands[0])):
        return table.read_by(_SPLITS[op_name(split)], split) if op_name(split) in _SPLITS else None
    if name in ATEN:
        return table.read_by(ATEN[name], op)
    if name in ONNX:
        return table.read_by(table.row_in_opset(ONNX[name], op), op)
    return table.read(op) if table.is_listed(op) else None


def is_quantiser(op: ir.Operation) -> bool:
    name = op_name(op)
    return name.endswith("uantizeLinear") or name.startswith("quantized_decomposed.")


def _onnx_quantiser(restores: bool) -> dict[int, Row]:
    def row(
        x: Operand,
        scale: Operand,
        zero_point: Operand,
        *,
        axis: int = 1,
        block_size: int = 0,
        _output_dtype: int = 0,
        _precision: int = 0,
        _saturate: int = 1,
    ) -> Quantiser:
        if block_size:
            raise MatchFailure("it has a scale for each block; quantise per tensor or per channel")
        axis = x.axis(axis) if set(scale.shape) - {1} else 0
        return Quantiser(x.value, scale.value, zero_point.optional, restores, axis)

    return {10: row}


def _torch_quantiser(
    x: Operand, scale: Operand, zero_point: Operand, low: Operand, high: Operand, axis: int = 0
) -> Quantiser:
    bounds = low.constant(), high.constant()
    return Quantiser(x.value, scale.value, zero_point.optional, False, axis, bounds)


def _onnx_pool(takes_maximum: bool) -> dict[int, Row]:
    def row(
        x: Operand,
        *,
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
        return Pool(x.value, takes_maximum, kernel_shape, *options)

    return {1: row}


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
    return Pool(self.value, True, sizes, *options)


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
    return Pool(self.value, False, sizes, _pair(stride) or sizes, (), pads, *flags)


def _mean(x: Operand, axes: Sequence[int], keeps_all: int = 0) -> Mean:
    every = () if keeps_all else range(x.rank)
    return Mean(x.value, tuple(sorted(map(x.axis, axes or every))))


def _gemm(
    a: Operand,
    b: Operand,
    c: Operand,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Product:
    if alpha != 1 or (c and beta != 1) or transA:
        raise MatchFailure("it has factors, or a transposed input; fold those into the weights")
    return Product(a.value, b.value, c.optional, bool(transB))


def _addmm(self: Operand, mat1: Operand, mat2: Operand, beta: Operand, alpha: Operand) -> Product:
    beta.require(1)
    alpha.require(1)
    return Product(mat1.value, mat2.value, self.value)


def _gather(x: Operand, axis: int, indices: Operand) -> Take:
    length, places = x.static_shape[axis := x.axis(axis)], constant_of(indices.value)
    if places is None or not all(-length <= place < length for place in places):
        raise MatchFailure("its indices are no constants inside the axis")
    return Take(x.value, ((axis, tuple((places % length).tolist())),))


def _slice(x: Operand, axes: Sequence[int], *bounds: Sequence[int | None]) -> Take:
    """`bounds` are the starts, the stops and the steps."""
    slices = dict(zip(map(x.axis, axes), map(slice, *bounds), strict=False))
    if len(slices) != len(bounds[0]) or 0 in bounds[2]:
        raise MatchFailure("it has a step of 0, or not one start for each axis")
    places = ((axis, tuple(range(x.static_shape[axis])[each])) for axis, each in slices.items())
    return Take(x.value, tuple(places))


def _onnx_slice(
    data: Operand, starts: Operand, ends: Operand, axes: Operand, steps: Operand
) -> Take:
    count = len(starts.constants())
    bounds = starts.constants(), ends.constants(), steps.constants() or [1] * count
    return _slice(data, axes.constants() or range(count), *bounds)


def _pad(x: Operand, mode: str, pads: Sequence[int], fill: float, axes: Sequence[int]) -> Record:
    half = len(pads) // 2
    record = readers.pad(x, axes or range(x.rank), pads[:half], pads[half:], fill)
    if mode == "constant":
        return record
    if mode not in _NUMPY_PADS or min(pads) < 0:
        raise MatchFailure(f'its mode is "{mode}", or it crops too; crop with a slice')
    pairs = zip(x.static_shape, record.pads, strict=True)
    places = (tuple(np.pad(np.arange(n), pair, mode).tolist()) for n, pair in pairs)  # type: ignore[call-overload]
    return Take(x.value, tuple(enumerate(places)))


def _split(self: Operand, split_size: Operand, dim: Operand) -> Split:
    length, size = self.static_shape[self.axis(dim.constant())], max(split_size.constant(), 1)
    lengths = [min(size, length - start) for start in range(0, length, size)]
    return readers.split(self, dim.constant(), lengths)


# These give a list, and are read at the op that unpacks it.
_SPLITS: dict[str, Row] = {
    "aten.split.Tensor": _split,
    "aten.split_with_sizes": lambda self, split_sizes, dim: readers.split(
        self, dim.constant(), split_sizes.constants()
    ),
}
ONNX: dict[str, dict[int, Row]] = {
    "onnx.QuantizeLinear": _onnx_quantiser(restores=False),
    "onnx.DequantizeLinear": _onnx_quantiser(restores=True),
    "onnx.MaxPool": _onnx_pool(takes_maximum=True),
    "onnx.AveragePool": _onnx_pool(takes_maximum=False),
    "onnx.GlobalMaxPool": {1: lambda x: Pool(x.value, True, x.static_shape[2:])},
    "onnx.GlobalAveragePool": {1: lambda x: _mean(x, range(2, x.rank))},
    "onnx.ReduceMean": {
        1: lambda data, *, axes=(), _keepdims=1: _mean(data, axes),
        18: lambda data, axes, *, _keepdims=1, noop_with_empty_axes=0: _mean(
            data, axes.constants(), noop_with_empty_axes
        ),
    },
    "onnx.MatMul": {1: lambda a, b: Product(a.value, b.value)},
    "onnx.Gemm": {7: _gemm},
    "onnx.Gather": {1: lambda data, indices, *, axis=0: _gather(data, axis, indices)},
    "onnx.Slice": {
        1: lambda data, *, starts=(), ends=(), axes=(): _slice(
            data, axes or range(len(starts)), starts, ends, [1] * len(starts)
        ),
        10: _onnx_slice,
    },
    "onnx.Pad": {
        2: lambda data, *, mode="constant", pads=(), value=0.0: _pad(data, mode, pads, value, ()),
        11: lambda data, pads, value, axes, *, mode="constant": _pad(
            data, mode, pads.constants(), value.constant(0), axes.constants()
        ),
    },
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
    # Not every export lists the last operand of these two, the type of the result.
    "quantized_decomposed.dequantize_per_tensor": lambda *operands: Quantiser(
        operands[0].value, operands[1].value, operands[2].optional, True
    ),
    "quantized_decomposed.dequantize_per_channel": lambda *operands: Quantiser(
        operands[0].value,
        operands[1].value,
        operands[2].optional,
        True,
        operands[0].axis(operands[3].constant()),
    ),
    "aten.max_pool2d": _max_pool,
    "aten.max_pool2d_with_indices": _max_pool,
    "aten.avg_pool2d": _average_pool,
    "aten.adaptive_avg_pool2d": lambda self, _output_size: _mean(self, (-2, -1)),
    "aten.mean.dim": lambda self, dim, _keepdim, _dtype: _mean(self, dim.constants()),
    "aten.linear": lambda input, weight, bias: Product(
        input.value, weight.value, bias.optional, outputs_first=True
    ),
    "aten.addmm": _addmm,
    "aten.mm": lambda self, mat2: Product(self.value, mat2.value),
    "aten.matmul": lambda self, other: Product(self.value, other.value),
    "aten.t": lambda self: readers.transpose(self, range(self.rank)[::-1]),
    "aten.index_select": lambda self, dim, index: _gather(self, dim.constant(), index),
    "aten.slice.Tensor": lambda self, dim, start, end, step: _slice(
        self,
        dim.constants(),
        start.constants() or [None],
        end.constants() or [None],
        step.constants(),
    ),
    "aten.unflatten.int": lambda self, _dim, _sizes: Reshape(self.value),
}
