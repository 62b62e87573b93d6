"""A loss and its gradient through a resize, as one compiled function."""

import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.functional import interpolate

import mlir_resize


def loss(logits, target):
    return (interpolate(logits, size=target.shape[2:], mode="bilinear") - target).square().mean()


def step(logits, target):
    return torch.func.grad_and_value(loss)(logits, target)


inputs = torch.randn(2, 3, 9, 9), torch.randn(2, 3, 31, 31)
# Tracing turns autograd's work into ordinary ops, upsample_bilinear2d_backward among them.
graph = make_fx(step)(*inputs)
compiled = mlir_resize.compile_module(mlir_resize.import_torch(graph, *inputs))
print([outcome.op for outcome in compiled.outcomes])

for ours, theirs in zip(compiled(*(x.numpy() for x in inputs)), step(*inputs), strict=True):
    np.testing.assert_allclose(ours, theirs.numpy(), rtol=1e-5, atol=1e-7)
print("matches autograd")
