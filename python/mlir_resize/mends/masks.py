"""PyTorch's writes through a mask. torch-mlir takes the mask for indices, or fails on it."""

from typing import Any

from mlir_resize.mends.formulas import cast, formula
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.lengths import larger, product, require_at_most, require_equal, smaller
from mlir_resize.torch_ir.tensors import TorchTensor, where
from resize_core.failure import MatchFailure


def _turns(mask: TorchTensor) -> tuple[TorchTensor, Any]:
    """For each element of the flat mask, how many before it are set. Then how many are in all."""
    flags = mask.reshaped([product(mask.lengths)]).to("si32")
    return flags.apply("cumsum", 0, ops.SCALAR_TYPES["si32"]) - flags, flags.reduced(
        "sum", [0]
    ).item()


@formula
def scatter(x: TorchTensor, mask: TorchTensor, source: TorchTensor) -> TorchTensor:
    ones = where(mask, TorchTensor.full([], 1, "si32"), 0) + x.equals(0).to("si32") * 0
    (turns, count), size = _turns(ones), product(source.lengths)
    require_at_most(count, size, "the mask of aten.masked_scatter takes more than its source has")
    picked = source.reshaped([size]).taken(0, turns.clamped(0, size - 1))
    return where(mask, picked.reshaped(ones.lengths), x)


@formula
def put(
    x: TorchTensor, indices: list[TorchTensor | None], values: TorchTensor, adds: bool, *_: bool
) -> TorchTensor | None:
    given = [(axis, each) for axis, each in enumerate(indices) if each is not None]
    if not any(each.element in ("i1", "ui8") for _, each in given):
        return None
    (first, mask), values = given[0], cast(values, x.element)
    inner = x.rank - first - mask.rank
    is_the_same_for_all = values.rank <= inner or set(values.shape) == {1}
    if given[1:] or (first and not is_the_same_for_all):
        raise MatchFailure("torch-mlir takes a mask for indices; use `where`, or integer indices")
    for axis, length in enumerate(mask.lengths, first):
        require_equal(length, x.length(axis), "the mask of aten.index_put does not fit its tensor")
    if not is_the_same_for_all:
        (turns, count), rows = _turns(mask), values.length(0)
        message = "aten.index_put has not one value for each element of its mask"
        require_equal(smaller(larger(rows - 1, 0), 1) * (rows - count), 0, message)
        values = values.taken(0, turns.clamped(0, rows - 1))
        values = values.reshaped([*mask.lengths, *values.lengths[1:]])
    elif values.rank > inner:
        values = values.reshaped([])
    is_set = mask.to("i1").reshaped([*mask.lengths, *[1] * inner])
    return where(is_set, x + values if adds else values, x)
