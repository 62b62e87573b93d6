"""For rows that are not resampled, such as the channels of a channels-last feature map."""

from functools import partial

from mlir_resize.targets.cpu.frame.sweep import sweep
from mlir_resize.targets.cpu.resize.rows.forms import RowForm
from mlir_resize.targets.cpu.resize.schedule import Problem
from resize_core.failure import MatchFailure
from resize_core.quantities import certainly, known

# A wider row is cut evenly at run time, and needs no list of its tiles.
_MAX_LISTED_WIDTH = 2**20


def plan(problem: Problem) -> RowForm:
    if problem.layout.pixels.step:
        raise MatchFailure("the row is resampled")
    width, lanes = problem.layout.out_width, problem.lanes
    is_listed = certainly(width <= _MAX_LISTED_WIDTH)
    return RowForm(
        "copy",
        lambda _, tile: partial(sweep, tile.outputs, lanes),
        loads=1 / lanes,
        work=0,
        cuts=range(lanes, known(width) - lanes + 1, lanes) if is_listed else None,
        resamples=False,
    )
