"""Norms, written out. torch-mlir takes a dynamic length for −1 in some, and lacks others."""

from collections.abc import Sequence

from mlir_resize.mends.formulas import formula, in_floats
from mlir_resize.torch_ir.lengths import require_at_most, require_equal
from mlir_resize.torch_ir.tensors import TorchTensor, where


def _centred(x: TorchTensor, axes: Sequence[int]) -> tuple[TorchTensor, TorchTensor]:
    """The differences from the mean, and their variance. Two passes cancel less than one."""
    differences = x - x.reduced("mean", axes)
    return differences, (differences**2).reduced("mean", axes)


def _standardised(x: TorchTensor, first_axis: int, epsilon: float) -> TorchTensor:
    differences, variance = _centred(x, range(first_axis, x.rank))
    return differences * (variance + epsilon).apply("rsqrt")


def _by_groups(x: TorchTensor, groups: int, epsilon: float) -> TorchTensor:
    batch, channels, *rest = x.lengths
    require_at_most(1, groups, "a group norm needs at least one group")
    require_equal(channels % groups, 0, f"the channels cannot be split into {groups} groups")
    grouped = in_floats(x).reshaped([batch, groups, channels // groups, *rest])
    return _standardised(grouped, 2, epsilon).reshaped([batch, channels, *rest])


def _by_channel(x: TorchTensor, scale: TorchTensor | None, bias: TorchTensor | None) -> TorchTensor:
    x = x if scale is None else x * scale.to(x.element).along(1, x.rank)
    return x if bias is None else x + bias.to(x.element).along(1, x.rank)


@formula
def instance_norm(
    x: TorchTensor, scale: TorchTensor, bias: TorchTensor, *, epsilon: float = 1e-5
) -> TorchTensor:
    return _by_channel(_standardised(in_floats(x), 2, epsilon), scale, bias)


@formula
def group_norm(
    x: TorchTensor,
    scale: TorchTensor,
    bias: TorchTensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> TorchTensor:
    return _by_channel(_by_groups(x, num_groups, epsilon), scale, bias)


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


@formula
def aten_group_norm(
    x: TorchTensor,
    groups: int,
    weight: TorchTensor | None,
    bias: TorchTensor | None,
    epsilon: float,
    _cudnn_enabled: bool,
) -> TorchTensor:
    return _by_channel(_by_groups(x, groups, epsilon), weight, bias)
