"""Learned enlargements with their neighbours, and whole decoders that are made of convolutions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn.functional import max_pool2d

from resize_tools.bench.workloads.graphs import Graph, by, to, whole


def _in_turn(layers: Callable[[], list[Any]], *shape: int) -> Graph:
    return whole(lambda: nn.Sequential(*layers()), shape)


def _same(before: int, after: int, **options: Any) -> Any:
    return nn.Conv2d(before, after, 3, padding=1, **options)


class _Skipped(nn.Sequential):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return super().forward(x) + x


def _tokens_to_map(project: Any, enlarge: Any, tokens: Any) -> Any:
    patches = tokens[:, 1:].reshape(1, 37, 37, -1)
    return enlarge(project(patches.permute(0, 3, 1, 2)))


UPSAMPLERS = {
    "unet-up": Graph(
        lambda enlarge, x, skip: torch.cat([skip, enlarge(x)], 1),
        ((1, 128, 48, 48), (1, 64, 96, 96)),
        lambda: [nn.ConvTranspose2d(128, 64, 2, stride=2)],
    ),
    "pose-head": _in_turn(
        lambda: [nn.ConvTranspose2d(128, 128, 4, 2, 1, bias=False), nn.BatchNorm2d(128), nn.ReLU()],
        *(1, 128, 32, 24),
    ),
    "reassemble": Graph(
        _tokens_to_map,
        ((1, 1 + 37 * 37, 384),),
        lambda: [nn.Conv2d(384, 48, 1), nn.ConvTranspose2d(48, 48, 4, stride=4)],
    ),
    "vocoder-up": _in_turn(
        lambda: [nn.LeakyReLU(0.1), nn.ConvTranspose1d(256, 128, 16, 8, 4)], 1, 256, 200
    ),
    "volume-up": _in_turn(lambda: [nn.ConvTranspose3d(64, 32, 2, stride=2)], 1, 64, 16, 20, 20),
    "per-class-8x": _in_turn(
        lambda: [nn.ConvTranspose2d(21, 21, 16, 8, 4, groups=21, bias=False)], 1, 21, 32, 40
    ),
    "sub-pixel": _in_turn(lambda: [_same(64, 12), nn.PixelShuffle(2)], 1, 64, 90, 120),
}


class _UNet(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(self._stage, (3, 16, 32), (16, 32, 64)))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, stride=2) for n in (32, 16))
        self.up = nn.ModuleList(self._stage(2 * n, n) for n in (32, 16))
        self.classify = nn.Conv2d(16, 2, 1)

    @staticmethod
    def _stage(before: int, after: int) -> Any:
        stage = nn.Sequential()
        for width in (before, after):
            stage.extend([_same(width, after, bias=False), nn.BatchNorm2d(after), nn.ReLU()])
        return stage

    def forward(self, x: Any) -> Any:
        maps = [self.down[0](x)]
        for stage in self.down[1:]:
            maps.append(stage(max_pool2d(maps[-1], 2)))
        x = maps.pop()
        for enlarge, stage in zip(self.enlarge, self.up, strict=True):
            x = stage(torch.cat([maps.pop(), enlarge(x)], 1))
        return self.classify(x)


def _vocoder() -> list[Any]:
    layers = [nn.Conv1d(80, 128, 7, padding=3)]
    for width, factor in ((64, 8), (32, 8), (16, 4)):
        enlarge = nn.ConvTranspose1d(2 * width, width, 2 * factor, factor, factor // 2)
        layers += [nn.LeakyReLU(0.1), enlarge]
        for taps, dilation in ((3, 1), (7, 3)):
            mix = nn.Conv1d(width, width, taps, 1, taps // 2 * dilation, dilation)
            layers.append(_Skipped(nn.LeakyReLU(0.1), mix))
    return [*layers, nn.LeakyReLU(), nn.Conv1d(16, 1, 7, padding=3), nn.Tanh()]


def _image_decoder() -> list[Any]:
    def unit(before: int, after: int) -> list[Any]:
        return [nn.GroupNorm(16, before), nn.SiLU(), _same(before, after)]

    layers = [_same(4, 64)]
    for width in (64, 32):
        block = _Skipped(*unit(64, 64), *unit(64, 64))
        layers += [block, nn.Upsample(scale_factor=2.0), _same(64, width)]
    return layers + unit(32, 3)


class _DepthHead(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.coarse, self.fine, self.both = (
            _Skipped(nn.ReLU(), _same(64, 64), nn.ReLU(), _same(64, 64)) for _ in range(3)
        )
        self.project, self.narrow = nn.Conv2d(64, 64, 1), _same(64, 32)
        self.depth = nn.Sequential(_same(32, 32), nn.ReLU(), nn.Conv2d(32, 1, 1))

    def forward(self, coarse: Any, fine: Any) -> Any:
        x = self.project(to(self.coarse(coarse), *fine.shape[2:], align_corners=True))
        x = self.narrow(by(self.both(x + self.fine(fine)), 2, align_corners=True))
        return self.depth(to(x, 133, 175, align_corners=True))


NETWORKS = {
    "unet": _in_turn(lambda: [_UNet()], 1, 3, 96, 128),
    "vocoder": _in_turn(_vocoder, 1, 80, 100),
    "image-decoder": _in_turn(_image_decoder, 1, 4, 24, 32),
    "depth-head": whole(_DepthHead, (1, 64, 19, 25), (1, 64, 38, 50)),
}
