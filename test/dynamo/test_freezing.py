"""`torch.compile` with weights as constants."""

import pytest
import torch
from torch import nn

import mlir_resize
from support.networks import SegmentationHead


@pytest.fixture
def compilations(monkeypatch):
    from mlir_resize.dynamo import freezing

    torch._dynamo.reset()
    made = []

    def noting(*arguments, **options):
        made.append(mlir_resize.compile_module(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(freezing, "compile_module", noting)
    return made


def frozen(model, **options):
    return torch.compile(model, backend="mlir_resize", options={"freezing": True}, **options)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_networks_are_ours_and_new_weights_are_noticed(compilations, mode):
    first, second, x = (
        SegmentationHead(16).eval(),
        SegmentationHead(16).eval(),
        torch.randn(1, 3, 32, 48),
    )
    for model in (first, second, first):
        with mode():
            torch.testing.assert_close(frozen(model)(x), model(x), atol=1e-5, rtol=0)
    assert len(compilations) == 2
    assert sum("network" in each.form for each in compilations[0].outcomes) == 3
    first.load_state_dict(second.state_dict())
    with mode():
        torch.testing.assert_close(frozen(first)(x), second(x), atol=1e-5, rtol=0)


@torch.no_grad()
def test_one_compilation_serves_every_size_and_keeps_the_strides(compilations):
    model = SegmentationHead(16).eval()
    compiled = frozen(model, dynamic=True)
    for height, width in (32, 48), (40, 20):
        x = torch.randn(2, 3, height, width).contiguous(memory_format=torch.channels_last)
        torch.testing.assert_close(compiled(x), model(x), atol=1e-5, rtol=0, check_stride=True)
    assert len(compilations) == 1


def test_training_and_random_ops_are_not_frozen(compilations):
    model, x = nn.Sequential(SegmentationHead(16), nn.Dropout()), torch.randn(1, 3, 16, 16)
    frozen(model)(x).sum().backward()
    assert all(each.grad is not None for each in model.parameters())
    with torch.no_grad(), pytest.warns(mlir_resize.ResizeWarning, match="it has random ops"):
        torch.manual_seed(0)
        got = frozen(model)(x)
        torch.manual_seed(0)
        torch.testing.assert_close(got, model(x), atol=1e-5, rtol=0)
    assert not compilations
