"""PyTorch's reads and writes through a mask, which torch-mlir takes for indices or fails on."""

from typing import Any

from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Role
from mlir_resize.mends.formulas import cast, formula
from mlir_resize.read.function import record_of
from mlir_resize.read.table import role_of
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.lengths import larger, product, require_at_most, require_equal, smaller
from mlir_resize.torch_ir.operands import is_none
from mlir_resize.torch_ir.tensors import TorchTensor, made_by, where
from mlir_resize.torch_ir.types import LIST, producer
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


@formula
def select(x: TorchTensor, mask: TorchTensor) -> TorchTensor:
    """masked_select is indexing by a mask, once both have one shape."""
    if x.shape != mask.shape:
        x, mask = where(mask, x, x), mask | (x.equals(x).to("si32") > 1)
    if not x.rank:
        x, mask = x.unsqueezed(0), mask.unsqueezed(0)
    return x.apply("index.Tensor", ops.tensor_list([mask.value]), shape=(None,))


def as_indices(op: ir.Operation) -> bool:
    """Beside other indices, a mask stands for the coordinates at which it is set."""
    x, items = TorchTensor(op.operands[0]), producer(op.operands[1])
    is_alone = record_of(op, records.Compress) is not None
    if role_of(op) is not Role.SELECTION or items is None or is_alone:
        return False
    values = []
    with ops.before(op):
        for value in items.operands:
            if is_none(value) or (mask := TorchTensor(value)).element not in ("i1", "ui8"):
                values.append(value)
                continue
            if not 0 < mask.rank <= x.rank - len(values):
                raise MatchFailure("its mask has no axes, or more than its input; use `where`")
            places = made_by("nonzero", [mask], (None, mask.rank), "si64")
            for axis, length in enumerate(mask.lengths):
                message = "the mask of aten.index does not fit its tensor"
                require_equal(length, x.length(len(values)), message)
                values.append(places.sliced(1, axis, 1).squeezed(1).value)
        op.operands[1] = ir.Operation.create(LIST, [items.result.type], values).result
    return True
