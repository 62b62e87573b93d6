import pytest

from support.aten import OPS, VARIANTS, AtenCase
from support.batch import faults

# No ratio is a whole number, and each op both enlarges and shrinks.
LENGTHS = {1: [((7,), (18,)), ((19,), (8,))], 2: [((7, 19), (18, 8))], 3: [((4, 9, 5), (7, 4, 12))]}


def overloads():
    return [
        AtenCase(op, variant, (2, 3, *lengths), size)
        for op, (_, rank, _) in OPS.items()
        for variant in VARIANTS
        for lengths, size in LENGTHS[rank]
    ]


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_all_overloads_match_pytorch(target):
    assert len({(case.op, case.variant) for case in overloads()}) == 39
    assert faults(overloads(), target) == []
