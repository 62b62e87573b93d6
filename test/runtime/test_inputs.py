"""No call changes its inputs, whatever the model does with them."""

import json

import numpy as np
import pytest
import torch
from torch.nn.functional import interpolate

import mlir_resize
from mlir_resize import api
from mlir_resize.runtime import saved
from support.models import DYNAMIC_TARGETS, Function, assert_right, imported, onnx_text


def masked(x):
    y = x.clone()
    y[:, :2] = 0
    return interpolate(y, scale_factor=2.0)


def scattered(x):
    return interpolate(x.index_fill(2, torch.tensor([1, 3]), 7.0), scale_factor=2.0)


SCATTER = onnx_text(
    """g (float[1,4,6,8] x) => (float[1,4,12,16] y) {
      a = ScatterND(x, place, one)  y = Resize(a, , scales) }""",
    place=[[0, 1, 2, 3], [0, 2, 0, 0]],
    one=np.float32([7, 7]),
    scales=np.float32([1, 1, 2, 2]),
)


def assert_unchanged(compiled, model):
    x = torch.randn(1, 4, 6, 8)
    original = x.numpy().copy()
    # A tensor's memory is aligned, so that the call shares it.
    assert_right(compiled, model, [x.numpy()])
    np.testing.assert_array_equal(x, original)


@pytest.mark.parametrize("model", [Function(masked), Function(scattered), SCATTER])
@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_a_model_that_writes_into_a_copy(model, target):
    module = imported(model, [np.ones((1, 4, 6, 8), "f4")])
    assert_unchanged(mlir_resize.compile_module(module, target), model)
    assert "optimization_barrier" not in str(module)


def test_a_model_that_an_earlier_release_saved(monkeypatch, tmp_path):
    def without_the_promise(*arguments, described=saved.described):
        note = json.loads(described(*arguments))
        del note["keeps_inputs"]
        return json.dumps(note)

    monkeypatch.setattr(api, "kept_unchanged", lambda _: torch.no_grad())
    monkeypatch.setattr(saved, "described", without_the_promise)
    model = Function(masked)
    compiled = mlir_resize.compile_module(
        imported(model, [np.ones((1, 4, 6, 8), "f4")]), cache=False
    )
    compiled(x := torch.ones(1, 4, 6, 8))
    assert not x.all()
    compiled.save(tmp_path / "old.vmfb")
    assert_unchanged(mlir_resize.load(tmp_path / "old.vmfb"), model)
