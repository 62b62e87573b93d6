"""Small networks of the kinds that resize a lot."""

from typing import Any

import torch
from torch import nn
from torch.nn.functional import interpolate, max_pool2d


def _block(before: int, after: int, kernel: int = 3, stride: int = 1) -> Any:
    return nn.Sequential(nn.Conv2d(before, after, kernel, stride, kernel // 2), nn.ReLU())


class UNet(nn.Module):  # type: ignore[misc]
    """Bilinear 2× with aligned corners, twice, each followed by a concatenation."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down = nn.ModuleList([_block(3, width), _block(width, width), _block(width, width)])
        self.up = nn.ModuleList([_block(2 * width, width), _block(2 * width, width)])

    def forward(self, x: Any) -> Any:
        skips = []
        for block in self.down[:-1]:
            skips.append(block(x))
            x = max_pool2d(skips[-1], 2)
        x = self.down[-1](x)
        for block in self.up:
            x = interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
            x = block(torch.cat([x, skips.pop()], dim=1))
        return x


class DetectorNeck(nn.Module):  # type: ignore[misc]
    """A feature pyramid: nearest 2×, added to the level above."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList([nn.Conv2d(width, width, 1) for _ in range(3)])

    def forward(self, fine: Any, middle: Any, coarse: Any) -> Any:
        levels = [self.lateral[0](coarse)]
        for lateral, x in zip(self.lateral[1:], (middle, fine), strict=True):
            levels.append(lateral(x) + interpolate(levels[-1], scale_factor=2, mode="nearest"))
        return tuple(levels)


class SegmentationHead(nn.Module):  # type: ignore[misc]
    """Logits at a quarter of the size, brought back to the size of the image."""

    def __init__(self, width: int, classes: int = 19) -> None:
        super().__init__()
        self.features = nn.Sequential(_block(3, width, stride=2), _block(width, width, stride=2))
        self.classify = nn.Conv2d(width, classes, 1)

    def forward(self, x: Any) -> Any:
        return interpolate(self.classify(self.features(x)), size=x.shape[2:], mode="bilinear")
