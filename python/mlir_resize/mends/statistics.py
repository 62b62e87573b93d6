"""The ops of both frameworks that sum along axes, written out where `sums` finds those long."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from torch_mlir import ir

from mlir_resize.mends import norms
from mlir_resize.mends.formulas import Results, Rewrite, cast, constants_in, formula
from mlir_resize.mends.sums import averaged, is_long, running_sums, summed
from mlir_resize.torch_ir.lengths import RunTimeLength, larger, product
from mlir_resize.torch_ir.tensors import TorchTensor, where
from mlir_resize.torch_ir.types import family, op_name

Reduction = Callable[[TorchTensor, Sequence[int]], TorchTensor]
"""Its result keeps the axes, with length 1."""


def log_sum_exp(x: TorchTensor, axes: Sequence[int]) -> TorchTensor:
    """Less their largest, the terms cannot overflow. An infinite largest is the result itself."""
    largest = x.reduced("amax", axes)
    shift = where(abs(largest).equals(math.inf), 0.0, largest)
    return summed((x - shift).apply("exp"), axes).apply("log") + shift


def _norm(order: float, x: TorchTensor, axes: Sequence[int]) -> TorchTensor:
    return summed(abs(x) ** order, axes) ** (1 / order)


def without_axes(y: TorchTensor, axes: Sequence[int], keeps: object) -> TorchTensor:
    for axis in () if keeps else sorted(axes, reverse=True):
        y = y.squeezed(axis)
    return y


def onnx_axes(
    x: TorchTensor, given: TorchTensor | None, axes: Sequence[int], noop_with_empty_axes: int
) -> list[int]:
    named = axes if given is None or given.shape == (0,) else constants_in(given, "axes")
    return sorted(set(map(x.axis, named or range(x.rank * (1 - noop_with_empty_axes)))))


def _onnx_reduction(reduction: Reduction) -> Rewrite:
    @formula
    def rewrite(
        x: TorchTensor,
        given: TorchTensor | None = None,
        *,
        axes: Sequence[int] = (),
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> TorchTensor | None:
        if not is_long(x, range(x.rank)):
            return None
        own = onnx_axes(x, given, axes, noop_with_empty_axes)
        return without_axes(reduction(x, own), own, keepdims) if is_long(x, own) else None

    return rewrite


def _aten_axes(x: TorchTensor, axes: Any) -> list[int]:
    """No axes stand for all."""
    listed = [axes] if isinstance(axes, int) else axes
    return sorted(set(map(x.axis, listed or range(x.rank)))) if x.rank else []


def _aten_reduction(
    reduction: Reduction, x: TorchTensor, *options: Any, results: Results
) -> TorchTensor | None:
    """The options are nothing but a type, or the axes and whether they stay."""
    named = options[0] if options[1:] and isinstance(options[0], list) else []
    if any(isinstance(axis, RunTimeLength) for axis in named):
        return None
    x = _as_summed(x, results)
    axes, keeps = (_aten_axes(x, options[0]), options[1]) if options[1:] else (range(x.rank), False)
    return without_axes(reduction(x, axes), axes, keeps) if is_long(x, axes) else None


def _as_summed(x: TorchTensor, results: Results) -> TorchTensor:
    return cast(x, "f32") if results[0] and results[0].element == "f32" else x


def _vector_norm(x: TorchTensor, order: Any, *options: Any, results: Results) -> TorchTensor | None:
    is_a_sum = isinstance(order, int | float) and 0 < order < math.inf
    return (
        _aten_reduction(partial(_norm, order), x, *options, results=results) if is_a_sum else None
    )


def _variance(takes_root: bool, gives_mean: bool, op: ir.Operation) -> bool:
    """The overloads differ in whether they name axes, and a correction or only `unbiased`."""

    @formula
    def rewrite(x: TorchTensor, *options: Any) -> Sequence[TorchTensor] | None:
        named, correction, keeps = options if options[1:] else (None, options[0], False)
        if not is_long(x, axes := _aten_axes(x, named)):
            return None
        mean, count = averaged(x, axes), product(map(x.length, axes))
        correction = 1 if correction is None else correction
        if correction == int(correction):
            spread = summed((x - mean) ** 2, axes) / larger(count - int(correction), 0)
        else:
            freedom = (TorchTensor.full([], 0.0, "f32") + count - correction).apply("relu")
            spread = summed((x - mean) ** 2, axes) / freedom
        made = [spread**0.5 if takes_root else spread, *[mean] * gives_mean]
        return [without_axes(each, axes, keeps) for each in made]

    return rewrite(op)


def _softmax(is_logarithm: bool, x: TorchTensor, axis: int) -> TorchTensor | None:
    if not (x.rank and is_long(x, axes := [x.axis(axis)])):
        return None
    powers = (x := x - x.reduced("amax", axes)).apply("exp")
    return x - summed(powers, axes).apply("log") if is_logarithm else powers / summed(powers, axes)


def _softmaxes(is_logarithm: bool, *names: str) -> dict[str, Rewrite]:
    def of_aten(x: TorchTensor, axis: int, _: Any, *, results: Results) -> TorchTensor | None:
        return _softmax(is_logarithm, _as_summed(x, results), axis)

    of_onnx = formula(lambda x, *, axis=-1: _softmax(is_logarithm, x, axis))
    return {name: of_onnx if name.startswith("onnx") else formula(of_aten) for name in names}


@formula
def cumulative_sum(x: TorchTensor, axis: int, _: Any, *, results: Results) -> TorchTensor | None:
    """PyTorch keeps this sum in f64. onnxruntime has one chain of f32 too, so ONNX's op stays."""
    x = _as_summed(x, results)
    return running_sums(x, x.axis(axis)) if x.rank and is_long(x, [x.axis(axis)]) else None


_ONNX: Mapping[str, Reduction] = {
    "Sum": summed,
    "Mean": averaged,
    "L1": partial(_norm, 1),
    "L2": partial(_norm, 2),
    "SumSquare": lambda x, axes: summed(x**2, axes),
    "LogSum": lambda x, axes: summed(x, axes).apply("log"),
}
_ATEN: Mapping[str, Reduction] = {"sum": summed, "mean": averaged, "logsumexp": log_sum_exp}
REWRITES: Mapping[str, Rewrite] = {
    **{f"onnx.Reduce{name}": _onnx_reduction(each) for name, each in _ONNX.items()},
    **{f"aten.{name}": formula(partial(_aten_reduction, each)) for name, each in _ATEN.items()},
    "aten.linalg_vector_norm": formula(_vector_norm),
    **{
        f"aten.{name}{'_mean' * gives_mean}": partial(_variance, name == "std", gives_mean)
        for name in ("var", "std")
        for gives_mean in (False, True)
    },
    **_softmaxes(False, "onnx.Softmax", "aten.softmax", "aten._softmax"),
    **_softmaxes(True, "onnx.LogSoftmax", "aten.log_softmax", "aten._log_softmax"),
    **norms.WHERE_LONG,
}


def write_out(op: ir.Operation) -> bool:
    return REWRITES[family(op_name(op))](op)
