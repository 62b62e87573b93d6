"""A resize as the chip's own where it has one, and otherwise as convolutions from its tap table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise, starmap

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.targets.npu import chips, copies, moves, ranges
from mlir_resize.targets.npu.chips import Chip
from mlir_resize.targets.npu.convolve import Excerpt, by_phases
from mlir_resize.targets.npu.layout import Image, Stored, with_lengths
from mlir_resize.targets.npu.ranges import Range
from mlir_resize.targets.npu.values import Pending, Real, noise_once_stored, range_of
from mlir_resize.targets.tosa import integer, native
from mlir_resize.targets.tosa.native import NativeResize, Scaling
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.kernels import INT8_SPREAD, Kernel, whole_weights
from resize_core.periods import Run, find_runs, runs_of_one
from resize_core.quantisation import Encoding, Requantisation
from resize_core.quantities import known
from resize_core.spec import Resize
from resize_core.steps import StaticStep, split_into_steps, static
from resize_core.tables import Array, Table

_INT8 = ELEMENTS["si8"]
_MAX_PERIOD = 32
_MAX_JOINT_PHASES = 256
# Each output of an axis that has no period is an op of its own, and Vela's time grows with those.
_MAX_APERIODIC_OUTPUTS = 1024


def resized(x: Real, resize: Resize, chip: Chip) -> tuple[Real, str]:
    """The result, and the name of the form that gives it."""
    steps = sorted(map(static, split_into_steps(resize)), key=lambda step: step.dimension)
    result, form = _resampled(x, steps, chip) if steps else (x, "identity")
    for dimension, axis in resize.cropped_axes.items():
        inside, length = axis.inside_range(), known(axis.out_length)
        if len(inside) < length:
            kept = moves.taken(result, dimension, np.array(inside or [0]))
            pads = [(0, 0)] * len(x.shape)
            pads[dimension] = (inside.start, length - inside.stop) if inside else (length, -1)
            result = moves.padded(kept, pads, resize.fill)
    return result, form


def _resampled(x: Real, steps: Sequence[StaticStep], chip: Chip) -> tuple[Real, str]:
    shape = with_lengths(x.shape, {step.dimension: step.table.out_length for step in steps})
    own, axes = _native(steps, chip), [step.dimension for step in steps]
    if own and own.nearest:

        def repeat(stored: Stored) -> Stored:
            image = Image.over(stored, axes)
            repeated = _by_parts(image.tensor, chip, lambda part: own.apply(part, part.element))
            return image.restored(repeated)

        return moves.moved(x, shape, repeat), "int8 resize"
    if all(step.is_selection for step in steps):
        for step in steps:
            x = moves.taken(x, step.dimension, step.table.first)
        return x, "int8 copies"
    passes, held = _passes(steps), [range_of(x)]
    for runs in passes:
        held.append(_after(held[-1], runs))

    def at(target: Encoding) -> Stored:
        encodings = [*(each.encoding for each in held[:-1]), target]
        stored = x.at(encodings[0])
        if own:
            image, change = Image.over(stored, axes), Requantisation(encodings[0], target)
            integer.check_gain(change)
            bilinear = partial(integer.bilinear, own, change)
            return image.restored(_by_parts(image.tensor, chip, bilinear))
        for runs, change in zip(passes, starmap(Requantisation, pairwise(encodings)), strict=True):
            image = Image.over(stored, list(runs))
            stored = image.restored(_convolved(image, runs, change, chip))
        return stored

    form = "int8 resize" if own else "int8 phases"
    return Pending(shape, at, held[-1], noise_once_stored(x)), form


def _by_parts(image: Tensor, chip: Chip, resize: Callable[[Tensor], Tensor]) -> Tensor:
    images = known(image.shape[0]) if chip.resizes_freely else 1
    return copies.in_parts(image, 0, images, partial(copies.by_channels, make=resize))


def _native(steps: Sequence[StaticStep], chip: Chip) -> NativeResize | None:
    """The `tosa.resize` of an image, if there is one that the chip takes."""
    try:
        found = native.plan(tuple(steps), _INT8)
    except MatchFailure:
        return None
    scalings = found.scalings
    if len(scalings) != 2 or any(each.in_length == 1 for each in scalings):
        return None
    if chip.resizes_freely:
        is_a_shift = found.denominator.bit_count() == 1
        takes = all(each.offset < each.n for each in scalings) and (found.nearest or is_a_shift)
    else:
        takes = found.nearest and any(all(map(partial(_repeats, n), scalings)) for n in (2, 4, 8))
    return replace(found, dimension=1) if takes else None


def _repeats(times: int, scaling: Scaling) -> bool:
    length = scaling.in_length
    return scaling == Scaling(length, length * times, 2 * times, 2, 1 - times)


def _passes(steps: Sequence[StaticStep]) -> list[dict[int, list[Run]]]:
    """The runs of each axis, for each pass. Two axes in one pass are rounded only once."""
    runs = {step.dimension: _runs(step) for step in steps}
    if len(steps) == 2 and steps[1].dimension == steps[0].dimension + 1:
        rows, columns = (each[0] for each in runs.values())
        is_regular = all(len(each) == 1 for each in runs.values())
        height, width = (_window(each)[1].shape[1] for each in (rows, columns))
        is_small = (
            height <= chips.NATIVE_KERNEL_HEIGHT and height * width <= chips.NATIVE_KERNEL_AREA
        )
        if is_regular and is_small and rows.period * columns.period <= _MAX_JOINT_PHASES:
            return [runs]
    ordered = sorted(steps, key=lambda step: step.growth)
    return [{step.dimension: runs[step.dimension]} for step in ordered]


def _runs(step: StaticStep) -> list[Run]:
    try:
        return find_runs(step, _INT8, _MAX_PERIOD)
    except MatchFailure as failure:
        if step.table.out_length > _MAX_APERIODIC_OUTPUTS:
            raise MatchFailure(f"{failure}; resize by a ratio of smaller numbers") from None
        return runs_of_one(step.table, range(step.table.out_length))


def _after(source: Range, runs: dict[int, list[Run]]) -> Range:
    """The range of the result of a pass, which is wider where negative weights overshoot."""
    each = [max(np.abs(r.phases.weights).sum(axis=1).max() for r in own) for own in runs.values()]
    if (result := ranges.averaged(source, (float(np.prod(each)) - 1) / 2)) is None:
        raise MatchFailure("its result could be past the largest float; calibrate it anew")
    return result


def _window(run: Run) -> tuple[int, Array]:
    """Where the window of all phases starts, and the weights of each phase in it."""
    phases = run.phases
    first = int(phases.first.min())
    weights = np.zeros((run.period, int(phases.last.max()) - first + 1))
    np.add.at(weights, (np.arange(run.period)[:, None], phases.indices - first), phases.weights)
    return first, weights


def _convolved(
    image: Image, runs: dict[int, list[Run]], change: Requantisation, chip: Chip
) -> Tensor:
    x = image.tensor
    each = {n: [_unchanged(length)] for n, length in enumerate(copies.lengths_of(x)[1:3], 1)}
    each |= {image.dimensions[axis]: own for axis, own in runs.items()}
    bands = [[_block(x, (r, c), change, chip) for c in each[2]] for r in each[1]]
    return copies.joined([copies.joined(band, 2) for band in bands], 1)


def _unchanged(length: int) -> Run:
    return Run(Table(length, np.zeros(1, int), np.ones(1, int), np.ones((1, 1))), 1, length)


def _block(x: Tensor, runs: Sequence[Run], change: Requantisation, chip: Chip) -> Tensor:
    spans, weights = [], []
    for dimension, run in enumerate(runs, 1):
        first, own = _window(run)
        size = own.shape[1]
        places = np.arange((run.repeats - 1) * (stride := run.stride or size) + size)
        places = first + (places if run.stride else places % size)
        # A convolution pads with zeros, where a resize reads the edge again.
        x = copies.taken(x, dimension, places.clip(0, run.phases.in_length - 1))
        spans.append(Excerpt(run.length, 0, stride))
        weights.append(own)
    joint = np.einsum("py,qx->pqyx", *weights)
    # The phases may share a convolution, and so a zero point. Keeping a sum may add 1 at each end.
    largest = (INT8_SPREAD - 2) * joint.max() / (joint.max() - min(joint.min(), 0))
    peak, channels = joint.max(), copies.lengths_of(x)[3]
    kernels = [
        [
            Kernel.depthwise(
                *whole_weights(each, largest * np.abs(each).max() / peak, True), channels
            )
            for each in row
        ]
        for row in joint
    ]
    return by_phases(x, kernels, spans, change, chip)
