"""Opt-in: downloads models from Hugging Face."""

import numpy as np
import onnx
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


@pytest.mark.parametrize(
    ("repository", "file"),
    [
        ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
        ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    ],
)
def test_a_speech_model_is_refused_with_every_node_named(repository, file):
    from huggingface_hub import hf_hub_download

    model = onnx.load(hf_hub_download(repository, file))
    with pytest.raises(mlir_resize.LoweringError) as caught:
        mlir_resize.lower(mlir_resize.import_onnx(model))
    named = {each.location for each in caught.value.diagnostics}
    assert named >= {node.name for node in model.graph.node if node.op_type == "NonZero"} > set()
