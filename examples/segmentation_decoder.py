"""A PyTorch segmentation decoder, compiled once for images of any size."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import interpolate

import mlir_resize


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.fuse = nn.Conv2d(16, 8, 3, padding=1)
        self.classify = nn.Conv2d(8, 5, 1)

    def forward(self, features):
        x = interpolate(features, scale_factor=2, mode="bilinear", align_corners=True)
        return interpolate(self.classify(self.fuse(x).relu()), scale_factor=4, mode="bicubic")


decoder = Decoder().eval()
any_size = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
module = mlir_resize.import_torch(decoder, torch.randn(1, 16, 8, 8), dynamic_shapes=(any_size,))
compiled = mlir_resize.compile_module(module)
for outcome in compiled.outcomes:
    print(f"{outcome.description}: {outcome.form}")

features = torch.randn(1, 16, 12, 20)
logits = compiled(features.numpy())
np.testing.assert_allclose(logits, decoder(features).detach().numpy(), rtol=0, atol=1e-4)
print("matches PyTorch at", logits.shape)
