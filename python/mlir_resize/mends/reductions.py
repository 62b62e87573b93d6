"""ONNX's ReduceProd, which torch-mlir has only for static lengths, and its ReduceLogSumExp."""

from collections.abc import Sequence

from mlir_resize.mends.formulas import formula, in_floats
from mlir_resize.mends.statistics import log_sum_exp, onnx_axes, without_axes
from mlir_resize.torch_ir.layout import with_length
from mlir_resize.torch_ir.origins import depends_on_data
from mlir_resize.torch_ir.tensors import TorchTensor


@formula
def product(
    x: TorchTensor,
    given: TorchTensor | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> TorchTensor | None:
    if None not in x.shape:
        return None
    for axis in onnx_axes(x, given, axes, noop_with_empty_axes)[::-1]:
        x = x.apply("prod.dim_int", axis, True, None, shape=with_length(x.shape, axis, 1))
        x = x if keepdims else x.squeezed(axis)
    return x


@formula
def logarithm_of_powers(
    x: TorchTensor,
    given: TorchTensor | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> TorchTensor | None:
    """torch-mlir takes exp(x) as it is, which overflows from 710 on."""
    if 0 in x.shape or (given is not None and depends_on_data(given.value)):
        return None
    own = onnx_axes(x, given, axes, noop_with_empty_axes)
    return without_axes(log_sum_exp(in_floats(x), own), own, keepdims)
