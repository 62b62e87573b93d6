"""The lengths that ONNX's shape inference leaves open, or that onnxruntime has otherwise.

A rule gets the node, the shape of its first input, and the elements of its inputs.
"""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import TypeAlias

import numpy as np
import onnx

from mlir_resize.importers.onnx_graphs import attributes_of
from mlir_resize.importers.onnx_values import Length, is_known, product, quotient
from resize_core.tables import Array

Shape: TypeAlias = list[Length]
Arrays: TypeAlias = Sequence[Array | None]


def _reshaped(node: onnx.NodeProto, shape: Shape, arrays: Arrays) -> Shape | None:
    if arrays[1] is None:
        return None
    copies = not attributes_of(node).get("allowzero")
    pairs = zip(arrays[1].tolist(), [*shape, *[None] * arrays[1].size], strict=False)
    lengths = [own if wanted == 0 and copies else wanted for wanted, own in pairs]
    rest = quotient(product(*shape), product(*(each for each in lengths if each != -1)))
    return [rest if each == -1 else each for each in lengths]


def _flattened(node: onnx.NodeProto, shape: Shape, _: Arrays) -> Shape:
    axis = attributes_of(node).get("axis", 1)
    return [product(*shape[:axis]), product(*shape[axis:])]


def _expanded(_: onnx.NodeProto, shape: Shape, arrays: Arrays) -> Shape | None:
    def broadcast(a: Length, b: Length) -> Length:
        if 1 in (a, b) or a == b:
            return b if a == 1 else a
        return next((each for each in (a, b) if isinstance(each, int)), None)

    if arrays[1] is None:
        return None
    pairs = zip_longest(shape[::-1], arrays[1].tolist()[::-1], fillvalue=1)
    return [broadcast(*pair) for pair in pairs][::-1]


def _tiled(_: onnx.NodeProto, shape: Shape, arrays: Arrays) -> Shape | None:
    return None if arrays[1] is None else list(map(product, shape, arrays[1].tolist()))


def _sliced(node: onnx.NodeProto, shape: Shape, arrays: Arrays) -> Shape | None:
    """Whatever the bounds are, the other axes keep their lengths."""
    axes = arrays[3] if any(node.input[3:4]) else None
    if not any(node.input[3:4]) and arrays[1] is not None:
        axes = np.arange(arrays[1].size)
    if axes is None or not is_known(axes):
        return None
    return [None if axis in axes % len(shape) else each for axis, each in enumerate(shape)]


def _padded(node: onnx.NodeProto, shape: Shape, arrays: Arrays) -> Shape | None:
    if arrays[1] is None or any(node.input[3:]):
        return None
    pads = arrays[1].reshape(2, -1).T.tolist()
    return [each if pair == [0, 0] else None for each, pair in zip(shape, pads, strict=False)]


def _resized(node: onnx.NodeProto, shape: Shape, arrays: Arrays) -> Shape | None:
    """ONNX's inference makes 10 × 0.7f a 6, where onnxruntime and we make it a 7."""

    def scaled(length: Length, scale: float) -> Length:
        if isinstance(length, int):
            return int(np.float32(length) * np.float32(scale))
        return product(length, int(scale)) if scale in (1, 2, 4, 8) else None

    options = attributes_of(node)
    axes = [axis % len(shape) for axis in options.get("axes", range(len(shape)))]
    scales, sizes = arrays[1 if len(node.input) == 2 else 2], arrays[3]
    if scales is not None and scales.dtype != np.float32:
        return None
    lengths: Shape = [None] * len(axes)
    if scales is not None and scales.size == len(axes) and (np.abs(scales) < 2**31).all():
        lengths = [scaled(shape[axis], s) for axis, s in zip(axes, scales.tolist(), strict=True)]
    elif sizes is not None and options.get("keep_aspect_ratio_policy", b"stretch") == b"stretch":
        lengths = sizes.tolist()
    by_axis = dict(zip(axes, lengths, strict=False))
    return [by_axis.get(axis, each) for axis, each in enumerate(shape)]


def within_same_padding(node: onnx.NodeProto, given: Shape, inferred: Shape) -> Shape:
    """Only inference lets `output_padding` take a ConvTranspose past stride × input."""
    options = attributes_of(node)
    if not options.get("auto_pad", b"").startswith(b"SAME") or "output_shape" in options:
        return inferred
    strides = [0, 0, *options.get("strides", [1] * (len(given) - 2))]
    return [
        min(own, length * stride)
        if stride and isinstance(own, int) and isinstance(length, int)
        else own
        for own, length, stride in zip(inferred, given, strides, strict=False)
    ]


def _same(_: onnx.NodeProto, shape: Shape, __: Arrays) -> Shape:
    return shape


_KEEP_SHAPE = ("GroupNormalization", "Gelu", "MeanVarianceNormalization")
KEEP_ELEMENT = (*_KEEP_SHAPE, "STFT")
"""Inference may pass over these ops, whose elements have the type of their input's."""
RULES: dict[str, Callable[[onnx.NodeProto, Shape, Arrays], Shape | None]] = {
    "Reshape": _reshaped,
    "Flatten": _flattened,
    "Expand": _expanded,
    "ConstantOfShape": lambda _, __, arrays: None if arrays[0] is None else arrays[0].tolist(),
    "Tile": _tiled,
    "Slice": _sliced,
    "Pad": _padded,
    "Resize": _resized,
    "Upsample": _resized,
    # onnxruntime takes a signal of rank 2 as well.
    "STFT": lambda _, shape, __: [shape[0], None, None, 2],
    **dict.fromkeys(_KEEP_SHAPE, _same),
}
