"""A run of ops that one rewrite replaces, and the eraser that removes it."""

from collections.abc import Callable
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize.torch_ir.types import producer
from resize_core.region import Region


@dataclass(frozen=True)
class Chain:
    region: Region
    resize: ir.Operation
    sources: tuple[ir.Value, ...]
    """The tensors that the region reads."""
    ops: tuple[ir.Operation, ...]
    """Each comes after those that it uses. The last one gives the region's result."""

    @property
    def end(self) -> ir.Operation:
        return self.ops[-1]

    def erase(self, erase_op: Callable[[ir.Operation], None]) -> None:
        """Call it once `end` has no users. An op that has another user stays."""
        for op in reversed(self.ops):
            operands = list(op.operands)
            if not _is_used(op):
                erase_op(op)
                for operand in dict.fromkeys(operands):
                    _erase_casts(operand, erase_op)


def _is_used(op: ir.Operation) -> bool:
    return any(True for result in op.results for _ in result.uses)


def _erase_casts(value: ir.Value, erase_op: Callable[[ir.Operation], None]) -> None:
    """Those between two ops of a chain, which only change what is known of the shape."""
    op = producer(value)
    if op is not None and op.name == "torch.tensor_static_info_cast" and not _is_used(op):
        operand = op.operands[0]
        erase_op(op)
        _erase_casts(operand, erase_op)
