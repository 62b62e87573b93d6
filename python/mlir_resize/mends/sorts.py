"""Gives PyTorch's sort and topk their order: NaN is the largest, and equals keep their places.

IREE's sort does neither, so it gets keys that hold an element's rank and then its place.
"""

from typing import Any

from torch_mlir import ir

from mlir_resize.builder.value import Value, emit, int_type
from mlir_resize.mends.checks import require_none
from mlir_resize.mends.formulas import cast, formula
from mlir_resize.mends.loops import mapped
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.attributes import PREFIX
from mlir_resize.torch_ir.layout import with_length
from mlir_resize.torch_ir.lengths import Length, require_at_most, static
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import op_name
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantities import equal, select

_PLACES = 2**31


def _rank_of(x: Value) -> Value:
    """The bits of a float's magnitude count upwards as the magnitude does."""
    size = emit("arith.bitcast", [abs(x)], int_type(32)).convert("arith.extsi", int_type(64))
    is_a_number: Any = equal(x, x)
    rank: Value = select(is_a_number, select(x < 0, size * -1, size), _PLACES - 1)
    return rank


def _ordered(x: TorchTensor, axis: int, descends: bool, count: Length) -> list[TorchTensor]:
    ranks = mapped(_rank_of, "f32", x, gives="si64") if ELEMENTS[x.element].is_float else x
    places = TorchTensor.counting(x.length(axis)).to("si64").along(axis, x.rank)
    keys = cast(ranks, "si64") * (-_PLACES if descends else _PLACES) + places
    arguments = [keys.value, *map(ops.constant, (axis, False))]
    keys = TorchTensor(
        ir.Operation.create("torch.aten.sort", [keys.value.type] * 2, arguments).results[0]
    )
    places = keys.sliced(axis, 0, count).apply("bitwise_and.Scalar", _PLACES - 1)
    shape = with_length(x.shape, axis, static(count))
    return [x.apply("gather", axis, places, False, shape=shape), places]


def _sorted(
    x: TorchTensor, axis: int, descends: bool, count: Length | None = None, is_stable: Any = False
) -> list[TorchTensor] | None:
    if not x.rank:
        return [x, TorchTensor.full([], 0, "si64")]
    if ELEMENTS[x.element].bits < 64:
        length = x.length(axis := x.axis(axis))
        require_at_most(count or 0, length, "aten.topk asks for more elements than there are")
        return _ordered(x, axis, descends, length if count is None else count)
    if is_stable:
        raise MatchFailure("IREE's sort is not stable; sort a type of up to 32 bits")
    if x.element == "f64":
        require_none(x.differs_from(x), "IREE cannot order a NaN in aten.sort or aten.topk of f64")
    return None


_REWRITES = {
    "aten.sort": formula(lambda x, axis, descends: _sorted(x, axis, descends)),
    "aten.sort.stable": formula(
        lambda x, is_stable, axis, descends: _sorted(x, axis, descends, is_stable=is_stable)
    ),
    "aten.topk": formula(lambda x, count, axis, largest, _: _sorted(x, axis, largest, count)),
}
OPS = "aten.sort", "aten.topk"


def by_keys(op: ir.Operation) -> bool:
    return op_name(op) in _REWRITES and _REWRITES[op_name(op)](op)


def sort_anyway(op: ir.Operation) -> bool:
    """A TopK that may give its elements in any order may give them sorted, as torch-mlir does."""
    if is_stated := f"{PREFIX}sorted" in op.attributes:
        del op.attributes[f"{PREFIX}sorted"]
    return is_stated
