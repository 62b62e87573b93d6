"""Random small whole graphs around one or two resizes. The same seed gives the same graphs.

A graph is a list of steps, which `spellings` writes for ONNX and for PyTorch. As it grows, it keeps
a bound on how far two right implementations may be apart.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

# Multiples of an eighth, so that every framework floors a length alike.
SCALES = (0.375, 0.5, 0.75, 1.25, 1.5, 2.0, 2.0, 3.0, 4.0)
OPSETS = (7, 8, 9, 10, 11, 12, 13, 14, 16, 18, 19, 21)
LONGEST = 40000
"""A row of this length has several tiles in any kernel."""
RANGES = {"uint8": (0, 255), "int8": (-128, 127), "int16": (-32768, 32767), "uint16": (0, 65535)}


@dataclass
class Input:
    """An operand that the model takes as one more input."""

    array: np.ndarray
    open_axes: Collection[int] | None = None
    """Those that may be dynamic, if not all may."""
    tamed: np.ndarray | None = None
    """What the framework gets in its place."""


@dataclass
class Graph:
    opset: int | None
    """`None` for `torch.export`."""
    in_shape: tuple
    in_dtype: str
    steps: list = field(default_factory=list)
    error: float = 0
    has_nan: bool = False
    decision: tuple | None = None
    """An argmax or a threshold after the steps."""

    def __post_init__(self):
        self.shape, self.dtype = self.in_shape, self.in_dtype
        self.largest = 255.0 if self.is_float else max(map(abs, RANGES[self.dtype]))

    @property
    def is_float(self):
        return self.dtype == "float32"

    def has(self, opset):
        return self.opset is None or self.opset >= opset

    def add(self, name, *arguments, **changes):
        self.steps.append((name, *arguments))
        vars(self).update(changes)

    @property
    def operands(self):
        return [each for step in self.steps for each in step if isinstance(each, Input)]

    def inputs(self, tamed=False):
        rng = np.random.default_rng(len(self.steps))
        if self.in_dtype == "float32":
            x = rng.uniform(0, 255, self.in_shape).astype(np.float32)
        else:
            x = rng.integers(*RANGES[self.in_dtype], self.in_shape, self.in_dtype, endpoint=True)
        return [x, *(y.tamed if tamed and y.tamed is not None else y.array for y in self.operands)]

    def __str__(self):
        def brief(item):
            if isinstance(item, Input):
                return f"input {brief(item.array)}"
            return f"{item.dtype}{list(item.shape)}" if isinstance(item, np.ndarray) else item

        steps = [tuple(map(brief, step)) for step in self.steps]
        return f"opset {self.opset}, {self.in_dtype}{list(self.in_shape)}, {steps}, {self.decision}"

    def rounded(self, gain=1.0):
        """The bound after an f32 op that multiplies what it gets by at most `gain`."""
        return self.error * gain + 2e-5 * self.largest * max(gain, 1)


def _operand(array, rng):
    return Input(array) if rng.random() < 0.6 else array


def with_length(shape, axis, length):
    return (*shape[:axis], length, *shape[axis + 1 :])


def resize(g, rng):
    if g.dtype not in ("float32", "uint8"):
        to_float(g, rng)
    modes = ["nearest", "linear", "linear"]
    modes += ["cubic"] * (g.has(11) and (g.is_float or g.opset is None))
    mode = rng.choice(modes)
    legal = [s for s in SCALES if s >= 1 or g.has(10)]
    longest = 96 if max(g.shape) <= 96 else LONGEST
    scales = [
        rng.choice([s for s in legal if 2 <= n * s <= (longest if n > 96 else 96)] or [2.0])
        for n in g.shape[2:]
    ]
    shape = (*g.shape[:2], *(math.floor(n * s) for n, s in zip(g.shape[2:], scales, strict=True)))
    gain, error = 1.9 if mode == "cubic" else 1, g.error
    if mode != "nearest":
        drift = 4e-7 * max(g.shape[2:]) * g.largest * (longest > 96)
        error = drift + g.rounded(gain) + (0 if g.is_float else 2 if mode == "cubic" else 1)
    aligned = mode != "nearest" and g.has(11) and rng.random() < 0.3
    largest = g.largest * (gain if g.is_float else 1)
    g.add("resize", mode, scales, aligned, shape=shape, error=error, largest=largest)


def to_float(g, rng):
    if not g.is_float:
        g.add("cast", "float32", dtype="float32")


def to_integer(g, rng):
    dtype = rng.choice(["uint8", "uint8", "int8", "int16"])
    if g.is_float:
        g.add("clip", *map(float, RANGES[dtype]))
        if g.has(11) and rng.random() < 0.5:
            g.add("round")
        error = g.error and math.ceil(g.error)
    elif g.error:
        return
    else:
        error = 0
    g.add("cast", dtype, dtype=dtype, error=error, largest=max(map(abs, RANGES[dtype])))


def arithmetic(g, rng):
    shape = rng.choice([(), (1, g.shape[1], 1, 1), (g.shape[3],)])
    numbers = np.random.default_rng(rng.getrandbits(32))
    if g.is_float:
        name = rng.choice(["add", "sub", "mul", "div"])
        other = numbers.uniform(0.5, 2, shape) * (40 if name in ("add", "sub") else 1)
        gain = 1 if name in ("add", "sub") else 2
        g.add(name, np.asarray(other, "f4"), error=g.rounded(gain), largest=2 * g.largest + 80)
    elif not g.error and g.has(14) and g.dtype != "uint16":
        # These wrap, so a difference of one level before them would not stay small.
        other = numbers.integers(1, RANGES[g.dtype][1], shape, g.dtype)
        g.add(rng.choice(["add", "sub", "mul", "max", "min"]), np.asarray(other))


def activation(g, rng):
    if g.is_float:
        g.add("relu")
    elif g.has(12) and g.dtype == "uint8":
        g.add("clip", rng.randint(0, 140), rng.randint(141, 255))


def transpose(g, rng):
    order = rng.choice([(0, 1, 3, 2), (0, 3, 1, 2), (0, 2, 3, 1), (1, 0, 2, 3)])
    g.add("transpose", order, shape=tuple(g.shape[axis] for axis in order))


def crop(g, rng):
    axis = rng.randint(1, len(g.shape) - 1)
    start = rng.randint(0, g.shape[axis] // 2)
    stop = rng.randint(start + 1, g.shape[axis])
    g.add("slice", axis, start, stop, shape=with_length(g.shape, axis, stop - start))


def pad(g, rng):
    if g.is_float or (g.has(11) and g.dtype == "uint8"):
        axis, before, after = rng.randint(2, 3), rng.randint(0, 3), rng.randint(0, 3)
        shape = with_length(g.shape, axis, g.shape[axis] + before + after)
        g.add(
            "pad",
            axis,
            before,
            after,
            rng.choice([0, 114, 200]),
            shape=shape,
            largest=max(g.largest, 200),
        )


def concat(g, rng):
    axis = rng.randint(1, len(g.shape) - 1)
    other = np.full(with_length(g.shape, axis, rng.randint(1, 3)), rng.randint(0, 127), g.dtype)
    shape = with_length(g.shape, axis, g.shape[axis] + other.shape[axis])
    g.add("concat", axis, _operand(other, rng), rng.random() < 0.5, shape=shape)


def requantise(g, rng):
    if not (g.is_float and g.has(10)):
        return
    dtype = rng.choice(["uint8", "int8"])
    shape = (g.shape[1],) if g.has(13) and g.shape[1] > 1 and rng.random() < 0.3 else ()
    numbers = np.random.default_rng(rng.getrandbits(32))
    scale = np.asarray(numbers.uniform(0.8, 1.6, shape), "f4")
    zero = np.asarray(RANGES[dtype][0] + numbers.integers(0, 160, shape), dtype)
    g.add("requantise", scale, zero, error=g.rounded() + 1.6, largest=410.0)


NEIGHBOURS = [to_float, to_integer, arithmetic, arithmetic, activation]
NEIGHBOURS += [transpose, crop, pad, concat, requantise]


def function(g, rng):
    """Each changes by at most 1.2 times what its argument does."""
    names = [
        "sigmoid",
        "tanh",
        "abs",
        "neg",
        "leaky_relu",
        "elu",
        "softplus",
        "hardsigmoid",
        "swish",
    ]
    if g.is_float:
        # Most of them bend near 0.
        g.add("mul", np.array(8 / g.largest, "f4"), error=g.rounded() * 8 / g.largest, largest=8.0)
        g.add("sub", np.array(2, "f4"), largest=10.0)
        g.add(rng.choice(names), error=g.rounded(1.2))


def other_tensor(g, rng):
    if g.is_float:
        shape = [length if rng.random() < 0.7 else 1 for length in g.shape][rng.randint(0, 2) :]
        other = np.random.default_rng(rng.getrandbits(32)).uniform(0, g.largest, shape).astype("f4")
        g.add(
            rng.choice(["add", "sub", "max"][: 2 + g.has(8)]),
            _operand(other, rng),
            error=g.rounded(),
            largest=2 * g.largest,
        )


def second_resize(g, rng):
    if g.is_float and not (g.shape[2] % 2 or g.shape[3] % 2):
        shape = (*g.shape[:2], g.shape[2] // 2, g.shape[3] // 2)
        other = np.random.default_rng(0).uniform(0, g.largest, shape).astype("f4")
        mode = rng.choice(["nearest", "linear"])
        g.add("add_resized", _operand(other, rng), mode, error=g.rounded(2), largest=2 * g.largest)


def spoilt(g, rng):
    """NaN arrives last, since the frameworks spread it through a filter's zero weights."""
    if g.is_float:
        other = np.where(np.random.default_rng(0).random(g.shape) < 0.1, np.nan, 0).astype("f4")
        g.add("add", _operand(other, rng), has_nan=True)
        if g.opset is None:
            rng.choice([activation, function, greatest, other_tensor, pad])(g, rng)


def second_user(g, rng):
    if g.is_float:
        g.add("add_mean", error=g.rounded(2), largest=2 * g.largest)


def used_twice(g, rng):
    """The square of a value, or the difference of two crops of it."""
    axis = rng.randint(1, len(g.shape) - 1)
    if g.is_float and g.shape[axis] > 1 and rng.random() < 0.6:
        shape = with_length(g.shape, axis, g.shape[axis] - 1)
        g.add("differences", axis, shape=shape, error=g.rounded(2), largest=2 * g.largest)
    elif g.is_float:
        g.add("square", np.array(1 / g.largest, "f4"), error=g.rounded(2))


def overwritten(g, rng):
    """A write into a clone, which must not reach the tensor that was cloned."""
    if g.is_float and g.has(11):
        g.add("overwrite", rng.randrange(g.shape[1]), len(g.shape))


def greatest(g, rng):
    if g.is_float:
        axis = rng.choice([1, 1, 3])
        g.add("amax", axis, shape=with_length(g.shape, axis, 1))


FUSIBLE = [*NEIGHBOURS, function, function, other_tensor, second_resize, second_resize]
FUSIBLE += [used_twice, overwritten, second_user, greatest, transpose, crop, pad]
ENDINGS = ["labels", "labels", "mask", "tokens", *[None] * 5]


def end(g, rng):
    """Labels and masks are checked against the scores, which `spellings` gives as well."""
    ending, is_clean = rng.choice(ENDINGS), not g.has_nan
    if ending == "tokens":
        n, c, h, w = g.shape
        g.add("tokens", (n, c, h * w), shape=(n, h * w, c))
    elif ending == "labels" and g.is_float:
        g.decision = (
            "labels",
            rng.choice([1, 1, 3]),
            g.has(13) and is_clean and rng.random() < 0.5,
        )
    elif ending == "mask" and g.is_float and g.has(9):
        g.decision = ("mask", np.float32(g.largest / 4))


def convolution(g, rng):
    channels, numbers = g.shape[1], np.random.default_rng(rng.getrandbits(32))
    groups = rng.choice([n for n in (1, 1, 1, 1, 1, 1, 2, channels) if channels % n == 0])
    size = rng.choice([(1, 1), (1, 1), (3, 3), (3, 3), (rng.randint(1, 5), rng.randint(1, 4))])
    stride, dilation = rng.choice([1] * 7 + [2]), [rng.choice([1, 1, 1, 2, 3]) for _ in size]
    pads = [rng.choice([k // 2, k // 2, rng.randint(0, 3)]) for k in size * 2]
    pads = pads if g.opset else pads[:2] * 2
    spans = [
        n + a + b - d * (k - 1)
        for n, a, b, d, k in zip(g.shape[2:], pads, pads[2:], dilation, size, strict=False)
    ]
    if min(spans) < 1:
        return
    weights = numbers.standard_normal((groups * rng.randint(1, 8), channels // groups, *size), "f4")
    weights /= np.abs(weights).sum(axis=(1, 2, 3), keepdims=True)
    bias = numbers.standard_normal(len(weights), "f4") * 20
    shape = (g.shape[0], len(weights), *(-(-span // stride) for span in spans))
    g.add(
        "conv",
        weights,
        bias,
        stride,
        pads,
        dilation,
        groups,
        shape=shape,
        error=g.rounded(),
        largest=g.largest + 80,
    )


def block(rng, opset):
    """A resize with a convolution on one side, and at times something in between."""
    shape = (rng.randint(1, 2), rng.choice([4, 24, 32, 48]), rng.randint(2, 9), rng.randint(2, 14))
    g = Graph(opset, shape, "float32")

    def joined(g, rng):
        other = np.random.default_rng(0).uniform(0, 255, with_length(g.shape, 1, 4)).astype("f4")
        g.add(
            "concat",
            1,
            _operand(other, rng),
            rng.random() < 0.5,
            shape=with_length(g.shape, 1, g.shape[1] + 4),
        )

    def normalised(g, rng):
        numbers = np.random.default_rng(1).uniform(0.7, 1.4, (4, g.shape[1])).astype("f4")
        g.add("batch_norm", *numbers, error=g.rounded(2), largest=2 * g.largest + 5)

    between = rng.sample(
        [joined, joined, normalised, normalised, arithmetic, activation, pad],
        rng.choice([0, 0, 1, 1, 2]),
    )
    steps = [convolution, resize] if rng.random() < 0.2 else [resize, *between, convolution]
    for step in [*steps, *rng.sample([activation, convolution, arithmetic], rng.randint(0, 1))]:
        step(g, rng)
    return g


def chain(rng, opset):
    g = graph(rng, opset, FUSIBLE)
    if rng.random() < 0.15:
        spoilt(g, rng)
    end(g, rng)
    return g


def graph(rng, opset, neighbours=NEIGHBOURS):
    shape = (rng.randint(1, 2), rng.choice([1, 3, 4]), rng.randint(2, 20), rng.randint(2, 40))
    if rng.random() < 0.15:
        shape = (*shape[:2], rng.randint(2, 5), round(2 ** rng.uniform(7, 14)))
    dtypes = ["float32"] * 3 + ["uint8"] * 3 + ["int8", "int16"] + ["uint16"] * bool(opset)
    g = Graph(opset, shape, rng.choice(dtypes))

    def some_neighbours():
        for _ in range(rng.randint(0, 3)):
            (to_float if g.dtype == "uint16" else rng.choice(neighbours))(g, rng)

    if rng.random() < 0.1:
        overwritten(g, rng)
    some_neighbours()
    for _ in range(rng.choice([1, 1, 2])):
        between_quantisers = rng.random() < 0.15
        for step in [to_float, requantise, resize, requantise] if between_quantisers else [resize]:
            step(g, rng)
        some_neighbours()
    return g
