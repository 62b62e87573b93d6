"""IREE fails on an elementwise op with two pads behind it."""

import numpy as np
import pytest
from torch.nn.functional import pad

from support.models import TARGETS, Function, checked, onnx_text

pytestmark = pytest.mark.filterwarnings("ignore:.*no resize")


@pytest.mark.parametrize("target", TARGETS)
def test_pads_of_pads_from_pytorch(target):
    def forward(x, image):
        return (
            pad(pad(x * 3, (2, 0), value=114), (3, 0, 0, 1)),
            pad(pad(pad(x + 1, (0, 0, 1, 2)), (1, 1)), (0, 2), value=-np.inf),
            pad(pad(image + 1, (2, 0), value=200), (1, -1, 2, 0), value=255),
        )

    x = np.random.default_rng(0).uniform(0, 255, (2, 3, 15, 20))
    checked(Function(forward), [x.astype("f4"), x.astype("u1")], target)


@pytest.mark.parametrize("target", TARGETS)
def test_pads_of_pads_from_onnx(target):
    model = onnx_text(
        """main (float[2,3,8,9] x) => (float[2,3,12,10] y) {
          a = Mul(x, x)
          b = Pad(a, rows)
          y = Pad(b, columns, fill)
        }""",
        rows=[0, 0, 1, 0, 0, 0, 3, 0],
        columns=[0, 0, 0, 1, 0, 0, 0, 0],
        fill=np.float32(114),
    )
    checked(model, [np.random.default_rng(0).random((2, 3, 8, 9), "f4")], target)
