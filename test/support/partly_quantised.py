"""Random float graphs of which onnxruntime's quantiser takes only some ops, as it does by default.

onnxruntime computes each quantiser's result from our own results of the quantisers before it.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnxruntime import quantization

import mlir_resize
from mlir_resize.compiler.interface import public_functions
from resize_tools.run.edges import Edges
from support import int8_graphs
from support.onnx_node import run_onnxruntime

MEAN_STEPS, MOST_STEPS = 1, 6
"""The error of a quantiser's result: on average, and in any one element."""
_IN_FLOATS = ("have the quantiser", "give the input one quantiser", "the model is not quantised")
_WEIGHTED = ("Conv", "ConvTranspose", "MatMul", "Gemm")


class Graph(int8_graphs.Graph):
    KIND = "partly in floats"

    def __init__(self, rng):
        # Labels would hide the errors, and a last layer gives the ops before it a quantiser.
        makers = [make for name, make in int8_graphs.MAKERS.items() if name != "labels"]
        layer = [int8_graphs.MAKERS["convolution"]]
        first = layer * (rng.random() < 0.8)
        super().__init__(rng, [*first, *rng.choices(makers, k=rng.randint(1, 4)), *layer])
        nodes = [node for step in self.steps for node in step.nodes]
        inputs, last = {self.input.name: self.input.stored}, self.steps[-1].result
        self.model = self._quantised(self._model(nodes, inputs, {last.name: last.stored}))

    def edge(self, real):
        return int8_graphs.Edge(self.name(), real.astype("f4"), 1, 0)

    def real(self, x):
        self.steps[-1].sources += [x] * all(x is not each for each in self.steps[-1].sources)
        return x.name

    def weights(self, shape, axis):
        return self.floats(*shape) / np.float32(np.sqrt(np.prod(shape) / shape[axis]))

    def requantised(self, y, *_):
        return y

    def add(self, make, x):
        self.steps.append(step := int8_graphs.Step())
        y = make(self, x)
        feeds = {each.name: each.stored for each in step.sources}
        (real,) = run_onnxruntime(self._model(step.nodes, feeds, {y: None}), list(feeds.values()))
        step.result = int8_graphs.Edge(y, real, 1, 0)
        return step.result

    def _quantised(self, model):
        feeds = iter([{self.input.name: self.input.stored}])

        class Examples(quantization.CalibrationDataReader):
            def get_next(self):
                return next(feeds, None)

        others = sorted({node.op_type for node in model.graph.node} - {*_WEIGHTED})
        some = [*_WEIGHTED, *(each for each in others if self.rng.random() < 0.3)]
        signs = quantization.QuantType.QInt8, quantization.QuantType.QUInt8
        # The quantiser fails on the scales of a transposed convolution with groups.
        is_transposed = any(node.op_type == "ConvTranspose" for node in model.graph.node)
        with tempfile.TemporaryDirectory() as folder:
            quantization.quantize_static(
                model,
                path := Path(folder, "int8.onnx"),
                Examples(),
                op_types_to_quantize=None if self.rng.random() < 0.25 else some,
                per_channel=self.rng.random() < 0.5 and not is_transposed,
                activation_type=signs[self.dtype is np.uint8],
            )
            return onnx.load(path)

    def _quantisers(self):
        return [node for node in self.model.graph.node if node.op_type == "QuantizeLinear"]

    def _with_edges(self, nodes, inputs, outputs):
        self.constants = self.model.graph.initializer
        return self._model(nodes, inputs, dict.fromkeys(outputs))

    def lowered(self, chip, shows_steps=True):
        shown = [node.output[0] for node in self._quantisers() if shows_steps]
        outputs = [*shown, self.model.graph.output[0].name]
        model = self._with_edges(
            self.model.graph.node, {self.input.name: self.input.stored}, outputs
        )
        return mlir_resize.import_onnx(model), {"npu": chip, "channels_last": self.channels_last}

    def may_be_refused(self, chip, reason):
        return super().may_be_refused(chip, reason) or any(each in reason for each in _IN_FLOATS)

    def problem(self, chip):
        module, options = self.lowered(chip)
        (original,) = public_functions(module).values()
        compiled, x = mlir_resize.compile_module(module, **options), self.input.stored
        got = compiled(*(edges := Edges(original, module)).encoded([x]))
        names = [each.name for each in original.outputs]
        ours = dict(
            zip(names, edges.decoded(got if isinstance(got, tuple) else [got]), strict=True)
        )
        for name, edge in zip(names, edges.outputs, strict=True):
            known = {self.input.name: x} | {key: y for key, y in ours.items() if key in names[:-1]}
            known.pop(name, None)
            nodes = _leading_to(name, self.model.graph.node, known)
            feeds = {key: y for key, y in known.items() if any(key in n.input for n in nodes)}
            (expected,) = run_onnxruntime(self._with_edges(nodes, feeds, [name]), [*feeds.values()])
            steps = np.abs(ours[name] - expected.astype(float)) / edge.encoding.scale
            if not (steps.mean() <= MEAN_STEPS and steps.max() <= MOST_STEPS):
                return f"{name} is off by {steps.max():g} steps, and by {steps.mean():g} on average"
        return None

    def __str__(self):
        nodes = (node for node in self.model.graph.node if node.op_type != "DequantizeLinear")
        return f"{list(self.input.shape)}: {'; '.join(map(helper.printable_node, nodes))}"


def _leading_to(name, nodes, known):
    needed, found = {name}, []
    for node in reversed(nodes):
        if needed & set(node.output):
            needed |= set(node.input) - known.keys()
            found.append(node)
    return found[::-1]
