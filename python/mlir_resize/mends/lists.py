"""Resolves ONNX's sequences while compiling, since IREE has no lists and torch-mlir folds few."""

from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any

from torch_mlir import ir

from mlir_resize.mends.formulas import constants_in, is_used
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.attributes import attributes_of
from mlir_resize.torch_ir.lengths import require_equal
from mlir_resize.torch_ir.operands import is_none
from mlir_resize.torch_ir.tensors import TorchTensor, concatenated
from mlir_resize.torch_ir.types import op_name, producer
from resize_core.failure import MatchFailure

_Items = list[TorchTensor]
_UNKNOWN = "the items of its sequence are known only at run time; use a tensor"


def _place(position: TorchTensor | None, default: int, limit: int) -> int:
    place: int = default if position is None else constants_in(position, "position")[0]
    if not -limit <= place < limit:
        raise MatchFailure(f"its position {place} lies outside its sequence")
    return place


def _inserted(items: _Items, x: TorchTensor, position: TorchTensor | None = None) -> _Items:
    place = _place(position, len(items), len(items) + 1)
    return [*items[:place], x, *items[place:]]


def _erased(items: _Items, position: TorchTensor | None = None) -> _Items:
    del items[_place(position, -1, len(items))]
    return items


def _split(
    x: TorchTensor, split: TorchTensor | None = None, *, axis: int = 0, keepdims: int = 1
) -> _Items:
    axis, sizes = x.axis(axis), [1] if split is None else constants_in(split, "split")
    if split is None or not split.rank:
        if (length := x.shape[axis]) is None or sizes[0] < 1:
            raise MatchFailure(_UNKNOWN)
        sizes = [min(sizes[0], length - start) for start in range(0, length, sizes[0])]
    require_equal(sum(sizes), x.length(axis), "the parts of onnx.SplitToSequence miss its length")
    parts = [x.sliced(axis, *each) for each in zip(accumulate([0, *sizes]), sizes, strict=False)]
    return parts if keepdims or split is not None else [each.squeezed(axis) for each in parts]


def _joined(items: _Items, *, axis: int, new_axis: int = 0) -> TorchTensor:
    if not items:
        raise MatchFailure("its sequence is empty")
    axis %= items[0].rank + new_axis
    return concatenated([each.unsqueezed(axis) if new_axis else each for each in items], axis)


MAKERS: Mapping[str, Callable[..., _Items]] = {
    "onnx.SequenceEmpty": lambda **_: [],
    "onnx.SequenceConstruct": lambda *items: list(items),
    "onnx.SequenceInsert": _inserted,
    "onnx.SequenceErase": _erased,
    "onnx.SplitToSequence": _split,
}
READERS: Mapping[str, Callable[..., TorchTensor]] = {
    "onnx.SequenceAt": lambda items, position: items[_place(position, 0, len(items))],
    "onnx.SequenceLength": lambda items: TorchTensor.full([], len(items), "si64"),
    "onnx.ConcatFromSequence": _joined,
}


def _read(value: ir.Value) -> Any:
    if not str(value.type).startswith("!torch.list"):
        return None if is_none(value) else TorchTensor(value)
    if (maker := producer(value)) is None or op_name(maker) not in MAKERS:
        raise MatchFailure(_UNKNOWN)
    return MAKERS[op_name(maker)](*map(_read, maker.operands), **attributes_of(maker))


def resolve(op: ir.Operation) -> bool:
    maker = producer(op.operands[0])
    with ops.before(op):
        made = READERS[op_name(op)](*map(_read, op.operands), **attributes_of(op))
        ops.replace_op(op, ops.as_type(made.value, op.result.type))
    while maker is not None and op_name(maker) in MAKERS and not is_used(maker.result):
        unused, maker = maker, producer(maker.operands[0]) if len(maker.operands) else None
        unused.erase()
    return True
