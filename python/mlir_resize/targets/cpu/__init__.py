"""The tuned CPU target: one IREE dispatch that reads its input once and writes its output once.

`frame` is what all kernels share. Beside it, each kind of op that produces rows has a folder.
"""

from mlir_resize.builder import stream_dialect
from mlir_resize.targets.target import Target

TARGET = Target(
    "iree-cpu",
    finish=None,
    declare=stream_dialect.declare,
    fuses=True,
    convolves=True,
    resizes_cheaply=True,
)
