"""Reads adaptive average pools, which `interpolate(mode="area")` becomes, and their gradients."""

import numpy as np
from torch_mlir import ir

from mlir_resize.read.resizes.signature import Signature, check_count
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name
from resize_core.coordinates import by_step
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, cast, certainly, equal, is_known, maximum
from resize_core.spec import Axis, Resize, SampledAxis, Sampling
from resize_core.windows import Box

DIMENSIONS = {
    f"aten.{prefix}adaptive_avg_pool{n}d{suffix}": n
    for n in (1, 2, 3)
    for prefix, suffix in (("", ""), ("_", ""), ("_", "_backward"))
    if n > 1 or not prefix
}


def is_global_mean(op: ir.Operation, may_be_dynamic: bool = False) -> bool:
    """The pool at the end of a classifier. Pipelines make it a reduction, which IREE fuses."""
    if op.name != "torch.aten.adaptive_avg_pool2d":
        return False
    x, y = TensorType.of(most_refined(op.operands[0])), TensorType.of(op.result)
    is_plain = x and x.element == "f32" and x.shape and len(x.shape) == 4
    is_plain = is_plain and x and (may_be_dynamic or None not in (x.shape or ()))
    return bool(is_plain and y and y.shape and y.shape[-2:] == (1, 1))


def read(op: ir.Operation, signature: Signature) -> Resize:
    count = DIMENSIONS[op_name(op)]
    first = len(signature.shape) - count
    if len(op.operands) != 2:
        raise MatchFailure(f"takes 2 operands, but has {len(op.operands)}")
    if first not in (1, 2):
        raise MatchFailure(
            f"the input must have rank {count + 1} or {count + 2}, but has rank {first + count}"
        )
    if not signature.element.is_float:
        raise MatchFailure(f"the input must be a float tensor, but is {signature.element.name}")
    is_gradient = op_name(op).endswith("_backward")
    sizes = _original_lengths(signature, op, first) if is_gradient else _sizes(signature, op, count)

    axes: list[Axis] = []
    for index, length in enumerate(signature.shape):
        if index < first:
            length = signature.result_length(index, length, "the input")
            axes.append(Axis(length, length))
            continue
        size = signature.result_length(index, sizes[index - first], "the pooled size")
        size = size if size is length else signature.limited(index, size, length)
        sampling = _sampling(signature, *((size, length) if is_gradient else (length, size)))
        axes.append(SampledAxis(length, size, sampling, is_gradient))
    return signature.resize(axes)


def _sizes(signature: Signature, op: ir.Operation, count: int) -> list[Quantity]:
    sizes = signature.operands.numbers(op.operands[1], "int", "output_size")
    check_count(sizes, count, "output_size")
    for size in sizes:
        signature.require(size >= 0, "`output_size` must not be negative", size)
    return sizes


def _original_lengths(signature: Signature, op: ir.Operation, first: int) -> list[Quantity]:
    """A gradient takes the forward op's input, for its shape alone."""
    shape = signature.operands.shape(op.operands[1]) or []
    check_count(shape, len(signature.shape), "the shape of self")
    if not is_known(*shape[first:], *signature.shape[first:]):
        raise MatchFailure(
            "a gradient needs static spatial lengths; export with a fixed image size "
            "(batch and channels may stay dynamic)"
        )
    return shape[first:]


def _sampling(signature: Signature, in_length: Quantity, out_length: Quantity) -> Sampling:
    """A box needs no coordinates. These are those of its centres, which hint at its period."""
    precision = signature.element.precision
    step = cast(in_length, np.float32) / cast(maximum(out_length, 1), np.float32)
    coordinates = by_step(precision, cast(step, precision), 0.5, -0.5)
    return Sampling(coordinates, Box(), copies=certainly(equal(in_length, out_length)))
