"""Norms, written out. torch-mlir takes a dynamic length for −1 in some, and lacks others."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlir_resize.mends.formulas import Results, Rewrite, formula, in_floats
from mlir_resize.mends.sums import averaged, is_long
from mlir_resize.torch_ir.lengths import Length, product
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
    results: Results,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[TorchTensor | None] | None:
    """A layer norm of dynamic lengths needs reductions of its own, for `barriers` to find."""
    if None not in x.shape:
        return None
    x, axes = in_floats(x), range(x.axis(axis), x.rank)
    differences, variance = _centred(x, axes)
    factor = (variance + epsilon).apply("rsqrt")
    y = differences * factor * scale.to(x.element)
    mean = x.reduced("mean", axes) if any(results[1:2]) else None
    return [y if bias is None else y + bias.to(x.element), mean, factor]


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


def _affine(y: TorchTensor, scale: TorchTensor | None, bias: TorchTensor | None) -> TorchTensor:
    y = y if scale is None else y * scale.to(y.element)
    return y if bias is None else y + bias.to(y.element)


@formula
def aten_rms_norm(
    x: TorchTensor, shape: list[Length], scale: TorchTensor | None, epsilon: float | None
) -> TorchTensor:
    """torch-mlir takes no epsilon for 0. PyTorch takes that of the type in which it computes."""
    x = in_floats(x)
    epsilon = float(np.finfo(f"f{int(x.element[1:]) // 8}").eps) if epsilon is None else epsilon
    mean_square = (x**2).reduced("mean", range(x.rank - len(shape), x.rank))
    return _affine(x * (mean_square + epsilon).apply("rsqrt"), scale, None)


def _with_moments(x: TorchTensor, first_axis: int, epsilon: float) -> list[TorchTensor] | None:
    """The standardised tensor, its mean and the factor, if the axes from the first on are long."""
    if not is_long(x, axes := range(first_axis, x.rank)):
        return None
    differences = x - (mean := averaged(x, axes))
    factor = (averaged(differences**2, axes) + epsilon).apply("rsqrt")
    return [differences * factor, mean, factor]


def _long_layer_norm(
    x: TorchTensor, axis: int, scale: TorchTensor | None, bias: TorchTensor | None, epsilon: float
) -> list[TorchTensor] | None:
    made = _with_moments(x, axis, epsilon)
    return made and [_affine(made[0], scale, bias), *made[1:]]


def _long_group_norm(
    x: TorchTensor, groups: Any, scale: TorchTensor | None, bias: TorchTensor | None, epsilon: float
) -> list[TorchTensor] | None:
    if not (isinstance(groups, int) and is_long(x, range(1, x.rank))):
        return None
    batch, channels, *others = x.lengths
    rows = x.reshaped([batch, groups, channels // groups * product(others)])
    if (made := _with_moments(rows, 2, epsilon)) is None:
        return None
    scale, bias = (None if each is None else each.along(1, x.rank) for each in (scale, bias))
    return [_affine(made[0].reshaped(x.lengths), scale, bias), *(y.squeezed(2) for y in made[1:])]


_aten_layer_norm = formula(
    lambda x, shape, scale, bias, epsilon, *_: _long_layer_norm(
        x, x.rank - len(shape), scale, bias, epsilon
    )
)
WHERE_LONG: Mapping[str, Rewrite] = {
    "onnx.LayerNormalization": formula(
        lambda x, scale, bias=None, *, axis=-1, epsilon=1e-5, stash_type=1: _long_layer_norm(
            x, x.axis(axis), scale, bias, epsilon
        )
    ),
    "onnx.GroupNormalization": formula(
        lambda x, scale, bias, *, num_groups, epsilon=1e-5, stash_type=1: _long_group_norm(
            x, num_groups, scale, bias, epsilon
        )
    ),
    **dict.fromkeys(("aten.layer_norm", "aten.native_layer_norm"), _aten_layer_norm),
    "aten.group_norm": formula(lambda x, *options: _long_group_norm(x, *options[:4])),
    "aten.native_group_norm": formula(
        lambda x, scale, bias, *sizes: _long_group_norm(x, sizes[3], scale, bias, sizes[4])
    ),
}
"""The norms that torch-mlir gets right but for their long sums."""


@formula
def batch_norm_in_training(
    x: TorchTensor,
    scale: TorchTensor,
    bias: TorchTensor,
    *running: TorchTensor,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
) -> list[TorchTensor] | None:
    """Written out, its means are those that `statistics` keeps accurate."""
    if not training_mode:
        return None
    x, axes = in_floats(x), [0, *range(2, x.rank)]
    differences, variance = _centred(x, axes)
    y = differences * (variance + epsilon).apply("rsqrt")
    moments = (each.reshaped([x.length(1)]) for each in (x.reduced("mean", axes), variance))
    pairs = zip(running, moments, strict=True)
    updated = (old.to(x.element) * momentum + new * (1 - momentum) for old, new in pairs)
    return [_affine(y, scale.along(1, x.rank), bias.along(1, x.rank)), *updated]
