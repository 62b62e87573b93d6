"""Stops a run at an index outside its axis, and at a division of integers by zero.

Both frameworks raise there, where torch-mlir's code reads stray memory or traps. The operand is
also made harmless, since a target may have no errors, or may have its assertions compiled out.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Record
from mlir_resize.mends.formulas import array_of
from mlir_resize.outcome import Place
from mlir_resize.read.function import record_of
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.attributes import attributes_of
from mlir_resize.torch_ir.lengths import Length, product, require_at_most, smaller
from mlir_resize.torch_ir.operands import is_none, scalar
from mlir_resize.torch_ir.origins import depends_on_data
from mlir_resize.torch_ir.tensors import TorchTensor, concatenated, where
from mlir_resize.torch_ir.types import LIST, TensorType, family, most_refined, op_name, producer
from mlir_resize.torch_ir.upstream import users_name
from resize_core.elements import ELEMENTS

_MOVES = records.Transpose, records.Reshape, records.Slice, records.Expand, records.Select
_COPIES = ("onnx.Tile", "onnx.Gather", "onnx.GatherElements", "aten.repeat", "aten.gather")


def require_none(is_wrong: TorchTensor, message: str) -> None:
    count = is_wrong.to("si32").reduced("amax", range(is_wrong.rank))
    require_at_most(count.item(), 0, message)


@dataclass(frozen=True)
class _Check:
    name: str
    has_errors: bool
    wraps: bool
    """Whether a negative index counts from the end."""

    def inside(self, indices: TorchTensor, length: Length) -> TorchTensor:
        message = f"an index of {self.name} lies outside its axis"
        if 0 in indices.shape or _is_below(indices.value, length):
            return indices
        if (array := array_of(indices)) is not None:
            low, high = int(array.min()), int(array.max())
            require_at_most(max(high + 1, -low), length, message)
            require_at_most(0, 0 if self.wraps else low, message)
            return indices
        # An axis that is empty has no place to which an index could be moved.
        require_at_most(smaller(product(indices.lengths), 1), length, message)
        # TOSA computes in 32 bits alone.
        wide = indices if indices.element == "si64" and self.has_errors else indices.to("si32")
        clamped = wide.clamped(0 - length if self.wraps else 0, length - 1)
        if self.has_errors:
            require_none(clamped.differs_from(wide), message)
        return clamped.to(indices.element)

    def fits(self, indices: TorchTensor, x: TorchTensor, axis: int | None) -> None:
        """Along the other axes, an index's own place is that of the element."""
        for other in (n for n in range(min(x.rank, indices.rank)) if n != axis):
            message = f"the indices of {self.name} are longer than its other operands"
            require_at_most(indices.length(other), x.length(other), message)


def _is_below(indices: ir.Value, length: Length) -> bool:
    """Whether the indices are places that an argmax or a TopK found along an axis no longer."""
    while op := producer(indices := most_refined(indices)):
        record, name = record_of(op, Record), family(op_name(op))
        if isinstance(record, records.Extremum | records.TopK) and record.input.shape:
            gives = record.gives if isinstance(record, records.Extremum) else ("value", "index")
            own = (
                record.input.shape[record.axis] if gives[indices.result_number] == "index" else None
            )
        elif isinstance(record, _MOVES) or name in _COPIES:
            indices = op.operands[0]
            continue
        else:
            return False
        return own is not None and isinstance(length, int) and own <= length
    return False


def _tensor(value: ir.Value) -> TorchTensor | None:
    type_ = None if is_none(value) else TensorType.of(most_refined(value))
    return (
        TorchTensor(value)
        if type_ and type_.shape is not None and type_.element in ELEMENTS
        else None
    )


_Replacements = Iterator[tuple[int, TorchTensor | ir.Value]]
"""The number of an operand, and what takes its place."""


def _along_an_axis(place: int, axis_of: Callable[[ir.Operation], Any], by_element: bool) -> Any:
    def check(op: ir.Operation, rule: _Check) -> _Replacements:
        x, indices, axis = _tensor(op.operands[0]), _tensor(op.operands[place]), axis_of(op)
        if x is None or indices is None or not isinstance(axis, int):
            return
        axis = x.axis(axis) if x.rank else None
        if by_element:
            rule.fits(indices, x, axis)
            if len(op.operands) > place + 1 and (updates := _tensor(op.operands[place + 1])):
                rule.fits(indices, updates, None)
        yield place, rule.inside(indices, 1 if axis is None else x.length(axis))

    return check


def _tuples(op: ir.Operation, rule: _Check) -> _Replacements:
    """The last axis of the indices goes along the first axes of the data."""
    x, indices = _tensor(op.operands[0]), _tensor(op.operands[1])
    if x is None or indices is None or not (indices.rank and (depth := indices.shape[-1])):
        return
    first, last = attributes_of(op).get("batch_dims", 0), indices.rank - 1
    if (array := array_of(indices)) is not None:
        for n in range(depth):
            rule.inside(TorchTensor.of(array[..., n]), x.length(x.axis(first + n)))
        return
    columns = (indices.sliced(last, n, 1) for n in range(depth))
    parts = [rule.inside(each, x.length(x.axis(first + n))) for n, each in enumerate(columns)]
    yield 1, concatenated(parts, last) if depth > 1 else parts[0]


def _lists(op: ir.Operation, rule: _Check) -> _Replacements:
    """An item of the list is the indices of one axis, `None`, or a mask that spans its own axes."""
    x, items = _tensor(op.operands[0]), producer(op.operands[1])
    if x is None or items is None or items.name != LIST:
        return
    axis, values = 0, list(items.operands)
    for number, indices in enumerate(map(_tensor, items.operands)):
        is_a_mask = indices is not None and indices.element in ("i1", "ui8")
        if indices is not None and not is_a_mask:
            values[number] = rule.inside(indices, x.length(axis)).value
        axis += indices.rank if indices is not None and is_a_mask else 1
    if values != list(items.operands):
        yield 1, ir.Operation.create(LIST, [items.result.type], values).result


def _onnx_axis(op: ir.Operation) -> Any:
    return attributes_of(op).get("axis", 0)


def _aten_axis(op: ir.Operation) -> Any:
    return scalar(op.operands[1])


_WRAPPING: Mapping[str, Any] = {
    "onnx.Gather": _along_an_axis(1, _onnx_axis, by_element=False),
    **dict.fromkeys(
        ("onnx.GatherElements", "onnx.Scatter", "onnx.ScatterElements"),
        _along_an_axis(1, _onnx_axis, by_element=True),
    ),
    **dict.fromkeys(("onnx.GatherND", "onnx.ScatterND"), _tuples),
    **dict.fromkeys(("aten.index", "aten.index_put", "aten._index_put_impl"), _lists),
}
_FROM_ZERO: Mapping[str, Any] = {
    **dict.fromkeys(
        ("aten.embedding", "aten.embedding_bag", "aten._embedding_bag"),
        _along_an_axis(1, lambda _: 0, by_element=False),
    ),
    "aten.index_select": _along_an_axis(2, _aten_axis, by_element=False),
    **dict.fromkeys(
        ("aten.gather", "aten.scatter", "aten.scatter_add", "aten.scatter_reduce"),
        _along_an_axis(2, _aten_axis, by_element=True),
    ),
}
INDEXING = (*_WRAPPING, *_FROM_ZERO)
DIVIDING = ("onnx.Div", "onnx.Mod", "aten.div", "aten.floor_divide", "aten.remainder", "aten.fmod")


def keep_indices_inside(op: ir.Operation, has_errors: bool, origins: Mapping[Place, str]) -> bool:
    name = family(op_name(op))
    rule = _Check(users_name(op, origins), has_errors, wraps=name in _WRAPPING)
    with ops.before(op):
        for number, made in {**_WRAPPING, **_FROM_ZERO}[name](op, rule):
            value = made.value if isinstance(made, TorchTensor) else made
            op.operands[number] = ops.as_type(value, op.operands[number].type)
    return True


def keep_divisor_off_zero(op: ir.Operation, has_errors: bool, origins: Mapping[Place, str]) -> bool:
    result, divisor = TensorType.of(op.results[0]), _tensor(op.operands[1])
    if result is None or result.element not in ELEMENTS or ELEMENTS[result.element].is_float:
        return False
    message = f"{users_name(op, origins)} divides an integer by zero"
    with ops.before(op):
        if divisor is None:
            require_at_most(int(scalar(op.operands[1]) == 0), 0, message)
        elif (array := array_of(divisor)) is not None:
            require_at_most(int(not array.all()), 0, message)
        elif has_errors and 0 not in divisor.shape and depends_on_data(divisor.value):
            require_none(is_zero := divisor.equals(0), message)
            # torch-mlir has no `where` of uint64, whose division `quotients` makes harmless.
            safe = divisor if divisor.element == "ui64" else where(is_zero, 1, divisor)
            op.operands[1] = ops.as_type(safe.value, op.operands[1].type)
    return True


ORDERING = tuple(
    f"onnx.{name}"
    for names in (
        "Div Mod Pow Abs Sign Max Min Clip Less LessOrEqual Greater GreaterOrEqual Cast CastLike",
        "ReduceMax ReduceMin ReduceMean ReduceL1 ReduceL2 ArgMax ArgMin",
    )
    for name in names.split()
)


def keep_top_bit_clear(op: ir.Operation, has_errors: bool, origins: Mapping[Place, str]) -> bool:
    """torch-mlir takes uint64 for signed in places, and there is no wider type to compute in."""
    wide = [x for x in map(_tensor, op.operands) if x and x.element == "ui64" and 0 not in x.shape]
    result = TensorType.of(op.results[0])
    if not wide or ("Cast" in op_name(op) and result and result.element[1] == "i"):
        return False
    message = f"{users_name(op, origins)} takes uint64 only below 2^63; use int64"
    with ops.before(op):
        for x in wide:
            if (array := array_of(x)) is not None:
                require_at_most(int(array.max()) >> 63, 0, message)
            elif has_errors:
                require_none(x.to("si64") < 0, message)
    return True
