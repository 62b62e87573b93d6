"""Says, for each record of the table of ops, what its results are in int8."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Record, element_of
from mlir_resize.graph.records import Call, Factor, Term
from mlir_resize.mends.windows import windows_of
from mlir_resize.runtime.signature import ArrayType
from mlir_resize.targets.npu import elementwise, layers, moves, pools, softmax
from mlir_resize.targets.npu.chips import Chip
from mlir_resize.targets.npu.values import Constant, Held, Labels, Real
from mlir_resize.torch_ir.tensors import TorchTensor
from resize_core.failure import MatchFailure
from resize_core.quantities import is_known
from resize_core.tables import Array

NO_FORM = "it has no int8 form; write it with other ops, or cut the model before it"


def dtype_of(value: Edge) -> Any:
    return ArrayType((), element_of(value)).dtype


@dataclass(frozen=True)
class Rules:
    chip: Chip
    held: Callable[[Edge], Held]
    """Gives what an operand has become."""

    def real(self, value: Edge) -> Real:
        if isinstance(found := self.held(value), Labels):
            raise MatchFailure("the chip cannot compute on labels; return them as they are")
        return found

    def _optional(self, value: Edge | None) -> Real | None:
        return None if value is None else self.real(value)

    def _array(self, value: Edge | None, default: float = 0) -> Array:
        found = Constant(np.array(default)) if value is None else self.held(value)
        if not isinstance(found, Constant):
            raise MatchFailure("its parameters are computed at run time; quantise statically")
        return found.values

    def results(self, record: Record, result: Edge) -> Sequence[Held]:
        """`result` is the op's first."""
        if isinstance(record, records.Split):
            x, ends = self.real(record.input), np.cumsum(record.lengths)
            pairs = zip(ends - record.lengths, ends, strict=True)
            return [moves.taken(x, record.axis, np.arange(*pair)) for pair in pairs]
        return [self._labels(record, result) or self._result(record, result)]

    def _labels(self, record: Record, result: Edge) -> Labels | None:
        shape = result.static_shape
        match record:
            case records.Extremum(x, axis, _, ("index",), beats):
                return moves.labelled(self.real(x), axis, beats, shape, self.chip)
            case records.Reshape(x) | records.Elementwise(Edge() as x):
                found = self.held(x)
                if isinstance(found, Labels) and dtype_of(result) in (np.int32, np.int64):
                    return Labels(found.scores, shape)
        return None

    def _result(self, record: Record, result: Edge) -> Real:
        shape, chip, real = result.static_shape, self.chip, self.real
        match record:
            case records.Quantiser():
                return self._quantiser(record, result)
            case records.Elementwise(term):
                dtype = dtype_of(result)
                return elementwise.converted(self._term(term, dtype.kind not in "iub"), dtype)
            case records.Convolution(x, weights, bias, _, _, taps, groups):
                operands = real(x), real(weights), self._optional(bias)
                return layers.convolved(*operands, taps, groups, chip)
            case records.Linear(x, weights, bias, outputs_first):
                operands = real(x), real(weights), self._optional(bias)
                return layers.multiplied(*operands, outputs_first, chip)
            case records.Softmax(x, axis, is_logarithm=False):
                return softmax.shares(real(x), axis)
            case records.Pool():
                return self._pool(record)
            case records.Mean(x, axes):
                return moves.reshaped(pools.means(real(x), axes, chip), shape)
        return self._move(record, shape)

    def _move(self, record: Record, shape: tuple[int, ...]) -> Real:
        real = self.real
        match record:
            case records.Transpose(x, order):
                return moves.transposed(real(x), order)
            case records.Reshape(x):
                return moves.reshaped(real(x), shape)
            case records.Expand(x):
                return moves.expanded(real(x), shape)
            case records.Select(x, axis, place):
                return moves.reshaped(moves.taken(real(x), axis, np.array([place])), shape)
            case records.Take(x, picks, _):
                return moves.reshaped(moves.picked(real(x), picks), shape)
            case records.Slice(x, bounds) if all(is_known(*each) for each in bounds):
                return moves.picked(real(x), [(d, itemgetter(slice(a, b))) for d, a, b in bounds])
            case records.Pad(x, pads, fill):
                return moves.padded(real(x), pads, fill)
            case records.Concat(parts, axis):
                return moves.concatenated(list(map(real, parts)), axis)
            case records.Shuffle(x, shuffle):
                return moves.shuffled(real(x), shuffle, self.chip)
        raise MatchFailure(NO_FORM)

    def _term(self, term: Term, is_float: bool) -> Real:
        if isinstance(term, Call):
            operands = [self._term(each, is_float) for each in term.operands]
            return elementwise.called(term.name, operands, is_float)
        if isinstance(term, int | float):
            return Constant(np.array(term, np.float32))
        return self.real(term.edge if isinstance(term, Factor) else term)

    def _quantiser(self, record: records.Quantiser, result: Edge) -> Real:
        x = self.real(record.input)
        trailing = [1] * (len(x.shape) - 1 - record.axis)
        scale, zero = (
            each.reshape(-1, *trailing) if each.size > 1 else each.reshape(())
            for each in (self._array(record.scale), self._array(record.zero_point))
        )
        scale, zero = scale.astype(np.float32), zero.astype(np.int64)
        if record.restores:
            return elementwise.dequantised(x, scale, zero, dtype_of(record.input))
        limits = np.iinfo(dtype := dtype_of(result))
        return elementwise.quantised(
            x, scale, zero, dtype, record.bounds or (limits.min, limits.max)
        )

    def _pool(self, record: records.Pool) -> Real:
        options = record.sizes, record.strides, record.dilations, record.pads, record.rounds_up
        x, windows = self.real(record.input), windows_of(TorchTensor(record.input.value), *options)
        if record.takes_maximum:
            return pools.maxima(x, windows, self.chip)
        return pools.averages(x, windows, record.counts_pads, self.chip)
