import numpy as np
import pytest

from resize_core.winograd import TILES, minimal_filter

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("tile", TILES)
def test_a_minimal_filter_is_a_correlation(tile):
    rng, matrices = np.random.default_rng(0), minimal_filter(tile)
    x, weights = rng.normal(size=tile + 2), rng.normal(size=3)
    got = matrices.collect @ ((matrices.weigh @ weights) * (matrices.spread @ x))
    np.testing.assert_allclose(got, np.correlate(x, weights), atol=1e-12)
