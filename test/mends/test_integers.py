"""Unsigned, wide and quantised integers around a resize, where torch-mlir loses signs and bits."""

import subprocess

import numpy as np
import onnx
import pytest
import torch
from onnxruntime import quantization
from torch.nn.functional import interpolate

import mlir_resize
from support.arrays import random_array
from support.batch import parse
from support.models import (
    DYNAMIC_TARGETS,
    TARGETS,
    Function,
    checked,
    expected_of,
    imported,
    onnx_text,
)
from support.onnx_node import OnnxCase

EVERY_BYTE = np.arange(256, dtype=np.uint8).reshape(1, 2, 8, 16)
DOUBLE = np.float32([1, 1, 2, 2])


@pytest.mark.parametrize("target", TARGETS)
def test_uint8_keeps_its_sign_in_onnx(target):
    model = onnx_text(
        """main (uint8[1,2,8,16] x) => (float[?,?,?,?] cast, float[?,?,?,?] requantised) {
            real = Cast <to = 1> (x)
            cast = Resize (real, , double)
            stored = QuantizeLinear (real, step, zero)
            loaded = DequantizeLinear (stored, step, zero)
            larger = Resize (loaded, , double)
            again = QuantizeLinear (larger, step, zero)
            requantised = DequantizeLinear (again, step, zero)
        }""",
        double=DOUBLE,
        step=np.float32(1),
        zero=np.uint8(3),
    )
    checked(model, [EVERY_BYTE], target, allowed=0)


@pytest.mark.parametrize("target", TARGETS)
def test_uint8_keeps_its_sign_in_pytorch(target):
    def forward(x):
        larger = interpolate(x.float() / 255, scale_factor=2)
        weights = torch.full((16,), 100, dtype=torch.int16)
        return (larger * 255).round().to(torch.uint8), x * weights, x // 3, x > 100

    checked(Function(forward), [EVERY_BYTE], target, allowed=0)


@pytest.mark.parametrize("target", TARGETS)
def test_a_depth_map_in_uint16(target):
    model = onnx_text(
        """main (uint16[1,2,8,16] x) => (uint16[?,?,?,?] y) {
            real = Cast <to = 1> (x)  larger = Resize (real, , double)  y = Cast <to = 4> (larger)
        }""",
        double=DOUBLE,
    )
    checked(model, [EVERY_BYTE * np.uint16(257)], target, allowed=0)


@pytest.mark.slow
@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_a_uint8_resize_that_arrives_decomposed(target):
    module = Function(lambda x: interpolate(x, (13, 21), mode="bilinear"))
    program = torch.export.export(module, (torch.from_numpy(EVERY_BYTE),))
    op = torch.ops.aten.upsample_bilinear2d.vec
    program = program.run_decompositions({op: torch._decomp.decomposition_table[op]})
    assert checked(program.module(), [EVERY_BYTE], target, allowed=1).outcomes == ()
    with pytest.raises(mlir_resize.LoweringError, match="has no i64"):
        mlir_resize.lower(imported(program.module(), [EVERY_BYTE]), "tosa")


@pytest.mark.parametrize("target", TARGETS)
def test_int32_is_exact_or_refused(target):
    model = OnnxCase((1, 2), {"mode": "linear"}, sizes=(1, 4), dtype="int32").model
    x = np.full((1, 2), 2**24 + 1, np.int32)
    if target == "tosa":
        with pytest.raises(mlir_resize.LoweringError, match="does not hold every si32"):
            mlir_resize.lower(mlir_resize.import_onnx(model), target)
    else:
        compiled = mlir_resize.compile_module(mlir_resize.import_onnx(model), target)
        assert (compiled(x) == 2**24 + 1).all()


def test_resize_opt_names_the_flag_that_wide_integers_need():
    source = str(parse([OnnxCase((4,), {"mode": "linear"}, sizes=(7,), dtype="int64")]))
    command = ["resize-opt", "--resize-to-iree-cpu-pipeline"]
    run = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    assert "warning: onnx.Resize: si64 is summed in f64" in run.stderr
    assert "--iree-input-demote-f64-to-f32=false" in run.stderr


def test_f16_scales_round_as_f16_does():
    model = onnx_text(
        """main (int8[1,2,8,16] x) => (int8[?,?,?,?] y) {
            real = DequantizeLinear (x, before, zero)
            larger = Resize (real, , double)
            y = QuantizeLinear (larger, after, zero)
        }""",
        opset=21,
        double=DOUBLE,
        before=np.float16(0.05),
        after=np.float16(0.031),
        zero=np.int8(3),
    )
    checked(model, [EVERY_BYTE.view(np.int8)], "tosa", allowed=0)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.feeds = iter([{"image": x}])

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "per_channel"), [("QInt8", True), ("QUInt8", False)])
@pytest.mark.parametrize("target", TARGETS)
def test_what_quantize_static_writes(examples, tmp_path, target, kind, per_channel):
    x, path = random_array((1, 3, 32, 48), "float32"), tmp_path / "quantised.onnx"
    types = dict.fromkeys(["activation_type", "weight_type"], quantization.QuantType[kind])
    # At 2×, many sums of quantised values tie, and the next layer would amplify each turned one.
    decoder = onnx.load(examples / "decoder.onnx")
    decoder.graph.initializer[0].float_data[2:] = 1.03125, 2.09375
    decoder.graph.output[0].type.tensor_type.ClearField("shape")
    quantization.quantize_static(decoder, path, Calibration(x), per_channel=per_channel, **types)
    model = onnx.load(path)
    scales = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    compiled = checked(model, [x], target, allowed=2.01 * scales["mask_scale"])
    resizes = [each for each in compiled.outcomes if each.op == "onnx.Resize"]
    assert len(resizes) == 2
    assert target != "tosa" or all(each.form.startswith("int8") for each in resizes)


QUANTISER_OPTIONS = {
    "operators": {"quant_format": quantization.QuantFormat.QOperator, "per_channel": True},
    "16 bits": {
        "activation_type": quantization.QuantType.QUInt16,
        "extra_options": {"UseQDQContribOps": True},
    },
    "4 bits": {
        "weight_type": quantization.QuantType.QInt4,
        "extra_options": {"UseQDQContribOps": True},
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("name", QUANTISER_OPTIONS)
def test_onnxruntimes_own_quantised_ops(tmp_path, name):
    x, path = random_array((1, 3, 8, 12), "float32"), tmp_path / "quantised.onnx"
    plain = onnx_text(
        """main (float[1,3,8,12] image) => (float[?,?,?,?] y) {
            a = Conv <pads = [1, 1, 1, 1]> (image, w, b)  c = Sigmoid (a)  d = Add (a, c)
            e = Concat <axis = 1> (d, a)  y = Resize (e, , double)
        }""",
        17,
        w=random_array((4, 3, 3, 3), "float32"),
        b=np.float32([1, -2, 3, 0]),
        double=DOUBLE,
    )
    quantization.quantize_static(plain, path, Calibration(x), **QUANTISER_OPTIONS[name])
    model = onnx.load(path)
    assert "com.microsoft" in [node.domain for node in model.graph.node]
    step = np.ptp(expected_of(plain, [x])[0]) / (65535 if name == "16 bits" else 255)
    checked(model, [x], allowed=2.1 * step)


def test_labels_through_tosa():
    def forward(x):
        labels = interpolate(x, scale_factor=3, mode="bilinear").argmax(1)
        return labels, labels.int()

    checked(Function(forward), [random_array((1, 7, 5, 6), "float32")], "tosa", allowed=0)


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_the_last_of_equal_integers_along_a_dynamic_axis(target):
    kinds = "int8", "uint8", "int32", "int64"
    inputs = ", ".join(f"{kind}[3,n] x{n}" for n, kind in enumerate(kinds))
    outputs = ", ".join(f"int64[3,1] y{n}" for n in range(4))
    nodes = " ".join(
        f"y{n} = {op} <axis=1, select_last_index=1> (x{n})"
        for n, op in enumerate(["ArgMin", "ArgMax"] * 2)
    )
    levels = np.random.default_rng(0).choice([1, 100, 200], (3, 9))
    model = onnx_text(f"g ({inputs}) => ({outputs}) {{ {nodes} }}")
    checked(model, [levels.astype(kind) for kind in kinds], target, allowed=0)
