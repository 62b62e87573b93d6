"""The slices, gathers and scatters that torch-mlir gets wrong or lacks."""

from collections.abc import Sequence

from mlir_resize.mends.checks import require_none
from mlir_resize.mends.formulas import Results, array_of, cast, constants_in, formula, numbers_in
from mlir_resize.torch_ir.layout import with_length
from mlir_resize.torch_ir.lengths import product, require_at_most, smaller, static
from mlir_resize.torch_ir.tensors import TorchTensor, where


@formula
def slice_backwards(
    x: TorchTensor,
    starts: TorchTensor,
    ends: TorchTensor,
    axes: TorchTensor | None = None,
    steps: TorchTensor | None = None,
    *,
    results: Results,
) -> TorchTensor | None:
    """A negative step becomes a positive one along the flipped axis.

    torch-mlir also lacks steps without axes.
    """
    if steps is None or results[0] is None or results[0].shape is None:
        return None
    strides = numbers_in(steps, "steps")
    for stride in strides:
        if static(stride) is None:
            require_at_most(1, stride, "a step of Slice that is no constant must be positive")
    if axes is not None and all((static(stride) or 1) > 0 for stride in strides):
        return None
    named = range(len(strides)) if axes is None else constants_in(axes, "axes")
    bounds = numbers_in(starts, "starts"), numbers_in(ends, "ends")
    for axis, start, end, stride in zip(map(x.axis, named), *bounds, strides, strict=True):
        if (static(stride) or 1) < 0:
            # A start before the first element is clamped to it, where NumPy would give nothing.
            start, end = smaller(-1 - start, x.length(axis) - 1), -1 - end
            x, stride = x.apply("flip", [axis]), smaller(-stride, 2**31)
        shape = with_length(x.shape, axis, results[0].shape[axis])
        x = x.apply("slice.Tensor", axis, start, end, stride, shape=shape)
    return x


@formula
def gather_nd(x: TorchTensor, indices: TorchTensor, *, batch_dims: int = 0) -> TorchTensor | None:
    """One gather from the tensor with its indexed axes merged."""
    if (depth := indices.shape[-1]) is None:
        return None
    lengths, (*outer, _) = x.lengths, indices.lengths
    places = TorchTensor.full(outer, 0, "si64")
    for axis, length in enumerate(lengths[: batch_dims + depth]):
        if axis < batch_dims:
            own = TorchTensor.counting(outer[axis]).to("si64").along(axis, len(outer))
        else:
            own = indices.sliced(len(outer), axis - batch_dims, 1).squeezed(len(outer)).to("si64")
            own = where(own < 0, own + length, own)
        places = places * length + own
    rest = lengths[batch_dims + depth :]
    rows = x.reshaped([product(lengths[: batch_dims + depth]), *rest])
    return rows.taken(0, places.reshaped([product(outer)])).reshaped([*outer, *rest])


def _updated_once(
    x: TorchTensor, places: Sequence[TorchTensor | int], update: TorchTensor, reduction: str
) -> TorchTensor:
    """IREE gives the index of a scatter of one constant too few bytes, so this is a selection."""
    misses = TorchTensor.full([], 0, "si64")
    for axis, place in enumerate(places):
        if isinstance(place, TorchTensor):
            place = where(place < 0, place + x.length(axis), place)
        misses += abs(TorchTensor.counting(x.length(axis)).to("si64").along(axis, x.rank) - place)
    update = update.reshaped([1])
    combined = {
        "add": lambda: x + update,
        "mul": lambda: x * update,
        "max": lambda: x.apply("maximum", update),
        "min": lambda: x.apply("minimum", update),
    }
    return where(misses.equals(0), combined.get(reduction, lambda: update)(), x)


def _is_single(updates: TorchTensor, reduction: str) -> bool:
    return set(updates.shape) <= {1} and reduction != "mean"


@formula
def scatter_nd(
    x: TorchTensor, indices: TorchTensor, updates: TorchTensor, *, reduction: str = "none"
) -> TorchTensor | None:
    if not _is_single(updates, reduction) or (depth := indices.shape[-1]) is None:
        return None
    flat = indices.reshaped([depth])
    return _updated_once(x, [flat.sliced(0, n, 1) for n in range(depth)], updates, reduction)


@formula
def scatter_elements(
    x: TorchTensor,
    indices: TorchTensor,
    updates: TorchTensor,
    *,
    axis: int = 0,
    reduction: str = "none",
) -> TorchTensor | None:
    axis = x.axis(axis)
    if _is_single(updates, reduction):
        places = [indices.to("si64") if each == axis else 0 for each in range(x.rank)]
        return _updated_once(x, places, updates, reduction)
    if reduction not in ("max", "min"):
        return None
    wrapped = where(indices < 0, indices + x.length(axis), indices).to("si64")
    return x.apply("scatter_reduce.two", axis, wrapped, updates, f"a{reduction}", True)


@formula
def one_hot(
    indices: TorchTensor, depth: TorchTensor, values: TorchTensor, *, axis: int = -1
) -> TorchTensor:
    """An index outside the depth sets nothing. torch-mlir scatters it all the same."""
    count = depth.to("si64").item() if (array := array_of(depth)) is None else int(array.flat[0])
    require_at_most(1, count, "the depth of onnx.OneHot must be positive")
    places = cast(indices, "si64").unsqueezed(axis := axis % (indices.rank + 1))
    classes = TorchTensor.counting(count).to("si64").along(axis, places.rank)
    is_set = where(places < 0, places + count, places).equals(classes)
    return where(is_set, values.sliced(0, 1, 1), values.sliced(0, 0, 1))


@formula
def scatter_into_cache(
    cache: TorchTensor,
    update: TorchTensor,
    starts: TorchTensor | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> TorchTensor:
    """TensorScatter. Each place of the cache picks the update that is written there, if any is."""
    axis = cache.axis(axis)
    room, count = cache.length(axis), update.length(axis)
    starts = TorchTensor.full([1], 0, "si64") if starts is None else starts
    message = "an index of onnx.TensorScatter lies outside its axis"
    require_at_most(count, room, message)
    require_none(
        starts < 0 if mode == "circular" else (starts < 0) | (starts > room - count), message
    )
    places = TorchTensor.counting(room).to("si64").along(axis, cache.rank)
    steps = (places - starts.along(0, cache.rank) % room + room) % room
    picks = steps.clamped(0, count - 1) + TorchTensor.full(cache.lengths, 0, "si64")
    return where(
        steps < count, update.apply("gather", axis, picks, False, shape=cache.shape), cache
    )
