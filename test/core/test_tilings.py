"""Tiles, bands and shares cover their work exactly once. No IR is made here."""

import numpy as np
import pytest

from mlir_resize.targets.cpu.frame.tiles import piece, share, unravel
from mlir_resize.targets.cpu.resize.tiles import Tiling, cut
from resize_core.failure import MatchFailure

pytestmark = pytest.mark.quick


def doubling(edges):
    """Each tile reads half as many inputs as it has outputs, and one more on each side."""
    starts, stops = edges[:-1], edges[1:]
    bounds = np.stack([starts, stops, starts // 2 - 1, stops // 2 + 1], axis=1)
    return Tiling(int((stops - starts).max()), bounds)


@pytest.mark.parametrize("total", [1, 7, 64, 1001])
def test_shares_and_pieces_cover_each_item_once(total):
    for count in (1, 2, 3, 7, 100):
        shares = [range(*share(number, count, total)) for number in range(count)]
        assert [item for each in shares for item in each] == list(range(total))
        assert max(map(len, shares)) - min(map(len, shares)) <= 1
        spans = [piece(number, count, total) for number in range(-(-total // count))]
        assert [n for each in spans for n in range(each.start, each.stop)] == list(range(total))


def test_each_workgroup_gets_a_place_of_its_own():
    places = [tuple(unravel(number, (3, 1, 4))) for number in range(12)]
    assert places == list(np.ndindex(3, 1, 4))


@pytest.mark.parametrize("width", [16, 100, 1000, 4099])
@pytest.mark.parametrize(("widest", "widest_input"), [(64, 1000), (512, 40), (10_000, 10_000)])
def test_tiles_end_at_the_allowed_cuts_and_keep_both_limits(width, widest, widest_input):
    tiling = cut(width, range(16, width, 16), doubling, widest, widest_input)
    starts, stops = tiling.bounds.T[:2]
    assert [*starts, width] == [0, *stops]
    assert not (starts % 16).any()
    assert tiling.widest <= widest
    assert tiling.widest_input <= widest_input


def test_a_row_whose_narrowest_tile_is_too_wide_is_refused():
    with pytest.raises(MatchFailure, match="narrowest tile"):
        cut(100, range(16, 100, 16), doubling, 64, 4)
