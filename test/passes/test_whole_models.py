import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import interpolate

import mlir_resize
from resize_tools.bench.workloads.networks import UNet
from support.exporters import importer
from support.models import TARGETS
from support.networks import DetectorNeck, SegmentationHead

pytestmark = pytest.mark.slow


class Preprocessing(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3)

    def forward(self, x):
        x = interpolate(x, size=(14, 14), mode="bicubic", antialias=True)
        return self.conv((x - 0.45) / 0.225)


class Vocoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 1)

    def forward(self, x):
        samples = torch.tanh(interpolate(self.conv(x), scale_factor=300, mode="linear"))
        return samples, interpolate(samples, scale_factor=1 / 300, mode="linear")


class Chain(nn.Module):
    """Each size comes from the shape of the resize before."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 3, 3, padding=1)

    def forward(self, x):
        y = self.conv(interpolate(x, size=[n * 2 for n in x.shape[2:]], mode="nearest"))
        z = interpolate(y, size=[n + 3 for n in y.shape[2:]], mode="bilinear")
        return interpolate(z, size=y.shape[2:], mode="bicubic") + y


MODELS = {
    "unet": (lambda: UNet(4), [(1, 3, 16, 24)]),
    "neck": (lambda: DetectorNeck(4), [(1, 4, 20, 20), (1, 4, 10, 10), (1, 4, 5, 5)]),
    "head": (lambda: SegmentationHead(4, 3), [(1, 3, 30, 41)]),
    "preprocessing": (Preprocessing, [(1, 3, 45, 60)]),
    "vocoder": (Vocoder, [(1, 2, 7)]),
    "chain": (Chain, [(1, 3, 6, 7)]),
}
TUNED = ("kernel", "linalg broadcast")
EXPORTERS = ["export", "legacy-11", "legacy-17", "dynamo-21"]
# The legacy exporter refuses antialiasing, and dynamo writes 1-D linear as gathers.
NO_RESIZE_OP = {("preprocessing", "legacy"), ("vocoder", "dynamo")}


def build(name):
    torch.manual_seed(0)
    make, shapes = MODELS[name]
    return make().eval(), tuple(torch.randn(shape) for shape in shapes)


def assert_matches(compiled, module, inputs):
    with torch.no_grad():
        expected = module(*inputs)
    got = compiled(*(x.numpy() for x in inputs))
    pairs = zip(got, expected, strict=True) if isinstance(got, tuple) else [(got, expected)]
    for ours, theirs in pairs:
        tolerance = (1e-5 + 4e-7 * max(theirs.shape)) * theirs.abs().max().item()
        np.testing.assert_allclose(ours, theirs.numpy(), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "exporter"),
    [
        (name, exporter)
        for name in MODELS
        for exporter in EXPORTERS
        if (name, exporter.split("-")[0]) not in NO_RESIZE_OP
    ],
)
def test_static_model_gets_static_resizes_on_every_target(name, exporter):
    module, inputs = build(name)
    load = importer(exporter, module, inputs)
    # Each model and each exporter runs on every target, and every pair of them is lowered for all.
    running = TARGETS[(list(MODELS).index(name) + EXPORTERS.index(exporter)) % len(TARGETS)]
    for target in TARGETS:
        if target == running:
            compiled = mlir_resize.compile_module(load(), target)
            assert_matches(compiled, module, inputs)
        outcomes = compiled.outcomes if target == running else mlir_resize.lower(load(), target)
        assert outcomes
        assert not any("?" in outcome.description for outcome in outcomes)
        assert target != "iree-cpu" or all(o.form.startswith(TUNED) for o in outcomes)


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", ["unet", "head"])
def test_dynamic_height_and_width(name, exporter):
    module, _ = build(name)
    dynamic = {axis: 4 * torch.export.Dim(f"quarter{axis}", min=2, max=256) for axis in (2, 3)}
    load = importer(exporter, module, (torch.randn(1, 3, 16, 24),), dynamic)
    compiled = mlir_resize.compile_module(
        load(), TARGETS[(EXPORTERS.index(exporter) + (name == "head")) % 2]
    )
    for shape in [(1, 3, 16, 24), (1, 3, 44, 12)]:
        assert_matches(compiled, module, (torch.randn(shape),))


def test_a_model_whose_resizes_were_decomposed_still_runs():
    module, inputs = build("vocoder")
    compiled = mlir_resize.compile_module(importer("dynamo-21", module, inputs)())
    assert [each.op for each in compiled.outcomes] == ["onnx.Conv"]
    assert_matches(compiled, module, inputs)
