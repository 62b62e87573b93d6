"""Keeps long sums of f32 within 1e-5. IREE adds their terms in one chain, and loses 6% at 1080p.

Every op that sums is written out down to `summed` where its axes are long or dynamic. That takes
the target's kernel, or else sums of short sums.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import groupby
from typing import TypeAlias

from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.lengths import Length, larger, product, static
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import TensorType
from resize_core.elements import ELEMENTS

LONGEST_CHAIN = 512
"""A chain of so many equal terms is off by up to 1e-5."""
# Two rounds of this many terms leave 512 sums of the longest axis that a model may have.
_BLOCK, _DYNAMIC_ROUNDS = 256, 2

Kernel: TypeAlias = Callable[[Tensor, range], Tensor]
"""Sums along neighbouring axes, which stay with length 1."""
_kernel: ContextVar[Kernel | None] = ContextVar("kernel", default=None)


@contextmanager
def summing_by(kernel: Kernel | None) -> Iterator[None]:
    token = _kernel.set(kernel)
    try:
        yield
    finally:
        _kernel.reset(token)


def is_long(x: TorchTensor, axes: Iterable[int]) -> bool:
    lengths = [x.shape[axis] for axis in axes]
    is_many = None in lengths or math.prod(filter(None, lengths)) > LONGEST_CHAIN
    return is_many and x.element == "f32" and 0 not in x.shape


def summed(x: TorchTensor, axes: Sequence[int]) -> TorchTensor:
    """The axes stay, with length 1."""
    if not is_long(x, axes):
        return x.reduced("sum", axes)
    runs = groupby(enumerate(sorted(axes)), lambda pair: pair[1] - pair[0])
    for own in reversed([[axis for _, axis in run] for _, run in runs]):
        run = range(own[0], own[-1] + 1)
        x = (_by_kernel(x, run) or _by_blocks(x, run)) if is_long(x, run) else x.reduced("sum", own)
    return x


def averaged(x: TorchTensor, axes: Sequence[int]) -> TorchTensor:
    if not is_long(x, axes):
        return x.reduced("mean", axes)
    return summed(x, axes) / product(map(x.length, axes))


def _by_kernel(x: TorchTensor, axes: range) -> TorchTensor | None:
    # IREE cannot convert the body of a loop or a branch that holds a dispatch.
    if (
        kernel := _kernel.get()
    ) is None or ir.InsertionPoint.current.block.owner.operation.name != "func.func":
        return None
    shape = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))
    type_ = TensorType(shape, "f32").to_ir()
    return TorchTensor(
        bridge.through_builtin(x.value, lambda y: kernel(y, axes), ELEMENTS["f32"], type_)
    )


def _by_blocks(x: TorchTensor, axes: range) -> TorchTensor:
    lengths = x.lengths
    before, after = lengths[: axes.start], lengths[axes.stop :]
    rows = x.reshaped([product(before), product(lengths[axes.start : axes.stop]), product(after)])
    for _ in range(_DYNAMIC_ROUNDS):
        if is_long(rows, [1]):
            rows = in_blocks(rows, 1).reduced("sum", [2]).squeezed(2)
    return rows.reduced("sum", [1]).reshaped([*before, *[1] * len(axes), *after])


def in_blocks(x: TorchTensor, axis: int, most: int = _BLOCK) -> TorchTensor:
    """Splits an axis into blocks of at most so many elements, and fills the last with zeros."""
    lengths, length = x.lengths, x.length(axis)
    count: Length = larger((length + (most - 1)) // most, 1)
    size = (length + (count - 1)) // count
    if isinstance(length, int) and (
        exact := [n for n in range(most // 2, most + 1) if length % n == 0]
    ):
        count, size = length // exact[-1], exact[-1]
    spare = count * size - length
    x = x if static(spare) == 0 else x.padded([(0, spare), *[(0, 0)] * (x.rank - 1 - axis)], 0.0)
    return x.reshaped([*lengths[:axis], count, size, *lengths[axis + 1 :]])


def scanned(name: str, x: TorchTensor, axis: int) -> TorchTensor:
    """IREE keeps a tile of each other axis on the stack, which holds two of them."""
    if x.rank < 4 or None not in x.shape:
        return x.apply(name, axis, None)
    lengths = x.lengths
    rows = x.reshaped([product(lengths[:axis]), lengths[axis], product(lengths[axis + 1 :])])
    return rows.apply(name, 1, None).reshaped(lengths)


def running_sums(x: TorchTensor, axis: int, rounds: int = _DYNAMIC_ROUNDS) -> TorchTensor:
    """A cumulative sum within each block, plus the totals of the blocks before it."""
    if not (rounds and is_long(x, [axis])):
        return scanned("cumsum", x, axis)
    within = scanned("cumsum", blocks := in_blocks(x, axis), axis + 1)
    totals = blocks.reduced("sum", [axis + 1]).squeezed(axis + 1)
    earlier = running_sums(shifted(totals, axis), axis, rounds - 1).unsqueezed(axis + 1)
    lengths = x.lengths
    lengths[axis] = blocks.length(axis) * blocks.length(axis + 1)
    return (within + earlier).reshaped(lengths).sliced(axis, 0, x.length(axis))


def shifted(x: TorchTensor, axis: int, fill: float = 0, places: int = 1) -> TorchTensor:
    """Each element moves some places on, behind new ones."""
    return x.padded([(places, 0), *[(0, 0)] * (x.rank - 1 - axis)], fill).sliced(
        axis, 0, x.length(axis)
    )
