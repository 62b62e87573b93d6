"""Rows so long that the published tolerance passes anything, so f64 coordinates are the judge."""

import math

import numpy as np

from support.aten import AtenCase
from support.batch import compile_cases
from support.onnx_node import OnnxCase


def long_row(rng, longest=2_000_000):
    """Mostly a few samples off a simple ratio, which tempts a lowering into a false period."""
    length = round(math.exp(rng.uniform(math.log(5000), math.log(longest))))
    up, down = rng.choice([(1, 1), (2, 1), (3, 1), (3, 2), (1, 2), (2, 3), (160, 147)])
    length -= length % down
    size = length * up // down + rng.choice([0, 0, 1, -1, 5])
    aligned = rng.random() < 0.4
    if rng.random() < 0.5:
        return AtenCase.of_interpolate((1, 1, length), "linear", (size,), align_corners=aligned)
    mode = "align_corners" if aligned else "half_pixel"
    attributes = {"mode": "linear", "coordinate_transformation_mode": mode}
    return OnnxCase((1, 1, length), attributes, sizes=(1, 1, size))


def fault(case, target, **options):
    """Our error may be twice the framework's own, plus rounding."""
    x = np.sin(np.arange(case.shape[-1]) * 0.5).astype(np.float32).reshape(case.shape)
    theirs, ours = case.expected(x), compile_cases([case], target, **options)(x)
    length, size = x.size, theirs.size
    if (
        getattr(case, "align_corners", False)
        or "align_corners" in getattr(case, "attributes", {}).values()
    ):
        places = np.linspace(0, length - 1, size)
    else:
        places = (np.arange(size) + 0.5) * length / size - 0.5
    exact = np.interp(places, np.arange(length), x.ravel())
    allowed, error = (np.abs(each.ravel() - exact).max() for each in (theirs, ours))
    if error > 2 * allowed + 2e-6:
        return f"{case}: off by {error:g}, where the framework is off by {allowed:g}"
    return None
