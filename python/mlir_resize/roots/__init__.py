"""A root is an op around which a chain forms. Each kind has a folder, and a place in `KINDS`."""

from torch_mlir import ir

from mlir_resize.roots import convolution, resize, sampler
from mlir_resize.roots.kind import Kind

KINDS = (resize.KIND, sampler.KIND, convolution.KIND)
"""A kind that comes earlier gets a neighbour that two could take."""


def kind_of(op: ir.Operation) -> Kind | None:
    return next((kind for kind in KINDS if kind.is_root(op)), None)
