"""Test inputs and their spelling in the torch dialect."""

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
