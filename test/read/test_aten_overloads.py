import pytest

from support.aten import overloads
from support.batch import faults
from support.models import slow_but_the_default


@pytest.mark.parametrize("target", slow_but_the_default(["iree-cpu", "linalg", "tosa"]))
def test_all_overloads_match_pytorch(target):
    assert len({(case.op, case.variant) for case in overloads()}) == 39
    assert faults(overloads(), target) == []
