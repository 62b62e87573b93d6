"""Random networks of convolutions, as real backbones have them, against onnxruntime."""

import numpy as np
from onnx import helper

import mlir_resize
from resize_tools.tolerance import mismatch
from support import batch
from support.onnx_node import make_model, run_onnxruntime, tensor_info

CHANNELS = (3, 8, 12, 16, 16, 24, 32, 32, 48, 64, 80)
# Of the largest magnitude of an output, as for any whole model.
TOLERANCE = 1e-4


class Network:
    """A value is a name with its shape."""

    TOLERANCE = TOLERANCE

    def __init__(self, rng, name="n", steps=None):
        self.rng, self.numbers = rng, np.random.default_rng(rng.getrandbits(32))
        self.name, self.nodes, self.constants, self.values = name, [], {}, []
        channels = rng.choice([1, 3, 3, *CHANNELS, 272])
        sides = [rng.choice([1, 2, 3, 5, 7, 10, 13, 20, 33, 70]) for _ in range(2)]
        sides = [min(n, 7) for n in sides] if channels > 100 else sides
        self.shape = rng.choice([1, 1, 2, 3]), channels, *sides
        x = self.convolved(self.value(f"{name}_x", self.shape))
        for step in steps or rng.choices(STEPS, k=rng.randint(2, 5)):
            x = step(self, x)
        x = self.convolved(x) if rng.random() < 0.5 else x
        self.outputs = list(dict.fromkeys([x, *rng.sample(self.values[1:], rng.randint(0, 1))]))

    def value(self, name, shape):
        self.values.append((name, tuple(shape)))
        return self.values[-1]

    def node(self, op, *inputs, shape=None, **attributes):
        names = []
        for each in inputs:
            if isinstance(each, np.ndarray | np.generic):
                self.constants[name := f"{self.name}_c{len(self.constants)}"] = np.asarray(each)
            names.append(each[0] if isinstance(each, tuple) else each if each is None else name)
        name = f"{self.name}_{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(op, [n or "" for n in names], [name], name, **attributes)
        )
        return self.value(name, shape or inputs[0][1])

    def floats(self, *shape, low=-1):
        return self.numbers.uniform(low, 1, shape).astype(np.float32)

    def window(self, x, keeps_size):
        """The attributes of a window, and the sides that it leaves."""
        rng, axes = self.rng, []
        is_square = rng.random() < 0.7
        for length in x[1][2:]:
            size, dilation = rng.choice([1, 2, 3, 3, 3, 3, 5, 7]), rng.choice([1] * 6 + [2, 3])
            stride = 1 if keeps_size else rng.choice([1, 1, 2, 2, 3])
            size, dilation, stride = axes[0][:3] if axes and is_square else (size, dilation, stride)
            reach = (size - 1) * dilation + 1
            before, after = (reach - 1) // 2, reach // 2
            if not keeps_size and rng.random() < 0.3:
                before = rng.randrange(reach)
                after = max(rng.randrange(reach), reach - length - before)
            axes.append((size, dilation, stride, before, after))
        sizes, dilations, strides, before, after = zip(*axes, strict=True)
        pairs = zip(x[1][2:], axes, strict=True)
        sides = [(n + b + a - (k - 1) * d - 1) // s + 1 for n, (k, d, s, b, a) in pairs]
        options = {"kernel_shape": sizes, "dilations": dilations, "strides": strides}
        return options | {"pads": before + after}, sides

    def convolved(self, x, outputs=None, kind=None, keeps_size=False, groups=1):
        kind, channels = kind or self.rng.choice(["pointwise", "dense"]), x[1][1]
        outputs = outputs or self.rng.choice([*CHANNELS, channels if channels > 256 else 40])
        # A wide convolution with so few outputs gets a kernel of its own, which is slow to compile.
        kind = "pointwise" if kind == "dense" and outputs < 8 and self.rng.random() < 0.9 else kind
        options, sides = ({}, x[1][2:]) if kind == "pointwise" else self.window(x, keeps_size)
        outputs, group = (channels, channels) if kind == "depthwise" else (outputs, groups)
        weights = self.floats(outputs, channels // group, *options.get("kernel_shape", (1, 1)))
        operands = (
            weights * (3 / weights[0].size) ** 0.5,
            *[self.floats(outputs)] * self.rng.randint(0, 1),
        )
        y = self.node(
            "Conv", x, *operands, shape=(x[1][0], outputs, *sides), group=group, **options
        )
        return self.activated(y)

    def activated(self, x):
        rng, channels = self.rng, x[1][1]
        if rng.random() < 0.3:
            x = self.node(
                "BatchNormalization", x, *self.floats(3, channels), self.floats(channels, low=0.5)
            )
        match rng.choice(
            ["", "Relu", "Relu", "HardSwish", "Tanh", "silu", "clip", "affine", "prelu"]
        ):
            case "":
                return x
            case "silu":
                return self.node("Mul", x, self.node("Sigmoid", x))
            case "clip":
                return self.node("Clip", x, np.float32(-0.5), np.float32(1.5))
            case "affine":
                scaled = self.node("Mul", self.node("Relu", x), self.floats(channels, 1, 1))
                return self.node("Sub", scaled, np.float32(0.25))
            case "prelu":
                return self.node("PRelu", x, self.floats(channels, 1, 1))
            case name:
                return self.node(name, x)

    def __str__(self):
        ops = (f"{n.op_type}{[v[1] for v in self.values if v[0] in n.output]}" for n in self.nodes)
        return f"{self.shape}: {' '.join(ops)}"


def plain(g, x):
    return g.convolved(x, kind=g.rng.choice(["pointwise", "dense", "depthwise"]))


def grouped(g, x):
    groups = g.rng.choice([2, 3, 4])
    inputs, outputs = (groups * g.rng.choice([4, 16, 16, 32]) for _ in range(2))
    return g.convolved(g.convolved(x, inputs), outputs, groups=groups)


def inverted(g, x):
    adds = g.rng.random() < 0.5
    y = g.convolved(g.convolved(x, kind="pointwise"), kind="depthwise", keeps_size=adds)
    y = g.convolved(y, x[1][1] if adds else None, "pointwise")
    return g.node("Add", x, y) if adds else y


def deep(g, x):
    """Threads share out such a block by its channels."""
    if max(x[1][2:]) > 13:
        return plain(g, x)
    y = g.convolved(g.convolved(x, 104, "pointwise"), kind="depthwise")
    return g.convolved(g.convolved(y, 272, "pointwise"), kind="pointwise")


def residual(g, x):
    y = g.convolved(g.convolved(x, keeps_size=True), x[1][1], "dense", keeps_size=True)
    return g.activated(g.node("Add", y, x))


def gated(g, x):
    mean = g.node("GlobalAveragePool", x, shape=(*x[1][:2], 1, 1))
    gate = g.convolved(g.convolved(mean, kind="pointwise"), x[1][1], "pointwise")
    y = g.node("Mul", x, g.node("Sigmoid", gate))
    return g.node("Add", x, y) if g.rng.random() < 0.3 else y


def joined(g, *parts):
    count, _, *sides = parts[0][1]
    return g.node("Concat", *parts, axis=1, shape=(count, sum(x[1][1] for x in parts), *sides))


def split(g, x):
    count, channels, *sides = x[1]
    first = g.rng.choice([0, channels // 2, min(16, channels - 1)])
    bounds = (np.int64([each]) for each in (first, channels, 1))
    part = g.node("Slice", x, *bounds, shape=(count, channels - first, *sides))
    return plain(g, joined(g, x, g.convolved(part, keeps_size=True), part))


def pooled(g, x):
    options, sides = g.window(x, keeps_size=g.rng.random() < 0.5)
    # onnxruntime takes no pad as long as the window.
    if max(options["dilations"]) > 1:
        return x
    return g.node("MaxPool", x, shape=(*x[1][:2], *sides), **options)


def enlarged(g, x):
    (count, channels, height, width), factors = (
        x[1],
        g.rng.choice([*[(2, 2), (2, 2), (1, 4)] * 3, (3, 2)]),
    )
    if height * width > 400:
        return x

    def larger(y):
        shape = count, y[1][1], height * factors[0], width * factors[1]
        return g.node("Resize", y, None, np.float32([1, 1, *factors]), shape=shape)

    y, other = (
        larger(x),
        g.convolved(larger(g.convolved(x, keeps_size=True)), channels, keeps_size=True),
    )
    return plain(g, g.node("Add", y, other) if g.rng.random() < 0.5 else joined(g, y, other))


def transposed(g, x):
    """Most have as many taps in each phase, as a network needs. The pads may cut anything off."""
    (count, channels, *sides), rng, axes = x[1], g.rng, []
    if sides[0] * sides[1] > 400:
        return x
    for length in sides:
        stride = rng.choice([1, 2, 2, 2, 3, 4])
        size = stride * rng.choice([1, 1, 2, 2, 3][: 5 if stride < 4 else 4]) + (
            rng.random() < 0.05
        )
        whole, extra = (length - 1) * stride + size, rng.choice([0, 0, stride - 1])
        before = min(rng.randrange(size), whole - 1)
        after = min(rng.choice([before, 0]), whole - before - 1)
        axes.append((size, stride, before, after, extra, whole - before - after + extra))
    sizes, strides, before, after, extras, sides = zip(*axes, strict=True)
    outputs = rng.choice(CHANNELS[1:])
    weights = g.floats(channels, outputs, *sizes) * (3 / channels) ** 0.5 / 2
    options = {"strides": strides, "pads": before + after, "output_padding": extras}
    shape = count, outputs, *sides
    y = g.activated(g.node("ConvTranspose", x, weights, g.floats(outputs), shape=shape, **options))
    return g.node("Add", g.convolved(y, outputs, "pointwise"), y) if rng.random() < 0.3 else y


STEPS = (grouped, plain, plain, inverted, inverted, residual, gated, split, pooled, enlarged, deep)
STEPS += (transposed,)


def model_of(networks, dynamic_axes=()):
    def declared(name, shape, axes):
        return tensor_info(
            name, np.dtype("f4"), [f"{name}{n}" if n in axes else m for n, m in enumerate(shape)]
        )

    return make_model(
        [node for each in networks for node in each.nodes],
        [declared(f"{each.name}_x", each.shape, dynamic_axes) for each in networks],
        [declared(*y, dynamic_axes) for each in networks for y in each.outputs],
        {name: array for each in networks for name, array in each.constants.items()},
    )


def problems(networks, dynamic_axes=(), **options):
    """Gives what is wrong with each network, and the outcomes."""
    model = model_of(networks, dynamic_axes)
    inputs = [np.random.default_rng(0).standard_normal(each.shape, "f4") for each in networks]
    compiled = batch.compile_guarded(mlir_resize.import_onnx(model), "iree-cpu", **options)
    got = compiled(*inputs)
    pairs = zip(
        got if isinstance(got, tuple) else [got], run_onnxruntime(model, inputs), strict=True
    )
    found = iter(
        [mismatch(a, b, networks[0].TOLERANCE * max(np.abs(b).max(), 0.1)) for a, b in pairs]
    )
    return [
        [*filter(None, [next(found) for _ in each.outputs])] for each in networks
    ], compiled.outcomes
