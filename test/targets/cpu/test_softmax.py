import numpy as np
import pytest

from support.batch import compile_guarded
from support.models import Function, assert_right, imported

pytestmark = pytest.mark.filterwarnings("ignore:the module has no resize")


@pytest.mark.parametrize("lanes", [4, 16])
def test_long_rows_get_a_kernel_that_keeps_what_is_not_finite(lanes):
    model = Function(lambda *rows: tuple(x.softmax(-1) for x in rows))
    rows = [np.random.default_rng(n).normal(0, 9, (2, 3, n)).astype("f4") for n in (256, 301)]
    for x in rows:
        x[0, 0, -1], x[0, 1, :9], x[0, 2], x[1, 0, 7] = np.nan, -np.inf, -np.inf, 300
    module = imported(model, rows)
    compiled = compile_guarded(module, "iree-cpu", guarded=True, lanes=lanes)
    assert "aten._softmax" not in str(module) and "aten.softmax" not in str(module)
    assert_right(compiled, model, rows, 1e-6)
