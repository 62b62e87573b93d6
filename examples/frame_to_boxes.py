"""From a picture to the same picture with boxes on it, in one compiled module.

The detector is a filter that is fixed to find bright squares, so that it needs no training.
"""

import sys

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

import mlir_resize

SIDE, BOX, STRIDE = 256, 24, 4


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.brightness = nn.Conv2d(3, 1, BOX, STRIDE, bias=False)
        nn.init.constant_(self.brightness.weight, 1 / (3 * BOX * BOX))
        steps = torch.arange(0.0, SIDE - BOX + 1, STRIDE)
        corners = torch.cartesian_prod(steps, steps)
        self.register_buffer("anchors", torch.cat([corners, corners + BOX], 1))

    def forward(self, picture):
        height, width, _ = picture.shape
        scale = SIDE / max(height, width)
        size = round(height * scale), round(width * scale)
        small = functional.interpolate(
            picture.permute(2, 0, 1)[None].float(), size, mode="bilinear"
        )
        letterbox = functional.pad(small / 255, (0, SIDE - size[1], 0, SIDE - size[0]))
        scores = self.brightness(letterbox).flatten()
        is_sure = scores > 0.6
        boxes = self.anchors[is_sure]
        boxes = boxes[torch.ops.torchvision.nms(boxes, scores[is_sure], 0.1)] / scale
        return drawn(picture, boxes), boxes


def drawn(picture, boxes):
    """A pixel is on a frame if it is inside a box, and not inside the same box made smaller."""

    def inside(margin):
        rows, columns = (
            (torch.arange(length) >= boxes[:, axis, None] + margin)
            & (torch.arange(length) <= boxes[:, axis + 2, None] - margin)
            for axis, length in enumerate(picture.shape[:2])
        )
        return rows.float().T @ columns.float()

    red = torch.tensor([255, 0, 0], dtype=torch.uint8)
    return torch.where((inside(0) > inside(2))[..., None], red, picture)


if not hasattr(torch.ops.torchvision, "nms"):
    # An export needs only the op's schema, so the example runs without torchvision too.
    torch.library.define("torchvision::nms", "(Tensor dets, Tensor scores, float iou) -> Tensor")
    torch.library.register_fake("torchvision::nms")(
        lambda boxes, *_: boxes.new_empty(torch.library.get_ctx().new_dynamic_size()).long()
    )

picture = np.random.default_rng(0).integers(0, 90, (360, 512, 3), np.uint8)
for top, left in ((40, 64), (200, 304), (264, 96)):
    picture[top : top + 48, left : left + 48] += 160
compiled = mlir_resize.compile_module(
    mlir_resize.import_torch(Detector(), torch.from_numpy(picture))
)
for outcome in compiled.outcomes:
    print(f"{outcome.op}: {outcome.form}", *outcome.fused)
marked, boxes = compiled(picture)
Image.fromarray(marked).save(path := sys.argv[1] if sys.argv[1:] else "boxes.png")
print(f"{len(boxes)} boxes, at {sorted(boxes[:, :2].astype(int).tolist())}, are drawn in {path}")
