"""Every mend, with the moment of a pipeline at which it runs. At one moment they run in this order.

`test/mends/test_table.py` takes each row out in turn and sees a model go wrong, so an upgrade of
torch-mlir or IREE tells which rows to delete.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from torch_mlir import ir

from mlir_resize.mends import (
    arithmetic,
    barriers,
    borders,
    broadcasts,
    checks,
    clamps,
    control,
    convolutions,
    counts,
    doubles,
    elementary,
    extrema,
    floats,
    folds,
    functions,
    indexing,
    lists,
    literals,
    masks,
    narrow,
    norms,
    omitted,
    opsets,
    pads,
    pools,
    powers,
    products,
    promotion,
    quantisers,
    quotients,
    recurrences,
    reductions,
    reshapes,
    scalars,
    sequences,
    shuffles,
    signals,
    sorts,
    statistics,
    unsigned,
)
from mlir_resize.outcome import Diagnostic, LoweringError, Outcome, Place
from mlir_resize.torch_ir.constants import CONSTANTS
from mlir_resize.torch_ir.types import family, op_name
from mlir_resize.torch_ir.upstream import blaming, ops_in
from resize_core.elements import FLOATS
from resize_core.failure import MatchFailure


class Moment(Enum):
    IMPORTED = auto()
    """The first moment. What its mends make may still be fused, or get a kernel."""
    BEFORE_CONVERSION = auto()
    """Just before torch-mlir converts ONNX. Until then a kernel may take the op as it is."""
    CONVERTED = auto()
    """The moment between torch-mlir's conversion of ONNX to aten and its folding."""
    FUSED = auto()
    """The moment after our own ops have been lowered, for the ops that they have left."""
    BACKEND = auto()
    """The moment after torch-mlir has decomposed the other ops, if the target lowers those too."""


@dataclass(frozen=True)
class Setting:
    """What decides whether a mend is needed."""

    is_onnx: bool
    has_linalg: bool
    convolves: bool
    """Whether the target has kernels for f32, to which narrow floats are then widened."""
    feeds_iree: bool
    """Whether the other ops are left for `iree-compile`, whose own ops may then be used."""
    origins: Mapping[Place, str]
    """The op that the user's model has at each place."""


@dataclass(frozen=True)
class Mend:
    name: str
    moment: Moment
    ops: Collection[str]
    """Names without an overload, or a whole dialect as in `onnx.*`."""
    rewrite: Callable[..., bool]
    """This rewrites one op and says whether it did. A `MatchFailure` refuses the op."""
    is_needed: Callable[[Setting], bool] = lambda _: True
    options: Callable[[Setting], Mapping[str, object]] = lambda _: {}
    """The keywords that `rewrite` takes."""


def _on_linalg(setting: Setting) -> bool:
    return setting.has_linalg


def _on_tosa(setting: Setting) -> bool:
    return not setting.has_linalg


def _with_kernels(setting: Setting) -> bool:
    return setting.convolves


def _for_iree(setting: Setting) -> bool:
    return setting.feeds_iree


def _from_onnx(setting: Setting) -> bool:
    return setting.is_onnx


def _from_pytorch(setting: Setting) -> bool:
    return not setting.is_onnx


def _from_pytorch_on_linalg(setting: Setting) -> bool:
    return setting.has_linalg and not setting.is_onnx


def _with_origins(setting: Setting) -> Mapping[str, object]:
    return {"origins": setting.origins}


def _with_framework(setting: Setting) -> Mapping[str, object]:
    return {"is_onnx": setting.is_onnx}


def _with_errors(setting: Setting) -> Mapping[str, object]:
    return {"has_errors": setting.has_linalg, "origins": setting.origins}


def _onnx(moment: Moment, rewrites: Mapping[str, Callable[..., bool]]) -> list[Mend]:
    """Rows that each take one op, and are named after it."""
    return [Mend(name, moment, [f"onnx.{name}"], rewrite) for name, rewrite in rewrites.items()]


def _written_out(name: str, functions: Mapping[str, elementary.Function], *elements: str) -> Mend:
    return Mend(
        name, Moment.FUSED, functions, elementary.writing_out(functions, *elements), _on_linalg
    )


def _ranks(*names: str) -> list[str]:
    return [f"aten.{name.format(rank)}" for name in names for rank in (1, 2, 3)]


def _torch_quantisers(name: str) -> list[str]:
    return [f"quantized_decomposed.{name}_per_{kind}" for kind in ("tensor", "channel")]


_IMPORTED, _FUSED, _BACKEND = Moment.IMPORTED, Moment.FUSED, Moment.BACKEND
_ATEN = ("aten.*", "prims.*")
_BITWISE = [f"aten.bitwise_{name}" for name in ("and", "or", "xor")]

MENDS = (
    Mend("empty last operands", _IMPORTED, ["onnx.*"], omitted.drop_last_operands),
    Mend("old opsets", _IMPORTED, ["func.func"], opsets.upgrade),
    Mend("sequences", _IMPORTED, lists.READERS, lists.resolve),
    Mend("counts of zero", _IMPORTED, counts.OPS, counts.allow_zero, _on_linalg),
    Mend("Loop", _IMPORTED, ["onnx.Loop"], control.loop, _on_linalg),
    Mend("masked_select", _IMPORTED, ["aten.masked_select"], masks.select),
    Mend("masks among indices", _IMPORTED, ["aten.index"], masks.as_indices),
    Mend("indices", _IMPORTED, checks.INDEXING, checks.keep_indices_inside, options=_with_errors),
    Mend(
        "divisors", _IMPORTED, checks.DIVIDING, checks.keep_divisor_off_zero, options=_with_errors
    ),
    Mend("uint64", _IMPORTED, checks.ORDERING, checks.keep_top_bit_clear, options=_with_errors),
    Mend("runs in f32", _IMPORTED, ["onnx.*"], floats.widen_from_a_sum_on, _with_kernels),
    Mend("convolutions in f32", _IMPORTED, floats.PRODUCTS, floats.widen, _with_kernels),
    Mend("sums in f32", _IMPORTED, floats.SUMS, floats.widen),
    *_onnx(
        _IMPORTED,
        {
            "InstanceNormalization": norms.instance_norm,
            "LayerNormalization": norms.layer_norm,
            "RMSNormalization": norms.rms_norm,
            "MeanVarianceNormalization": norms.mean_variance_norm,
            "LpNormalization": norms.lp_norm,
            "LRN": norms.local_response_norm,
            "MaxPool": pools.max_pool,
            "AveragePool": pools.average_pool,
            "LpPool": pools.lp_pool,
            "GlobalAveragePool": pools.global_average_pool,
            "GlobalMaxPool": pools.global_max_pool,
            "GlobalLpPool": pools.global_lp_pool,
            "MaxUnpool": pools.max_unpool,
            "CenterCropPad": borders.centre_crop_or_pad,
            "SpaceToDepth": shuffles.space_to_depth,
            "ConvInteger": convolutions.integer_convolution,
            "DeformConv": convolutions.deformable_convolution,
            "MatMul": products.with_a_vector,
            "Gemm": products.gemm,
            "QLinearMatMul": products.quantised_product,
            "DynamicQuantizeLinear": quantisers.quantize_dynamically,
            "Reshape": reshapes.empty,
            "GatherND": indexing.gather_nd,
            "ScatterND": indexing.scatter_nd,
            "ScatterElements": indexing.scatter_elements,
            "ReduceProd": reductions.product,
            "ReduceL2": reductions.of_one_term("abs"),
            "ReduceLogSum": reductions.of_one_term("log"),
            "ReduceLogSumExp": reductions.logarithm_of_powers,
            "ReduceMean": reductions.mean_of_integers,
            "Einsum": products.state_result,
            "OneHot": indexing.one_hot,
            "CumSum": sequences.cumulative_sum,
            "CumProd": sequences.cumulative_product,
            "LogCumSumExp": sequences.cumulative_log_sum,
            "ReverseSequence": sequences.reverse_sequences,
            "TensorScatter": indexing.scatter_into_cache,
            "DFT": signals.transform,
            "STFT": signals.short_time_transform,
            "Det": products.determinant,
            "BitShift": arithmetic.shift_bits,
            "BatchNormalization": norms.batch_norm_in_training,
            "Squeeze": reshapes.squeeze_at_run_time,
            "Unsqueeze": reshapes.unsqueeze_at_run_time,
            "Sign": arithmetic.sign,
            "Clip": arithmetic.bound_clip,
            "Expm1": functions.as_aten("expm1"),
            "Log1p": functions.as_aten("log1p"),
            "Softsign": functions.softsign,
            "Swish": functions.swish,
            "Gelu": functions.early_gelu,
        },
    ),
    Mend(
        "deform_conv2d",
        _IMPORTED,
        ["torchvision.deform_conv2d"],
        convolutions.torchvision_deformable_convolution,
    ),
    Mend("fmod", _IMPORTED, ["onnx.Mod", "aten.fmod"], quotients.truncated_remainder),
    Mend(
        "small losses",
        _IMPORTED,
        ["onnx.LogSoftmax"],
        reductions.keep_small_losses,
        options=_with_origins,
    ),
    Mend("cut powers", _IMPORTED, ["onnx.Pow"], powers.cut, _on_linalg),
    Mend("rms_norm", _IMPORTED, ["aten.rms_norm"], norms.aten_rms_norm),
    Mend("roll", _IMPORTED, ["aten.roll"], sequences.roll),
    Mend("all and any", _IMPORTED, ["aten.all", "aten.any"], reductions.truth),
    Mend("cdist", _IMPORTED, ["aten._cdist_forward"], reductions.distances),
    Mend("flat labels", _IMPORTED, ["aten.argmax", "aten.argmin"], reductions.flat_extremum),
    Mend("masked_scatter", _IMPORTED, ["aten.masked_scatter"], masks.scatter),
    Mend("masked puts", _IMPORTED, ["aten.index_put", "aten._index_put_impl"], masks.put),
    Mend("bits with numbers", _IMPORTED, _BITWISE, arithmetic.bits_with_a_number),
    Mend("sums of bools", _IMPORTED, ["aten.add"], arithmetic.sum_of_bools),
    Mend("whole sequences", _IMPORTED, recurrences.OPS, recurrences.require_whole_sequences),
    Mend("pool to 1×1", _IMPORTED, ["aten.adaptive_avg_pool2d"], pools.adaptive_pool_to_one),
    Mend(
        "max_pool",
        _IMPORTED,
        _ranks("max_pool{}d", "max_pool{}d_with_indices"),
        pools.aten_max_pool,
        _from_pytorch,
    ),
    Mend("avg_pool", _IMPORTED, _ranks("avg_pool{}d"), pools.aten_average_pool, _from_pytorch),
    Mend("adaptive_max_pool", _IMPORTED, _ranks("adaptive_max_pool{}d"), pools.adaptive_max_pool),
    Mend("max_unpool", _IMPORTED, _ranks("max_unpool{}d")[1:], pools.aten_max_unpool),
    Mend("pad", _IMPORTED, ["aten.pad"], borders.aten_pad),
    Mend("reflection_pad", _IMPORTED, _ranks("reflection_pad{}d"), borders.aten_pad_in("reflect")),
    Mend("replication_pad", _IMPORTED, _ranks("replication_pad{}d"), borders.aten_pad_in("edge")),
    *_onnx(
        Moment.BEFORE_CONVERSION,
        {
            "QuantizeLinear": quantisers.quantize,
            "DequantizeLinear": quantisers.dequantize,
            "DepthToSpace": shuffles.depth_to_space,
            "Pad": borders.onnx_pad,
            "Expand": broadcasts.onnx_expand,
            "Slice": indexing.slice_backwards,
            "Cast": unsigned.expand_cast,
            "Div": arithmetic.quotient_of_lengths,
        },
    ),
    Mend("x == x", Moment.BEFORE_CONVERSION, ["onnx.Equal", "aten.eq"], functions.equal_to_itself),
    Mend("unsigned from ONNX", Moment.CONVERTED, _ATEN, unsigned.widen_arithmetic),
    Mend("safe softmax", _FUSED, ["aten._safe_softmax"], reductions.safe_softmax),
    Mend("quantize", _FUSED, _torch_quantisers("quantize"), quantisers.torch_quantize, _on_linalg),
    Mend(
        "dequantize",
        _FUSED,
        _torch_quantisers("dequantize"),
        quantisers.torch_dequantize,
        _on_linalg,
    ),
    Mend(
        "long products",
        _FUSED,
        ["onnx.MatMul", "aten.matmul", "aten.mm", "aten.bmm"],
        products.long_product,
    ),
    Mend("long sums", _FUSED, statistics.REWRITES, statistics.write_out),
    Mend("long cumulative sums", _FUSED, ["aten.cumsum"], statistics.cumulative_sum, _from_pytorch),
    Mend(
        "floored quotients",
        _FUSED,
        ["aten.floor_divide", "aten.div"],
        arithmetic.floored_quotient,
        _from_pytorch_on_linalg,
    ),
    Mend("quotients of integers", _FUSED, checks.DIVIDING, quotients.of_integers, _on_linalg),
    Mend("infinite slopes", _FUSED, ["aten.leaky_relu"], arithmetic.leaky_relu),
    Mend("elu", _FUSED, ["onnx.Elu", "aten.elu"], functions.elu),
    _written_out("functions of f64", doubles.FUNCTIONS, "f64"),
    _written_out("sines", elementary.SINES, *FLOATS),
    _written_out("hyperbolic functions", elementary.HYPERBOLIC, *FLOATS),
    _written_out("log10", {"aten.log10": elementary.logarithm(10)}, *FLOATS),
    Mend("atan2", _FUSED, ["aten.atan2"], elementary.atan2, _on_linalg),
    Mend("sorts", _FUSED, ["aten.sort"], sorts.by_keys, _from_pytorch_on_linalg),
    Mend("negative pads", _FUSED, pads.OPS, pads.split),
    Mend("pads of pads", _FUSED, pads.OPS, pads.merge),
    Mend("expand", _FUSED, ["aten.broadcast_to", "aten.expand"], broadcasts.expand, _from_onnx),
    Mend(
        "broadcasts",
        _FUSED,
        broadcasts.BROADCASTING,
        broadcasts.check_lengths,
        _from_onnx,
        _with_origins,
    ),
    Mend("squeeze", _FUSED, ["prims.squeeze", "aten.squeeze"], reshapes.squeeze),
    Mend("bounds", _FUSED, [*reshapes.OPS, "aten.flatten"], barriers.bound_lengths, _for_iree),
    Mend("reshapes", _FUSED, reshapes.OPS, reshapes.regroup, _on_linalg),
    Mend("barriers", _FUSED, barriers.OPS, barriers.keep_apart, _for_iree),
    Mend("labels by a loop", _FUSED, extrema.OPS, extrema.by_a_loop, _on_linalg),
    Mend("labels by keys", _FUSED, extrema.OPS, extrema.by_keys, _on_tosa),
    Mend("compared bools", _FUSED, promotion.COMPARISONS, promotion.compare_bools, _from_pytorch),
    Mend("promotion", _FUSED, promotion.TO_THE_RESULT, promotion.cast_to_the_result, _from_pytorch),
    Mend(
        "signed powers",
        _FUSED,
        ["onnx.Pow", "aten.pow"],
        powers.signed,
        _on_linalg,
        _with_framework,
    ),
    Mend(
        "narrow arithmetic",
        _FUSED,
        (*promotion.ARITHMETIC, *promotion.PRODUCTS),
        promotion.in_32_bits,
        _on_linalg,
    ),
    Mend("scalars", _FUSED, _ATEN, scalars.keep_values, _from_pytorch),
    Mend("rounded bounds", _FUSED, promotion.COMPARISONS, scalars.round_bound, _from_pytorch),
    Mend("clamps", _FUSED, clamps.OPS, clamps.keep_nans, _on_linalg),
    Mend("unsigned from PyTorch", _FUSED, _ATEN, unsigned.widen_arithmetic, _from_pytorch),
    Mend("folds", _FUSED, folds.OPS, folds.hide_operand, _from_pytorch),
    Mend("bf16 constants", _FUSED, CONSTANTS, literals.inline_bfloats, _on_linalg),
    Mend("unsigned constants", _BACKEND, ["vtensor.literal"], narrow.unsigned_literal, _on_tosa),
    Mend("narrow integers", _BACKEND, narrow.ONLY_IN_32_BITS, narrow.arithmetic, _on_tosa),
    Mend(
        "whole quotients", _BACKEND, ["aten.div", "aten.remainder"], quotients.keep_whole, _on_tosa
    ),
    Mend("compared numbers", _BACKEND, promotion.COMPARISONS, scalars.compare_as_tensor, _on_tosa),
    Mend(
        "small arguments",
        _BACKEND,
        ["aten.expm1", "aten.log1p"],
        functions.keep_small_arguments,
        _on_tosa,
    ),
    Mend("open bounds", _BACKEND, ["aten.relu", "aten.clamp"], clamps.keep_infinities, _on_tosa),
)


def apply(moment: Moment, module: ir.Operation, setting: Setting) -> list[Outcome]:
    """Gives an outcome for each op that a mend refused."""
    return _apply([each for each in MENDS if each.moment is moment], module, setting)


def apply_to(names: Collection[str], module: ir.Operation) -> None:
    """Applies only the mends that take no other ops than these, and that every target needs."""
    mends = [each for each in MENDS if set(each.ops) <= set(names)]
    if refused := _apply(mends, module, Setting(False, True, False, False, {})):
        raise LoweringError(map(Diagnostic.of, refused))


def _apply(mends: Sequence[Mend], module: ir.Operation, setting: Setting) -> list[Outcome]:
    refused: list[Outcome] = []
    index = None
    for mend in (each for each in mends if each.is_needed(setting)):
        # A mend may erase ops and make others, so the walk is repeated after one that did.
        index = _by_name(module) if index is None else index
        rewrite = partial(mend.rewrite, **mend.options(setting))
        taken = sorted(entry for name in mend.ops for entry in index.get(name, ()))
        for _, op in taken:
            try:
                with blaming(op, passing=MatchFailure):
                    index = None if rewrite(op) else index
            except MatchFailure as failure:
                place = Place.of(op.location)
                name = setting.origins.get(place, op_name(op)) if setting.is_onnx else op_name(op)
                refused.append(Outcome(name, place, reason=str(failure)))
    return refused


def _by_name(module: ir.Operation) -> dict[str, list[tuple[int, ir.Operation]]]:
    """The ops with their places in the module's order, by name and by dialect."""
    index = defaultdict(list)
    for entry in enumerate(ops_in(module)):
        name = family(op_name(entry[1]))
        index[name].append(entry)
        index[f"{name.partition('.')[0]}.*"].append(entry)
    return index
