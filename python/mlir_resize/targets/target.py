"""What passes and pipelines need to know of a target, so that none asks which target it has."""

from collections.abc import Callable
from dataclasses import dataclass

from torch_mlir import ir


@dataclass(frozen=True)
class Target:
    name: str
    finish: Callable[[ir.Operation], None] | None
    """Lowers the other ops from torch-mlir's backend form. Without it they are left for IREE."""
    declare: Callable[[ir.Context], None] = lambda _: None
    """Makes a context ready for the target's ops."""
    takes_quantised: bool = False
    """Whether it plans a resize together with the quantisers around it."""
    has_linalg: bool = True
    """Whether other ops end up as linalg, through torch-mlir's lowering or IREE's copy of it."""
    fuses: bool = False
    """Whether a root and its neighbours become one kernel."""
    convolves: bool = False
    """Whether it has a kernel for convolutions, which takes f32."""
    resizes_cheaply: bool = False
    """Whether a resize costs little more than its memory, even with many taps."""
