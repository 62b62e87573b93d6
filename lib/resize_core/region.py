"""What one rewrite computes: a resize, and the neighbours that are lowered together with it."""

from dataclasses import dataclass

from resize_core.quantisation import Requantisation
from resize_core.spec import Resize


@dataclass(frozen=True)
class Region:
    resize: Resize
    change: Requantisation | None = None
    """Set where the region takes and gives quantised values, and `resize` is the op between."""
