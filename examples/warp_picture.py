"""Warps a picture with `grid_sample`. Usage: warp_picture.py [PICTURE [WARPED]]"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import affine_grid, grid_sample

import mlir_resize


class Turn(torch.nn.Module):
    def forward(self, frame, theta):
        image = frame.permute(2, 0, 1)[None].float()
        grid = affine_grid(theta, image.shape, align_corners=False)
        turned = grid_sample(image, grid, padding_mode="reflection", align_corners=False)
        return turned[0].permute(1, 2, 0).round().to(torch.uint8)


source = sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("rings.png")
frame = torch.from_numpy(np.array(Image.open(source).convert("RGB")))
theta = torch.tensor([[[1.2, -0.2, 0.0], [0.9, 1.2, 0.0]]])

model = mlir_resize.compile_module(mlir_resize.import_torch(Turn(), frame, theta))
for outcome in model.outcomes:
    print(outcome.op, "became a", outcome.form, "with", ", ".join(outcome.fused))

warped = model(frame, theta)
np.testing.assert_allclose(warped, Turn()(frame, theta).int(), atol=1)
print("matches PyTorch")
if sys.argv[2:]:
    Image.fromarray(warped).save(sys.argv[2])
