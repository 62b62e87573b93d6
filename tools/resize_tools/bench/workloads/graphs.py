"""Resizes with their neighbours. `CHAINS` have no convolution, and `BLOCKS` have some."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate, pad, silu


@dataclass(frozen=True)
class Graph:
    function: Any
    """Takes the layers, and then the inputs. It is an ONNX model where PyTorch lacks the op."""
    shapes: tuple[tuple[int, ...], ...] = ()
    layers: Callable[[], list[Any]] = list
    takes_bytes: bool = False
    draw: Callable[[], list[Any]] | None = None
    """Makes the inputs, where noise of some `shapes` will not do."""
    in_opencv: Callable[..., Callable[[], Any]] | None = None
    """Takes the inputs, and gives the call to time."""

    def module(self) -> Any:
        torch.manual_seed(0)
        module = nn.Module()
        module.layers = nn.ModuleList(self.layers())
        module.forward = lambda *inputs: self.function(*module.layers, *inputs)
        return module.eval()

    def inputs(self) -> list[Any]:
        if self.draw:
            return self.draw()
        if self.takes_bytes:
            return [torch.randint(256, shape, dtype=torch.uint8) for shape in self.shapes]
        return [torch.randn(shape) for shape in self.shapes]


def whole(make: Callable[[], Any], *shapes: tuple[int, ...]) -> Graph:
    """A graph that is one module."""
    return Graph(lambda module, *inputs: module(*inputs), shapes, lambda: [make()])


def to(x: Any, *size: int, **options: Any) -> Any:
    return interpolate(x, size, mode="bilinear", **options)


def by(x: Any, factor: float, mode: str = "bilinear", **options: Any) -> Any:
    return interpolate(x, scale_factor=factor, mode=mode, **options)


_MEAN, _DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def _for_a_classifier(frame: Any) -> Any:
    small = to(frame.permute(0, 3, 1, 2).float(), 256, 455, antialias=True)
    return (small[..., 16:240, 115:339] / 255 - _MEAN) / _DEVIATION


def _letterboxed(frame: Any) -> Any:
    return pad(to(frame.permute(0, 3, 1, 2).float(), 360, 640), (0, 0, 140, 140), value=114) / 255


def _as_a_frame(x: Any) -> Any:
    levels = by(x, 2, "bicubic").clamp(0, 1) * 255
    return levels.round().to(torch.uint8).permute(0, 2, 3, 1)


def _at_the_size_of_the_first(first: Any, *others: Any) -> list[Any]:
    return [first, *(to(each, *first.shape[2:]) for each in others)]


def _summed(*maps: Any) -> Any:
    first, *others = _at_the_size_of_the_first(*maps)
    return sum(others, first).relu()


def _fused_by_a_convolution(convolution: Any, *maps: Any) -> Any:
    return convolution(torch.cat(_at_the_size_of_the_first(*maps), 1)).relu()


def pyramid_pooling(*arguments: Any) -> Any:
    *branches, last, x = arguments
    pairs = zip(branches, (1, 2, 3, 6), strict=True)
    pooled = [branch(adaptive_avg_pool2d(x, size)).relu() for branch, size in pairs]
    return last(torch.cat(_at_the_size_of_the_first(x, *pooled), 1))


CHAINS = {
    "classifier-input": Graph(_for_a_classifier, ((1, 720, 1280, 3),), takes_bytes=True),
    "letterbox": Graph(_letterboxed, ((1, 1080, 1920, 3),), takes_bytes=True),
    "frame-out": Graph(_as_a_frame, ((1, 3, 540, 960),)),
    "labels-19": Graph(lambda x: to(x, 512, 1024).argmax(1), ((1, 19, 128, 256),)),
    "labels-150": Graph(lambda x: to(x, 512, 512).softmax(1).argmax(1), ((1, 150, 128, 128),)),
    "instance-masks": Graph(
        lambda x: (to(x, 640, 640).sigmoid() > 0.5).to(torch.uint8), ((1, 24, 160, 160),)
    ),
    "pyramid-add": Graph(lambda x, skip: by(x, 2) + skip, ((1, 256, 64, 64), (1, 256, 128, 128))),
    "nearest-add-silu": Graph(
        lambda x, skip: silu(by(x, 2, "nearest") + skip), ((1, 128, 40, 40), (1, 128, 80, 80))
    ),
    "branch-sum": Graph(_summed, tuple((1, 48, n, 2 * n) for n in (128, 64, 32))),
    "skip-concat": Graph(
        lambda x, skip: torch.cat([by(x, 2, align_corners=True), skip], 1),
        ((1, 64, 128, 128), (1, 64, 256, 256)),
    ),
    "tokens-to-map": Graph(
        lambda x: by(x.reshape(1, 32, 32, 256).permute(0, 3, 1, 2), 4), ((1, 1024, 256),)
    ),
}
BLOCKS = {
    "nearest-then-3x3": Graph(
        lambda layer, x: layer(by(x, 2, "nearest")),
        ((1, 64, 48, 48),),
        lambda: [nn.Conv2d(64, 64, 3, padding=1)],
    ),
    "bilinear-then-3x3": Graph(
        lambda layer, x: layer(by(x, 2)),
        ((1, 128, 40, 40),),
        lambda: [nn.Conv2d(128, 64, 3, padding=1)],
    ),
    "bilinear-then-1x1": Graph(
        lambda layer, x: layer(by(x, 2, align_corners=True)),
        ((1, 128, 64, 64),),
        lambda: [nn.Conv2d(128, 128, 1)],
    ),
    "fuse-head": Graph(
        _fused_by_a_convolution,
        tuple((1, 128, n, n) for n in (64, 32, 16, 8)),
        lambda: [nn.Conv2d(512, 128, 1)],
    ),
    "pooling-head": Graph(
        pyramid_pooling,
        ((1, 128, 60, 60),),
        lambda: [*(nn.Conv2d(128, 64, 1) for _ in range(4)), nn.Conv2d(384, 64, 1)],
    ),
}
