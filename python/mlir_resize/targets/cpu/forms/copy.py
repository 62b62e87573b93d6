"""For rows that are not resampled, such as the channels of a channels-last feature map."""

from functools import partial

from mlir_resize.targets.cpu.forms import RowForm
from mlir_resize.targets.cpu.layout import Layout
from resize_core.arithmetic import is_known


def plan(layout: Layout, lanes: int) -> RowForm:
    width = layout.out_width
    return RowForm(
        "copy",
        lambda workspace, _, outputs: partial(workspace.copy, outputs),
        loads=1 / lanes,
        work=0,
        cuts=range(lanes, width - lanes + 1, lanes) if is_known(width) else None,
    )
