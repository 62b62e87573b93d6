"""From an 8-bit camera frame to a label for each pixel, with both resizes fused."""

import torch
from torch import nn
from torch.nn.functional import interpolate

import mlir_resize


class Segmenter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.network = nn.Sequential(nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 19, 3, 1, 1))

    def forward(self, frame):
        image = frame.permute(0, 3, 1, 2).float()
        small = interpolate(image, (256, 448), mode="bilinear", antialias=True) / 255 - self.mean
        scores = interpolate(self.network(small), frame.shape[1:3], mode="bilinear")
        return scores.softmax(1).argmax(1).to(torch.uint8)


model, frame = Segmenter().eval(), torch.randint(256, (1, 720, 1280, 3), dtype=torch.uint8)
compiled = mlir_resize.compile_module(mlir_resize.import_torch(model, frame))
for outcome in compiled.outcomes:
    print(f"{outcome.form}, with {', '.join(outcome.fused)}")

agreement = (compiled(frame.numpy()) == model(frame).numpy()).mean()
assert agreement > 0.999, "a label may differ only where two scores tie"
print(f"{agreement:.3%} of the labels match PyTorch")
