"""Each sampler as one `linalg.generic`, in which every output finds its own taps."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from mlir_resize.builder.casts import narrow, widen
from mlir_resize.builder.tensors import Position, Tensor, empty, generic
from mlir_resize.builder.value import Value, float_type
from mlir_resize.language.expressions import WholeSampler
from mlir_resize.targets.plan import Plan, Resolver
from mlir_resize.targets.sampling import RoiBox, check_boxes, image_of, masked, real
from resize_core.quantities import Precision, Quantity, cast, certainly, equal, known
from resize_core.samplers import AffineMap, BoxSampling, GridSampling, joint_weights

_Read = Callable[[int, Sequence[Quantity]], Value]
"""An element of one of the operands, in the working precision."""


def plan(sampler: WholeSampler) -> Plan:
    caveat = None
    if _precision(sampler) is np.float64:
        caveat = "iree-compile demotes f64 unless it gets --iree-input-demote-f64-to-f32=false"
    return Plan("gather", lambda _, resolve: _emit(resolve(sampler), resolve), caveat=caveat)


def _precision(sampler: WholeSampler) -> Precision:
    is_wide = any(each.element.name == "f64" for each in sampler.sources)
    return np.float64 if is_wide else np.float32


def _emit(sampler: WholeSampler, resolve: Resolver) -> Tensor:
    operands, sampling = [resolve.source(each.source) for each in sampler.sources], sampler.sampling
    result = empty(sampler.shape, operands[0].element)
    if any(certainly(equal(length, 0)) for length in sampler.shape):
        return result

    def read(number: int, position: Sequence[Quantity]) -> Value:
        value = widen(operands[number][position], sampler.sources[number].element)
        return cast(value, _precision(sampler))

    if isinstance(sampling, GridSampling):
        make = partial(_sampled, sampler, sampling, read)
    elif isinstance(sampling, AffineMap):
        make = partial(_mapped, sampler, sampling, read)
    else:
        x, boxes, images = [*operands, None][:3]
        assert x and boxes
        check_boxes(sampling, x.shape, boxes, sampler.sources[1].element, images)
        make = partial(_pooled, sampler, sampling, read, images)
    return generic(result, [], lambda at: narrow(make(at), sampler.element))


def _sampled(sampler: WholeSampler, sampling: GridSampling, read: _Read, at: Position) -> Value:
    lengths, point = sampler.lengths, [at[axis] for axis in range(2, len(at))]
    by_axis = [
        sampling.taps(
            read(1, [at[0], *point, len(lengths) - 1 - n]), real(length, _precision(sampler))
        )
        for n, length in enumerate(lengths)
    ]
    places = product(*([cast(tap.index, int) for tap in taps] for taps in by_axis))
    terms = [
        masked(read(0, [at[0], at[1], *place]), weight) * weight
        for place, weight in zip(places, joint_weights(by_axis), strict=True)
    ]
    return sum(terms[1:], terms[0])


def _mapped(sampler: WholeSampler, sampling: AffineMap, read: _Read, at: Position) -> Value:
    rank, as_real = known(sampler.shape[-1]), partial(real, precision=_precision(sampler))
    factors = [read(0, [at[0], at[-1], column]) for column in range(rank + 1)]
    indices = [as_real(at[1 + axis]) for axis in range(rank)]
    coordinate = sampling.coordinate(factors, indices, list(map(as_real, sampler.shape[1:-1])))
    assert isinstance(coordinate, Value)
    return coordinate


def _pooled(
    sampler: WholeSampler, sampling: BoxSampling, read: _Read, images: Tensor | None, at: Position
) -> Value:
    numbers = [read(1, [at[0], n]) for n in range(4 + (images is None))]
    image = image_of(images[(at[0],)] if images else numbers[0], sampler.sources[0].shape[0])
    box, channel, bins = RoiBox.of(sampling, numbers[-4:], sampler.lengths), at[1], (at[2], at[3])
    type_ = float_type(_precision(sampler))
    return box.pooled(bins, lambda y, x: [read(0, [image, channel, y, x])], [type_])[0]
