"""What a model computes from its constants alone is computed at import, to the same numbers."""

import numpy as np
import pytest

import mlir_resize
from support.arrays import random_array
from support.models import checked, onnx_text

pytestmark = pytest.mark.filterwarnings("ignore:the module has no resize")
RNG = np.random.default_rng(0)


def test_a_position_bias_and_a_window_mask_become_constants():
    model = onnx_text(
        """g (float[3,48,48] x) => (float[3,48,48] y) {
          a = MatMul(offsets, first)  b = Relu(a)  c = MatMul(b, second)
          d = Gather(c, places)  e = Transpose<perm=[2,0,1]>(d)  bias = Sigmoid(e)
          f = Sub(rows, columns)  g = Equal(f, none)  mask = Where(g, zero, low)
          h = Sub(rows, columns)  i = Equal(h, none)  again = Where(i, zero, low)
          j = Add(x, bias)  k = Add(j, mask)  y = Max(k, again) }""",
        offsets=random_array((95, 2), "float32"),
        first=RNG.standard_normal((2, 32), "f4"),
        second=RNG.standard_normal((32, 3), "f4") / 4,
        places=RNG.integers(-95, 95, (48, 48)),
        rows=np.arange(48)[:, None] // 16,
        columns=np.arange(48) // 16,
        none=np.int64(0),
        zero=np.float32(0),
        low=np.float32(-100),
    )
    text = str(mlir_resize.import_onnx(model))
    assert "onnx.MatMul" not in text and "onnx.Where" not in text
    assert text.count(": tensor<48x48xf32>") == 1
    checked(model, [random_array((3, 48, 48), "float32")])


def test_the_side_of_a_square_is_a_static_length():
    model = onnx_text(
        """g (float[1369] x) => (float[?,?] y) {
          root = Pow(area, half)  side = Cast<to=7>(root)
          shape = Concat<axis=0>(side, side)  y = Reshape(x, shape) }""",
        area=np.float32([1369]),
        half=np.float32(0.5),
    )
    assert "-> !torch.vtensor<[37,37],f32> attributes" in str(mlir_resize.import_onnx(model))


@pytest.mark.parametrize(
    ("body", "table"),
    [
        ("Clip(table, low)", np.full(2000, np.inf, "f4")),
        ("Pow(table, low)", np.full(20, -np.inf, "f4")),
        ("Cast<to=1>(table)", np.arange(2000, dtype="f2")),
    ],
    ids=["an open bound", "a root of minus infinity", "16 bits"],
)
def test_where_runtimes_differ_the_op_is_left_to_its_mend(body, table):
    model = onnx_text(
        f"g (float[{len(table)}] x) => (float[?] y) {{ a = {body}  y = Add(x, a) }}",
        table=table,
        low=np.float32(0.5),
    )
    assert f"onnx.{body[:3]}" in str(mlir_resize.import_onnx(model))
