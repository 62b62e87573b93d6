"""Writes decoder.onnx: three convolutions around a bilinear and a nearest resize."""

import sys

import numpy as np
import onnx
from onnx import numpy_helper, parser

model = parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
decoder (float[1, 3, 32, 48] image) => (float[1, 2, 128, 192] mask)
<float[4] twice = {1, 1, 2, 2}>
{
    a = Conv <pads = [1, 1, 1, 1]> (image, w1)
    b = Relu (a)
    [bilinear] c = Resize <mode = "linear"> (b, , twice)
    d = Conv <pads = [1, 1, 1, 1]> (c, w2)
    e = Relu (d)
    [nearest] f = Resize <mode = "nearest"> (e, , twice)
    mask = Conv (f, w3)
}
""")
rng = np.random.default_rng(0)
for name, shape in {"w1": (8, 3, 3, 3), "w2": (8, 8, 3, 3), "w3": (2, 8, 1, 1)}.items():
    weights = rng.standard_normal(shape, np.float32) / 5
    model.graph.initializer.append(numpy_helper.from_array(weights, name))
onnx.save(model, sys.argv[1])
