import pytest

from support.batch import faults
from support.node_tests import node_tests


def test_the_standard_has_forty_tests():
    assert len(node_tests()) == 40


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_node_tests_with_constant_operands(target):
    assert faults([test.frozen() for test in node_tests()], target) == []


@pytest.mark.parametrize("target", ["iree-cpu", "linalg"])
def test_node_tests_with_run_time_operands(target):
    assert faults(node_tests(), target) == []
