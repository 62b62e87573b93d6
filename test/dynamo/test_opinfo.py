"""PyTorch's own samples of `interpolate`, through the backend at symbolic sizes."""

import pytest
import torch

pytestmark = [pytest.mark.published, pytest.mark.filterwarnings("error::mlir_resize.ResizeWarning")]

MODES = ("nearest", "nearest-exact", "linear", "bilinear", "bicubic", "trilinear", "area")


@pytest.mark.parametrize(
    "mode", [pytest.param(n, marks=() if n == "bilinear" else pytest.mark.whole) for n in MODES]
)
def test_forward_and_backward(mode):
    from torch.testing._internal.common_methods_invocations import op_db

    name = "nn.functional.interpolate"
    (info,) = (each for each in op_db if (each.name, each.variant_test_name) == (name, mode))
    for sample in info.sample_inputs("cpu", torch.float32, requires_grad=True):
        torch.compiler.reset()

        def forward(x, sample=sample):
            return info.op(x, *sample.args, **sample.kwargs)

        x = sample.input
        ours, eager = torch.compile(forward, backend="mlir_resize", dynamic=True)(x), forward(x)
        torch.testing.assert_close(ours, eager, rtol=0, atol=1e-4)
        weights = torch.randn_like(eager)
        gradients = (torch.autograd.grad(y, x, weights)[0] for y in (ours, eager))
        torch.testing.assert_close(*gradients, rtol=0, atol=1e-4)
