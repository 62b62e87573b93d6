import numpy as np
import pytest

from mlir_resize import ResizeError
from support.batch import compile_cases, faults
from support.models import slow_but_the_default
from support.node_tests import node_tests


def test_the_standard_has_forty_tests():
    assert len(node_tests()) == 40


@pytest.mark.parametrize("target", slow_but_the_default(["iree-cpu", "linalg", "tosa"]))
def test_node_tests_with_constant_operands(target):
    assert faults([test.frozen() for test in node_tests()], target) == []


@pytest.mark.slow
@pytest.mark.parametrize("target", ["iree-cpu", "linalg"])
def test_node_tests_with_run_time_operands(target):
    assert faults(node_tests(), target) == []


@pytest.mark.slow
@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
@pytest.mark.parametrize(
    ("op", "count"),
    [("convtranspose", 11), ("gridsample", 18), ("affine_grid", 4), ("roialign", 3)],
)
def test_node_tests_of_the_other_ways_to_resample(op, count, target):
    tests = node_tests(f"test_{op}")
    assert len(tests) == count
    if (op, target) == ("roialign", "tosa"):
        with pytest.raises(ResizeError, match="TOSA has no form for RoiAlign"):
            compile_cases(tests, target)
        return
    if (op, target) == ("affine_grid", "tosa"):
        tests = [test.frozen() for test in tests]
    compiled = compile_cases(tests, target)
    assert [each.lowered for each in compiled.outcomes] == [True] * count
    for number, test in enumerate(tests):
        got = compiled.bind(*test.inputs(), function=f"case{number}").results()
        # The standard gives many of these results to four places, with this relative tolerance.
        np.testing.assert_allclose(got, test.output, rtol=1e-3, atol=1e-5, err_msg=test.name)
