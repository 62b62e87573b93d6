"""Random graphs around a convolution of any kind. They are graphs as in `graphs`."""

import math

import numpy as np

from support import graphs
from support.graphs import Graph, Input

LONGEST = {1: 3000, 2: 70, 3: 12}
OF_ANY_RANK = [
    graphs.activation,
    graphs.function,
    graphs.other_tensor,
    graphs.crop,
    graphs.used_twice,
]


def neighbours(g, rng, most):
    choices = [*OF_ANY_RANK, graphs.concat]
    choices += [graphs.arithmetic, graphs.transpose, graphs.pad] * (len(g.shape) == 4)
    for step in rng.choices(choices, k=rng.randint(0, most)):
        step(g, rng)


def _axis(rng, length, transposed, is_even):
    """Taps, stride, dilation, the two pads, the output's padding, and the output's length."""
    while True:
        taps, dilation = rng.choice([1, 2, 3, 3, 3, 4, 5, 7]), rng.choice([1, 1, 1, 1, 2, 3])
        stride = rng.choice([1, 2, 2, 3, 4, 8] if transposed else [1, 1, 1, 1, 2, 3])
        before, after = (rng.choice([taps // 2, rng.randint(0, taps)]) for _ in range(2))
        after, extra = before if is_even else after, rng.randrange(stride) * transposed
        span = dilation * (taps - 1) + 1
        if transposed:
            out = (length - 1) * stride + span - before - after + extra
        else:
            out = (length + before + after - span) // stride + 1
        if 0 < out <= max(4 * length, 24):
            return taps, stride, dilation, before, after, extra, out


def layer(g, rng, is_grouped):
    (batch, channels, *lengths), transposed = g.shape, rng.random() < 0.5
    numbers = np.random.default_rng(rng.getrandbits(32))
    block = rng.choice([1] * 5 + [2, 3]) if len(lengths) == 2 and not transposed else 1
    groups = rng.choice([n for n in (1, 1, 1, 1, 2, 3, channels) if channels % n == 0])
    groups = groups if is_grouped else 1
    outputs = rng.choice([1, 1, 2] if groups == channels > 1 else [1, 2, 3, 5, 8, 13]) * block**2
    if channels > 100 and groups == block == 1:
        outputs = rng.choice([outputs, 96, 200])
    by_axis = [_axis(rng, n, transposed, g.opset is None) for n in lengths]
    if not transposed and rng.random() < 0.3:
        by_axis = [(3, 1, 1, 1, 1, 0, n) for n in lengths]
    taps, strides, dilations, before, after, extra, out = map(list, zip(*by_axis, strict=True))
    sides = (channels, outputs) if transposed else (groups * outputs, channels // groups)
    weights = numbers.uniform(-1, 1, (*sides, *taps)) / (channels // groups * math.prod(taps))
    bias = numbers.uniform(-20, 20, groups * outputs) if rng.random() < 0.7 else None
    operands = [x if x is None else x.astype("f4") for x in (weights, bias)]
    if rng.random() < 0.25:
        operands = [x if x is None else Input(x, open_axes=()) for x in operands]
    options = {"strides": strides, "pads": before + after, "dilations": dilations, "group": groups}
    options |= {"output_padding": extra} if transposed else {}
    shape = (batch, groups * outputs, *out)
    g.add("layer", *operands, options, shape=shape, error=g.rounded(), largest=g.largest + 20)
    if rng.random() < 0.2:
        moments = numbers.uniform(0.7, 1.4, (4, shape[1])).astype("f4")
        g.add("batch_norm", *moments, error=g.rounded(2), largest=2 * g.largest + 5)
    if block > 1:
        mode = rng.choice(["CRD", "DCR"]) if g.opset else "CRD"
        shape = (batch, shape[1] // block**2, *(n * block for n in out))
        g.add("shuffle", block, mode, shape=shape)


def convolved(rng, opset, groups_volumes=True):
    rank = rng.choice([1, 2, 2, 2, 3])
    lengths = [round(2 ** rng.uniform(1, math.log2(LONGEST[rank]))) for _ in range(rank)]
    channels = rng.choice([1, 2, 3, 4, 6, 17, 24, 24, rng.randint(101, 400) if rank < 3 else 5])
    lengths = [min(n, 14) for n in lengths] if channels > 100 else lengths
    g = Graph(opset, (rng.randint(1, 2), channels, *lengths), "float32")
    for step in rng.choices(OF_ANY_RANK[:2], k=rng.randint(0, 1)):
        step(g, rng)
    layer(g, rng, rank < 3 or groups_volumes)
    neighbours(g, rng, 3)
    return g
