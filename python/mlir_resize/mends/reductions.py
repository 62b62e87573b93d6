"""The reductions that torch-mlir lacks, or has only for static lengths or for tame values."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from torch_mlir import ir

from mlir_resize.mends.formulas import Rewrite, cast, formula, in_floats
from mlir_resize.mends.statistics import log_sum_exp, onnx_axes, without_axes
from mlir_resize.outcome import Place
from mlir_resize.torch_ir import lengths
from mlir_resize.torch_ir.layout import with_length
from mlir_resize.torch_ir.origins import depends_on_data
from mlir_resize.torch_ir.tensors import TorchTensor, made_by, where
from mlir_resize.torch_ir.types import family, op_name
from mlir_resize.torch_ir.upstream import users_name
from resize_core.elements import ELEMENTS


@formula
def product(
    x: TorchTensor,
    given: TorchTensor | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> TorchTensor | None:
    if None not in x.shape:
        return None
    for axis in onnx_axes(x, given, axes, noop_with_empty_axes)[::-1]:
        x = x.apply("prod.dim_int", axis, True, None, shape=with_length(x.shape, axis, 1))
        x = x if keepdims else x.squeezed(axis)
    return x


def of_one_term(function: str) -> Rewrite:
    """torch-mlir aborts the process where a sum inside ReduceL2 or ReduceLogSum folds away."""

    @formula
    def rewrite(
        x: TorchTensor,
        given: TorchTensor | None = None,
        *,
        axes: Sequence[int] = (),
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> TorchTensor | None:
        if given is not None and depends_on_data(given.value):
            return None
        own = onnx_axes(x, given, axes, noop_with_empty_axes)
        is_one = all(x.shape[axis] == 1 for axis in own)
        return without_axes(in_floats(x).apply(function), own, keepdims) if is_one else None

    return rewrite


@formula
def logarithm_of_powers(
    x: TorchTensor,
    given: TorchTensor | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> TorchTensor | None:
    """torch-mlir takes exp(x) as it is, which overflows from 710 on."""
    if 0 in x.shape or (given is not None and depends_on_data(given.value)):
        return None
    own = onnx_axes(x, given, axes, noop_with_empty_axes)
    return without_axes(log_sum_exp(in_floats(x), own), own, keepdims)


def _truth(wants_all: bool) -> Rewrite:
    @formula
    def rewrite(x: TorchTensor, axes: Any = 0, keeps: bool = False) -> TorchTensor | None:
        """torch-mlir lacks the overloads with several axes, and fails at rank 0."""
        if isinstance(axes, int) and x.rank:
            return None
        own = [] if not x.rank else range(x.rank) if axes is None else list(map(x.axis, axes))
        count = cast(x, "i1").to("si32")
        count = (1 - count if wants_all else count).reduced("sum", own)
        return without_axes(count.equals(0) if wants_all else count > 0, own, keeps)

    return rewrite


def truth(op: ir.Operation) -> bool:
    return _truth(family(op_name(op)) == "aten.all")(op)


@formula
def distances(a: TorchTensor, b: TorchTensor, order: float, _mode: Any) -> TorchTensor:
    """PyTorch's cdist, which torch-mlir lacks."""
    apart = abs(in_floats(a).unsqueezed(a.rank - 1) - in_floats(b).unsqueezed(b.rank - 2))
    last = apart.rank - 1
    if order == math.inf:
        # PyTorch's search for the largest passes over a NaN.
        return where(apart >= 0, apart, 0.0).reduced("amax", [last]).squeezed(last)
    terms = apart**order if order else apart.apply("ceil").clamped(None, 1.0)
    return terms.reduced("sum", [last]).squeezed(last) ** (1 / (order or 1))


def flat_extremum(op: ir.Operation) -> bool:
    """An argmax without an axis becomes one along the only axis, which has the rule for NaN."""

    @formula
    def rewrite(x: TorchTensor, axis: int | None, keeps: bool) -> TorchTensor | None:
        if axis is not None:
            return None
        flat = x.reshaped([lengths.product(x.lengths)])
        place = made_by(op_name(op).removeprefix("aten."), [flat, 0, False], (), "si64")
        return place.reshaped([1] * x.rank) if keeps else place

    return rewrite(op)


@formula
def mean_of_integers(
    x: TorchTensor,
    given: TorchTensor | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> TorchTensor | None:
    """onnxruntime cuts the quotient towards zero. torch-mlir has the op only for floats."""
    if ELEMENTS[x.element].is_float:
        return None
    own = onnx_axes(x, given, axes, noop_with_empty_axes)
    count = TorchTensor.full([], lengths.larger(lengths.product(map(x.length, own)), 1), "si64")
    total = cast(x, "si64").reduced("sum", own)
    return without_axes(total.apply("div.Tensor_mode", count, "trunc"), own, keepdims)


@formula
def _exact_log_softmax(x: TorchTensor, *, axis: int = -1) -> TorchTensor:
    x, axes = in_floats(x), [x.axis(axis)]
    x = x - x.reduced("amax", axes)
    others = where(x.equals(0), 0.0, x.apply("exp")).reduced("sum", axes)
    return x - (others + (x.equals(0).to(x.element).reduced("sum", axes) - 1)).apply("log1p")


def keep_small_losses(op: ir.Operation, origins: Mapping[Place, str]) -> bool:
    """The loss of a sure answer is the logarithm of 1 plus a little, which a plain sum loses."""
    return users_name(op, origins) == "onnx.SoftmaxCrossEntropyLoss" and _exact_log_softmax(op)


@formula
def safe_softmax(x: TorchTensor, axis: int, _dtype: Any) -> TorchTensor:
    """Written out, its softmax is one whose long sums `statistics` keeps accurate."""
    shape = tuple(1 if n == x.axis(axis) else length for n, length in enumerate(x.shape))
    is_masked = x.equals(-math.inf).apply("all.dim", axis, True, shape=shape)
    return where(is_masked, 0.0, x.apply("_softmax", axis, False))
