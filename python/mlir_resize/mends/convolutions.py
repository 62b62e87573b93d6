"""Spells the convolutions that neither torch-mlir nor a kernel takes in ops that they do take."""

from collections.abc import Sequence

import numpy as np

from mlir_resize.mends.formulas import array_of, formula, in_floats
from mlir_resize.mends.products import without_zero_point
from mlir_resize.mends.windows import PoolWindow, windows_of
from mlir_resize.torch_ir.lengths import require_equal, static
from mlir_resize.torch_ir.tensors import TorchTensor, concatenated
from resize_core.failure import MatchFailure


def _kernel_of(weights: TorchTensor) -> list[int]:
    if None in weights.shape or weights.rank < 3:
        raise MatchFailure("its weights need a static shape, of rank 3 or more")
    return [length or 0 for length in weights.shape[2:]]


@formula
def integer_convolution(
    x: TorchTensor,
    w: TorchTensor,
    x_zero_point: TorchTensor | None = None,
    w_zero_point: TorchTensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> TorchTensor:
    padding = pads if auto_pad == "NOTSET" else auto_pad
    windows = windows_of(x, _kernel_of(w), strides, dilations, padding, False)
    x = without_zero_point(x, x_zero_point, 1).padded([(n.before, n.after) for n in windows])
    return _convolved(x, without_zero_point(w, w_zero_point, 0), None, group, windows)


def _convolved(
    x: TorchTensor,
    weights: TorchTensor,
    bias: TorchTensor | None,
    groups: int,
    windows: Sequence[PoolWindow] = (),
) -> TorchTensor:
    """The input has its pads already. Without windows, the weights are 1×1."""
    zeros, ones = [0] * (x.rank - 2), [1] * (x.rank - 2)
    strides, dilations = [n.stride for n in windows], [n.dilation for n in windows]
    lengths = [static(each.count) for each in windows] or x.shape[2:]
    options = strides or ones, zeros, dilations or ones, False, zeros, groups
    shape = x.shape[0], weights.shape[0], *lengths
    return x.apply("convolution", weights, bias, *options, shape=shape)


@formula
def deformable_convolution(
    x: TorchTensor,
    w: TorchTensor,
    offset: TorchTensor,
    b: TorchTensor | None = None,
    mask: TorchTensor | None = None,
    *,
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    offset_group: int = 1,
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> TorchTensor:
    windows = windows_of(x, _kernel_of(w), strides, dilations, pads, False)
    return _deformed(x, w, offset, b, mask, windows, group, offset_group)


@formula
def torchvision_deformable_convolution(
    x: TorchTensor,
    weight: TorchTensor,
    offset: TorchTensor,
    mask: TorchTensor,
    bias: TorchTensor,
    *numbers: int,
) -> TorchTensor:
    strides, pads, dilations = numbers[:2], numbers[2:4], numbers[4:6]
    groups, offset_groups, uses_mask = numbers[6:]
    windows = windows_of(x, _kernel_of(weight), strides, dilations, pads * 2, False)
    return _deformed(
        x, weight, offset, bias, mask if uses_mask else None, windows, groups, offset_groups
    )


def _deformed(
    x: TorchTensor,
    weights: TorchTensor,
    offsets: TorchTensor,
    bias: TorchTensor | None,
    mask: TorchTensor | None,
    windows: Sequence[PoolWindow],
    groups: int,
    offset_groups: int,
) -> TorchTensor:
    """A sampler at the taps' positions plus the offsets, times the mask, then a 1×1 convolution."""
    outputs, inputs, *kernel = (length or 0 for length in weights.shape)
    channels, taps = inputs * groups, int(np.prod(kernel))
    if (x.rank, offsets.rank, len(windows)) != (4, 4, 2):
        raise MatchFailure("only a deformable convolution of images is known; make its input 2-D")
    if min(groups, offset_groups) < 1 or channels % offset_groups or outputs % groups:
        raise MatchFailure("its groups do not divide its channels")
    batch, sides = x.length(0), [each.count for each in windows]
    for tensor, lengths in (
        (x, [batch, channels]),
        (offsets, [batch, offset_groups * taps * 2, *sides]),
        *([(mask, [batch, offset_groups * taps, *sides])] if mask is not None else []),
    ):
        for own, length in zip(tensor.lengths, lengths, strict=False):
            require_equal(own, length, "the operands of a deformable convolution do not agree")

    images, depth = batch * offset_groups, channels // offset_groups
    x = in_floats(x)
    grid = _grid(offsets.to(x.element).reshaped([images, taps, 2, *sides]), windows)
    grid = grid.reshaped([images, taps * sides[0], sides[1], 2])
    planes = x.reshaped([images, depth, *x.lengths[2:]])
    samples = planes.apply(
        "grid_sampler", grid, 0, 0, False, shape=(*planes.shape[:2], *grid.shape[1:3])
    )
    if mask is not None:
        samples *= mask.to(x.element).reshaped([images, 1, taps * sides[0], sides[1]])
    columns = samples.reshaped([batch, channels * taps, *sides])
    shape = [outputs, inputs * taps, 1, 1]
    array = array_of(weights)
    matrix = weights.reshaped(shape) if array is None else TorchTensor.of(array.reshape(shape))
    return _convolved(columns, matrix.to(x.element), bias and bias.to(x.element), groups)


def _grid(offsets: TorchTensor, windows: Sequence[PoolWindow]) -> TorchTensor:
    """[images, taps, height, width, 2], with x before y and each from −1 to 1, as samplers want."""
    taps = np.indices([each.size for each in windows]).reshape(2, -1)
    coordinates = []
    for number, each in enumerate(windows):
        within = TorchTensor.of((taps[number] * each.dilation).astype(np.int32)).along(1, 4)
        starts = TorchTensor.counting(each.count).along(2 + number, 4) * each.stride - each.before
        places = (starts + within).to(offsets.element) + offsets.sliced(2, number, 1).squeezed(2)
        coordinates.append(((places * 2 + 1) / each.length - 1).unsqueezed(4))
    return concatenated(coordinates[::-1], 4)
