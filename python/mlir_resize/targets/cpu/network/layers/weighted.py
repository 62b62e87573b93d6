"""What all convolutions in a network have in common: constant weights, and an epilogue."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlir_resize.graph import records
from mlir_resize.graph.constants import floats
from mlir_resize.graph.nodes import Node
from mlir_resize.read.convolutions import out_shape
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layer import Layer
from mlir_resize.targets.cpu.network.maps import Map, Placement, blocks_of
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.tables import Array

# The code for a window grows with its reach, and the memory of a band with the number of taps.
_MAX_REACH, _MAX_STRIDE, _MAX_TAPS, _MAX_PATCH = 31, 4, 121, 8

Taps = tuple[ConvolutionAxis, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Layer):
    weights: Array
    """These have the shape [outputs, inputs of one group, height, width]."""
    bias: Array
    gain: Array
    """A factor for the weights of each output. Packing applies it, which spares a copy."""


def check_window(taps: Taps) -> None:
    is_small = all(max(x.reach, *x.pads) <= _MAX_REACH and x.stride <= _MAX_STRIDE for x in taps)
    if not is_small or math.prod(each.count for each in taps) > _MAX_TAPS:
        raise MatchFailure("its window is too large")


def numbers_of(node: Node, record: records.Convolution) -> tuple[Array, Array]:
    """The weights and the bias of a convolution that a network can take."""
    taps, outputs = record.taps, record.out_channels
    weights = floats(record.weights) if len(taps) == 2 else None
    bias = np.zeros(outputs, np.float32) if record.bias is None else floats(record.bias)
    if weights is None or bias is None or node.output.element != "f32":
        raise MatchFailure("it is no plain convolution of images in f32 with constant weights")
    out_shape(record, node.output)
    # Patches that do not overlap are only copied, by code that is the same for every size.
    are_patches = all(x.stride == x.reach <= _MAX_PATCH and not any(x.pads) for x in taps)
    if not (
        are_patches and record.groups == 1 and record.in_channels > costs.MOST_PICTURE_CHANNELS
    ):
        check_window(taps)
    return weights.swapaxes(0, 1) if taps[0].transposed else weights, bias


def add(
    network: Network, node: Node, x: Placement, taps: Taps, kind: Callable[..., Weighted]
) -> bool:
    """Adds a layer of this kind, whose weights absorb the linear ops behind the convolution."""
    weights, bias = numbers_of(node, node.read(records.Convolution))
    extent, checks = network.extents.convolved(x.extent, taps)
    epilogue = network.epilogue(node.output, extent, len(bias), node.readers, is_weighted=True)
    with np.errstate(all="ignore"):
        numbers = {"weights": weights, "gain": epilogue.gain}
        numbers["bias"] = bias * epilogue.gain + epilogue.offset
    layer = kind((), Map(extent, blocks_of(len(bias), network.lanes)), taps, **numbers)
    network.end(Member(layer, node, x.checks + checks, (node,)), x, epilogue)
    return True
