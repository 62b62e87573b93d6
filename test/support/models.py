"""Small whole models, written in a line or two, and their comparison with the framework."""

import itertools

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper, parser

import mlir_resize
from resize_tools.tolerance import mismatch
from support.onnx_node import run_onnxruntime

TARGETS = ("iree-cpu", "linalg", "tosa")
DYNAMIC_TARGETS = TARGETS[:2]
ANY_SIZE = dict.fromkeys((2, 3), torch.export.Dim.AUTO)


def slow_but_the_default(targets):
    """Parameters of which `./dev test` takes only the default target, and `./dev slow` the rest."""
    return [pytest.param(x, marks=() if x == TARGETS[0] else pytest.mark.slow) for x in targets]


def onnx_text(text, opset=19, domains=(), **constants):
    imports = ", ".join([f'"": {opset}', *(f'"{domain}": 1' for domain in domains)])
    model = parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    return model


class Function(torch.nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, torch.nn.ModuleList(layers)
        self.eval()

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs)


def tensors(arrays):
    return [torch.from_numpy(array.copy()) for array in arrays]


def expected_of(model, inputs):
    if isinstance(model, onnx.ModelProto):
        return run_onnxruntime(model, inputs)
    with torch.no_grad():
        results = model(*tensors(inputs))
    return [each.numpy() for each in (results if isinstance(results, tuple) else [results])]


def imported(model, examples, **options):
    if isinstance(model, onnx.ModelProto):
        return mlir_resize.import_onnx(model, **options)
    return mlir_resize.import_torch(model, *tensors(examples), **options)


def assert_right(compiled, model, inputs, allowed=1e-5):
    got = compiled(*inputs)
    pairs = zip(got if isinstance(got, tuple) else [got], expected_of(model, inputs), strict=True)
    limits = allowed if isinstance(allowed, tuple) else itertools.repeat(allowed)
    problems = [mismatch(a, b, limit) for (a, b), limit in zip(pairs, limits, strict=False)]
    assert {number: each for number, each in enumerate(problems) if each} == {}


def checked(model, inputs, target="iree-cpu", allowed=1e-5, examples=None, **options):
    """Compiles the model, and gives it back if its results are right."""
    compiled = mlir_resize.compile_module(imported(model, examples or inputs, **options), target)
    assert_right(compiled, model, inputs, allowed)
    return compiled
