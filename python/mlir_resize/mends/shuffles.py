"""Moves pixels between space and channels. torch-mlir knows one order, and only static lengths."""

from mlir_resize.mends.formulas import formula
from mlir_resize.torch_ir.lengths import require_equal
from mlir_resize.torch_ir.tensors import TorchTensor
from resize_core.failure import MatchFailure


def _check(x: TorchTensor, block: int, mode: str) -> None:
    if x.rank != 4 or block < 1 or mode not in ("DCR", "CRD"):
        raise MatchFailure("it needs a batch of images, a block of at least 1, and mode DCR or CRD")


@formula
def depth_to_space(x: TorchTensor, *, blocksize: int, mode: str = "DCR") -> TorchTensor:
    _check(x, blocksize, mode)
    batch, channels, height, width = x.lengths
    require_equal(channels % blocksize**2, 0, "DepthToSpace needs whole blocks of channels")
    depth = channels // blocksize**2
    if mode == "CRD":
        blocks = x.reshaped([batch, depth, blocksize, blocksize, height, width])
        pixels = blocks.permuted([0, 1, 4, 2, 5, 3])
    else:
        blocks = x.reshaped([batch, blocksize, blocksize, depth, height, width])
        pixels = blocks.permuted([0, 3, 4, 1, 5, 2])
    return pixels.reshaped([batch, depth, height * blocksize, width * blocksize])


@formula
def space_to_depth(x: TorchTensor, *, blocksize: int, mode: str = "DCR") -> TorchTensor:
    _check(x, blocksize, mode)
    batch, channels, *sides = x.lengths
    for side in sides:
        require_equal(side % blocksize, 0, "SpaceToDepth needs sides that its block divides")
    height, width = (side // blocksize for side in sides)
    pixels = x.reshaped([batch, channels, height, blocksize, width, blocksize])
    blocks = pixels.permuted([0, 1, 3, 5, 2, 4] if mode == "CRD" else [0, 3, 5, 1, 2, 4])
    return blocks.reshaped([batch, channels * blocksize**2, height, width])
