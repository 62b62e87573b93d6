import numpy as np
import pytest

from resize_core.kernels import INT8_SPREAD, Kernel, whole_weights

pytestmark = pytest.mark.quick


def test_weights_that_are_exact_at_a_coarser_scale_get_it():
    whole, scale = whole_weights(np.array([0.25, 0.75]), 127, keeps_sum=True)
    np.testing.assert_allclose(whole * scale, [0.25, 0.75], atol=1e-15)


@pytest.mark.parametrize("seed", range(5))
def test_rounded_weights_keep_their_sum(seed):
    real = np.random.default_rng(seed).dirichlet(np.ones(9))
    whole, scale = whole_weights(real, 253, keeps_sum=True)
    assert whole.sum() * scale == pytest.approx(1)
    assert whole.max() <= 254


def test_weights_of_nine_bits_are_shared_out_without_loss():
    weights = np.arange(-255, 256).reshape(-1, 1, 1, 1)
    shared = Kernel(weights, np.ones(511), np.zeros(511)).shared_out(3)
    assert shared.spread <= INT8_SPREAD
    assert (shared.weights.sum(axis=3, keepdims=True) == weights).all()
