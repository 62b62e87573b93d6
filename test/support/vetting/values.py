"""The hard values that take the place of a test's kind ones."""

import math

import numpy as np

_NOT_FINITE = [math.inf, -math.inf, math.nan, 0.0, -0.0]
_EDGES = [*_NOT_FINITE, 1, -1, 2, -3, 0.5, -0.5, 2.5, 0.1, 1e-20, 90, -110, 3e9, 1e30, -1e30]
_FULL_HD, _MOST_ELEMENTS = (1080, 1920), 9_000_000


def is_float(x):
    return x is not None and x.dtype.kind == "f"


def noise_like(x, rng):
    """Integers stay small enough for sums, and avoid the zero by which nothing may be divided."""
    if x.dtype.kind == "b":
        return np.asarray(rng.random(x.shape) < 0.5)
    if x.dtype.kind == "f":
        return np.asarray(rng.standard_normal(x.shape) * 2, x.dtype)
    signs = rng.choice([1, -1] if x.dtype.kind == "i" else [1, 20], x.shape)
    return np.asarray(rng.integers(1, 13, x.shape) * signs, x.dtype)


def hard_inputs(arrays, is_elementwise):
    """Pairs of a name and inputs. Only an elementwise op has more than its first input changed."""
    rng, count = np.random.default_rng(0), len(arrays) if is_elementwise else 1

    def changed(change):
        with np.errstate(over="ignore"):
            return [
                np.asarray(change(x), x.dtype) if n < count and is_float(x) else x
                for n, x in enumerate(arrays)
            ]

    def sprinkled(x, value):
        x = noise_like(x, rng)
        x.flat[rng.integers(x.size, size=1 + x.size // 16)] = value
        return x

    if not (arrays and is_float(arrays[0]) and all(x.size for x in arrays[:count])):
        return
    yield "noise", changed(lambda x: noise_like(x, rng))
    yield "zeros", changed(np.zeros_like)
    if arrays[0].itemsize == 2:
        return
    yield "large", changed(lambda x: noise_like(x, rng) * 400)
    yield "tiny", changed(lambda x: noise_like(x, rng) * 1e-5)
    for value in () if is_elementwise else _NOT_FINITE[:3]:
        yield str(value), changed(lambda x, value=value: sprinkled(x, value))
    for _ in range(4 * count * is_elementwise):
        yield "edges", changed(lambda x: rng.choice(_EDGES, x.shape))


def past_the_length(x):
    """Amounts or indices that are too large, in each direction. A huge one would fill memory."""
    return [np.asarray(x * 7 + 9, x.dtype), np.asarray(x * -7 - 9, x.dtype)]


def long_shapes(shape):
    """The shape with its last two axes as long as a frame of video, or one axis as long as both."""
    shapes = [(*shape[:-2], *_FULL_HD)] if len(shape) > 1 else []
    shapes += [(*shape[:n], math.prod(_FULL_HD) // 2, *shape[n + 1 :]) for n in range(len(shape))]
    scaled = ((each, -(-math.prod(each) // _MOST_ELEMENTS)) for each in shapes)
    return [
        tuple(n // share if n == max(each) else n for n in each) for each, share in scaled if share
    ]


def page(shape, dtype):
    """Nearly equal terms, as on white paper, lose the most in a long sum."""
    x = np.full(shape, 0.9, dtype)
    x.flat[::97] = 0.1
    return x
