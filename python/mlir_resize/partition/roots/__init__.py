"""A root is an op around which a chain forms. Each kind has a folder, and a place in `KINDS`."""

from mlir_resize.graph.nodes import Node
from mlir_resize.partition.roots import convolution, resize, sampler

KINDS = (resize.KIND, sampler.KIND, convolution.KIND)
"""A kind that comes earlier gets a neighbour that two could take."""


def describe(node: Node) -> str | None:
    return next((kind.describe(node) for kind in KINDS if node.role in kind.roles), None)
