"""Reads weights and other constants, through the casts and reshapes that exporters leave."""

import numpy as np
from torch_mlir import ir

from mlir_resize.chains.elementwise import scalar
from mlir_resize.frontends.constants import constant_of
from mlir_resize.ops import records, table
from mlir_resize.torch_ir.types import TensorType, most_refined, producer, uncast
from resize_core.tables import Array


def fixed(value: ir.Value) -> Array | None:
    """The value as f32, if it is a constant."""
    type_ = TensorType.of(most_refined(value))
    if type_ is None or type_.shape == ():
        return None if (number := scalar(value)) is None else np.array(number, np.float32)
    if type_.shape is None or None in type_.shape:
        return None
    if (array := constant_of(value)) is None and type_.element == "f32":
        op = producer(uncast(value))
        match table.find(op, records.Reshape) or table.find(op, records.Elementwise):
            case records.Reshape(source) | records.Elementwise(ir.Value() as source):
                array = fixed(source)
    return None if array is None else array.astype(np.float32, copy=False).reshape(type_.shape)
