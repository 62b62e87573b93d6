"""Stands between the model's arrays and the int8 ones that its function for an NPU has."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch_mlir import ir

from mlir_resize.compiler.encodings import Port, edges_of
from mlir_resize.compiler.interface import public_functions, public_in
from mlir_resize.runtime.signature import FunctionType, show
from resize_core.tables import Array


class Edges:
    def __init__(self, original: FunctionType, lowered: ir.Module) -> None:
        self._original, self._own = original, next(iter(public_functions(lowered).values()))
        edges, count = edges_of(next(public_in(lowered.operation))), len(original.inputs)
        self._inputs, self.outputs = edges[:count], edges[count:]

    def described(self) -> Iterator[str]:
        for side, arrays, edges in (
            ("input", self._own.inputs, self._inputs),
            ("output", self._own.outputs, self.outputs),
        ):
            for x, edge in zip(arrays, edges, strict=True):
                scale, zero = np.float32(edge.encoding.scale), edge.encoding.zero_point
                numbers = f"scale {scale!s}, zero point {zero}"
                yield f"{side} {x.name}: {show(x.shape)} {x.dtype}, {numbers}, {edge.layout}"

    def encoded(self, inputs: Sequence[Array]) -> list[Array]:
        pairs = zip(inputs, self._inputs, strict=True)
        return [edge.encoding.encode(x).transpose(edge.layout.order(x.ndim)) for x, edge in pairs]

    def decoded(self, outputs: Sequence[Array]) -> list[Array]:
        triples = zip(outputs, self.outputs, self._original.outputs, strict=True)
        return [_decoded(y, edge).astype(type_.dtype) for y, edge, type_ in triples]


def _decoded(stored: Array, edge: Port) -> Array:
    ordered = stored.transpose(np.argsort(edge.layout.order(stored.ndim)))
    return edge.encoding.decode(ordered.astype(np.int32))
