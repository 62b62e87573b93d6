import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from resize_core.lengths import scaled_in_integers

pytestmark = pytest.mark.quick

scales = st.builds(lambda a, b: a / b, st.integers(1, 400), st.integers(1, 400)) | st.floats(
    0.01, 16
)


@settings(derandomize=True, database=None, max_examples=2000)
@given(
    st.integers(1, 50).flatmap(lambda n: st.sampled_from([n, 100 * n, 300 * n, 147 * n])), scales
)
@example(100, 0.29)
@example(2100, 1 / 300)
def test_integer_arithmetic_floors_as_a_double_does(length, scale):
    assert scaled_in_integers(length, scale) == math.floor(length * scale)
