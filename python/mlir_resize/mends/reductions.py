"""ONNX's ReduceProd, which torch-mlir has only for static lengths."""

from collections.abc import Sequence

from mlir_resize.mends.formulas import constants_in, formula
from mlir_resize.torch_ir.layout import with_length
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
    named = axes if given is None else constants_in(given, "axes")
    for axis in sorted(map(x.axis, named or range(x.rank * (1 - noop_with_empty_axes))))[::-1]:
        x = x.apply("prod.dim_int", axis, True, None, shape=with_length(x.shape, axis, 1))
        x = x if keepdims else x.squeezed(axis)
    return x
