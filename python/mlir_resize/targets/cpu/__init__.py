"""The tuned CPU target: one IREE dispatch that reads the input once and writes the output once.

`layout` sees any resize as planes of rows. Whole rows are blended with contiguous vector loads
(`rows`), and one of the `forms` resamples along a row. `choose` picks the form, the order of the
two and the tiles; `kernel` emits them.
"""

from dataclasses import replace
from functools import partial

from mlir_resize.targets import linalg
from mlir_resize.targets.cpu import kernel
from mlir_resize.targets.cpu.choose import choose
from mlir_resize.targets.linalg import repeat
from mlir_resize.targets.plan import Plan, Steps
from resize_core.failure import MatchFailure
from resize_core.spec import Resize

LANES = (4, 8, 16)


def plan(resize: Resize, steps: Steps, lanes: int, could_fuse: bool) -> Plan:
    """`could_fuse` says that the result goes straight into one elementwise op."""
    if not steps:
        return linalg.plan(resize, steps)
    try:
        # Every other form of linalg loses more to its gathers than it gains by fusing.
        if could_fuse and repeat.applies(steps):
            raise MatchFailure("a broadcast fuses into the op that uses it, and is never stored")
        schedule, declined = choose(resize, steps, lanes)
    except MatchFailure as failure:
        fallback = linalg.plan(resize, steps)
        declined = (f"kernel: {failure}", *fallback.declined)
        return replace(fallback, form=f"linalg {fallback.form}", declined=declined)
    return Plan(f"kernel ({schedule})", partial(kernel.emit, schedule, resize, steps), declined)
