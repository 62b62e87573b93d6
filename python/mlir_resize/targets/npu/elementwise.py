"""Quantisers and elementwise ops: folded into a table where they can be, and emitted where not."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import int_type
from mlir_resize.language.array_functions import FUNCTIONS
from mlir_resize.targets.npu import mappings, ranges
from mlir_resize.targets.npu.layout import Stored
from mlir_resize.targets.npu.ranges import SIGNED, UNSIGNED, Range
from mlir_resize.targets.npu.values import (
    Constant,
    Levels,
    Pending,
    Real,
    levels_of,
    noise_once_stored,
    range_of,
)
from mlir_resize.targets.tosa import ops
from resize_core.failure import MatchFailure
from resize_core.quantisation import INT8_VALUES, Encoding
from resize_core.tables import Array

# Vela folds the three rescales into an add only if the operand of larger scale has this factor.
_ADD_FACTOR = 2**19
_MAX_GAIN = 2**10
_MAX_NOISE = 1
"""In steps of a quantiser, the noise that we may add to its operand."""


def quantised(x: Real, scale: Array, zero: Array, dtype: Any, bounds: tuple[int, int]) -> Real:
    if isinstance(x, Constant):
        whole = np.rint(x.values.astype(np.float32) / scale) + zero
        return Constant(whole.clip(*bounds).astype(dtype))
    own = _own_encoding(dtype)
    encoding = _encoding(scale, zero, own)
    if x.noise > _MAX_NOISE * encoding.scale:
        raise MatchFailure(
            f"the ops before it are left in floats, and in int8 they would be off by "
            f"{x.noise / encoding.scale:.1f} of its steps; have the quantiser quantise them"
        )
    if not (isinstance(x, Levels) and x.is_uniform):
        x = Levels.of(x.at(encoding), encoding)
    steps = (
        x.table(encoding)
        .clip(bounds[0] + own.zero_point, bounds[1] + own.zero_point)
        .astype(np.int8)
    )
    whole = (steps.astype(int) - own.zero_point).astype(dtype)
    return Levels(x.base, whole.reshape(x.values.shape), own, steps)


def dequantised(x: Real, scale: Array, zero: Array, dtype: Any) -> Real:
    if isinstance(x, Constant):
        values = (x.values.astype(np.int64) - zero).astype(np.float32) * scale
        return Constant(values, np.broadcast_to(scale, values.shape))
    own = _own_encoding(dtype)
    encoding, x = _encoding(scale, zero, own), settled(x, dtype)
    steps = x.table(own)
    return Levels(
        x.base, encoding.decode(steps.astype(int)).reshape(x.values.shape), encoding, steps
    )


def settled(x: Levels | Pending, dtype: Any) -> Levels:
    """A tensor of whole numbers, which are their own encoding."""
    if isinstance(x, Levels) and x.is_uniform:
        return x
    levels = Levels.of(x.at(own := _own_encoding(dtype)), own)
    return replace(levels, values=levels.values.astype(dtype))


def _own_encoding(dtype: Any) -> Encoding:
    if dtype not in (np.int8, np.uint8):
        raise MatchFailure(f"it has activations of {dtype}; quantise them to int8 or uint8")
    return UNSIGNED if dtype == np.uint8 else SIGNED


def _encoding(scale: Array, zero: Array, own: Encoding) -> Encoding:
    if np.ptp(scale) or np.ptp(zero):
        raise MatchFailure("an activation has a scale for each channel; quantise it per tensor")
    encoding = Encoding(float(scale.flat[0]), int(zero.flat[0]) + own.zero_point)
    if not (0 < encoding.scale < math.inf and -128 <= encoding.zero_point <= 127):
        raise MatchFailure("its scale is not positive, or its zero point is out of range")
    return encoding


def converted(x: Real, dtype: Any) -> Real:
    """A cast, and the rounding of a result to the type that the model gives it."""
    if isinstance(x, Pending) and dtype.kind not in "iub":
        return x
    x = x if isinstance(x, Constant) else levels_of(x)
    with np.errstate(all="ignore"):
        return replace(x, values=x.values.astype(dtype))


def called(name: str, operands: Sequence[Real], is_float: bool) -> Real:
    """One of `FUNCTIONS`."""
    first = operands[0]
    is_tabled = isinstance(first, Constant) or (isinstance(first, Levels) and first.is_uniform)
    if not is_tabled and (bounds := _clamp_bounds(name, operands[1:])):
        return _clamped(first, *bounds)
    if (result := folded(FUNCTIONS[name], operands)) is not None:
        return result
    if name not in _OF_TWO_TENSORS or not is_float:
        raise MatchFailure(
            "of two tensors, the chip takes only the sum, difference, product, maximum and minimum "
            "of quantised reals; write it with those"
        )
    a, b = operands
    return _OF_TWO_TENSORS[name](name, a, b, np.broadcast_shapes(a.shape, b.shape))


def folded(function: Callable[..., Array], operands: Sequence[Real]) -> Real | None:
    """The function's value at each level, if one int8 tensor is all that its operands depend on."""
    variables = [each for each in operands if not isinstance(each, Constant)]
    levels = {each: levels_of(each) for each in variables} if len(set(variables)) == 1 else {}
    given = [each if isinstance(each, Constant) else levels.get(each, each) for each in operands]
    tables = [each for each in given if isinstance(each, Levels)]
    constants = [each for each in given if isinstance(each, Constant)]
    if len(tables) < len(variables) or len({each.base for each in tables}) > 1:
        return None
    arrays = [_plain(each) for each in given if not isinstance(each, Pending)]
    with np.errstate(all="ignore"):
        if not tables:
            return Constant(np.asarray(function(*(each.values for each in constants))))
        shape = tables[0].shape
        if np.broadcast_shapes(shape, *(each.shape for each in constants)) != shape:
            return None
        lengths = np.broadcast_shapes(*(each.shape for each in arrays))[1:]
        if sum(length > 1 for length in lengths) > 1:
            return None
        latest = min(tables, key=lambda each: each.is_uniform)
        return replace(latest, values=np.asarray(function(*arrays)))


def _plain(x: Constant | Levels) -> Array:
    """The values, without the axes along which a constant does not change."""
    values = x.values
    for axis in range(values.ndim) if isinstance(x, Constant) else ():
        if (values == values.take([0], axis)).all():
            values = values.take([0], axis)
    return values


def _clamp_bounds(name: str, others: Sequence[Real]) -> tuple[float, float] | None:
    if name == "relu":
        return 0, math.inf
    if name in ("max", "min") and isinstance(bound := others[0], Constant) and not bound.shape:
        return (
            (float(bound.values), math.inf) if name == "max" else (-math.inf, float(bound.values))
        )
    return None


def _clamped(x: Real, low: float, high: float) -> Pending:
    """Rounding keeps the order, so a clamp can come after the quantiser that follows it."""

    def at(encoding: Encoding) -> Stored:
        table = INT8_VALUES.clip(*encoding.encode(np.array([low, high]))).astype(np.int8)
        return mappings.mapped(x.at(encoding), table)

    if own := x.range:
        least, most = np.clip([own.low, own.high], low, high).tolist()
        stays_exact = own.is_exact and (low, high) == (0, math.inf)
        own = (
            replace(own, low=least, high=most)
            if stays_exact
            else Range.covering(least, most, own.is_loose)
        )
    return Pending(x.shape, at, own, x.noise)


def _aligned(
    a: Stored, b: Stored, shape: tuple[int, ...]
) -> tuple[Tensor, Tensor, tuple[int, ...]]:
    """Both operands with the rank of the result, and in the order of the one that leads."""
    a, b = (each.reshaped((1,) * (len(shape) - len(each.shape)) + each.shape) for each in (a, b))
    order = max(a, b, key=lambda x: (math.prod(x.shape), x.order != tuple(sorted(x.order)))).order
    return a.arranged(order), b.arranged(order), order


def _arithmetic(name: str, a: Real, b: Real, shape: tuple[int, ...]) -> Pending:
    first, second = range_of(a), range_of(b)
    left, right = first.encoding, second.encoding
    x, y, order = _aligned(a.at(left), b.at(right), shape)
    if name == "mul" or left.scale == right.scale:
        unit, factors = left.scale * (right.scale if name == "mul" else 1), [1.0, 1.0]
    else:
        unit = max(left.scale, right.scale) / _ADD_FACTOR
        factors = [left.scale / unit, right.scale / unit]

    def at(target: Encoding) -> Stored:
        if unit * max(factors) / target.scale > _MAX_GAIN:
            raise MatchFailure("the scale of its result is too fine for int8; calibrate it anew")
        wide = [
            ops.rescaled(x, factors[0], left.zero_point, 0, bits=32),
            ops.rescaled(y, factors[1], right.zero_point, 0, bits=32),
            *[ops.splat(0, int_type(8))] * (name == "mul"),
        ]
        exact = ops.op(name, wide, [shape[axis] for axis in order], int_type(32))
        return Stored(ops.rescaled(exact, unit / target.scale, 0, target.zero_point), shape, order)

    gains = (second.magnitude, first.magnitude) if name == "mul" else (1, 1)
    noise = math.hypot(noise_once_stored(a) * gains[0], noise_once_stored(b) * gains[1])
    return Pending(shape, at, ranges.combined(FUNCTIONS[name], first, second), noise)


def _extreme(name: str, a: Real, b: Real, shape: tuple[int, ...]) -> Pending:
    def at(target: Encoding) -> Stored:
        x, y, order = _aligned(a.at(target), b.at(target), shape)
        wide = [ops.rescaled(each, 1.0, 0, 0, bits=32) for each in (x, y)]
        best = ops.op(f"{name}imum", wide, [shape[axis] for axis in order], int_type(32))
        return Stored(ops.rescaled(best, 1.0, 0, 0), shape, order)

    return Pending(shape, at, ranges.united([a.range, b.range]), max(a.noise, b.noise))


_OF_TWO_TENSORS = {
    **dict.fromkeys(("add", "sub", "mul"), _arithmetic),
    **dict.fromkeys(("max", "min"), _extreme),
}
