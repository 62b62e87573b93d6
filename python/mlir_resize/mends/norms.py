"""Norms, written out. torch-mlir takes a dynamic length for −1 in some, and lacks others."""

from collections.abc import Sequence

from mlir_resize.mends.formulas import formula, in_floats
from mlir_resize.torch_ir.tensors import TorchTensor, where


def _centred(x: TorchTensor, axes: Sequence[int]) -> tuple[TorchTensor, TorchTensor]:
    """The differences from the mean, and their variance. Two passes cancel less than one."""
    differences = x - x.reduced("mean", axes)
    return differences, (differences**2).reduced("mean", axes)


def _standardised(x: TorchTensor, first_axis: int, epsilon: float) -> TorchTensor:
    differences, variance = _centred(x, range(first_axis, x.rank))
    return differences * (variance + epsilon).apply("rsqrt")


@formula
def instance_norm(
    x: TorchTensor, scale: TorchTensor, bias: TorchTensor, *, epsilon: float = 1e-5
) -> TorchTensor:
    y = _standardised(in_floats(x), 2, epsilon)
    return y * scale.to(y.element).along(1, y.rank) + bias.to(y.element).along(1, y.rank)


@formula
def layer_norm(
    x: TorchTensor,
    scale: TorchTensor,
    bias: TorchTensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[TorchTensor] | None:
    """A layer norm of dynamic lengths needs reductions of its own, for `barriers` to find."""
    if None not in x.shape:
        return None
    x, axes = in_floats(x), range(x.axis(axis), x.rank)
    differences, variance = _centred(x, axes)
    factor = (variance + epsilon).apply("rsqrt")
    y = differences * factor * scale.to(x.element)
    return [y if bias is None else y + bias.to(x.element), x.reduced("mean", axes), factor]


@formula
def rms_norm(
    x: TorchTensor,
    scale: TorchTensor,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> TorchTensor:
    x = in_floats(x)
    mean_square = (x**2).reduced("mean", range(x.axis(axis), x.rank))
    return x * (mean_square + epsilon).apply("rsqrt") * scale.to(x.element)


@formula
def mean_variance_norm(
    x: TorchTensor, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9
) -> TorchTensor:
    differences, variance = _centred(in_floats(x), list(map(x.axis, axes or range(x.rank))))
    return differences / (variance**0.5 + epsilon)


@formula
def lp_norm(x: TorchTensor, *, axis: int = -1, p: int = 2) -> TorchTensor:
    x = in_floats(x)
    norm = (abs(x) ** p).reduced("sum", [x.axis(axis)]) ** (1 / p)
    return where(norm.equals(0), 0.0, x / norm)


@formula
def local_response_norm(
    x: TorchTensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> TorchTensor:
    x, channels = in_floats(x), x.length(1)
    squares = (x**2).padded([((size - 1) // 2, size // 2), *[(0, 0)] * (x.rank - 2)])
    first, *others = (squares.sliced(1, start, channels) for start in range(size))
    return x / (sum(others, first) * (alpha / size) + bias) ** beta
