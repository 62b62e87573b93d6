"""Networks of the kinds that resize a lot, with random weights."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn.functional import interpolate, max_pool2d


def _block(before: int, after: int) -> Any:
    return nn.Sequential(nn.Conv2d(before, after, 3, padding=1), nn.ReLU())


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


class YoloNeck(nn.Module):  # type: ignore[misc]
    """The way down a path aggregation network: nearest 2×, a concatenation, and a split block."""

    def __init__(self, widths: tuple[int, int, int] = (64, 128, 256)) -> None:
        super().__init__()
        pairs = list(pairwise(widths))[::-1]
        self.enter = nn.ModuleList([_silu(fine + coarse, fine, 1) for fine, coarse in pairs])
        self.inner = nn.ModuleList([_silu(fine // 2, fine // 2, 3) for fine, _ in pairs])
        self.leave = nn.ModuleList([_silu(fine * 3 // 2, fine, 1) for fine, _ in pairs])

    def forward(self, fine: Any, middle: Any, x: Any) -> Any:
        for skip, enter, inner, leave in zip(
            (middle, fine), self.enter, self.inner, self.leave, strict=True
        ):
            x = enter(torch.cat([interpolate(x, scale_factor=2.0), skip], 1))
            x = leave(torch.cat([x, inner(x[:, x.shape[1] // 2 :])], 1))
        return x


def _silu(before: int, after: int, kernel: int) -> Any:
    return nn.Sequential(nn.Conv2d(before, after, kernel, padding=kernel // 2), nn.SiLU())


def upscaler(width: int = 64) -> Any:
    """The end of a 4× super-resolution network: nearest 2× and a convolution, twice."""
    layers = [nn.Conv2d(3, width, 3, padding=1)]
    for _ in range(2):
        layers += [nn.Upsample(scale_factor=2.0), nn.Conv2d(width, width, 3, padding=1)]
        layers += [nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(width, 3, 3, padding=1))


class Segformer(nn.Module):  # type: ignore[misc]
    """SegFormer-B0, which is the default configuration in transformers, for 150 classes."""

    def __init__(self) -> None:
        super().__init__()
        from transformers import SegformerConfig, SegformerForSemanticSegmentation

        config = SegformerConfig(num_labels=150, attn_implementation="eager")
        self.model = SegformerForSemanticSegmentation(config)

    def forward(self, image: Any) -> Any:
        return self.model(image).logits


class UperNetHead(nn.Module):  # type: ignore[misc]
    """transformers' head, over the feature maps of a small backbone."""

    def __init__(self, widths: tuple[int, ...], hidden_size: int) -> None:
        super().__init__()
        from transformers import UperNetConfig
        from transformers.models.upernet import modeling_upernet

        config = UperNetConfig(hidden_size=hidden_size, num_labels=19)
        self.head = modeling_upernet.UperNetHead(config, list(widths))

    def forward(self, *maps: Any) -> Any:
        return self.head(maps)


class UperNet(nn.Module):  # type: ignore[misc]
    """transformers' default head, over a ConvNeXt-T."""

    def __init__(self) -> None:
        super().__init__()
        from transformers import ConvNextConfig, UperNetConfig, UperNetForSemanticSegmentation

        stages = [f"stage{number}" for number in (1, 2, 3, 4)]
        backbone = ConvNextConfig(hidden_sizes=[96, 192, 384, 768], out_features=stages)
        config = UperNetConfig(backbone_config=backbone, num_labels=150, use_auxiliary_head=False)
        self.model = UperNetForSemanticSegmentation(config)

    def forward(self, image: Any) -> Any:
        return self.model(image).logits


class DepthAnything(nn.Module):  # type: ignore[misc]
    """The default configuration in transformers, which is the small model."""

    def __init__(self) -> None:
        super().__init__()
        from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

        self.model = DepthAnythingForDepthEstimation(DepthAnythingConfig())

    def forward(self, image: Any) -> Any:
        return self.model(image).predicted_depth
