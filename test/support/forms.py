"""Cases that between them take each form and order of the CPU kernel, at odd lengths."""

import re
from dataclasses import replace

import ml_dtypes
import numpy as np

from support.aten import AtenCase
from support.batch import faults_of
from support.onnx_node import OnnxCase
from support.tables import apply_tables, read

interpolate = AtenCase.of_interpolate
LINEAR = {"mode": "linear"}
ANTIALIASED = {"mode": "cubic", "antialias": 1}

PLANAR = [
    interpolate((2, 3, 3, 2), "bilinear", (7, 1)),
    interpolate((3, 5, 3, 5), "bilinear", (7, 7)),
    interpolate((1, 2, 23, 37), "bicubic", (51, 83)),
    interpolate((1, 2, 61, 59), "bilinear", (29, 37), dtype="float16"),
    interpolate((1, 1, 9, 2001), "bicubic", (35, 8004), dtype="bfloat16"),
    interpolate((1, 1, 19, 3003), "bilinear", (7, 1001)),
    interpolate((1, 2, 131), "linear", scale_factor=300.0),
    interpolate((1, 1, 9, 1777), "bilinear", (21, 4099)),
    interpolate((1, 1, 4099), "nearest", (9001,), dtype="uint8"),
    interpolate((1, 1, 40009), "linear", (3001,)),
    interpolate((1, 2, 91, 9001), "bilinear", (11, 307), antialias=True),
    interpolate((1, 1, 45, 703), "lanczos", (13, 37), antialias=True, dtype="uint8"),
    interpolate((1, 2, 5, 7, 19), "trilinear", (11, 9, 41)),
    interpolate((1, 2, 4, 9, 5), "trilinear", (7, 4, 12), backward=True),
    interpolate((1, 1, 50, 4001), "bilinear", (9, 1003), backward=True),
    interpolate((1, 2, 9, 33), "bilinear", (77, 299), backward=True),
    interpolate((2, 2, 9, 1301), "bilinear", scale_factor=2.0, dynamic=(0, 2, 3)),
    interpolate((1, 2, 3, 2), "bicubic", (5, 3), dynamic=(2, 3)),
    interpolate((1, 2, 41, 203), "bicubic", (9, 31), antialias=True, dynamic=(2, 3)),
    interpolate((1, 2, 41, 23), "bilinear", (9, 5), antialias=True, dynamic=(2, 3), dtype="uint8"),
    *(
        interpolate((1, 1, 5, n), "bilinear", (9, 67), dynamic=(3,))
        for n in (1, 31, 99, 170, 240, 999)
    ),
]
INTERLEAVED = [
    OnnxCase((1, 7, 9, 37), {"mode": "linear"}, sizes=(1, 15, 19, 37)),
    OnnxCase((1, 31, 29, 19), ANTIALIASED, sizes=(1, 7, 5, 19), dtype="uint8"),
    OnnxCase((1, 7, 9, 5), {"mode": "linear"}, scales=(1, 2, 2, 1), dynamic=(3,)),
    OnnxCase((1, 11, 1503, 3), {"mode": "linear"}, sizes=(1, 5, 501, 3), dtype="uint8"),
    OnnxCase((1, 95, 2003, 3), ANTIALIASED, sizes=(1, 13, 223, 3), dtype="uint8"),
    OnnxCase((1, 9, 303, 3), ANTIALIASED, sizes=(1, 5, 23, 3)),
    OnnxCase((1, 9, 33, 3), {"mode": "linear"}, sizes=(1, 19, 45, 3), dynamic=(1, 2)),
]
BYTES = [
    OnnxCase(
        (1, *lengths, channels), attributes, sizes=(1, *sizes, channels), dtype=dtype, dynamic=d
    )
    for attributes, lengths, sizes, channels, dtype, d in [
        (LINEAR, (37, 301), (21, 173), 1, "uint8", ()),
        (LINEAR, (9, 211), (29, 467), 4, "int8", (1, 2)),
        (LINEAR | {"antialias": 1}, (99, 1203), (17, 97), 3, "uint8", (1, 2)),
        (LINEAR | {"antialias": 1}, (301, 2999), (9, 3), 2, "uint8", (1, 2)),
        (ANTIALIASED, (67, 1501), (19, 131), 3, "uint8", (1, 2)),
        ({"mode": "cubic"}, (23, 131), (37, 97), 3, "int8", ()),
    ]
]
FORMS = {
    "copy",
    "shuffle",
    "shuffle loop",
    "plane shuffle",
    "lookup",
    "computed lookup",
    "computed edges",
    "dot",
    "columns",
    "fixed-point columns",
    "fixed-point blend",
}
ORDERS = {"cached rows", "rows blended first", "staged"}


def departures_from_the_tables(compiled, cases):
    """Far tighter than the published tolerance, which allows for the frameworks' coordinates."""
    found = []
    for number, case in enumerate(cases):
        (x,) = case.inputs()
        got = compiled.bind(x, function=f"case{number}").results().astype(np.float64)
        form = compiled.outcomes[number].form
        resize = read(replace(case, dynamic=()))
        expected = apply_tables(resize, x, rounds=", then" in form).astype(np.float64)
        error = np.abs(got - expected)
        if x.dtype.kind in "iu":
            # Only a sum next to a tie may round the other way.
            is_right = error.max() <= 2 and error.mean() < 0.03
        else:
            # A period may stand for coordinates that f32 has rounded.
            drift = 1.2e-7 * max(x.shape) * ("shuffle loop" in form)
            is_right = error.max() <= (16 * 2**-23 + drift + ulp(x)) * np.abs(expected).max()
        found += (
            [] if is_right else [f"{case}: off by {error.max():g}, {error.mean():g} on average"]
        )
    return found


def ulp(x):
    return float(ml_dtypes.finfo(x.dtype).eps)


def check_every_form(compile_):
    """`compile_` takes a list of cases."""
    used = set()
    for cases in (PLANAR, INTERLEAVED, BYTES):
        compiled = compile_(cases)
        assert faults_of(compiled, cases) == []
        assert departures_from_the_tables(compiled, cases) == []
        for outcome in compiled.outcomes:
            used.update(", ".join(re.findall(r"kernel \((.*?)\)", outcome.form)).split(", "))
    assert used == FORMS | ORDERS
