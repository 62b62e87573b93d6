"""Opt-in: downloads models from Hugging Face."""

import numpy as np
import onnx
import pytest
import torch

import mlir_resize
from support.models import checked

pytestmark = pytest.mark.hub


def test_dinov2_at_another_size():
    from transformers import AutoModel

    options = {"attn_implementation": "eager"}
    model = AutoModel.from_pretrained("facebook/dinov2-small", **options).eval()
    image = torch.randn(1, 3, 224, 308, generator=torch.Generator().manual_seed(0))
    compiled = mlir_resize.compile_module(mlir_resize.import_torch(model, image))
    (outcome,) = [each for each in compiled.outcomes if "upsample" in each.op]
    assert "37x37 -> 1x384x16x22" in outcome.description
    assert outcome.form.startswith("kernel")
    with torch.no_grad():
        expected = model(image).last_hidden_state.numpy()
    tolerance = 1e-4 * np.abs(expected).max()
    np.testing.assert_allclose(compiled(image.numpy())[0], expected, rtol=0, atol=tolerance)


def test_piper_speaks_for_as_long_as_its_data_say():
    """Without its noise, the voice is the same in every runtime."""
    from huggingface_hub import hf_hub_download

    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model = onnx.load(hf_hub_download("rhasspy/piper-voices", file))
    phonemes = np.random.default_rng(0).integers(1, 100, (1, 23))
    checked(model, [phonemes, np.int64([23]), np.float32([0, 1, 0])], allowed=1e-3)
