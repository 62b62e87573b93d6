"""Runs ONNX's own tests of Resize through stock torch-mlir, and through mlir-resize.

Both lower to linalg, and IREE runs the result. An argument picks the tests with that in their name.
"""

import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case import node

import mlir_resize

PASSES = {
    "stock torch-mlir": [
        "--torch-onnx-to-torch-backend-pipeline",
        "--torch-backend-to-linalg-on-tensors-backend-pipeline",
    ],
    "mlir-resize": ["--resize-to-linalg-pipeline"],
}


def verdict(path, passes, x, expected):
    lowered = path.with_suffix(".mlir")
    if subprocess.run(["resize-opt", path, *passes, "-o", lowered], capture_output=True).returncode:
        return "fails"
    try:
        got = mlir_resize.compile_module(mlir_resize.import_mlir(lowered))(x)
    except mlir_resize.ResizeError:
        return "fails"
    is_right = got.shape == expected.shape and np.allclose(got, expected, rtol=1e-3, atol=1e-4)
    return "right" if is_right else "wrong"


warnings.simplefilter("ignore")
counts = {name: Counter() for name in PASSES}
with tempfile.TemporaryDirectory() as folder:
    for case in node.collect_testcases("Resize"):
        if not all(part in case.name for part in sys.argv[1:]):
            continue
        (x, *others), (expected,) = case.data_sets[0]
        # The scales and sizes become constants, as they are in most models.
        graph, path = case.model.graph, Path(folder) / "model.onnx"
        for info, array in zip(graph.input[1:], others, strict=True):
            graph.initializer.append(onnx.numpy_helper.from_array(array, info.name))
        del graph.input[1:]
        onnx.save(case.model, path)
        found = {name: verdict(path, passes, x, expected) for name, passes in PASSES.items()}
        print(case.name, found, flush=True)
        for name, each in found.items():
            counts[name][each] += 1
for name, own in counts.items():
    print(f"{name}: {own['right']} right, {own['wrong']} silently wrong, {own['fails']} fail")
