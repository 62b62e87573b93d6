"""A seeded sample of what `test/fuzz.py` runs at length."""

from collections import Counter

import numpy as np
import pytest

from fuzz import run_batch, run_graphs
from mlir_resize.mends import table
from mlir_resize.torch_ir import ops
from support import graphs, long_rows
from support.aten import AtenCase
from support.batch import compile_cases


@pytest.mark.slow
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
    # A forced strategy refuses about half of what is drawn.
    counts, size = Counter(), 25 if "strategy" in options else 10
    assert run_batch(seed, target, counts, size=size, **options) == []
    assert counts.total() >= 10


@pytest.mark.slow
@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_random_graphs(target):
    counts = Counter()
    assert [fault for seed in range(2) for fault in run_graphs(seed, target, counts)] == []
    assert counts["graphs"] >= 8


@pytest.mark.slow
@pytest.mark.parametrize("target", ["iree-cpu", "linalg"])
def test_a_long_row_next_to_a_doubling(target):
    case = AtenCase.of_interpolate((1, 1, 1_500_000), "linear", (3_000_000,), align_corners=True)
    assert long_rows.fault(case, target) is None


def test_a_guarded_batch_keeps_its_strategy():
    case = AtenCase.of_interpolate((1, 1, 4), "linear", (8,))
    (outcome,) = compile_cases([case], "linalg", guarded=True, strategy="conv").outcomes
    assert outcome.form == "conv"


@pytest.mark.filterwarnings("ignore:.*no resize")
def test_the_fuzzer_fails_on_a_mend_that_makes_invalid_ir(monkeypatch):
    def invalid(op):
        with ops.before(op):
            ops.replace_op(op, ops.aten("relu", [*op.operands[:1], 1, 2], op.result.type))
        return True

    planted = table.Mend("planted", table.Moment.IMPORTED, ["aten.add", "onnx.Add"], invalid)
    monkeypatch.setattr(table, "MENDS", (*table.MENDS, planted))

    def make(rng, opset):
        g = graphs.Graph(opset, (1, 2, 4, 4), "float32")
        graphs.resize(g, rng)
        g.add("add", np.ones((), "f4"))
        return g

    counts = Counter()
    assert len(run_graphs(1, "linalg", counts, make, size=2)) == 2
    assert not counts
