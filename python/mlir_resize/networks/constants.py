"""Reads weights and other constants, through the arithmetic that exporters leave unfolded."""

from collections.abc import Collection

import numpy as np
from torch_mlir import ir

from mlir_resize.chains.chain import erase_unused
from mlir_resize.frontends.constants import CONSTANTS, constant_of
from mlir_resize.frontends.operands import scalar
from mlir_resize.language.array_functions import FUNCTIONS
from mlir_resize.ops import records, table
from mlir_resize.ops.convolutions import is_fixed
from mlir_resize.ops.records import Call, Factor, Term
from mlir_resize.runtime.signature import ArrayType
from mlir_resize.torch_ir.types import GLUE, TensorType, most_refined, op_name, producer, uncast
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.elements import ELEMENTS
from resize_core.quantities import is_known
from resize_core.tables import Array

# A decomposed batch norm is the longest that exporters write.
_MAX_DEPTH = 12


class Constants:
    def __init__(self) -> None:
        self._known: dict[ir.Value, Array | None] = {}

    def __call__(self, value: ir.Value, depth: int = 0) -> Array | None:
        """The value as f32, if it is a constant."""
        if value not in self._known and depth < _MAX_DEPTH:
            self._known[value] = self._read(value, depth)
        return self._known.get(value)

    def _read(self, value: ir.Value, depth: int) -> Array | None:
        type_ = TensorType.of(most_refined(value))
        if (type_ is None or type_.shape == ()) and (number := scalar(value)) is not None:
            return np.array(number, np.float32)
        if type_ is None or type_.shape is None or None in type_.shape:
            return None
        if (array := constant_of(value)) is None and type_.element in ("f32", "f16", "bf16"):
            match record := table.read_if_known(producer(uncast(value))):
                case records.Reshape() | records.Transpose() | records.Slice() | records.Select():
                    whole = self(record.input, depth + 1)
                    array = None if whole is None else _viewed(whole, record)
                case records.Elementwise(term):
                    array = self._computed(term, depth + 1)
            with np.errstate(over="ignore"):
                dtype = ArrayType((), ELEMENTS[type_.element]).dtype
                array = None if array is None else array.astype(dtype, copy=False)
        return None if array is None else array.astype(np.float32, copy=False).reshape(type_.shape)

    def _computed(self, term: Term, depth: int) -> Array | None:
        if isinstance(term, float):
            return np.array(term, np.float32)
        if not isinstance(term, Call):
            return self(term.value if isinstance(term, Factor) else term, depth)
        operands = []
        for each in term.operands:
            if (operand := self._computed(each, depth)) is None:
                return None
            operands.append(operand)
        with np.errstate(all="ignore"):
            return np.asarray(FUNCTIONS[term.name](*operands))


def _viewed(array: Array, record: records.Record) -> Array | None:
    match record:
        case records.Transpose(_, order):
            return array.transpose(order)
        case records.Select(_, axis, place):
            return np.asarray(array.take(place, axis))
        case records.Slice(_, bounds):
            parts = {axis: slice(start, stop) for axis, start, stop in bounds}
            is_static = all(is_known(*each) for each in bounds)
            key = tuple(parts.get(axis, slice(None)) for axis in range(array.ndim))
            return array[key] if is_static else None
    return array


def erase_with_constants(parent: ir.Operation, replaced: Collection[ir.Operation]) -> None:
    """Erases ops whose weights have been packed, and those weights, which would be saved twice."""
    ops, wanted = ops_in(parent), set(replaced)
    for op in reversed(ops):
        if op in wanted or op.name in GLUE:
            makers = filter(None, map(producer, op.operands))
            wanted.update(x for x in makers if _only_makes_a_constant(x))
    erase_unused(tuple(op for op in ops if op in wanted), lambda op: op.erase())


def _only_makes_a_constant(op: ir.Operation) -> bool:
    return op_name(op) in CONSTANTS or (table.is_neighbour(op) and is_fixed(op.results[0]))
