"""What each Ethos-U takes, once Vela 5.2 has split what is too large for one operation.

Vela's `--supported-ops-report` is stricter than Vela itself, so these limits were found by trial.
`./dev arm` holds each of them against it from both sides.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Chip:
    name: str
    max_stride: int
    max_argmax_length: float
    resizes_freely: bool
    """Whether it has a unit for resizing. Without one, it only repeats the pixels of one image 2, 4
    or 8 times."""


U55 = Chip("ethos-u55", max_stride=3, max_argmax_length=127, resizes_freely=False)
U85 = Chip("ethos-u85", max_stride=3, max_argmax_length=math.inf, resizes_freely=True)
CHIPS = {chip.name: chip for chip in (U55, U85)}

# The limits from here on hold for both chips.
MAX_WINDOW = 8192
"""TOSA's bound on a window's taps times their dilation, along one axis."""
MAX_CHANNELS = 65536
"""The most channels that a convolution, a pool or a resize reads."""
MAX_TRANSPOSED = 65536
"""The U55's bound on each axis of a transpose, and on the product of all but the two shortest."""
MAX_IMPLICIT_PAD = 127
MAX_CONCAT_PARTS = 64
MAX_RANK = 6
CHANNEL_BLOCK = 16
"""The chips store and compute channels in blocks of this many, so fewer take no less time."""
NATIVE_KERNEL_HEIGHT, NATIVE_KERNEL_AREA = 64, 4096
"""Vela splits a larger kernel into several operations."""
