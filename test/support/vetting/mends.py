"""For each row of the table of mends, a small model that goes wrong without it."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed
from onnx import helper
from torch.nn import functional
from torch_mlir import ir

import mlir_resize
from mlir_resize.mends import table
from support.models import Function, expected_of, imported, onnx_text
from support.torchvision import deform_conv2d, deformable_case
from support.vetting import standard, values
from support.vetting.further import case, noise, whole
from support.vetting.runs import Run
from support.vetting.trials import Trial

FOR_SPEED = (
    *(
        "runs in f32",
        "convolutions in f32",
        "pool to 1×1",
        "barriers",
        "bounds",
        "LayerNormalization",
    ),
    *("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"),
)
"""Without these rows a model is right but slow. test_table.py looks at their IR."""

_NODE_TESTS = {
    "InstanceNormalization": "instancenorm_example dynamic",
    "RMSNormalization": "rms_normalization_default_axis dynamic",
    "MeanVarianceNormalization": "mvn_epsilon static",
    "LpNormalization": "l2normalization_axis_0 static",
    "MaxPool": "maxpool_2d_same_upper dynamic",
    "AveragePool": "averagepool_2d_ceil_last_window_starts_on_pad static",
    "LpPool": "lppool_2d_dilations static",
    "MaxUnpool": "maxunpool_export_with_output_shape static",
    "CenterCropPad": "center_crop_pad_crop_and_pad dynamic",
    "SpaceToDepth": "spacetodepth_crd_mode_example static",
    "DepthToSpace": "depthtospace_crd_mode_example dynamic",
    "ConvInteger": "convinteger_with_padding static",
    "DeformConv": "deform_conv_with_mask_bias static",
    "MatMul": "matmul_1d_3d static",
    "Gemm": "gemm_linear_rank3_bias static",
    "QLinearMatMul": "qlinearmatmul_3D_uint8_float32 static",
    "DynamicQuantizeLinear": "dynamicquantizelinear_zero_input static",
    "QuantizeLinear": "quantizelinear_blocked_symmetric static",
    "DequantizeLinear": "dequantizelinear_blocked static",
    "Reshape": "reshape_allowzero_reordered static",
    "Slice": "slice_neg_steps dynamic",
    "ScatterElements": "scatter_elements_with_reduction_max static",
    "ReduceProd": "reduce_prod_keepdims_random dynamic",
    "Swish": "swish static",
    "Pad": "negative_pad_axes static",
    "negative pads": "constant_pad_negative_pads static",
    "Expand": "expand_dim_changed dynamic",
    "expand": "expand_dim_changed dynamic",
    "broadcasts": "and_bcast4v4d dynamic",
    "reshapes": "reshape_reordered_all_dims dynamic",
    "CumProd": "cumprod_2d_axis_1 static",
    "LogCumSumExp": "logcumsumexp_special_values static",
    "Expm1": "expm1_float32 static",
    "Log1p": "log1p_float32 static",
    "TensorScatter": "tensorscatter_circular static",
    "DFT": "dft static",
    "small losses": "sce_small_loss_float64_sum static",
    "Det": "det_2d static",
    "BitShift": "bitshift_right_int8_shift_ge_width dynamic",
    "Squeeze": "squeeze_negative_axes variable",
    "Unsqueeze": "unsqueeze_unsorted_axes variable",
    "sums in f32": "range_float16_type_positive_delta static linalg",
}


def _of_onnx(text, *arrays, opset=19, expected=None, **constants):
    def prepare():
        model = onnx_text(text, opset, **constants)
        outputs = expected or expected_of(model, arrays)
        return partial(mlir_resize.import_onnx, model), [Run(arrays, outputs)]

    return Trial("onnx.", "", "static", prepare)


def _of_torch(function, *arrays, dynamic=False, expected=None):
    def prepare():
        model, lengths = Function(function), dict.fromkeys((-2, -1), torch.export.Dim.AUTO)
        shapes = [{axis % x.ndim: dim for axis, dim in lengths.items()} for x in arrays]
        options = {"dynamic_shapes": {"inputs": tuple(shapes)}} if dynamic else {}
        outputs = expected or expected_of(model, arrays)
        return partial(imported, model, arrays, **options), [Run(arrays, outputs)]

    return Trial("aten.", "", "static", prepare)


def _one(variant, *arguments, **options):
    return next(each for each in case(*arguments, **options) if each.variant == variant)


def _stopping(text, *arrays, **constants):
    """The framework raises at these inputs, or the mend has to since it cannot serve them."""
    load = partial(mlir_resize.import_onnx, onnx_text(text, **constants))
    return Trial("onnx.", "", "static", lambda: (load, [Run(arrays, None)]))


def _with_an_empty_operand():
    """Our own importer would leave it out."""
    text = """func.func @main(%x: !torch.vtensor<[1,1,3],f32>) -> !torch.vtensor<[1,1,1],f32>
          attributes {torch.onnx_meta.opset_version = 19 : si64} {
        %none = torch.constant.none
        %y = torch.operator "onnx.Conv"(%x, %x, %none) {torch.onnx.group = 1 : si64}
          : (!torch.vtensor<[1,1,3],f32>, !torch.vtensor<[1,1,3],f32>, !torch.none)
          -> !torch.vtensor<[1,1,1],f32>
        return %y : !torch.vtensor<[1,1,1],f32>
      }"""
    x = np.float32([[[1, 2, 3]]])
    prepared = (
        partial(ir.Module.parse, text, mlir_resize.create_context()),
        [Run([x], [np.float32([[[14]]])])],
    )
    return Trial("onnx.", "", "static", lambda: prepared, target="linalg")


def _early_in_mlir():
    """Our own importer would bring it up to date."""
    text = """func.func @main(%x: !torch.vtensor<[1,3],f32>) -> !torch.vtensor<[3],f32>
          attributes {torch.onnx_meta.opset_version = 9 : si64} {
        %y = torch.operator "onnx.Slice"(%x)
          {torch.onnx.starts = [0 : si64], torch.onnx.ends = [1 : si64]}
          : (!torch.vtensor<[1,3],f32>) -> !torch.vtensor<[1,3],f32>
        %z = torch.operator "onnx.Squeeze"(%y) {torch.onnx.axes = [0 : si64]}
          : (!torch.vtensor<[1,3],f32>) -> !torch.vtensor<[3],f32>
        return %z : !torch.vtensor<[3],f32>
      }"""
    x = noise(1, 3)
    return Trial(
        "onnx.",
        "",
        "static",
        lambda: (partial(ir.Module.parse, text, mlir_resize.create_context()), [Run([x], [x[0]])]),
    )


def _own_cases():
    x, odd = noise(2, 4, 6, 7), np.float32([[np.nan, 1, -1e-7, 200]])
    levels, ops = np.uint8([[3, 130, 200, 255]]), torch.ops.quantized_decomposed
    grid, unary = (0.05, 3, 0, 255, torch.uint8), "g (float[1,4] x) => ({}[1,4] y) {{ y = {} }}"
    places = np.arange(x.size).reshape(x.shape) % 42 * 2
    recurrent = noise(1, 20, 3), noise(1, 20, 5), noise(1, 40), np.int32([6, 3])
    deformable, result = deformable_case()
    pads = partial(functional.pad, pad=(2, 1, 1, 0))
    quarters = torch.arange(4).bfloat16() / 4

    def on_tosa(trial):
        return replace(trial, target="tosa")

    return {
        "empty last operands": _with_an_empty_operand(),
        "old opsets": _early_in_mlir(),
        "ScatterND": _one("static", "ScatterND", x, whole(0, 1, 2, 3)[None], noise(1)),
        "LRN": _one("dynamic", "LRN", x * 9, size=3),
        "GatherND": _one("dynamic", "GatherND", x, whole(-1, 0).reshape(2, 1), batch_dims=1),
        "Softsign": _one("static", "Softsign", x, opset=17),
        "squeeze": _of_onnx(
            "g (float[n,4] x) => (float[4] y) { y = Squeeze (x, axes) }", noise(1, 4), axes=whole(0)
        ),
        "Gelu": _of_onnx(
            unary.format("float", "com.microsoft.Gelu(x)"),
            x[0, 0, :1, :4],
            domains=["com.microsoft"],
        ),
        "Cast": _one("static", "Cast", levels, to=helper.TensorProto.UINT16),
        "whole sequences": _one("static", "LSTM", noise(6, 2, 3), *recurrent, hidden_size=5),
        "x == x": _of_onnx(unary.format("bool", "Equal(x, x)"), odd),
        "unsigned from ONNX": _of_onnx(
            "g (uint8[1,4] x) => (float[1,4] y, uint8[1,4] z) {"
            "y = Cast <to=1> (x)  z = Clip(x, a, b) }",
            levels,
            a=np.uint8(100),
            b=np.uint8(220),
        ),
        "deform_conv2d": _of_torch(deform_conv2d, *deformable, expected=[result]),
        "max_pool": _of_torch(lambda x: functional.max_pool2d(x, (6, 7), padding=1), x),
        "avg_pool": _of_torch(lambda x: functional.avg_pool2d(x, (6, 7), padding=1), x),
        "adaptive_max_pool": _of_torch(
            lambda x: functional.adaptive_max_pool2d(x, 4), x, dynamic=True
        ),
        "max_unpool": _of_torch(lambda x, i: functional.max_unpool2d(x, i, 2), x, places),
        "pad": _of_torch(partial(pads, mode="circular"), x, dynamic=True),
        "reflection_pad": _of_torch(
            lambda x: torch.ops.aten.reflection_pad2d(x, [2, 1, 1, 0]), x, dynamic=True
        ),
        "replication_pad": _of_torch(
            lambda x: torch.ops.aten.replication_pad2d(x, [2, -1, -1, 1]), x, dynamic=True
        ),
        "quantize": _of_torch(
            lambda x, z: (ops.quantize_per_tensor(x, *grid), z + 1), x, np.ones(2)
        ),
        "dequantize": _of_torch(
            lambda x, z: (ops.dequantize_per_tensor(x, *grid), z + 1), levels, np.ones(2)
        ),
        "elu": _of_torch(functional.elu, np.float32([-1e-7, -3e-8])),
        "functions of f64": _of_torch(torch.tanh, x.astype("f8")),
        "sines": _of_torch(torch.sin, np.float32([1e6, -3e5, 2])),
        "hyperbolic functions": _of_torch(torch.asinh, np.float32([-1e4, 1e20, 2])),
        "fmod": _of_onnx(
            unary.format("float", "Mod <fmod=1> (x, three)"),
            np.float32([[1e9, -1e9, 7, -7]]),
            three=np.float32(3),
        ),
        "folds": _of_torch(lambda x: x + torch.ones(4) * -1, x[0, 0, 0, :4]),
        "rounded bounds": _of_torch(lambda x: x > 0.1, np.float32([0.1, 1])),
        "whole quotients": on_tosa(_of_torch(lambda x: x // 41, np.float32([41, 82, 40]))),
        "compared numbers": on_tosa(_of_torch(lambda x: x > 2.5, odd)),
        "open bounds": on_tosa(_of_torch(torch.relu, np.float32([np.inf, -1, 2]))),
        "pads of pads": _of_torch(lambda x: pads(pads(x * 3, value=114)), x),
        "labels by a loop": _of_torch(lambda x: x.argmax(1), odd[:, ::-1].copy()),
        "labels by keys": on_tosa(
            _of_onnx(
                "g (float[1,4] x) => (int32[1] y) {"
                "i = ArgMax <axis=1, keepdims=0> (x)  y = Cast <to=6> (i) }",
                odd[:, ::-1].copy(),
            )
        ),
        "compared bools": _of_torch(lambda x: (x > 150) > -1, odd),
        "promotion": _of_torch(lambda x: x.clamp(min=3.5), levels),
        "signed powers": _of_torch(
            torch.pow, np.float32([0, -2, -2, 3]), np.float32([0, 2, 3, 0.5])
        ),
        "narrow arithmetic": _of_torch(lambda x: ((x > 0) + (x > 2), x * 3), levels.view("i1")),
        "bf16 constants": _of_torch(
            lambda x: (x.bfloat16() * quarters).float(), np.ones((2, 4), "f4")
        ),
        "scalars": _of_torch(lambda x: x / 65535, np.float16([60000, 1000])),
        "clamps": _of_torch(lambda x: x.clamp(0, 1), odd),
        "unsigned from PyTorch": _of_torch(
            lambda x: (x.abs(), x.clamp(3, 200), x.sum(1), x.argmax(1), x / 3), levels
        ),
        "unsigned constants": on_tosa(_one("static", "Concat", levels, levels, axis=0)),
        "narrow integers": on_tosa(_of_torch(lambda x: x + x, levels.view("i1"))),
    }


def _hard_cases():
    """The models that need hard values, long axes or rare options to go wrong."""
    x, paper = noise(3, 5), values.page((1, 2**21), "f4")
    odd, mask = np.float32([[1, np.nan, -np.inf, np.inf, 1, 0]]), x > 0
    ones = np.ones(2, "f4")
    halved_gap = """g (float[n] x) => (float[?] y) {
        s = Shape(x)  l = Gather(s, zero)  gap = Sub(two, l)  half = Div(gap, two)
        left = Unsqueeze(half, first)  p = Concat <axis=0> (left, first)  y = Pad(x, p) }"""
    return {
        "indices": _stopping(
            "g (int64[2] i) => (float[2,5] y) { y = Gather(table, i) }", whole(0, 3), table=x
        ),
        "sequences": _of_onnx(
            """g (float[3,5] x) => (float[6,5] y) {
              s = SequenceEmpty()  t = SequenceInsert(s, x)  u = SequenceInsert(t, x)
              y = ConcatFromSequence <axis=0> (u) }""",
            x,
        ),
        "uint64": _stopping(
            "g (uint64[2] x) => (uint64[2] y) { y = Mod(x, m) }",
            np.uint64([2**63 + 5, 7]),
            m=np.uint64(10),
        ),
        "small arguments": replace(_of_torch(torch.expm1, x * 1e-6), target="tosa"),
        "quotients of integers": _of_onnx(
            "g (int64[n] x, int64[n] d) => (int64[n] y) { y = Div (x, d) }",
            whole(-(2**63), 7, 9),
            whole(-1, 3, 5),
            expected=[whole(-(2**63), 2, 1)],
        ),
        "ReduceMean": _one("static", "ReduceMean", whole(-7, 2, 1), opset=18),
        "cut powers": _one("static", "Pow", whole(8, 3), np.float32([0.5, 2]), opset=15),
        "divisors": _stopping("g (int64[2] x) => (int64[2] y) { y = Div(x, x) }", whole(0, 3)),
        "Loop": _of_onnx(
            """g (float[3,5] x) => (float[2,3,5] y) { y = Loop(two, yes)
              <body = b (int64 i, bool c) => (bool d, float[3,5] o) {
                d = Identity(c)  o = Neg(x) }> }""",
            x,
            two=2,
            yes=np.bool_(True),
        ),
        "masked_select": _of_torch(torch.masked_select, x, mask),
        "masks among indices": _of_torch(lambda x, m: x[m, torch.tensor([1])], x, mask[:, 0]),
        **{
            op: _one("static", op, abs(x[:, :1]), whole(1), opset=18)
            for op in ("ReduceL2", "ReduceLogSum")
        },
        "safe softmax": _of_torch(
            lambda x: torch._safe_softmax(x, -1) * 2**21, paper - 1, dynamic=False
        ),
        "ReduceLogSumExp": _one("static", "ReduceLogSumExp", x * 4000, whole(1), opset=18),
        "Einsum": _one("static", "Einsum", x, x.T.copy(), equation="ab,bc"),
        "OneHot": _of_onnx(
            "g (float[3] x) => (float[3,4] y) { y = OneHot(x, depth, values) }",
            np.float32([-0.5, 1.7, -1.2]),
            depth=4,
            values=np.float32([2, 5]),
            expected=[2 + 3 * np.eye(4, dtype="f4")[[0, 1, 3]]],
        ),
        "CumSum": _one("static", "CumSum", np.float32([1, 2, 3, 1e9]), np.array(0), exclusive=1),
        "ReverseSequence": _one("variable", "ReverseSequence", x, whole(1, 3, 0, 2, 3)),
        "STFT": _of_onnx(
            "g (float[n,l,1] x) => (float[?,?,?,?] y) { y = STFT(x, hop, window) }",
            noise(2, 40, 1),
            hop=4,
            window=noise(16),
        ),
        "BatchNormalization": _of_onnx(
            """g (float[262144,2,4] x) => (float[262144,2,4] y, float[2] m, float[2] v) {
              y, m, v = BatchNormalization <training_mode=1> (x, s, s, s, s) }""",
            pages := paper.reshape(-1, 2, 4),
            expected=_trained(pages.astype("f8")),
            s=ones,
        ),
        "Sign": _one("static", "Sign", odd),
        "Clip": _one("static", "Clip", odd[:, 2:], np.array(0.5, "f4")),
        "Div": _of_onnx(halved_gap, x[0], zero=0, two=2, first=[0]),
        "rms_norm": _of_torch(lambda x: functional.rms_norm(x, (5,)), x * 1e-4),
        "roll": _of_torch(lambda x: x.roll(7, 1), x),
        "all and any": _of_torch(lambda x: (x.any((0, 1)), x.all((0, 1), True), x.all(())), x),
        "cdist": _of_torch(partial(torch.cdist, p=1), x, x[:2]),
        "flat labels": _of_torch(torch.argmax, odd),
        "masked_scatter": _of_torch(torch.masked_scatter, x[0], mask, x * 2),
        "masked puts": _of_torch(
            lambda x, m, v: x.index_put((m,), v, True), x, np.array([True, False, True]), x[:2]
        ),
        "bits with numbers": _of_torch(lambda x: x ^ 5, whole(3, -7)),
        "sums of bools": _of_torch(lambda x: torch.add(x > 0, x > 1, alpha=-1), x),
        "long products": _of_torch(
            lambda x, y: x @ y,
            paper,
            paper.T.copy(),
            expected=[np.float32(paper.astype("f8") @ paper.T)],
        ),
        "long sums": _of_torch(lambda x: x.mean(0), paper.reshape(-1, 2)),
        "long cumulative sums": _of_torch(lambda x: x.cumsum(1), paper),
        "floored quotients": _of_torch(lambda x: x // 0.1, np.float32([0.5, 1, 2.5])),
        "counts of zero": _of_onnx(
            """g (float[3] x) => (float[?,1] y) { a = NonZero(x)  b = Cast<to=1>(a)
              n = Shape<start=1>(b)  c = Transpose(b)  s = Concat<axis=0>(n, one)
              y = Reshape(c, s) }""",
            np.zeros(3, "f4"),
            one=[1],
        ),
        "infinite slopes": _of_torch(lambda x: functional.leaky_relu(x, np.inf), x),
        "log10": _of_torch(torch.log10, abs(x)),
        "atan2": _of_torch(torch.atan2, odd, -odd),
        "sorts": _of_torch(lambda x: tuple(x.sort(descending=True)), odd),
    }


def _trained(x):
    """A batch norm whose weights and running statistics are all ones."""
    mean, variance = x.mean((0, 2)), x.var((0, 2))
    y = (x - mean[:, None]) / np.sqrt(variance[:, None] + 1e-5) + 1
    return [np.float32(each) for each in (y, 0.9 + mean / 10, 0.9 + variance / 10)]


@cache
def cases():
    """By the name of the mend."""
    by_name = {f"{each.name} {each.variant}": each for each in standard.trials()}
    found = _own_cases() | _hard_cases()
    for mend, words in _NODE_TESTS.items():
        test, variant, *target = words.split()
        found[mend] = replace(by_name[f"test_{test} {variant}"], target=[*target, "iree-cpu"][0])
    return found


def _without(name, prepare):
    """It runs in a process of its own, so that the table need not be put back."""
    (gone,) = (each for each in table.MENDS if each.name == name)
    table.MENDS = tuple(each for each in table.MENDS if each is not gone)
    return prepare()


def trials():
    return [
        replace(trial, name=name, prepare=partial(_without, name, trial.prepare))
        for name, trial in cases().items()
    ]
