"""Architectures that others designed, with random weights, exported to ONNX for any image size."""

import subprocess

import onnx
import pytest
import torch
from torch import nn

from resize_tools.bench.peers.exporters import export_onnx
from resize_tools.bench.workloads import networks
from support.models import ANY_SIZE, Function

pytestmark = pytest.mark.published


class OfOneImage(Function):
    def forward(self, image):
        return super().forward(image)


def deeplab():
    from transformers import MobileNetV2Config, MobileNetV2ForSemanticSegmentation

    model = MobileNetV2ForSemanticSegmentation(MobileNetV2Config(num_labels=21, output_stride=8))
    # The configuration's own small weights would shrink every output to a subnormal number.
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    return OfOneImage(lambda model, x: model(x).logits, model)


def swin2sr():
    from transformers import Swin2SRConfig, Swin2SRForImageSuperResolution

    config = Swin2SRConfig(embed_dim=60, depths=[2], num_heads=[6], upsampler="pixelshuffledirect")
    return OfOneImage(lambda m, x: m(x).reconstruction, Swin2SRForImageSuperResolution(config))


def vae_decoder(width=64):
    """The layers of a latent diffusion model's decoder: residual blocks, attention and 2× steps."""

    def layer(outputs=width):
        return nn.Sequential(nn.GroupNorm(32, width), nn.SiLU(), nn.Conv2d(width, outputs, 3, 1, 1))

    def forward(first, norm, project, *rest):
        *blocks, last, x = rest
        x = first(x)
        query, key, value = project(norm(x).flatten(2).transpose(1, 2)).chunk(3, -1)
        scores = (query @ key.transpose(1, 2) / width**0.5).softmax(-1)
        x = x + (scores @ value).transpose(1, 2).reshape(x.shape)
        for block in blocks:
            x = nn.functional.interpolate(x + block(x), scale_factor=2.0)
        return last(x)

    blocks = [nn.Sequential(layer(), layer()) for _ in range(2)]
    ahead = nn.Conv2d(3, width, 3, 1, 1), nn.GroupNorm(32, width), nn.Linear(width, 3 * width)
    return OfOneImage(forward, *ahead, *blocks, layer(3))


# Each has the size at which it is exported, and another at which it is run.
NETWORKS = {
    "SegFormer-B0": (networks.Segformer, (128, 160), (192, 128)),
    "Depth Anything": (networks.DepthAnything, (140, 168), (182, 126)),
    "DeepLabV3": (deeplab, (97, 129), (120, 90)),
    "Swin2SR": (swin2sr, (24, 32), (40, 16)),
    "VAE decoder": (vae_decoder, (12, 16), (18, 10)),
}


@pytest.mark.parametrize("dynamo", [pytest.param(True, marks=pytest.mark.whole), False])
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.whole if "VAE" not in n else ()) for n in NETWORKS]
)
def test_runs_at_another_size(name, dynamo, tmp_path):
    torch.manual_seed(0)
    make, exported, run = NETWORKS[name]
    model = export_onnx(make().eval(), (torch.randn(1, 3, *exported),), dynamo, 18, ANY_SIZE)
    onnx.save(model, path := tmp_path / "model.onnx")
    sides = model.graph.input[0].type.tensor_type.shape.dim[2:]
    lengths = [f"--dim={side.dim_param}={n}" for side, n in zip(sides, run, strict=True)]
    done = subprocess.run(["resize-run", path, "--check", *lengths], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "check: matches onnxruntime" in done.stdout
