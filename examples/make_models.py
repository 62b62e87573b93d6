"""Writes the example models and the example picture into a folder."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser
from PIL import Image

folder = Path(sys.argv[1])

# Three convolutions around a bilinear and a nearest resize.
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
onnx.save(model, folder / "decoder.onnx")

enlarge = parser.parse_model("""
<ir_version: 10, opset_import: ["" : 19]>
enlarge (uint8[1, height, width, 3] image) => (uint8[1, ?, ?, 3] larger)
<float[4] scales = {1, 4, 4, 1}>
{
    larger = Resize <mode = "cubic", antialias = 1> (image, , scales)
}
""")
onnx.save(enlarge, folder / "enlarge.onnx")

# Rings of colour that grow finer outwards, which shows what a filter does to edges.
y, x = np.ogrid[-12:12, -32:32]
rings = (x * x + y * y) // 6 + np.array([0, 11, 22])[:, None, None]
Image.fromarray(np.uint8(abs(rings % 32 - 16) * 15).transpose(1, 2, 0)).save(folder / "rings.png")
