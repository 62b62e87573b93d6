"""Kernels that pick elements by their values. They scan by vectors, and sort only their picks."""

from mlir_resize.targets.cpu.selection.places import places
from mlir_resize.targets.cpu.selection.suppress import suppress
from mlir_resize.targets.cpu.selection.top import top

__all__ = ["places", "suppress", "top"]
