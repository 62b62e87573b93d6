"""Random TopK, NonZero, Compress and NonMaxSuppression, with ties, NaN and empty results."""

import numpy as np
from onnx import helper, numpy_helper

import mlir_resize
from resize_tools.tolerance import mismatch
from support import batch
from support.onnx_node import run_onnxruntime, tensor_info


class Selection:
    """One node. Each of its small operands is a constant or an input."""

    def __init__(self, rng, name):
        self.rng, self.numbers = rng, np.random.default_rng(rng.getrandbits(32))
        self.name, self.inputs, self.constants, self.for_the_oracle = name, {}, {}, {}
        rng.choice([self.top, self.top, self.nonzero, self.compress, *[self.suppress] * 3])()

    def add(self, op, tensors, limits=(), results=("int64",), ranks=None, **attributes):
        names = [f"{self.name}_{n}" for n in range(len(tensors) + len(limits))]
        self.inputs |= dict(zip(names, tensors, strict=False))
        for name, each in zip(names[len(tensors) :], limits, strict=True):
            self.rng.choice([self.inputs, self.constants])[name] = each
        self.tensors = names[: len(tensors)]
        self.outputs = [
            tensor_info(f"{self.name}_y{n}", np.dtype(each), [None] * ranks)
            for n, each in enumerate(results)
        ]
        self.node = helper.make_node(
            op, names, [x.name for x in self.outputs], self.name, **attributes
        )

    def values(self, shape, dtype="float32"):
        """Few levels give ties, and an ordered row is the worst for a heap."""
        x = self.numbers.standard_normal(shape) * 40
        x = (x / self.rng.choice([30, 5])).round() if self.rng.random() < 0.6 else x
        x = np.sort(x) if self.rng.random() < 0.15 else x
        return (abs(x) if dtype[0] in "ub" else x).astype(dtype)

    def spoilt(self, x, *odd):
        if x.dtype.kind == "f" and self.rng.random() < 0.4:
            for each in odd:
                x[self.numbers.random(x.shape) < 0.05] = each
        return x

    def shape(self):
        shape = [self.rng.choice([1, 2, 3, 5]) for _ in range(self.rng.randint(1, 3))]
        shape[self.rng.randrange(len(shape))] = self.rng.choice([1, 7, 31, 32, 33, 100, 700])
        return shape

    def top(self):
        rng, dtype = self.rng, self.rng.choice(["float32"] * 4 + ["float64", "int32", "int64"])
        x = self.spoilt(self.values(self.shape(), dtype), np.nan, -np.inf, -0.0)
        axis = rng.randrange(-x.ndim, x.ndim)
        count = np.int64([rng.choice([0, 1, x.shape[axis], *[rng.randint(1, x.shape[axis])] * 4])])
        options = {"axis": axis, "largest": rng.randint(0, 1)}
        self.add("TopK", [x], [count], (dtype, "int64"), x.ndim, **options)
        # What onnxruntime makes of a NaN depends on its place. For us it is the largest number.
        self.for_the_oracle = {self.tensors[0]: np.where(x != x, np.inf, x).astype(dtype)}

    def nonzero(self):
        x = self.values(self.shape(), self.rng.choice(["float32", "bool", "uint8", "int64"]))
        x[self.numbers.random(x.shape) < self.rng.choice([0, 0.5, 0.98, 1])] = 0
        self.add("NonZero", [self.spoilt(x, np.nan, -0.0, 1e-42)], ranks=2)

    def compress(self):
        x = self.spoilt(self.values(self.shape(), self.rng.choice(["float32", "uint8"])), np.nan)
        axis = self.rng.choice([None, *range(-x.ndim, x.ndim)])
        length = (x.size if axis is None else x.shape[axis]) - self.rng.choice([0, 0, 1])
        mask = self.numbers.random(max(length, 1)) < self.rng.choice([0, 0.1, 0.5, 1])
        rank = 1 if axis is None else x.ndim
        self.add("Compress", [x, mask], (), [x.dtype.name], rank, axis=axis)

    def suppress(self):
        rng = self.rng
        images, classes, count = (rng.choice(x) for x in ([1, 1, 2], [1, 3, 9], [0, 1, 9, 40, 300]))
        corners = self.numbers.uniform(0, rng.choice([4, 30]), (images, count, 4)).astype("f4")
        boxes = self.spoilt(corners.round() if rng.random() < 0.5 else corners, np.nan, np.inf)
        limits = [np.int64([rng.choice([0, -1, 1, 5, 50, 50, 2**63 - 1])])]
        limits += [
            np.float32([rng.choice([0, 0.25, 0.5, 0.5, 1])]),
            np.float32([rng.choice([0, 1, 1e9])]),
        ]
        limits, scores = (
            limits[: rng.choice([0, 1, 2, 2, 3, 3, 3, 3])],
            self.values((images, classes, count)),
        )
        # Without a threshold to drop it, a NaN has no place in onnxruntime's order.
        scores = self.spoilt(scores, np.inf, *[np.nan] * (len(limits) == 3))
        self.add(
            "NonMaxSuppression",
            [boxes, scores],
            limits,
            ranks=2,
            center_point_box=rng.randint(0, 1),
        )

    def __str__(self):
        operands = (x if x.size == 1 else x.shape for x in (self.inputs | self.constants).values())
        return f"{helper.printable_node(self.node)} of {', '.join(map(str, operands))}"


def problems(cases, dynamic, target="iree-cpu", **options):
    """For each case, what is wrong with its results."""
    arrays = {name: x for case in cases for name, x in case.inputs.items()}
    tensors = {name for case in cases for name in case.tensors if dynamic}
    inputs = [
        tensor_info(n, x.dtype, [None] * x.ndim if n in tensors else x.shape)
        for n, x in arrays.items()
    ]
    constants = [numpy_helper.from_array(x, n) for case in cases for n, x in case.constants.items()]
    outputs = [each for case in cases for each in case.outputs]
    graph = helper.make_graph([each.node for each in cases], "main", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    if any(each.dtype == np.float64 for each in arrays.values()):
        # A plain `iree-compile` takes no f64.
        options.pop("plain", None)
    got = batch.compile_guarded(mlir_resize.import_onnx(model), target, **options)(*arrays.values())
    told = {name: x for case in cases for name, x in case.for_the_oracle.items()}
    expected = run_onnxruntime(model, list((arrays | told).values()))
    pairs = iter(zip(got if outputs[1:] else [got], expected, strict=True))

    def problem(case, ours, theirs):
        is_ordered = case.for_the_oracle and ours.dtype.kind == "f"
        return mismatch(np.where(ours != ours, np.inf, ours) if is_ordered else ours, theirs, 0)

    return [list(filter(None, [problem(x, *next(pairs)) for _ in x.outputs])) for x in cases]
