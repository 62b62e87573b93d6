"""A softmax in integers: tables give the powers, and Newton's method the reciprocal of their sum.

The U55 cannot divide, and its tables give only 8 bits. So a power is put together from three bytes.
"""

import math

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import int_type, integer
from mlir_resize.targets.npu.layout import Image, Stored
from mlir_resize.targets.npu.ranges import Range
from mlir_resize.targets.npu.values import Pending, Real, noise_once_stored, range_of
from mlir_resize.targets.tosa import ops
from resize_core.failure import MatchFailure
from resize_core.quantisation import Encoding

# The bits behind the point: in a reciprocal, and in a share.
_FRACTION, _SHARE = 29, 26
# With more, a power would keep too few bits for an error below one step.
_MOST_SCORES = 2**12


def shares(x: Real, axis: int) -> Pending:
    source, count = range_of(x).encoding, x.shape[axis]
    if count > _MOST_SCORES:
        raise MatchFailure(f"it has over {_MOST_SCORES} scores; cut the model before it")
    bits = min(23, 30 - math.ceil(math.log2(count)))

    def at(target: Encoding) -> Stored:
        image = Image.with_channels(x.at(source), axis)
        powers = _powers(image.tensor, source.scale, bits)
        factor = _reciprocal(_reduced("sum", powers), bits, count)
        found = _product(powers, factor, bits + _FRACTION - _SHARE)
        return image.restored(ops.rescaled(found, 2**-_SHARE / target.scale, 0, target.zero_point))

    return Pending(x.shape, at, Range.covering(0, 1), noise_once_stored(x) / 2, "int8 softmax")


def _powers(x: Tensor, scale: float, bits: int) -> Tensor:
    """exp(x − the largest), with so many bits behind the point."""
    wide, largest = (ops.rescaled(each, 1.0, 0, 0, bits=32) for each in (x, _reduced("max", x)))
    places = ops.rescaled(ops.binary("sub", wide, largest), 1.0, 0, 127)
    exact = np.rint(np.exp((np.arange(256) - 255) * scale) * 2**bits).astype(np.int64)

    def part(shift: int) -> Tensor:
        table = ops.const(((exact >> shift & 255) - 128).astype(np.int8))
        found = ops.op("table", [places, table], x.shape, int_type(8))
        return ops.rescaled(found, 2.0**shift, -128, 0, bits=32)

    return ops.binary("add", ops.binary("add", part(0), part(8)), part(16))


def _reciprocal(sums: Tensor, bits: int, count: int) -> Tensor:
    """A sum is from 1 to `count`. A step doubles a low guess, and later its right digits."""
    guess = ops.splat(2**_FRACTION // count, int_type(32), [1] * len(sums.shape))
    two = ops.splat(2 << _FRACTION, int_type(32), [1] * len(sums.shape))
    for _ in range(math.ceil(math.log2(count)) + 4):
        rest = ops.op("sub", [two, _product(sums, guess, bits)], sums.shape, sums.element)
        guess = _product(rest, guess, _FRACTION)
    return guess


def _product(a: Tensor, b: Tensor, shift: int) -> Tensor:
    return ops.op("mul", [a, b, ops.splat(shift, int_type(8))], a.shape, a.element)


def _reduced(kind: str, x: Tensor) -> Tensor:
    last = integer(3, int_type(32))
    return ops.op(f"reduce_{kind}", [x], (*x.shape[:3], 1), x.element, axis=last)
