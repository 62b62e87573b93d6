"""ONNX's Fourier transforms, which torch-mlir mostly fails on, as products with a matrix."""

import numpy as np
from torch_mlir import ir

from mlir_resize.mends.formulas import constants_in, formula, in_floats
from mlir_resize.torch_ir.attributes import opset
from mlir_resize.torch_ir.lengths import require_at_most
from mlir_resize.torch_ir.tensors import TorchTensor
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.tables import Array

_LONGEST = 4096
"""The matrix of a real transform of this length takes 64 MiB."""
_AXIS_IS_AN_OPERAND = 20


def _matrix(given: int, length: int, is_inverse: bool, is_one_sided: bool) -> Array:
    """Indexed by a given sample, its real or imaginary part, a result, and its part."""
    count = length // 2 + 1 if is_one_sided and not is_inverse else length
    turns = np.outer(np.arange(given), np.arange(count)) % length / length
    roots = np.exp((2j if is_inverse else -2j) * np.pi * turns) / (length if is_inverse else 1)
    matrix = np.stack([roots, roots * 1j], 1)
    if not (is_inverse and is_one_sided):
        return np.stack([matrix.real, matrix.imag], -1)
    # Each bin but the first and the middle one stands for its mirror image too.
    copies = np.where(np.arange(given) * 2 % length, 2, 1)
    return np.asarray((matrix.real * copies[:, None, None])[..., None])


def _transformed(x: TorchTensor, length: int, is_inverse: bool, is_one_sided: bool) -> TorchTensor:
    """The last two axes of `x` are the samples and their parts."""
    samples, parts = x.shape[-2:]
    if samples is None or parts is None:
        raise MatchFailure("its samples or their parts have a dynamic length; fix the input shapes")
    if not 0 < length <= _LONGEST:
        raise MatchFailure(f"its length is {length}, and may be from 1 to {_LONGEST}")
    used = min(samples, length // 2 + 1 if is_inverse and is_one_sided else length)
    matrix = _matrix(used, length, is_inverse, is_one_sided)[:, :parts]
    weights = matrix.reshape(used * parts, -1).astype(ELEMENTS[x.element].precision)
    rows = x.sliced(x.rank - 2, 0, used).reshaped([*x.lengths[:-2], used * parts])
    y = rows.apply("matmul", TorchTensor.of(weights), shape=(*x.shape[:-2], weights.shape[1]))
    return y.reshaped([*x.lengths[:-2], *matrix.shape[2:]])


def transform(op: ir.Operation) -> bool:
    default = -2 if (opset(op) or 0) >= _AXIS_IS_AN_OPERAND else 1

    @formula
    def rewrite(
        x: TorchTensor,
        length: TorchTensor | None = None,
        given_axis: TorchTensor | None = None,
        *,
        axis: int = default,
        inverse: int = 0,
        onesided: int = 0,
    ) -> TorchTensor:
        axis = x.axis(axis if given_axis is None else constants_in(given_axis, "axis")[0])
        samples = x.shape[axis] or 0
        count = 2 * (samples - 1) if inverse and onesided else samples
        count = count if length is None else constants_in(length, "dft_length")[0]
        order = [*(n for n in range(x.rank - 1) if n != axis), axis, x.rank - 1]
        y = _transformed(in_floats(x).permuted(order), count, bool(inverse), bool(onesided))
        return y.permuted(np.argsort(order).tolist())

    return rewrite(op)


@formula
def short_time_transform(
    x: TorchTensor,
    step: TorchTensor,
    window: TorchTensor | None = None,
    length: TorchTensor | None = None,
    *,
    onesided: int = 1,
) -> TorchTensor:
    x, (hop,) = in_floats(x), constants_in(step, "frame_step")
    x = x.unsqueezed(2) if x.rank == 2 else x
    size = (
        (window or x).shape[window is None]
        if length is None
        else constants_in(length, "frame_length")[0]
    )
    if size is None or hop < 1:
        raise MatchFailure("it needs a static length of its frames, and a positive step")
    require_at_most(size, x.length(1), "a frame of onnx.STFT is longer than its signal")
    count = (x.length(1) - size) // hop + 1
    places = (TorchTensor.counting(count) * hop).unsqueezed(1) + TorchTensor.counting(size)
    frames = x.taken(1, places.reshaped([count * size]))
    frames = frames.reshaped([x.length(0), count, size, x.length(2)])
    frames = frames if window is None else frames * in_floats(window).unsqueezed(1)
    return _transformed(frames, size, False, bool(onesided))
