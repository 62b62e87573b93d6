"""Four kinds of model that are shipped in int8, with random weights."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn


class Composed(nn.Module):  # type: ignore[misc]
    """Its function takes the layers and then the inputs."""

    def __init__(self, function: Any, *layers: Any) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs: Any) -> Any:
        return self.function(*self.layers, *inputs)


def layer(
    inputs: int, outputs: int, size: int = 1, stride: int = 1, then: Any = nn.ReLU, groups: int = 1
) -> Any:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), then())


def enlarged(x: Any, factor: int, mode: str = "nearest") -> Any:
    return F.interpolate(x, scale_factor=float(factor), mode=mode)


def unet() -> Any:
    def pair(inputs: Any, outputs: Any) -> Any:
        return nn.Sequential(layer(inputs, outputs, 3), layer(outputs, outputs, 3))

    def level(down: Any, deeper: Any, up: Any, join: Any, x: Any) -> Any:
        x = down(x)
        return join(torch.cat([up(deeper(F.max_pool2d(x, 2))), x], 1))

    model = pair(64, 128)
    for inputs, width, size in ((32, 64, 2), (16, 32, 4), (3, 16, 2)):
        up = nn.ConvTranspose2d(2 * width, width, size, 2, size // 4)
        model = Composed(level, pair(inputs, width), model, up, pair(2 * width, width))
    return nn.Sequential(model, nn.Conv2d(16, 4, 1))


def gate(*layers: Any) -> Any:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), *layers)


def bottleneck(
    inputs: int,
    wide: int,
    outputs: int,
    size: int,
    stride: int,
    then: Any = nn.ReLU,
    is_gated: bool = False,
) -> Any:
    layers = [layer(inputs, wide, then=then), layer(wide, wide, size, stride, then, wide)]
    if is_gated:
        squeeze = nn.Conv2d(wide, wide // 4, 1), nn.ReLU(), nn.Conv2d(wide // 4, wide, 1)
        layers.append(Composed(lambda f, x: x * f(x), gate(*squeeze, nn.Hardsigmoid())))
    body = nn.Sequential(*layers, layer(wide, outputs, then=nn.Identity))
    return Composed(lambda f, x: x + f(x), body) if (inputs, stride) == (outputs, 1) else body


def segmenter() -> Any:
    """MobileNetV3 with a light atrous head."""

    def forward(
        early: Any, late: Any, narrow: Any, weigh: Any, fine: Any, coarse: Any, x: Any
    ) -> Any:
        features = late(x := early(x))
        context = enlarged(narrow(features) * weigh(features), 2, "bilinear")
        return enlarged(fine(x) + coarse(context), 8, "bilinear")

    hard = nn.Hardswish
    early = [layer(3, 16, 3, 2, hard), bottleneck(16, 64, 24, 3, 2), bottleneck(24, 72, 24, 3, 1)]
    late = [bottleneck(40, 240, 80, 3, 2, hard), bottleneck(80, 192, 80, 3, 1, hard, True)]
    return Composed(
        forward,
        nn.Sequential(*early, bottleneck(24, 72, 40, 5, 2, is_gated=True)),
        nn.Sequential(*late, layer(80, 320, then=hard)),
        layer(320, 128),
        gate(nn.Conv2d(320, 128, 1, bias=False), nn.Sigmoid()),
        nn.Conv2d(40, 8, 1),
        nn.Conv2d(128, 8, 1),
    )


def detector() -> Any:
    """YOLO's backbone and the first half of its neck."""
    silu = partial(layer, then=nn.SiLU)

    def stage(inputs: int, outputs: int, has_shortcut: bool = False) -> Any:
        def forward(entry: Any, branch: Any, leave: Any, x: Any) -> Any:
            kept, passed = entry(x).split(half, 1)
            third = passed + branch(passed) if has_shortcut else branch(passed)
            return leave(torch.cat([kept, passed, third], 1))

        half = outputs // 2
        branch = nn.Sequential(silu(half, half, 3), silu(half, half, 3))
        return Composed(forward, silu(inputs, outputs), branch, silu(3 * half, outputs))

    def pyramid(x: Any) -> Any:
        levels = [x]
        for _ in range(3):
            levels.append(F.max_pool2d(levels[-1], 5, 1, 2))
        return torch.cat(levels, 1)

    def around(join: Any, *deeper: Any) -> Any:
        return Composed(
            lambda f, g, x: g(torch.cat([enlarged(f(x), 2), x], 1)), nn.Sequential(*deeper), join
        )

    top = silu(128, 256, 3, 2), silu(256, 128), Composed(pyramid), silu(512, 256)
    neck = around(stage(192, 64), silu(64, 128, 3, 2), around(stage(384, 128), *top))
    stem = (silu(*pair, 3, 2) for pair in ((3, 16), (16, 32), (32, 64)))
    return nn.Sequential(*stem, stage(64, 64, True), neck, nn.Conv2d(64, 16, 1))


def upscaler() -> Any:
    """ESPCN."""
    hidden = nn.Conv2d(3, 64, 5, 1, 2), nn.Tanh(), nn.Conv2d(64, 32, 3, 1, 1), nn.Tanh()
    return nn.Sequential(*hidden, nn.Conv2d(32, 12, 3, 1, 1), nn.PixelShuffle(2))


MODELS = {"unet": (unet, 128), "segmenter": (segmenter, 256), "detector": (detector, 256)}
MODELS["upscaler"] = upscaler, 128
"""Each model's maker, and the side of its input."""


def pictures(count: int, side: int) -> Any:
    """Smooth blots with some grain."""
    blots = enlarged(torch.rand(count, 3, side // 8, side // 8), 8, "bicubic")
    return (blots + torch.randn(blots.shape) / 20).clamp(0, 1)


def trained(name: str, side: int | None = None) -> tuple[Any, Any]:
    """A model whose batch norms hold the statistics of pictures, and more such pictures."""
    torch.manual_seed(1)
    make, own = MODELS[name]
    model = make()
    torch.optim.swa_utils.update_bn([pictures(4, side or own)], model)
    return model.eval(), pictures(9, side or own).split(1)
