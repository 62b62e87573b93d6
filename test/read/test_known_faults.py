"""Small resizes that implementations are known to get wrong, named after the fault."""

import ml_dtypes
import numpy as np
import pytest

from support.aten import AtenCase
from support.batch import compile_cases, faults
from support.models import slow_but_the_default
from support.onnx_node import OnnxCase

interpolate = AtenCase.of_interpolate

CASES = {
    "antialiased-gradient-of-equal-lengths": interpolate(
        (1, 1, 10, 11), "bilinear", scale_factor=1.04, antialias=True, backward=True
    ),
    "nearest-gradient-copies-whatever-the-scale": AtenCase(
        "upsample_nearest1d", "_backward", (1, 1, 6), (6,), (2.0,)
    ),
    "nhwc-scaled-axes": OnnxCase(
        (1, 3, 4, 2),
        {
            "mode": "nearest",
            "nearest_mode": "round_prefer_floor",
            "coordinate_transformation_mode": "half_pixel",
        },
        scales=(1.0, 2.0, 2.0, 1.0),
    ),
    "dynamic-runtime-scales": OnnxCase(
        (2, 3, 4, 5),
        {
            "mode": "nearest",
            "nearest_mode": "floor",
            "coordinate_transformation_mode": "asymmetric",
        },
        dynamic=(0, 2, 3),
        scales=(1.0, 1.0, 2.0, 1.5),
        runtime_operands=True,
    ),
    "cubic-runtime-sizes": OnnxCase(
        (1, 2, 8, 8),
        {
            "mode": "cubic",
            "cubic_coeff_a": -0.75,
            "nearest_mode": "floor",
            "coordinate_transformation_mode": "pytorch_half_pixel",
        },
        sizes=(1, 2, 7, 7),
        runtime_operands=True,
    ),
    "explicit-default-attrs": OnnxCase(
        (1, 2, 4, 4),
        {
            "mode": "linear",
            "antialias": 0,
            "cubic_coeff_a": -0.75,
            "exclude_outside": 0,
            "extrapolation_value": 0.0,
            "keep_aspect_ratio_policy": "stretch",
            "nearest_mode": "floor",
            "coordinate_transformation_mode": "half_pixel",
        },
        sizes=(1, 2, 9, 9),
        opset=21,
    ),
    "given-scale-not-size-ratio": OnnxCase(
        (1, 1, 3, 5),
        {"mode": "linear", "coordinate_transformation_mode": "half_pixel"},
        scales=(1.0, 1.0, 2.5, 2.5),
    ),
    "align-corners-with-scales": OnnxCase(
        (1, 1, 4, 4),
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
        scales=(1.0, 1.0, 0.6, 0.6),
    ),
    "size-floor-float32-scale": OnnxCase(
        (1, 1, 10, 10),
        {"mode": "linear", "coordinate_transformation_mode": "half_pixel"},
        dynamic=(2, 3),
        scales=(1.0, 1.0, 0.7, 1.3),
    ),
    "uint8-linear-rounding": OnnxCase(
        (1, 1, 3, 4),
        {"mode": "linear", "coordinate_transformation_mode": "half_pixel"},
        dtype="uint8",
        sizes=(1, 1, 5, 7),
    ),
    "opset10-implicit-asymmetric": OnnxCase(
        (1, 1, 3, 4), {"mode": "linear"}, scales=(1.0, 1.0, 2.0, 1.5), opset=10
    ),
    "nearest-f16-vec-scales": interpolate(
        (2, 2, 3, 3), scale_factor=[2.0, 2.0], mode="nearest", dtype="float16"
    ),
    "bilinear-given-scale": interpolate(
        (1, 1, 3, 5), scale_factor=1.5, mode="bilinear", align_corners=False
    ),
    "nearest-unchanged-axis": interpolate((1, 1, 3, 4), scale_factor=[1.3, 1.5], mode="nearest"),
    "tosa-sixteenth-downscale": interpolate(
        (1, 1, 32, 32), scale_factor=0.0625, mode="bilinear", align_corners=False
    ),
    "antialias-border-weights": interpolate(
        (1, 1, 8, 9), size=[4, 5], mode="bilinear", align_corners=False, antialias=True
    ),
    "bf16-index-precision": interpolate(
        (1, 1, 320, 2), size=[640, 4], mode="bilinear", align_corners=False, dtype="bfloat16"
    ),
    "ceil-back-edge": OnnxCase(
        (1, 1, 4, 4),
        {
            "mode": "nearest",
            "nearest_mode": "round_prefer_ceil",
            "coordinate_transformation_mode": "asymmetric",
        },
        sizes=(1, 1, 8, 8),
    ),
    "half-pixel-symmetric": OnnxCase(
        (1, 1, 3, 5),
        {"mode": "linear", "coordinate_transformation_mode": "half_pixel_symmetric"},
        scales=(1.0, 1.0, 2.3, 1.7),
    ),
    "linear-1d-300x": OnnxCase((1, 2, 7), {"mode": "linear"}, scales=(1.0, 1.0, 300.0)),
    "linear-1d-shrink-300x": OnnxCase(
        (1, 2, 1500), {"mode": "linear"}, dynamic=(2,), scales=(1.0, 1.0, 1 / 300)
    ),
    "upsample9-linear": OnnxCase(
        (1, 1, 3, 4), {"mode": "linear"}, scales=(1.0, 1.0, 2.0, 2.0), opset=9, op="Upsample"
    ),
    "opset10-nearest-shrink": OnnxCase(
        (1, 1, 5, 5), {"mode": "nearest"}, scales=(1.0, 1.0, 0.6, 2.0), opset=10
    ),
    "empty-roi-and-scales": OnnxCase(
        (1, 2, 3, 4), {"mode": "linear"}, sizes=(1, 2, 5, 9), opset=11
    ),
    "bilinear-eight-fifths": interpolate(
        (2, 2, 5, 5), scale_factor=1.6, mode="bilinear", align_corners=True
    ),
    "nearest-float32-index": interpolate((1, 1, 26), size=[22], mode="nearest"),
    "nearest-exact-float32-index": interpolate((1, 1, 14), size=[23], mode="nearest-exact"),
    "nearest-4-to-9-backward": interpolate(
        (1, 2, 4, 4), size=[9, 9], mode="nearest", backward=True
    ),
    "uint8-bicubic-antialias": interpolate(
        (1, 3, 20, 30), size=[31, 17], mode="bicubic", antialias=True, dtype="uint8"
    ),
    "from-one-pixel": interpolate((1, 2, 1, 5), size=[4, 1], mode="bilinear", align_corners=True),
}


@pytest.mark.parametrize("target", slow_but_the_default(["iree-cpu", "linalg"]))
def test_known_faults(target):
    assert faults(list(CASES.values()), target) == []


@pytest.mark.slow
def test_static_known_faults_through_tosa():
    static = [c for c in CASES.values() if not (c.dynamic or getattr(c, "runtime_operands", False))]
    assert faults(static, "tosa") == []


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_bfloat16_ones_stay_ones_in_the_last_row(target):
    cases = [
        OnnxCase(shape, {"mode": "linear"}, sizes=sizes, dtype="bfloat16")
        for shape, sizes in [
            ((1, 3, 320, 480), (1, 3, 640, 960)),
            ((1, 320, 480, 3), (1, 640, 960, 3)),
        ]
    ]
    compiled = compile_cases(cases, target)
    for number, case in enumerate(cases):
        ones = np.ones(case.shape, ml_dtypes.bfloat16)
        assert (compiled.bind(ones, function=f"case{number}").results() == 1).all()


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_ceil_at_the_back_edge_reads_the_last_pixel(target):
    attributes = {"nearest_mode": "ceil", "coordinate_transformation_mode": "asymmetric"}
    compiled = compile_cases([OnnxCase((2, 3), attributes, sizes=(2, 6))], target)
    result = compiled(np.float32([[1, 2, 3], [4, 5, 6]]))
    assert result.tolist() == [[1, 2, 2, 3, 3, 3], [4, 5, 5, 6, 6, 6]]


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_a_ramp_enlarged_300_times_is_not_shifted(target):
    compiled = compile_cases([OnnxCase((7,), {"mode": "linear"}, scales=(300.0,))], target)
    ramp = ((np.arange(2100) + 0.5) / 300 - 0.5).clip(0, 6)
    np.testing.assert_allclose(compiled(np.arange(7, dtype=np.float32)), ramp, rtol=0, atol=1e-5)


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_uint8_linear_rounds_to_nearest(target):
    case = OnnxCase((4,), {"mode": "linear"}, scales=(2.0,), dtype="uint8")
    result = compile_cases([case], target)(np.uint8([0, 1, 254, 255]))
    assert result.tolist() == [0, 0, 1, 64, 191, 254, 255, 255]
