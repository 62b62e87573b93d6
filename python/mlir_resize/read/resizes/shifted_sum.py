"""Our own op, `resize.shifted_sum`: a static resize that carries its tables as attributes.

It is what is left of a resize and a convolution once the multiplications have moved in front.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from torch_mlir import ir

from mlir_resize.read.resizes.signature import Signature
from mlir_resize.torch_ir.types import TensorType
from resize_core.coordinates import by_step
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.spec import Axis, Resize, SampledAxis, Sampling
from resize_core.tables import Table
from resize_core.windows import Listed

NAME = "resize.shifted_sum"


def create(x: ir.Value, tables: Mapping[int, tuple[Table, float]]) -> ir.Value:
    """Each table comes with its usual distance between the inputs of neighbouring outputs."""
    type_, attributes = TensorType.ranked(x), {"name": ir.StringAttr.get(NAME)}
    shape = list(type_.shape)
    for axis, (table, step) in tables.items():
        shape[axis] = table.out_length
        attributes[f"first_{axis}"] = ir.DenseElementsAttr.get(table.first.astype(np.int32))
        attributes[f"weights_{axis}"] = ir.DenseElementsAttr.get(table.weights.astype(np.float32))
        attributes[f"step_{axis}"] = ir.FloatAttr.get_f64(step)
    result = replace(type_, shape=tuple(shape)).to_ir()
    return ir.Operation.create("torch.operator", [result], [x], attributes).result


def read(op: ir.Operation, signature: Signature) -> Resize:
    axes = list[Axis]()
    for index, length in enumerate(signature.shape):
        first, weights, step = (
            op.attributes.get(f"{n}_{index}") for n in ("first", "weights", "step")
        )
        if first is None:
            axes.append(Axis(length, length))
            continue
        kinds = (
            (first, ir.DenseIntElementsAttr),
            (weights, ir.DenseFPElementsAttr),
            (step, ir.FloatAttr),
        )
        is_typed = all(isinstance(*each) for each in kinds) and is_int(length)
        if not is_typed or weights.type.rank != 2 or first.type.shape != weights.type.shape[:1]:
            raise MatchFailure(f"axis {index} needs a static length, and a whole table")
        window = Listed(np.array(first), np.array(weights))
        outputs = signature.result_length(index, len(window.first), "its table")
        sampling = Sampling(by_step(np.float32, np.float32(step.value), 0, 0), window)
        axes.append(SampledAxis(length, outputs, sampling))
    return signature.resize(axes)
