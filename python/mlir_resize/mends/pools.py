"""Reads the pools of both frameworks into `windows`, and undoes a max pool."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from torch_mlir import ir

from mlir_resize.mends import windows
from mlir_resize.mends.formulas import Results, Rewrite, formula, in_floats, numbers_in
from mlir_resize.mends.windows import PoolWindow, windows_of
from mlir_resize.read.resizes.aten.pools import is_global_mean
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.lengths import Length, product, require_at_most
from mlir_resize.torch_ir.tensors import TorchTensor, where
from mlir_resize.torch_ir.types import op_name
from resize_core.failure import MatchFailure


def _onnx_windows(
    x: TorchTensor,
    kernel_shape: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    **unknown: object,
) -> list[PoolWindow]:
    if unknown or len(kernel_shape) != x.rank - 2:
        raise MatchFailure("it has an unknown attribute, or no kernel length for each spatial axis")
    padding = pads if auto_pad == "NOTSET" else auto_pad
    return windows_of(x, kernel_shape, strides, dilations, padding, bool(ceil_mode))


def _numbered(x: TorchTensor, axes: Sequence[int]) -> TorchTensor:
    """Each element's place among those along `axes`, of which the last counts fastest."""
    places = TorchTensor.full(x.lengths, 0, "si64")
    for number, axis in enumerate(axes):
        step = product(map(x.length, axes[number + 1 :]))
        places += TorchTensor.counting(x.length(axis)).to("si64").along(axis, x.rank) * step
    return places


@formula
def max_pool(
    x: TorchTensor, *, results: Results, storage_order: int = 0, **options: Any
) -> Sequence[TorchTensor]:
    each = _onnx_windows(x, **options)
    if not any(results[1:]):
        return [windows.maxima(in_floats(x), each)]
    spatial = range(2, x.rank)[:: -1 if storage_order else 1]
    return windows.maxima_with_places(in_floats(x), _numbered(x, [0, 1, *spatial]), each)


@formula
def average_pool(x: TorchTensor, *, count_include_pad: int = 0, **options: Any) -> TorchTensor:
    each = _onnx_windows(x, **options)
    if count_include_pad and any(window.dilation > 1 for window in each):
        # The standard's test then counts what `ceil_mode` adds too, though onnxruntime does not.
        return windows.means(x, each)
    return windows.averages(x, each, bool(count_include_pad))


@formula
def lp_pool(x: TorchTensor, *, p: int = 2, **options: Any) -> TorchTensor:
    each = _onnx_windows(x, **options)
    return (windows.means(abs(x) ** p, each) * windows.size_of(each)) ** (1 / p)


@formula
def global_average_pool(x: TorchTensor) -> TorchTensor:
    return x.reduced("mean", range(2, x.rank))


@formula
def global_max_pool(x: TorchTensor) -> TorchTensor:
    return x.reduced("amax", range(2, x.rank))


@formula
def global_lp_pool(x: TorchTensor, *, p: int = 2) -> TorchTensor:
    return (abs(x) ** p).reduced("sum", range(2, x.rank)) ** (1 / p)


def adaptive_pool_to_one(op: ir.Operation) -> bool:
    """Makes a pool to 1×1 a mean. torch-mlir's pooling op takes IREE 4 to 24 times as long.

    A mean of dynamic lengths is more accurate than an area's one window.
    """
    if not is_global_mean(op, may_be_dynamic=True):
        return False
    with ops.before(op):
        mean = ops.aten("mean.dim", [op.operands[0], [2, 3], True, None], op.result.type)
    ops.replace_op(op, mean)
    return True


def _aten_windows(x: TorchTensor, *lists: Sequence[int], rounds_up: bool) -> list[PoolWindow]:
    """One item stands for all axes, and no stride for the kernel's size."""
    spread = (list(each) * (x.rank - 2 if len(each) == 1 else 1) for each in lists)
    sizes, strides, pads, dilations = spread
    return windows_of(x, sizes, strides or sizes, dilations, pads * 2, rounds_up)


def _of_any_rank(pool: Callable[..., Sequence[TorchTensor]]) -> Rewrite:
    """`pool` gets a batch of floats, even where the op, by the rank in its name, has no batch."""

    def rewrite(op: ir.Operation) -> bool:
        rank = int(re.findall(r"\d", op_name(op))[0])

        def on_a_batch(
            x: TorchTensor, *options: Any, results: Results
        ) -> Sequence[TorchTensor] | None:
            if not all(isinstance(item, int) for items in options[:3] for item in items):
                return None
            if x.rank == rank + 2:
                return pool(in_floats(x), results, *options)
            return [y.squeezed(0) for y in pool(in_floats(x).unsqueezed(0), results, *options)]

        return formula(on_a_batch)(op)

    return rewrite


@_of_any_rank
def aten_max_pool(
    x: TorchTensor,
    results: Results,
    kernel: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Sequence[TorchTensor]:
    each = _aten_windows(x, kernel, stride, padding, dilation, rounds_up=ceil_mode)
    if not any(results[1:]):
        return [windows.maxima(x, each)]
    return windows.maxima_with_places(x, _numbered(x, range(2, x.rank)), each)


@_of_any_rank
def aten_average_pool(
    x: TorchTensor,
    _: Results,
    kernel: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None = None,
) -> Sequence[TorchTensor]:
    each = _aten_windows(x, kernel, stride, padding, [1], rounds_up=ceil_mode)
    if divisor is None:
        return [windows.averages(x, each, count_include_pad)]
    return [windows.means(x, each) * windows.size_of(each) / divisor]


@formula
def adaptive_max_pool(
    x: TorchTensor, sizes: list[Length], *, results: Results
) -> Sequence[TorchTensor | None]:
    axes = range(x.rank - len(sizes), x.rank)
    x, places = in_floats(x), _numbered(x, axes) if any(results[1:]) else None
    for axis, size in reversed(list(zip(axes, sizes, strict=True))):
        x, places = windows.adaptive_maxima(x, places, axis, size)
    return x, places


def _scattered(x: TorchTensor, places: TorchTensor, lengths: Sequence[Length]) -> TorchTensor:
    """Zeros of these lengths, with the elements of `x` at their places in row-major order."""
    count, total = product(x.lengths), product(lengths)
    places = places.reshaped([count])
    # The clamp keeps every write inside the result, even where assertions are compiled out.
    inside = places.clamped(0, total - 1)
    strays = inside.differs_from(places).to("si32").reduced("sum", [0]).item()
    require_at_most(strays, 0, "an index of MaxUnpool or max_unpool lies outside its result")
    zeros = TorchTensor.full([total], 0, x.element)
    return zeros.apply("scatter.src", 0, inside, x.reshaped([count])).reshaped(lengths)


@formula
def max_unpool(
    x: TorchTensor,
    indices: TorchTensor,
    output_shape: TorchTensor | None = None,
    *,
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
) -> TorchTensor:
    if output_shape is not None:
        return _scattered(x, indices, numbers_in(output_shape, "output_shape"))
    lengths, rank = x.lengths, len(kernel_shape)
    for number, (size, stride) in enumerate(zip(kernel_shape, strides or [1] * rank, strict=True)):
        lengths[2 + number] = lengths[2 + number] * stride + (
            size - stride - sum(pads[number::rank])
        )
    return _scattered(x, indices, lengths)


@formula
def aten_max_unpool(
    x: TorchTensor, indices: TorchTensor, size: list[Length], *_: list[int]
) -> TorchTensor:
    """PyTorch numbers the elements of each plane from 0."""
    outer = x.rank - len(size)
    planes = _numbered(x, range(outer)) * product(size)
    is_outside = (indices < 0) | (indices >= product(size))
    return _scattered(x, where(is_outside, -1, indices + planes), [*x.lengths[:outer], *size])
