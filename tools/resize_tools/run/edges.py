"""Stands between the model's arrays and the int8 ones that its function for an NPU has."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch_mlir import ir

from mlir_resize.compiler.encodings import Encodings
from mlir_resize.compiler.interface import public_functions, public_in
from mlir_resize.runtime.signature import FunctionType, show
from resize_core.quantisation import Encoding
from resize_core.tables import Array


class Edges:
    def __init__(self, original: FunctionType, lowered: ir.Module) -> None:
        self._original, self._own = original, next(iter(public_functions(lowered).values()))
        self._edges = Encodings.of(next(public_in(lowered.operation)))
        encodings, count = self._edges.encodings, len(original.inputs)
        self._inputs, self.outputs = encodings[:count], encodings[count:]

    def described(self) -> Iterator[str]:
        for side, arrays, encodings in (
            ("input", self._own.inputs, self._inputs),
            ("output", self._own.outputs, self.outputs),
        ):
            for x, each in zip(arrays, encodings, strict=True):
                numbers = f"scale {np.float32(each.scale)!s}, zero point {each.zero_point}"
                yield f"{side} {x.name}: {show(x.shape)} {x.dtype}, {numbers}"

    def rounded(self, inputs: Sequence[Array]) -> list[Array]:
        """The inputs as the chip sees them."""
        pairs = zip(inputs, self._inputs, strict=True)
        return [_decoded(each.encode(x), each).astype(x.dtype) for x, each in pairs]

    def encoded(self, inputs: Sequence[Array]) -> list[Array]:
        pairs = zip(inputs, self._inputs, strict=True)
        return [each.encode(x).transpose(self._edges.order(x.ndim)) for x, each in pairs]

    def decoded(self, outputs: Sequence[Array]) -> list[Array]:
        triples = zip(outputs, self.outputs, self._original.outputs, strict=True)
        return [
            _decoded(y, each).transpose(np.argsort(self._edges.order(y.ndim))).astype(type_.dtype)
            for y, each, type_ in triples
        ]


def _decoded(stored: Array, encoding: Encoding) -> Array:
    return encoding.decode(stored.astype(np.int32))
