"""The matrix products that torch-mlir lacks: with a vector, of other ranks, and of bytes."""

from mlir_resize.mends.formulas import cast, formula
from mlir_resize.mends.quantisers import quantised
from mlir_resize.torch_ir.tensors import TorchTensor, broadcast, made_by
from resize_core.failure import MatchFailure


def _product(a: TorchTensor, b: TorchTensor) -> TorchTensor:
    if not (a.rank and b.rank):
        raise MatchFailure("it multiplies a tensor of rank 0")
    left, right = a.unsqueezed(0) if a.rank == 1 else a, b.unsqueezed(1) if b.rank == 1 else b
    shape = *broadcast(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1]
    if 0 in (left.shape[-1], right.shape[-2]) and right.rank == 2:
        # IREE divides by zero when it merges the axes of a tensor that has no elements.
        y = TorchTensor.full([*left.lengths[:-1], right.length(1)], 0, a.element)
    else:
        y = made_by("matmul", [left, right], shape, a.element)
    y = y.squeezed(y.rank - 2) if a.rank == 1 else y
    return y.squeezed(y.rank - 1) if b.rank == 1 else y


def _transposed(x: TorchTensor) -> TorchTensor:
    return x.permuted([*range(x.rank - 2), x.rank - 1, x.rank - 2]) if x.rank > 1 else x


@formula
def with_a_vector(a: TorchTensor, b: TorchTensor) -> TorchTensor | None:
    return _product(a, b) if min(a.rank, b.rank) == 1 and max(a.rank, b.rank) > 2 else None


@formula
def gemm(
    a: TorchTensor,
    b: TorchTensor,
    c: TorchTensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    **_: int,
) -> TorchTensor | None:
    if a.rank == 2 and beta:
        return None
    y = _product(_transposed(a) if transA else a, _transposed(b) if transB else b) * alpha
    return y + c * beta if c is not None and beta else y


def _per_line(parameter: TorchTensor, axis: int, rank: int) -> TorchTensor:
    """A vector has one number for each row or column. Any other shape broadcasts as it is."""
    return parameter.along(axis % rank, rank) if parameter.rank == 1 else parameter


def without_zero_point(x: TorchTensor, zero_point: TorchTensor | None, axis: int) -> TorchTensor:
    x = cast(x, "si32")
    return x if zero_point is None else x - _per_line(cast(zero_point, "si32"), axis, x.rank)


@formula
def quantised_product(
    a: TorchTensor,
    a_scale: TorchTensor,
    a_zero_point: TorchTensor,
    b: TorchTensor,
    b_scale: TorchTensor,
    b_zero_point: TorchTensor,
    y_scale: TorchTensor,
    y_zero_point: TorchTensor,
) -> TorchTensor:
    a, b = without_zero_point(a, a_zero_point, -2), without_zero_point(b, b_zero_point, -1)
    sums = _product(a, b).to("f32")
    scale = _per_line(a_scale.to("f32"), -2, sums.rank) * b_scale.to("f32") / y_scale.to("f32")
    return quantised(sums * scale, y_zero_point, y_zero_point.element)
