"""How far a result may be from the framework's, as docs/semantics.md has it."""

from collections.abc import Sequence

import ml_dtypes
import numpy as np

from resize_core.tables import Array


def allowed_error(mode: str, x: Array, expected: Array) -> float:
    """`mode` is `copy` for a forward nearest, and otherwise names the filter."""
    if mode == "copy":
        return 0
    magnitude = _magnitude(x, expected)
    # An axis that keeps its length can still be resampled, by a crop or by a given scale.
    length = sum(max(a, b) for a, b in zip(x.shape, expected.shape, strict=True) if a != b)
    single = (2e-6 + 4e-7 * (length or max(x.shape))) * magnitude
    if x.dtype.kind in "iu":
        return (1 if "linear" in mode else 2) + int(single)
    if x.dtype.itemsize == 2:
        return 2 * float(ml_dtypes.finfo(x.dtype).eps) * magnitude
    return single if x.dtype == np.float32 else 1e-11 * magnitude


def allowed_model_error(inputs: Sequence[Array], expected: Array) -> float:
    """For a whole model, whose resizes are unknown and whose other ops round too."""
    if expected.dtype.kind in "iub":
        return 0 if expected.dtype.kind == "b" else 2
    longest = max((length for a in (*inputs, expected) for length in a.shape), default=0)
    eps = float(ml_dtypes.finfo(expected.dtype).eps)
    # ONNX's scales are f32, whatever the elements are.
    return max(4 * eps, 1e-4 + 8e-7 * longest) * _magnitude(expected)


def _magnitude(*arrays: Array) -> float:
    finite = [np.nan_to_num(a.astype(np.float64), posinf=0, neginf=0) for a in arrays]
    return float(max(np.abs(a).max(initial=0) for a in finite))


def mismatch(got: Array, expected: Array, allowed: float) -> str | None:
    """Says how `got` is wrong, if it is."""
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"got {got.shape} {got.dtype}, expected {expected.shape} {expected.dtype}"
    differs = (got != expected) & ((got == got) | (expected == expected))
    if not differs.any():
        return None
    with np.errstate(invalid="ignore"):
        error = np.where(differs, np.abs(got.astype(np.float64) - expected.astype(np.float64)), 0)
    if allowed and (error <= allowed).all():
        return None
    where = np.unravel_index(np.nan_to_num(error, nan=np.inf).argmax(), error.shape)
    return f"off by {error[where]:g} at {tuple(map(int, where))}, where {allowed:g} is allowed"
