"""Random quantised graphs for the NPUs, and their comparison with onnxruntime.

A tie that turns in one layer moves every later one. So onnxruntime computes each step from our own
results of the steps before, and a bound holds for every single element.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from onnx import helper, numpy_helper

import mlir_resize
from mlir_resize.compiler.encodings import edges_of
from resize_tools.tolerance import mismatch
from support.onnx_node import run_onnxruntime


@dataclass
class Edge:
    name: str
    stored: np.ndarray
    scale: float
    zero: int

    @property
    def shape(self):
        return self.stored.shape


@dataclass
class Step:
    sources: list = field(default_factory=list)
    nodes: list = field(default_factory=list)
    result: Edge | None = None
    allowed: float = 1


class Graph:
    KIND = "wholly quantised"

    def __init__(self, rng, makers=None):
        self.rng, self.numbers = rng, np.random.default_rng(rng.getrandbits(32))
        self.dtype, self.channels_last = rng.choice([np.int8, np.uint8]), rng.random() < 0.7
        self.constants, self.steps, self.count = [], [], 0
        channels = rng.choice([1, 3, 4, 8, 12, 16, 24, 36])
        shape = rng.choice([1, 1, 1, 2]), channels, rng.randint(1, 20), rng.randint(1, 20)
        self.input = x = self.edge(self.numbers.normal(rng.random(), 1, shape))
        for make in makers or rng.choices(list(MAKERS.values()), k=rng.randint(1, 4)):
            x = self.add(make, x)
            if x.stored.ndim != 4 or x.stored.dtype == np.int64 or x.stored.size > 40_000:
                break

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), name := self.name()))
        return name

    def node(self, op, *inputs, **attributes):
        named = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.steps[-1].nodes.append(
            helper.make_node(op, named, [y := self.name()], y, **attributes)
        )
        return y

    def edge(self, real):
        low, high, least = min(real.min(), 0), max(real.max(), 1e-2), np.iinfo(self.dtype).min
        scale = np.float32((high - low) / 255)
        zero = round(least - low / scale)
        stored = np.clip(np.rint(real / scale) + zero, least, least + 255).astype(self.dtype)
        return Edge(self.name(), stored, scale, zero)

    def real(self, x):
        self.steps[-1].sources += [x] * all(x is not each for each in self.steps[-1].sources)
        return self.node("DequantizeLinear", x.name, x.scale, self.dtype(x.zero))

    def weights(self, shape, axis):
        """Signed or not, with a scale and a zero point for the tensor or for each channel."""
        dtype = self.rng.choice([np.int8, np.int8, np.uint8])
        count = self.rng.choice([(), (shape[axis],)])
        scale = (self.numbers.uniform(0.5, 2, count) / 100).astype(np.float32)
        zero = self.numbers.integers(100, 156, count) if dtype == np.uint8 else np.zeros(count)
        stored = self.numbers.integers(-128, 128, shape).astype(dtype)
        return self.node("DequantizeLinear", stored, scale, zero.astype(dtype), axis=axis)

    def requantised(self, y, *quantiser):
        return self.node("DequantizeLinear", self.node("QuantizeLinear", y, *quantiser), *quantiser)

    def floats(self, *shape):
        return self.numbers.normal(0, 1, shape).astype(np.float32)

    def add(self, make, x):
        self.steps.append(step := Step())
        y = make(self, x)
        feeds = {each.name: each.stored for each in step.sources}
        (real,) = run_onnxruntime(self._model(step.nodes, feeds, {y: None}), list(feeds.values()))
        if real.dtype == np.int64:
            step.result, step.allowed = Edge(y, real, 1, 0), 0
            return step.result
        step.result = result = self.edge(real)
        self.node("QuantizeLinear", y, result.scale, self.dtype(result.zero))
        step.nodes[-1].output[0] = result.name
        # Rounded weights and passes err in steps of the input, which may be many of the result's.
        step.allowed = 1 + math.floor((step.allowed - 1) * max(x.scale / result.scale, 1))
        return result

    def _model(self, nodes, inputs, outputs):
        def info(name, array):
            if array is None:
                return helper.make_empty_tensor_value_info(name)
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            return helper.make_tensor_value_info(name, element, array.shape)

        used = {name for node in nodes for name in node.input}
        edges = ([info(*each) for each in side.items()] for side in (inputs, outputs))
        graph = helper.make_graph(
            nodes, "main", *edges, [c for c in self.constants if c.name in used]
        )
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 19)])

    def lowered(self, chip, shows_steps=True):
        shown = self.steps if shows_steps else self.steps[-1:]
        model = self._model(
            [node for step in self.steps for node in step.nodes],
            {self.input.name: self.input.stored},
            {step.result.name: step.result.stored for step in shown},
        )
        return mlir_resize.import_onnx(model), {"npu": chip, "channels_last": self.channels_last}

    def may_be_refused(self, chip, reason):
        return f"{chip} takes" in reason

    def problem(self, chip):
        module, options = self.lowered(chip)
        shift = -128 - np.iinfo(self.dtype).min
        x = (self.input.stored.astype(int) + shift).astype(np.int8)
        compiled = mlir_resize.compile_module(module, **options)
        first, *rest = (each.layout for each in edges_of(module.body.operations[0]))
        got = compiled(x.transpose(first.order(4)))
        ours = {self.input.name: self.input.stored}
        results = got if isinstance(got, tuple) else [got]
        for step, y, layout in zip(self.steps, results, rest, strict=True):
            y = y.transpose(np.argsort(layout.order(y.ndim)))
            result, feeds = step.result, {each.name: ours[each.name] for each in step.sources}
            y = (y.astype(int) - shift * (y.dtype == np.int8)).astype(result.stored.dtype)
            model = self._model(step.nodes, feeds, {result.name: None})
            (expected,) = run_onnxruntime(model, list(feeds.values()))
            if problem := mismatch(y, expected, step.allowed):
                return f"{result.name} is {problem}"
            ours[result.name] = y
        return None

    def __str__(self):
        nodes = (n for step in self.steps for n in step.nodes if "uantize" not in n.op_type)
        listed = "; ".join(helper.printable_node(node) for node in nodes)
        return f"{self.dtype.__name__}{list(self.input.shape)}: {listed}"


def _groups(g, channels):
    return g.rng.choice([1, 1, channels, *(n for n in (2, 3, 4) if channels % n == 0)])


def _convolution(g, x):
    rng, groups = g.rng, _groups(g, x.shape[1])
    outputs = groups * rng.choice([1, 1, 2] if groups > 4 else [1, 4, 9, 16, 20])
    sizes, dilations = rng.choices([1, 1, 2, 3, 3, 5], k=2), rng.choices([1, 1, 1, 2, 3], k=2)
    pads = [rng.choice([0, n // 2, n // 2, rng.randint(0, 4)]) for n in sizes * 2]
    for axis in (0, 1):
        reach = (sizes[axis] - 1) * dilations[axis] + 1
        pads[axis + 2] = max(pads[axis + 2], reach - x.shape[2 + axis] - pads[axis])
    weights = g.weights((outputs, x.shape[1] // groups, *sizes), 0)
    strides = rng.choices([1, 1, 1, 2, 2, 3, 4, 5], k=2)
    options = {"strides": strides, "dilations": dilations, "pads": pads, "group": groups}
    y = g.node("Conv", g.real(x), weights, *[g.floats(outputs)] * rng.randint(0, 1), **options)
    return g.node("Relu", y) if rng.random() < 0.3 else y


def _transposed_convolution(g, x):
    rng, groups = g.rng, _groups(g, x.shape[1])
    outputs = rng.choice([1, 2] if groups > 4 else [1, 3, 16])
    sizes, strides = rng.choices([1, 2, 3, 4], k=2), rng.choices([1, 2, 2, 3, 4], k=2)
    return g.node(
        "ConvTranspose",
        g.real(x),
        g.weights((x.shape[1], outputs, *sizes), 1),
        g.floats(outputs * groups),
        strides=strides,
        dilations=rng.choices([1, 1, 2], k=2),
        pads=[rng.randint(0, (n - 1) // 2) for n in sizes * 2],
        output_padding=[rng.randrange(n) for n in strides],
        group=groups,
    )


def _product(g, x):
    outputs = g.rng.choice([1, 5, 16])
    if g.rng.random() < 0.5:
        return g.node("MatMul", g.real(x), g.weights((x.shape[3], outputs), 1))
    weights = g.weights((outputs, math.prod(x.shape[1:])), 0)
    return g.node("Gemm", g.node("Flatten", g.real(x)), weights, g.floats(outputs), transB=1)


def _resize(g, x):
    rng, mode = g.rng, g.rng.choice(["nearest", "nearest", "linear", "linear", "linear", "cubic"])
    factors = rng.choices([0.5, 1, 1.5, 2, 2, 3, 4, 8, rng.uniform(0.3, 3)], k=2)
    factors = factors[:1] * 2 if rng.random() < 0.6 else factors
    # onnxruntime copies an axis that keeps its length, and a length of 1 has no aligned corners.
    sizes = [max(round(n * f), 2) for n, f in zip(x.shape[2:], factors, strict=True)]
    g.steps[-1].allowed = {"nearest": 1, "linear": 2, "cubic": 4}[mode]
    return g.node(
        "Resize",
        g.real(x),
        "",
        "",
        np.int64([*x.shape[:2], *sizes]),
        mode=mode,
        nearest_mode=rng.choice(["floor", "round_prefer_floor", "round_prefer_ceil"]),
        coordinate_transformation_mode=rng.choice(["half_pixel", "asymmetric", "align_corners"]),
    )


def _shuffle(g, x):
    block, y = g.rng.choice([2, 2, 3]), g.real(x)
    if x.shape[1] % block**2:
        y = g.node("Conv", y, g.weights((g.rng.choice([1, 3, 16]) * block**2, x.shape[1], 1, 1), 0))
        # The convolution's own result is no output, so its ties show in the step's.
        y = g.requantised(y, np.float32(x.scale * 4), g.dtype(x.zero))
        g.steps[-1].allowed = 5
    return g.node("DepthToSpace", y, blocksize=block, mode=g.rng.choice(["DCR", "CRD"]))


def _activations(g, x):
    y = first = g.real(x)
    for op in g.rng.choices(
        ["Sigmoid", "Tanh", "HardSwish", "LeakyRelu", "Relu", "Erf", "Abs"], k=2
    ):
        y = g.node(op, y)
    return g.node("Mul", y, first) if g.rng.random() < 0.5 else y


def _by_channel(g, x):
    op, y, channels = (
        g.rng.choice(["PRelu", "Mul", "Add", "BatchNormalization"]),
        g.real(x),
        x.shape[1],
    )
    if op != "BatchNormalization":
        return g.node(op, y, g.floats(channels, 1, 1))
    y = g.node(op, y, *g.floats(3, channels), np.exp(g.floats(channels)))
    return g.node("Relu", y) if g.rng.random() < 0.5 else y


def _other(g, x):
    """Another tensor of the shape of `x`, or of one that broadcasts to it."""
    step = g.steps.pop()
    other = g.add(g.rng.choice([_by_channel, _activations, _mean]), x)
    g.steps.append(step)
    return other


def _arithmetic(g, x):
    operands = [g.real(_other(g, x)), g.real(x)]
    g.rng.shuffle(operands)
    return g.node(g.rng.choice(["Add", "Add", "Sub", "Mul", "Mul", "Max"]), *operands)


def _mean(g, x):
    if g.rng.random() < 0.6:
        return g.node(g.rng.choice(["GlobalAveragePool", "GlobalMaxPool"]), g.real(x))
    return g.node(
        "ReduceMean", g.real(x), np.int64(g.rng.choice([[1], [2], [3], [2, 3], [1, 3], [1, 2, 3]]))
    )


def _pool(g, x):
    rng, op = g.rng, g.rng.choice(["MaxPool", "AveragePool"])
    sizes = [rng.randint(1, min(n, 5)) for n in x.shape[2:]]
    options = {"count_include_pad": rng.randint(0, 1)} if op == "AveragePool" else {}
    options |= {"pads": [rng.randint(0, n // 2) for n in sizes * 2], "ceil_mode": rng.randint(0, 1)}
    strides = [rng.randint(1, n) for n in sizes]
    return g.node(op, g.real(x), kernel_shape=sizes, strides=strides, **options)


def _pad(g, x):
    mode = g.rng.choice(["constant", "constant", "edge", "reflect"])
    pads = [g.rng.randint(0, min(n - 1, 3)) * (g.rng.random() < 0.6) for n in x.shape * 2]
    return g.node("Pad", g.real(x), np.int64(pads), np.float32(g.rng.choice([0, 0.5])), mode=mode)


def _slice(g, x):
    axis, step = g.rng.randrange(1, 4), g.rng.choice([1, 1, 2, 3, -1])
    start = g.rng.randrange(x.shape[axis])
    stop = g.rng.randint(start + 1, x.shape[axis]) if step > 0 else -99
    return g.node("Slice", g.real(x), *(np.int64([n]) for n in (start, stop, axis, step)))


def _concat(g, x):
    other = _other(g, x)
    parts = [g.real(each) for each in (x, other, x) if each.shape == x.shape]
    return g.node("Concat", *parts, axis=g.rng.choice([1, 1, 1, 2, 3]))


def _view(g, x):
    batch, channels, height, width = x.shape
    if g.rng.random() < 0.4:
        return g.node("Transpose", g.real(x), perm=g.rng.choice([(0, 2, 3, 1), (0, 1, 3, 2)]))
    shapes = [(batch, channels, -1), (batch, channels, width, height), (batch, 1, -1, width)]
    return g.node("Reshape", g.real(x), np.int64(g.rng.choice(shapes)))


def _softmax(g, x):
    return g.node("Softmax", g.real(x), axis=g.rng.choice([1, 1, 2, 3]))


def _labels(g, x):
    op = g.rng.choice(["ArgMax", "ArgMax", "ArgMin"])
    return g.node(op, g.real(x), axis=g.rng.choice([1, 1, 3]), keepdims=g.rng.randint(0, 1))


MAKERS = {
    make.__name__.strip("_"): make
    for make in (
        *(_convolution, _transposed_convolution, _product, _resize, _shuffle, _activations),
        *(_by_channel, _arithmetic, _mean, _pool, _pad, _slice, _concat, _view, _labels),
        _softmax,
    )
}
