"""Gives PyTorch's sort its order: NaN is the largest, and equals keep their places.

IREE's sort does neither, so it gets keys that hold an element's rank and then its place.
"""

from typing import Any

from torch_mlir import ir

from mlir_resize.builder.value import Value, int_type
from mlir_resize.language.keys import key_of
from mlir_resize.mends.checks import require_none
from mlir_resize.mends.formulas import cast, formula
from mlir_resize.mends.loops import mapped
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import op_name
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure

_PLACES, _F32 = 2**31, ELEMENTS["f32"]


def _rank_of(x: Value) -> Value:
    return key_of(x, _F32).convert("arith.extsi", int_type(64))


def _ordered(x: TorchTensor, axis: int, descends: bool) -> list[TorchTensor]:
    ranks = mapped(_rank_of, "f32", x, gives="si64") if ELEMENTS[x.element].is_float else x
    places = TorchTensor.counting(x.length(axis)).to("si64").along(axis, x.rank)
    keys = cast(ranks, "si64") * (-_PLACES if descends else _PLACES) + places
    arguments = [keys.value, *map(ops.constant, (axis, False))]
    keys = TorchTensor(
        ir.Operation.create("torch.aten.sort", [keys.value.type] * 2, arguments).results[0]
    )
    places = keys.apply("bitwise_and.Scalar", _PLACES - 1)
    return [x.apply("gather", axis, places, False), places]


def _sorted(
    x: TorchTensor, axis: int, descends: bool, is_stable: Any = False
) -> list[TorchTensor] | None:
    if not x.rank:
        return [x, TorchTensor.full([], 0, "si64")]
    if ELEMENTS[x.element].bits < 64:
        return _ordered(x, x.axis(axis), descends)
    if is_stable:
        raise MatchFailure("IREE's sort is not stable; sort a type of up to 32 bits")
    if x.element == "f64":
        require_none(x.differs_from(x), "IREE cannot order a NaN in aten.sort of f64")
    return None


_REWRITES = {
    "aten.sort": formula(lambda x, axis, descends: _sorted(x, axis, descends)),
    "aten.sort.stable": formula(
        lambda x, is_stable, axis, descends: _sorted(x, axis, descends, is_stable=is_stable)
    ),
}


def by_keys(op: ir.Operation) -> bool:
    return op_name(op) in _REWRITES and _REWRITES[op_name(op)](op)
