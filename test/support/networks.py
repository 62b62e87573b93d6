"""Small networks that resize, with random weights."""

from torch import nn
from torch.nn.functional import interpolate


class DetectorNeck(nn.Module):
    """A feature pyramid: nearest 2×, added to the level above."""

    def __init__(self, width):
        super().__init__()
        self.lateral = nn.ModuleList([nn.Conv2d(width, width, 1) for _ in range(3)])

    def forward(self, fine, middle, coarse):
        levels = [self.lateral[0](coarse)]
        for lateral, x in zip(self.lateral[1:], (middle, fine), strict=True):
            levels.append(lateral(x) + interpolate(levels[-1], scale_factor=2, mode="nearest"))
        return tuple(levels)


class SegmentationHead(nn.Module):
    """Logits at a quarter of the size, brought back to the size of the image."""

    def __init__(self, width, classes=19):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, width, 3, 2, 1), nn.ReLU(), nn.Conv2d(width, width, 3, 2, 1), nn.ReLU()
        )
        self.classify = nn.Conv2d(width, classes, 1)

    def forward(self, x):
        return interpolate(self.classify(self.features(x)), size=x.shape[2:], mode="bilinear")
