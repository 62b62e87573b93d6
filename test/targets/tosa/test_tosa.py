import re

import pytest
import torch

import mlir_resize
from mlir_resize.torch_ir.upstream import ops_in
from support.aten import AtenCase
from support.batch import compile_cases, faults_of, parse
from support.models import Function
from support.onnx_node import OnnxCase
from support.quantised import QuantisedCase

interpolate = AtenCase.of_interpolate


def test_resizes_that_the_plain_op_cannot_do():
    cases = [
        interpolate((1, 2, 32, 32), "bilinear", scale_factor=1 / 16),
        interpolate((1, 1, 224, 224), "bilinear", (1333, 1333)),
        interpolate((1, 2, 26, 26), "nearest", (22, 22)),
    ]
    compiled = compile_cases(cases, "tosa")
    assert {outcome.declined[0].startswith("resize: ") for outcome in compiled.outcomes} == {True}
    assert faults_of(compiled, cases) == []


def test_every_rounding_fits_one_tosa_resize():
    cases = [
        OnnxCase(
            (1, 2, 6, 8),
            {"nearest_mode": rounding, "coordinate_transformation_mode": mode},
            sizes=(1, 2, 12, 4),
        )
        for rounding in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
        for mode in ("half_pixel", "asymmetric")
    ]
    assert faults_of(compile_cases(cases, "tosa", strategy="resize"), cases) == []


@pytest.mark.parametrize("target", [(0.05, -3), (0.031, 17), (0.1, 0), (0.0071, -128)], ids=str)
def test_quantised_models_need_no_floats(target):
    cases = [
        QuantisedCase((1, 3, 9, 12), sizes, attributes, target=target)
        for sizes in [(1, 3, 18, 24), (1, 3, 5, 31)]
        for attributes in [
            {"mode": "nearest"},
            {"mode": "linear"},
            {"mode": "cubic"},
            {"mode": "linear", "antialias": 1},
        ]
    ]
    module = parse(cases)
    mlir_resize.lower(module, "tosa")
    assert not re.search(r"xf\d\d>", str(module))
    assert faults_of(compile_cases(cases, "tosa"), cases) == []


def test_unsigned_quantised_models():
    cases = [
        QuantisedCase((1, 2, 4, 4), (1, 2, 8, 9), {"mode": mode}, (0.05, 128), (0.04, 100), "uint8")
        for mode in ("nearest", "linear", "cubic")
    ]
    assert faults_of(compile_cases(cases, "tosa"), cases) == []


def test_bfloat16_nearest_works_out_its_pixels_in_f32():
    module = parse([interpolate((1, 1, 224, 224), "nearest", (448, 448), dtype="bfloat16")])
    mlir_resize.lower(module, "tosa")
    (op,) = [op for op in ops_in(module.operation) if op.name == "tosa.resize"]
    assert str(op.result.type.element_type) == "f32"


def test_indices_count_against_the_level():
    case = OnnxCase((1, 1, 17000, 17000), scales=(1, 1, 2, 2), dtype="uint8")
    with pytest.raises(mlir_resize.LoweringError, match="i32 indices of axis 3"):
        mlir_resize.lower(parse([case]), "tosa")


def test_the_op_that_stops_the_pipeline_is_named():
    model = Function(lambda x: torch.nn.functional.interpolate(x, 8).cumprod(2) * 2)
    with pytest.raises(mlir_resize.LoweringError, match="cumprod"):
        mlir_resize.lower(mlir_resize.import_torch(model, torch.ones(1, 1, 3)), "tosa")


def test_gather_keeps_its_constants_small():
    module = parse([interpolate((1, 64, 128, 128), "nearest", (256, 256))])
    mlir_resize.lower(module, "tosa", strategy="gather")
    constants = [op for op in ops_in(module.operation) if op.name == "tosa.const"]
    assert 0 < sum(4 * len(op.attributes["values"]) for op in constants) < 16 * 1024


def test_layout_transposes_cancel_between_convolutions(examples):
    module = mlir_resize.import_onnx(examples / "decoder.onnx")
    mlir_resize.lower(module, "tosa")
    transposes = [op for op in ops_in(module.operation) if op.name == "tosa.transpose"]
    of_activations = [op for op in transposes if op.result.type.shape[0] == 1]
    assert len(of_activations) == 2
