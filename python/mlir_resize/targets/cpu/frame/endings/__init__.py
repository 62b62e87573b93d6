"""What a kernel does with the vectors of a region's body. Each kind of ending has a file."""

from mlir_resize.language import region as regions
from mlir_resize.targets.cpu.frame.endings import argmax, concat, pad
from mlir_resize.targets.cpu.frame.endings.store import Ending

ENDINGS: dict[type, type[Ending]] = {
    type(None): Ending,
    regions.Padding: pad.PadEnding,
    regions.Concatenation: concat.ConcatEnding,
    regions.Reduction: argmax.Argmax,
}


def ending_of(region: regions.Region) -> Ending:
    return ENDINGS[type(region.ending)](region, region.ending)
