"""ONNX files as their makers wrote them, which onnxruntime runs."""

import numpy as np
import onnx
import pytest
from onnx import helper

import mlir_resize
from support.models import checked, imported, onnx_text
from support.vetting.further import noise, whole

pytestmark = pytest.mark.filterwarnings("ignore:.*no resize")

POOLED = """g (float[n,3,h,w] x) => (float[a,b,c,d] y) {
  r = Relu(x)
  y = MaxPool <kernel_shape=[2,2], strides=[2,2]> (r)
}"""


@pytest.mark.parametrize(
    ("name", "shape"),
    [("y", ["a", "b", "c", "d"]), ("r", [1, 3, 32, 32]), ("r", ["n", 5, "h", "w"]), ("r", None)],
)
def test_declared_values_may_be_repeated_stale_or_bare(name, shape):
    model, x = onnx_text(POOLED), noise(2, 3, 4, 6)
    expected = checked(model, [x])(x)
    model.graph.value_info.append(
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
    )
    np.testing.assert_array_equal(mlir_resize.compile_module(imported(model, []))(x), expected)


@pytest.mark.parametrize("opset", [9, 12, 17])
def test_a_reshape_takes_its_rank_from_a_computed_shape(opset):
    model = onnx_text(
        """g (float[n,4,w] x) => (float[a,b] y, float[c,d,e,f] z) {
          s = Shape(x)
          first = Gather(s, zero)
          t = Concat <axis=0> (first, rest)
          q = Reshape(x, t)
          y = Relu(q)
          u = Concat <axis=0> (one, s)
          p = Reshape(y, u)
          z = Neg(p)
        }""",
        opset,
        zero=whole(0),
        one=whole(1),
        rest=whole(-1),
    )
    checked(model, [noise(2, 4, 3)], allowed=0)


def test_an_input_without_a_shape_takes_its_rank_from_an_op_or_from_the_caller():
    model, plain = onnx_text(POOLED), onnx_text("g (float[2] x) => (float[?] y) { y = Neg(x) }")
    for each in (model, plain):
        each.graph.input[0].type.tensor_type.ClearField("shape")
    checked(model, [noise(1, 3, 4, 6)])
    checked(plain, [noise(5)], shapes={"x": [5]})
    with pytest.raises(mlir_resize.ResizeError, match="input 'x' has no shape"):
        mlir_resize.import_onnx(plain)


def test_old_ops_may_have_results_that_nothing_uses():
    model = onnx_text(
        """g (float[1,3,4,6] x) => (float[1,3,2,3] y) {
          a, mask = Dropout <ratio=0.5> (x)
          y, places = MaxPool <kernel_shape=[2,2], strides=[2,2]> (a)
        }""",
        9,
    )
    checked(model, [noise(1, 3, 4, 6)], allowed=0)


def test_microsofts_spellings_of_the_standards_ops():
    nodes = [
        "GridSample <align_corners=1> (x, p)",
        'GridSample <mode="bicubic", padding_mode="border"> (x, p)',
        "Gelu(x)",
        "BiasGelu(x, b)",
        "FastGelu(x, b)",
        "QuickGelu <alpha=1.5> (x)",
        'FusedConv <activation="LeakyRelu", activation_params=[0.2]> (x, w)',
        "FusedMatMul <alpha=0.5, transB=1> (x, x)",
    ]
    body = "\n".join(f"y{n} = com.microsoft.{node}" for n, node in enumerate(nodes))
    outputs = ", ".join(f"float[?,?,?,?] y{n}" for n in range(len(nodes)))
    text = f"g (float[1,4,6,7] x, float[1,5,5,2] p) => ({outputs}) {{ {body} }}"
    model = onnx_text(text, 12, ["com.microsoft"], b=noise(7), w=noise(3, 4, 3, 3))
    checked(model, [noise(1, 4, 6, 7), noise(1, 5, 5, 2)], allowed=1e-4)
