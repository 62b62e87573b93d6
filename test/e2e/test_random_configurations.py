"""A seeded sample of what `test/fuzz.py` runs at length."""

from collections import Counter

import pytest

from fuzz import run_batch


@pytest.mark.parametrize("seed", [0, 1], ids=["aten", "onnx"])
@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("iree-cpu", {"guarded": True}),
        ("linalg", {}),
        ("linalg", {"strategy": "conv", "longest": 16}),
        ("tosa", {}),
        ("tosa", {"strategy": "conv", "longest": 16}),
    ],
    ids=str,
)
def test_random_resizes(target, options, seed):
    counts = Counter()
    assert run_batch(seed, target, counts, **options) == []
    assert counts.total() >= 10
