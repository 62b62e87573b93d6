"""Products with constant matrices."""

import numpy as np
import pytest
import torch
from torch import nn

import mlir_resize
from support.batch import compile_guarded
from support.models import Function, assert_right, checked, imported, onnx_text
from support.vetting.further import noise

pytestmark = pytest.mark.filterwarnings("ignore:the module has no resize")


@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_any_number_of_rows_and_outputs_stays_inside_the_buffers(lanes):
    model = onnx_text(
        """g (float[n,t,37] x)
        => (float[n,t,a] y0, float[n,t,b] y1, float[m,c] y2, float[n,t,d] y3) {
            p = MatMul(x, wide)  y0 = Add(bias, p)
            y1 = MatMul(x, one_vector)
            rows = Flatten <axis=2> (x)  y2 = Gemm <transB=1> (rows, turned, number)
            y3 = MatMul(y0, deep)
        }""",
        wide=noise(37, 803) / 6,
        bias=noise(1, 803),
        one_vector=noise(37, lanes) / 6,
        turned=noise(50, 37) / 6,
        number=noise(1),
        deep=noise(803, 17) / 30,
    )
    module = mlir_resize.import_onnx(model)
    compiled = compile_guarded(module, "iree-cpu", guarded=True, lanes=lanes)
    assert "aten.matmul" not in str(module) and "aten.mm" not in str(module)
    assert "[37,803]" not in str(module), "the weights are saved twice"
    for shape in (1, 1), (1, 5), (3, 7), (2, 130), (1, 900):
        assert_right(compiled, model, [noise(*shape, 37)], 3e-5)


def test_only_a_constant_for_each_output_counts_as_a_bias():
    torch.manual_seed(0)
    by_rows, higher = torch.randn(32, 1), torch.randn(1, 1, 32)

    def forward(layer, plain, x):
        shared = plain(x)
        sums = (
            plain(x + 1) + by_rows,
            plain(x + 2) + higher,
            torch.add(plain(x + 3), higher[0], alpha=2),
        )
        return layer(x), layer(x[0]), *sums, shared + higher[0], shared, plain(x + 4) + layer(x)

    model, x = Function(forward, nn.Linear(8, 32), nn.Linear(8, 32, bias=False)), noise(32, 8)
    module = imported(model, [x])
    compiled = mlir_resize.compile_module(module)
    assert "aten.linear" not in str(module) and "aten.mm" not in str(module)
    assert_right(compiled, model, [x])


def test_the_gates_of_a_recurrence_get_kernels_inside_its_loop():
    model = onnx_text(
        """g (float[t,1,24] x) => (float[t,2,1,16] y) {
            y = LSTM <direction="bidirectional", hidden_size=16> (x, w, r, b)
        }""",
        w=noise(2, 64, 24) / 5,
        r=noise(2, 64, 16) / 4,
        b=noise(2, 128),
    )
    module = mlir_resize.import_onnx(model)
    compiled = mlir_resize.compile_module(module)
    assert "prim.Loop" in str(module) and "aten.linear" not in str(module)
    for steps in 1, 5:
        assert_right(compiled, model, [noise(steps, 1, 24)])


def test_shared_weights_are_stored_once_for_steps_and_a_static_loop():
    steps = " ".join(f"y{n + 1} = MatMul(y{n}, w)" for n in range(4))
    model = onnx_text(
        f"""g (float[3,512] y0) => (float[3,512] y) {{
            {steps}
            y = Loop(turns, on, y4) <body = b (int64 n, bool c, float[3,512] h)
                => (bool d, float[3,512] next) {{ d = Identity(c)  next = MatMul(h, w) }}>
        }}""",
        w=noise(512, 512) / 23,
        turns=np.int64(2),
        on=np.bool_(True),
    )
    assert len(checked(model, [noise(3, 512)], allowed=1e-4).vmfb) < 3 * 2**20
