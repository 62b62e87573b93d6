"""How far a result may be from the framework's, as docs/semantics.md has it."""

from collections.abc import Sequence

import ml_dtypes
import numpy as np

from resize_core.tables import Array

# A check that allowed more, as a share of the largest value, would pass a wrong resize.
_MAX_DRIFT = 1e-2


def allowed_error(mode: str, x: Array, expected: Array, is_gradient: bool = False) -> float:
    """`mode` is `copy` for a forward nearest, and otherwise names the filter."""
    if mode == "copy":
        return 0
    magnitude = magnitude_of(x, expected)
    # An axis that keeps its length can still be resampled, by a crop or by a given scale.
    resized = [(a, b) for a, b in zip(x.shape, expected.shape, strict=True) if a != b]
    length = sum(max(a, b) if is_gradient else a for a, b in resized)
    single = (2e-6 + 4e-7 * (length or max(x.shape))) * magnitude
    if x.dtype.kind in "iu":
        return (1 if "linear" in mode else 2) + int(single)
    if x.dtype.itemsize == 2:
        return 2 * float(ml_dtypes.finfo(x.dtype).eps) * magnitude
    return single if x.dtype == np.float32 else 1e-11 * magnitude


def allowed_model_error(inputs: Sequence[Array], expected: Array) -> float:
    """The error allowed in a float output of a whole model, whose ops are unknown and round."""
    magnitude, eps = magnitude_of(expected), float(ml_dtypes.finfo(expected.dtype).eps)
    drift = min(coordinate_drift(inputs, expected), _MAX_DRIFT * magnitude)
    return max(4 * eps * magnitude, 1e-4 * magnitude + drift)


def coordinate_drift(inputs: Sequence[Array], expected: Array) -> float:
    """What f32 coordinates can do to noise. ONNX's scales are f32, whatever the elements are."""
    longest = max((length for each in inputs for length in each.shape), default=0)
    return 8e-7 * longest * magnitude_of(expected)


def magnitude_of(*arrays: Array) -> float:
    finite = [np.nan_to_num(a.astype(np.float64), posinf=0, neginf=0) for a in arrays]
    return float(max(np.abs(a).max(initial=0) for a in finite))


def mismatch(got: Array, expected: Array, allowed: float | Array) -> str | None:
    """Says how `got` is wrong, if it is."""
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"got {got.shape} {got.dtype}, expected {expected.shape} {expected.dtype}"
    differs = (got != expected) & ((got == got) | (expected == expected))
    if not differs.any():
        return None
    with np.errstate(invalid="ignore"):
        error = np.where(differs, np.abs(got.astype(np.float64) - expected.astype(np.float64)), 0)
    limits = np.broadcast_to(allowed, error.shape)
    # Two different 64-bit integers can be one and the same double.
    is_wrong = differs & ~((error <= limits) & (limits > 0))
    if not is_wrong.any():
        return None
    worst = np.where(is_wrong, np.nan_to_num(error, nan=np.inf), -1).argmax()
    where = tuple(map(int, np.unravel_index(worst, error.shape)))
    return f"off by {error[where]:g} at {where}, where {limits[where]:g} is allowed"
