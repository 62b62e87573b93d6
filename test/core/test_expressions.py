"""A transpose or a crop that has sunk to the leaves gives what NumPy gives for the whole."""

import numpy as np
import pytest

from mlir_resize.language.expressions import Apply, Joined, Number, View, cropped, reordered
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure

pytestmark = pytest.mark.quick

F32 = ELEMENTS["f32"]
TENSORS = [np.random.default_rng(0).normal(size=shape) for shape in ((4, 5, 6), (5,), (4, 5, 2))]
WHOLE = View.whole(F32, 0, (4, 5, 6))
BY_ROW = View(F32, 1, (5,), ((), (0,), ()))


def value(node, shape):
    if isinstance(node, Number):
        return np.full(shape, node.value)
    if isinstance(node, Apply):
        function = {"add": np.add, "mul": np.multiply}[node.name]
        return function(*(value(each, shape) for each in node.operands))
    steps = [node.stride(each[0]) if each else 0 for each in node.axes]
    return TENSORS[node.source].ravel()[node.origin + np.tensordot(steps, np.indices(shape), 1)]


@pytest.mark.parametrize("seed", range(20))
def test_transposes_and_crops_in_any_order(seed):
    rng = np.random.default_rng(seed)
    node = Apply(F32, "add", (Apply(F32, "mul", (WHOLE, BY_ROW)), Number(F32, 0.5)))
    expected = TENSORS[0] * TENSORS[1][:, None] + 0.5
    for _ in range(4):
        order, axis = tuple(rng.permutation(3).tolist()), int(rng.integers(3))
        node, expected = reordered(node, order), expected.transpose(order)
        start = int(rng.integers(min(2, expected.shape[axis])))
        length = int(rng.integers(1, expected.shape[axis] - start + 1))
        node = cropped(node, axis, start, length)
        expected = expected.take(range(start, start + length), axis)
        np.testing.assert_array_equal(value(node, expected.shape), expected)


def test_a_crop_picks_its_part_of_a_concatenation_or_is_refused():
    joined = Joined(F32, 2, ((WHOLE, 6), (View.whole(F32, 2, (4, 5, 2)), 2)))
    np.testing.assert_array_equal(value(cropped(joined, 2, 7, 1), (4, 5, 1)), TENSORS[2][..., 1:])
    with pytest.raises(MatchFailure, match="across the parts"):
        cropped(joined, 2, 5, 2)
