"""What each Ethos-U takes.

The source is Vela 5.2: its `--supported-ops-report`, and the constraints of each chip in
`ethosu/regor/architecture`. `./dev arm` holds these limits against it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Chip:
    name: str
    max_stride: int
    max_argmax_length: int
    resizes_freely: bool
    """Whether it has a unit for resizing. Without one, it only repeats pixels 2, 4 or 8 times."""


U55 = Chip("ethos-u55", max_stride=3, max_argmax_length=127, resizes_freely=False)
U85 = Chip("ethos-u85", max_stride=3, max_argmax_length=32767, resizes_freely=True)
CHIPS = {chip.name: chip for chip in (U55, U85)}

# The limits from here on hold for both chips.
MAX_KERNEL_HEIGHT = 64
MAX_KERNEL_AREA = 4096
MAX_POOL_HEIGHT = 256
MAX_POOL_AREA = 65536
MAX_IMPLICIT_PAD = 127
MAX_CONCAT_PARTS = 64
MAX_RANK = 6
CHANNEL_BLOCK = 16
"""The chips store and compute channels in blocks of this many, so fewer take no less time."""
