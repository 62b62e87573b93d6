"""The rows of norms, and of the ops into which exporters decompose norms and attention."""

from collections.abc import Sequence

from mlir_resize.graph.records import Linear, Magnitude, Moments, Norm, Softmax
from mlir_resize.read.operand import Operand
from mlir_resize.read.readers import Row, call, function
from resize_core.failure import MatchFailure


def _kept_axes(x: Operand, axes: Sequence[int], keeps_axes: int) -> tuple[int, ...]:
    if not (axes and keeps_axes):
        raise MatchFailure("it lists no axes, or drops them")
    return tuple(sorted(map(x.axis, axes)))


def _layer_norm(x: Operand, axis: int, scale: Operand, bias: Operand, epsilon: float) -> Norm:
    axes = range(x.axis(axis), x.rank)
    return Norm(x.edge, axes, epsilon, scale=scale.optional, bias=bias.optional)


def _aten_layer_norm(
    x: Operand, shape: Operand, scale: Operand, bias: Operand, epsilon: Operand
) -> Norm:
    return _layer_norm(x, -len(shape.numbers()), scale, bias, epsilon.constant())


def _group_norm(x: Operand, groups: int, scale: Operand, bias: Operand, epsilon: float) -> Norm:
    if groups < 1 or (x.shape[x.axis(1)] or -1) % groups or not x.shape[1]:
        raise MatchFailure("its channels are dynamic, or no whole groups")
    return Norm(x.edge, range(1, x.rank), epsilon, True, groups, scale.optional, bias.optional)


def _moments(self: Operand, dim: Operand, correction: Operand, keepdim: Operand) -> Moments:
    if correction.constant(1):
        raise MatchFailure("its variance has a correction")
    return Moments(self.edge, _kept_axes(self, dim.constants(), keepdim.constant()))


def _vector_norm(
    self: Operand, ord: Operand, dim: Operand, keepdim: Operand, _dtype: Operand
) -> Magnitude:
    ord.require(2)
    return Magnitude(self.edge, _kept_axes(self, dim.constants(), keepdim.constant()))


ONNX: dict[str, dict[int, Row]] = {
    "onnx.LayerNormalization": {
        17: lambda x, scale, b, *, axis=-1, epsilon=1e-5, _stash_type=1: _layer_norm(
            x, axis, scale, b, epsilon
        )
    },
    "onnx.GroupNormalization": {
        21: lambda x, scale, bias, *, epsilon=1e-5, num_groups=0, _stash_type=1: _group_norm(
            x, num_groups, scale, bias, epsilon
        )
    },
    "onnx.ReduceL2": {
        1: lambda data, *, axes=(), keepdims=1: Magnitude(
            data.edge, _kept_axes(data, axes, keepdims)
        ),
        18: lambda data, axes, *, keepdims=1, _noop_with_empty_axes=0: Magnitude(
            data.edge, _kept_axes(data, axes.constants(), keepdims)
        ),
    },
    "onnx.IsNaN": {9: lambda x: function("ne", x, x)},
}
ATEN: dict[str, Row] = {
    "aten.native_layer_norm": lambda input, shape, weight, bias, eps: _aten_layer_norm(
        input, shape, weight, bias, eps
    ),
    "aten.layer_norm": lambda input, shape, weight, bias, eps, _cudnn: _aten_layer_norm(
        input, shape, weight, bias, eps
    ),
    "aten.group_norm": lambda input, groups, weight, bias, eps, _cudnn: _group_norm(
        input, groups.constant(), weight, bias, eps.constant()
    ),
    "aten.var_mean.correction": _moments,
    "aten.linalg_vector_norm": _vector_norm,
    "aten.rsqrt": lambda self: function("div", 1.0, call("sqrt", self)),
    "aten.isnan": lambda self: function("ne", self, self),
    "aten.bmm": lambda self, mat2: Linear(self.edge, mat2.edge),
    "aten._safe_softmax": lambda self, dim, _dtype: Softmax(
        self.edge, self.axis(dim.constant()), False, spares_masked_rows=True
    ),
}
