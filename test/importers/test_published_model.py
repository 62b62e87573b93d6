"""Opt-in: downloads DINOv2, which resizes its position embeddings for images of another size."""

import numpy as np
import pytest
import torch

import mlir_resize

pytestmark = pytest.mark.hub


def test_dinov2_at_another_size():
    from transformers import AutoModel

    options = {"attn_implementation": "eager"}
    model = AutoModel.from_pretrained("facebook/dinov2-small", **options).eval()
    image = torch.randn(1, 3, 224, 308, generator=torch.Generator().manual_seed(0))
    compiled = mlir_resize.compile_module(mlir_resize.import_torch(model, image))
    (outcome,) = [each for each in compiled.outcomes if "conv" not in each.op.lower()]
    assert "37x37 -> 1x384x16x22" in outcome.description
    assert outcome.form.startswith("kernel")
    with torch.no_grad():
        expected = model(image).last_hidden_state.numpy()
    tolerance = 1e-4 * np.abs(expected).max()
    np.testing.assert_allclose(compiled(image.numpy())[0], expected, rtol=0, atol=tolerance)
