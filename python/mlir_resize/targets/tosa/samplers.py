"""Grid samplers by `tosa.gather`, and affine grids. The formulas run on whole tensors."""

import math
from itertools import product

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import float_type, int_type
from mlir_resize.language.expressions import WholeSampler
from mlir_resize.targets.plan import Plan, Resolver
from mlir_resize.targets.tosa import ops
from mlir_resize.targets.tosa.arithmetic import Elements
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, equal, is_int, known, select
from resize_core.samplers import AffineMap, BoxSampling, GridSampling, joint_weights


def plan(sampler: WholeSampler) -> Plan:
    sampling, shapes = sampler.sampling, [sampler.shape, *(x.shape for x in sampler.sources)]
    if isinstance(sampling, BoxSampling):
        raise MatchFailure("TOSA has no form for RoiAlign; use the target linalg")
    if not all(is_int(length) and length > 0 for shape in shapes for length in shape):
        raise MatchFailure("TOSA needs static shapes that are not empty; fix the input shapes")
    if any(each.element.name == "f64" for each in sampler.sources):
        raise MatchFailure("TOSA has no f64; cast to f32")
    if max(known(math.prod(shape)) for shape in shapes) >= 2**29:
        raise MatchFailure("a tensor is over TOSA's limit of 2 GiB; sample in pieces")

    def emit(_: Tensor, resolve: Resolver) -> Tensor:
        x, *grid = (resolve.source(each.source) for each in sampler.sources)
        if isinstance(sampling, GridSampling):
            result = _sampled(sampling, ops.cast(x, float_type()), ops.cast(grid[0], float_type()))
        else:
            result = _mapped(sampling, ops.cast(x, float_type()), sampler.shape[1:-1])
        return ops.cast(ops.reshaped(result, sampler.shape), x.element)

    return Plan("gather" if isinstance(sampling, GridSampling) else "elementwise", emit)


def _tensor(x: Quantity) -> Tensor:
    assert isinstance(x, Elements)
    return x.tensor


def _sampled(sampling: GridSampling, x: Tensor, grid: Tensor) -> Tensor:
    (batch, channels, *lengths), rank = x.shape, len(x.shape) - 2
    pixels = ops.transposed(ops.reshaped(x, (batch, channels, math.prod(lengths))), (0, 2, 1))
    points = ops.reshaped(grid, (batch, count := math.prod(grid.shape[1:-1]), rank))
    by_axis = [
        sampling.taps(Elements(ops.sliced(points, 2, rank - 1 - axis, 1)), float(known(length)))
        for axis, length in enumerate(lengths)
    ]
    offsets = [
        [
            Elements(ops.cast(_tensor(tap.index), int_type(32))) * math.prod(lengths[axis + 1 :])
            for tap in taps
        ]
        for axis, taps in enumerate(by_axis)
    ]
    terms = []
    for (first, *others), weight in zip(product(*offsets), joint_weights(by_axis), strict=True):
        indices = ops.reshaped(sum(others, first).tensor, (batch, count))
        taken = ops.op("gather", [pixels, indices], (batch, count, channels), x.element)
        terms.append(select(equal(weight, 0), 0, Elements(taken)) * weight)
    return ops.transposed(sum(terms[1:], terms[0]).tensor, (0, 2, 1))


def _mapped(sampling: AffineMap, theta: Tensor, lengths: tuple[Quantity, ...]) -> Tensor:
    columns = ops.transposed(theta, (0, 2, 1))
    factors = [Elements(ops.sliced(columns, 1, n, 1)) for n in range(len(lengths) + 1)]
    places = np.indices(list(map(known, lengths)), np.float32)
    indices = [Elements(ops.const(each.reshape(1, -1, 1))) for each in places]
    return _tensor(sampling.coordinate(factors, indices, lengths))
