"""Reads weights and other constants, through the arithmetic that exporters leave unfolded."""

import numpy as np
from torch_mlir import ir

from mlir_resize.chains.elementwise import scalar
from mlir_resize.frontends.constants import constant_of
from mlir_resize.language.array_functions import FUNCTIONS
from mlir_resize.ops import records, table
from mlir_resize.ops.records import Call, Factor, Term
from mlir_resize.runtime.signature import ArrayType
from mlir_resize.torch_ir.types import TensorType, most_refined, producer, uncast
from resize_core.elements import ELEMENTS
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
            match table.read_if_known(producer(uncast(value))):
                case records.Reshape(source):
                    array = self(source, depth + 1)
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
