"""Small int8 models at the limits of the chips and of TOSA, which all have to be within a step."""

import numpy as np

from support.models import onnx_text
from support.onnx_node import run_onnxruntime


def levels(*shape):
    return np.random.default_rng(0).integers(-128, 128, shape, np.int8)


def in_int8(shape, body, rank=None, **constants):
    """`body` makes `b` of `a`. The weights `w`, if any, are `v` as reals."""
    weights = "v = DequantizeLinear (w, u)" if "w" in constants else ""
    text = f"""main (int8{shape} x) => (int8[{",".join("?" * (rank or len(shape)))}] y) {{
        a = DequantizeLinear (x, s, z)  {weights}  {body}  y = QuantizeLinear (b, t, z) }}"""
    scales = {"s": 0.05, "t": 0.05, "u": 0.01} | {"t": constants.pop("t", 0.05)}
    numbers = {name: np.float32(each) for name, each in scales.items()}
    return onnx_text(text, **numbers, z=np.int8(3), **constants)


def mean(shape, axes, t):
    return in_int8(shape, "b = ReduceMean (a, axes)", axes=np.int64(axes), t=t)


def doubled(shape):
    return in_int8(shape, "b = Resize (a, , k)", k=np.float32([1, 1, 2, 2]))


MODELS = {
    "a dilation of 36": lambda: in_int8(
        [1, 8, 65, 65],
        "b = Conv <dilations = [36, 36], pads = [36, 36, 36, 36]> (a, v)",
        w=levels(8, 8, 3, 3),
        t=0.5,
    ),
    "a kernel of 80×80": lambda: in_int8(
        [1, 2, 84, 84], "b = Conv (a, v)", w=levels(2, 2, 80, 80), t=9
    ),
    "a product of 100,000 inputs": lambda: in_int8(
        [1, 100_003], "b = MatMul (a, v)", w=levels(100_003, 2), t=20
    ),
    "a softmax of 4,096 scores": lambda: in_int8([2, 4096], "b = Softmax (a)", t=1e-4),
    "a softmax of one score": lambda: in_int8([3, 1, 5], "b = Softmax <axis = 1> (a)", t=0.01),
    "a softmax at 8,400 anchors": lambda: in_int8(
        [1, 16, 4, 8400], "b = Softmax <axis = 1> (a)", t=1 / 124
    ),
    "a QLinearMatMul": lambda: in_int8(
        [2, 5, 40],
        "p = QLinearMatMul (x, s, z, w, u, z, t, z)  b = DequantizeLinear (p, t, z)",
        w=levels(40, 7),
        t=0.5,
    ),
    "a masking bias": lambda: in_int8(
        [1, 4, 4, 4],
        "b = Conv (a, v, c)",
        w=levels(4, 4, 1, 1),
        c=np.float32([-1e9, 0, 3e8, -3e38]),
        t=0.1,
    ),
    "a mean of 80×80": lambda: mean([1, 16, 80, 80], [2, 3], 0.002),
    "a mean of a long signal": lambda: mean([2, 3, 16_001], [2], 0.002),
    "a mean over distant axes": lambda: mean([3, 4, 5, 6], [0, 2], 0.02),
    "a mean over three axes": lambda: mean([2, 9, 9, 9], [1, 2, 3], 0.004),
    "an average of a volume": lambda: in_int8(
        [2, 3, 7, 8, 9],
        "b = AveragePool <kernel_shape = [3,3,3], strides = [2,1,2], pads = [1,1,1,1,1,1]> (a)",
        t=0.015,
    ),
    "a mean of 70,000 channels": lambda: mean([1, 70_000, 2, 2], [2, 3], 0.05),
    "a max pool of 300×300": lambda: in_int8([1, 4, 300, 300], "b = GlobalMaxPool (a)"),
    "a max pool of 70,000 channels": lambda: in_int8([1, 70_000, 2, 2], "b = GlobalMaxPool (a)"),
    "a batch of doublings": lambda: doubled([2, 16, 8, 8]),
    "a doubling of 70,000 channels": lambda: doubled([1, 70_000, 2, 2]),
    "a transpose of a long axis": lambda: in_int8([3, 70_000], "b = Transpose (a)"),
    "a batch of large images": lambda: in_int8(
        [2, 3, 300, 300], "b = Conv (a, v)", w=levels(2, 3, 1, 1), t=0.2
    ),
}


def error_of(model, run):
    """The largest difference from onnxruntime, in steps."""
    x = levels(*(each.dim_value for each in model.graph.input[0].type.tensor_type.shape.dim))
    return np.abs(run(x).astype(int) - run_onnxruntime(model, [x])[0]).max()
