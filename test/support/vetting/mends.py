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
from support.vetting import standard
from support.vetting.further import case, noise, whole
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
    "sums in f32": "range_float16_type_positive_delta static linalg",
}


def _of_onnx(text, *arrays, opset=19, expected=None, **constants):
    def prepare():
        model = onnx_text(text, opset, **constants)
        outputs = expected or expected_of(model, arrays)
        return partial(mlir_resize.import_onnx, model), arrays, outputs

    return Trial("onnx.", "", "static", prepare)


def _of_torch(function, *arrays, dynamic=False, expected=None):
    def prepare():
        model, lengths = Function(function), dict.fromkeys((-2, -1), torch.export.Dim.AUTO)
        shapes = [{axis % x.ndim: dim for axis, dim in lengths.items()} for x in arrays]
        options = {"dynamic_shapes": {"inputs": tuple(shapes)}} if dynamic else {}
        outputs = expected or expected_of(model, arrays)
        return partial(imported, model, arrays, **options), arrays, outputs

    return Trial("aten.", "", "static", prepare)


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
        [x],
        [np.float32([[[14]]])],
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
        lambda: (partial(ir.Module.parse, text, mlir_resize.create_context()), [x], [x[0]]),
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

    def one(variant, *arguments, **options):
        return next(each for each in case(*arguments, **options) if each.variant == variant)

    def on_tosa(trial):
        return replace(trial, target="tosa")

    return {
        "empty last operands": _with_an_empty_operand(),
        "old opsets": _early_in_mlir(),
        "ScatterND": one("static", "ScatterND", x, whole(0, 1, 2, 3)[None], noise(1)),
        "LRN": one("dynamic", "LRN", x * 9, size=3),
        "GatherND": one("dynamic", "GatherND", x, whole(-1, 0).reshape(2, 1), batch_dims=1),
        "Softsign": one("static", "Softsign", x, opset=17),
        "squeeze": _of_onnx(
            "g (float[n,4] x) => (float[4] y) { y = Squeeze (x, axes) }", noise(1, 4), axes=whole(0)
        ),
        "Gelu": _of_onnx(
            unary.format("float", "com.microsoft.Gelu(x)"),
            x[0, 0, :1, :4],
            domains=["com.microsoft"],
        ),
        "Cast": one("static", "Cast", levels, to=helper.TensorProto.UINT16),
        "whole sequences": one("static", "LSTM", noise(6, 2, 3), *recurrent, hidden_size=5),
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
        "whole powers": _of_torch(lambda x: x**2, np.int32([3, -7, 0])),
        "narrow arithmetic": _of_torch(lambda x: ((x > 0) + (x > 2), x * 3), levels.view("i1")),
        "bf16 constants": _of_torch(
            lambda x: (x.bfloat16() * quarters).float(), np.ones((2, 4), "f4")
        ),
        "scalars": _of_torch(lambda x: x / 65535, np.float16([60000, 1000])),
        "clamps": _of_torch(lambda x: x.clamp(0, 1), odd),
        "unsigned from PyTorch": _of_torch(lambda x: x.amax(1) // 3, levels),
        "unsigned constants": on_tosa(one("static", "Concat", levels, levels, axis=0)),
        "narrow integers": on_tosa(_of_torch(lambda x: x + x, levels.view("i1"))),
    }


@cache
def cases():
    """By the name of the mend."""
    by_name = {f"{each.name} {each.variant}": each for each in standard.trials()}
    found = _own_cases()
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
