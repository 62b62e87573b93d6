import numpy as np
import pytest

from support.aten import AtenCase
from support.batch import compile_cases, faults_of

interpolate = AtenCase.of_interpolate
RATIOS = [
    *((a, b, True) for a, b in [(3, 4), (7, 15), (5, 17), (9, 5), (1, 4), (4, 1)]),
    *((a, b, False) for a, b in [(8, 16), (6, 24), (12, 18), (16, 8)]),
]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["linalg", "tosa"])
@pytest.mark.parametrize(
    ("mode", "backward"), [("bilinear", False), ("bicubic", False), ("bilinear", True)]
)
def test_forced_conv_matches_pytorch(target, mode, backward):
    cases = [
        interpolate((2, 3, a, a), mode, (b, b), align_corners=aligned, backward=backward)
        # Every ratio is run by each target, and in two of the three ways.
        for n, (a, b, aligned) in enumerate(RATIOS)
        if (n + backward + 2 * (mode == "bicubic") + (target == "tosa")) % 3 == 0
    ]
    compiled = compile_cases(cases, target, strategy="conv")
    assert {outcome.form for outcome in compiled.outcomes} == {"conv"}
    assert faults_of(compiled, cases) == []


@pytest.mark.parametrize("target", ["linalg", "tosa"])
def test_three_to_four_aligned(target):
    case = interpolate((1, 1, 3, 3), "bilinear", (4, 4), align_corners=True)
    x = np.arange(0, 27, 3, dtype=np.float32).reshape(case.shape)
    rows = [[0, 2, 4, 6], [6, 8, 10, 12], [12, 14, 16, 18], [18, 20, 22, 24]]
    result = compile_cases([case], target, strategy="conv")(x)
    np.testing.assert_allclose(result[0, 0], rows, rtol=0, atol=5.2e-6 * 24)


def test_linalg_conv_takes_a_dynamic_batch():
    cases = [interpolate((3, 2, 6, 6), "bicubic", (12, 9), dynamic=(0, 1))]
    assert faults_of(compile_cases(cases, "linalg", strategy="conv"), cases) == []
