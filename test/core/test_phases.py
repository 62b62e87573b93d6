"""Each way to split a convolution into phases, run in NumPy beside the convolution itself."""

import itertools

import numpy as np
import pytest

from resize_core import phases
from resize_core.convolutions import ConvolutionAxis

pytestmark = pytest.mark.quick

AXES = [
    ConvolutionAxis(count, dilation, (pad, pad), stride, transposed)
    for count, dilation, pad, stride, transposed in itertools.product(
        (1, 2, 3, 4, 5), (1, 2), (0, 1), (1, 2, 3), (False, True)
    )
]


def convolved(axis, x, weights, bias):
    """The uncropped result of a transposed convolution, or the result of a plain one."""
    dilated = np.zeros(axis.reach)
    dilated[:: axis.dilation] = weights
    if not axis.transposed:
        return np.correlate(np.pad(x, axis.pads), dilated)[:: axis.stride] + bias
    spread = np.zeros((len(x) - 1) * axis.stride + 1)
    spread[:: axis.stride] = x
    return np.convolve(spread, dilated) + bias


def by_phases(form, x, weights, bias, length):
    def total(combination, item):
        return sum(factor * item(index) for index, factor in combination)

    def plane(number, position):
        start = form.origin + position * form.step
        return total(form.planes[number], lambda n: x[start + n] if 0 <= start + n < len(x) else 0)

    def product(each, position):
        own, offset = weights[each.pixel], bias[each.pixel] * each.has_bias
        return offset + sum(
            plane(tap.plane, position + tap.shift) * total(tap.weights, own.__getitem__)
            for tap in each.taps
        )

    def output(position, phase):
        return total(form.outputs[phase], lambda n: product(form.products[n], position))

    return [output(*divmod(number, len(form.outputs))) for number in range(length)]


@pytest.mark.parametrize("block", [1, 2, 3])
def test_every_form_gives_the_convolution_and_its_pixel_shuffle(block):
    rng, minimal = np.random.default_rng(0), 0
    for axis in AXES:
        x, weights, bias = (rng.normal(size=n) for n in (13, (block, axis.count), block))
        pixels = [convolved(axis, x, *each) for each in zip(weights, bias, strict=True)]
        expected = np.stack(pixels, axis=1).ravel()
        forms = list(filter(None, [phases.direct(axis), phases.winograd(phases.direct(axis))]))
        minimal += len(forms) - 1
        for form in forms:
            got = by_phases(phases.shuffled(form, block), x, weights, bias, len(expected))
            np.testing.assert_allclose(got, expected, atol=1e-12, err_msg=str(axis))
    assert minimal >= 8
