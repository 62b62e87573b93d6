"""Test inputs, their spelling in the torch dialect, and the comparison of results."""

import ml_dtypes
import numpy as np

ELEMENT_NAMES = {
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "bool": "i1",
    **{f"int{bits}": f"si{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)},
}


def dtype_of(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def is_float(name):
    return "float" in str(name)


def random_array(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    if is_float(dtype):
        return rng.standard_normal(shape).astype(dtype_of(dtype))
    if dtype == "bool":
        return rng.random(shape) < 0.5
    limits = np.iinfo(dtype)
    return rng.integers(max(limits.min, -30000), min(limits.max, 30000), shape, dtype, True)


def vtensor(shape, dtype, dynamic=()):
    lengths = ",".join("?" if d in dynamic else str(length) for d, length in enumerate(shape))
    return f"!torch.vtensor<[{lengths}],{ELEMENT_NAMES[str(dtype)]}>"


def allowed_error(mode, x, expected):
    """The table in docs/semantics.md."""
    if mode == "copy":
        return 0
    finite = [np.nan_to_num(a.astype(np.float64), posinf=0, neginf=0) for a in (x, expected)]
    magnitude = max(np.abs(a).max(initial=0) for a in finite)
    # An axis that keeps its length can still be resampled, by a crop or by a given scale.
    length = sum(max(a, b) for a, b in zip(x.shape, expected.shape, strict=True) if a != b)
    single = (2e-6 + 4e-7 * (length or max(x.shape))) * magnitude
    if not is_float(x.dtype):
        return (1 if "linear" in mode else 2) + int(single)
    if x.dtype.itemsize == 2:
        return 2 * float(ml_dtypes.finfo(x.dtype).eps) * magnitude
    return single if x.dtype == np.float32 else 1e-11 * magnitude


def mismatch(mode, x, got, expected):
    """Says how `got` is wrong, or gives `None`."""
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"got {got.shape} {got.dtype}, expected {expected.shape} {expected.dtype}"
    if np.array_equal(got, expected):
        return None
    error = np.abs(got.astype(np.float64) - expected.astype(np.float64))
    allowed = allowed_error(mode, x, expected)
    if allowed and (error <= allowed).all():
        return None
    where = np.unravel_index(np.nan_to_num(error, nan=np.inf).argmax(), error.shape)
    return f"off by {error[where]:g} at {tuple(map(int, where))}, where {allowed:g} is allowed"
