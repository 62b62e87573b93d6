"""Random valid resizes that the oracles get right. The same seed gives the same cases."""

import math

import numpy as np

from support.area import POOLS, AreaCase
from support.aten import OPS, VARIANTS, AtenCase
from support.onnx_node import NO_KERNEL, OnnxCase

_SCALES = (0.25, 1 / 3, 0.5, 0.6, 0.7, 0.75, 1.0, 1.3, 1.5, 1.6, 2.0, 2.5, 3.0, 4.0, 8.0)
_COORDINATE_MODES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
)
_ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")


def _length(rng, longest):
    return rng.randint(1, rng.choice([4, 12, max(longest // 4, 12), longest]))


def _extents(rng, count, longest):
    """Input lengths, output lengths and scales that leave no axis empty."""
    longest = {1: 8 * longest, 2: longest, 3: max(longest // 4, 12)}[count]
    lengths = [_length(rng, longest) for _ in range(count)]
    scales = [
        rng.choice([s for s in (*_SCALES, rng.uniform(0.03, 5)) if 1.01 <= n * s <= 4 * longest])
        for n in lengths
    ]
    sizes = [
        math.floor(n * scale) if rng.random() < 0.5 else _length(rng, longest)
        for n, scale in zip(lengths, scales, strict=True)
    ]
    return lengths, sizes, scales


def _dynamic(rng, candidates, static):
    return (
        () if static or rng.random() < 0.6 else tuple(d for d in candidates if rng.random() < 0.6)
    )


def aten_case(rng, static=False, longest=100, wide_types=True):
    op, variant = rng.choice(list(OPS)), rng.choice(VARIANTS)
    mode, rank, antialias = OPS[op]
    lengths, sizes, scales = _extents(rng, rank, longest)
    shape = (rng.randint(1, 2), rng.choice([1, 2, 5]), *lengths)
    types = ["float32"] * 5 + ["float16", "bfloat16"] + ["float64"] * wide_types
    dtype = rng.choice(types + ["uint8"] * 2 * (variant != "_backward"))
    dynamic = _dynamic(rng, range(2 if variant == "_backward" else len(shape)), static)
    size, scales = tuple(sizes), tuple(scales)
    if rng.random() < 0.5:
        scales = None
    elif variant == ".vec":
        size = None
    else:
        size = tuple(math.floor(n * scale) for n, scale in zip(lengths, scales, strict=True))
    case = AtenCase(op, variant, shape, size, scales, rng.random() < 0.4, dtype, dynamic)
    # PyTorch gets the rows wrong when it antialiases, or takes uint8, to a width of 1.
    has_bug = (antialias or dtype == "uint8") and case.out_shape[-1] == 1
    # With a dynamic length, either of its two nearest kernels is right, so neither is the oracle.
    is_open = mode.startswith("nearest") and rank == 2 and len({2, 3} & set(dynamic)) == 1
    return aten_case(rng, static, longest, wide_types) if has_bug or is_open else case


def area_case(rng, static=False, longest=100, wide_types=True):
    op = rng.choice(list(POOLS))
    lengths, sizes, _ = _extents(rng, POOLS[op], longest)
    batch = (rng.randint(1, 2), rng.choice([1, 2, 5]))[rng.random() < 0.2 :]
    dtype = rng.choice(["float32"] * 5 + ["float16", "bfloat16"] + ["float64"] * wide_types)
    dynamic = _dynamic(rng, range(len(batch) + len(lengths) * ("backward" not in op)), static)
    return AreaCase(op, (*batch, *lengths), tuple(sizes), dtype, dynamic)


def onnx_case(rng, static=False, longest=100, wide_types=True):
    while True:
        case = _onnx_candidate(rng, static, longest, wide_types)
        try:
            result = case.expected(*case.inputs())
        except NO_KERNEL:
            continue
        # onnxruntime forgets the roi of some axes that keep their length.
        crops = sum(bound not in (0, 1) for bound in case.roi or ()) // 2
        if result.size and np.not_equal(result.shape, case.shape).sum() >= crops:
            return case


def _onnx_candidate(rng, static, longest, wide_types):
    opset = rng.choice([7, 9, 10, 11, 13, 18, 19, 19, 19, 19, 19, 19])
    mode = rng.choice(["nearest", "linear", "cubic"][: 3 if opset >= 11 else 2])
    count = rng.choice([1, 2, 2, 2, 2, 3])
    lengths, sizes, scales = _extents(rng, count, longest)
    before = [rng.randint(1, 2), rng.choice([1, 3])][: rng.choice([0, 1, 2, 2])]
    after = [rng.choice([1, 2, 3, 4, 9, 20])] if len(before) == 1 and count == 2 else []
    shape, axes = (*before, *lengths, *after), list(range(len(before), len(before) + count))

    attributes = {"mode": mode}
    if opset >= 11:
        modes = [m for m in _COORDINATE_MODES if opset >= 19 or "symmetric" not in m[1:]]
        modes = ["asymmetric", *modes, *["tf_half_pixel_for_nn"] * (opset == 11)]
        attributes["coordinate_transformation_mode"] = rng.choice(modes)
        attributes["nearest_mode"] = rng.choice(_ROUNDINGS)
        attributes["cubic_coeff_a"] = rng.choice([-0.75, -0.5])
        attributes["exclude_outside"] = int(mode == "cubic" and rng.random() < 0.3)
        attributes["extrapolation_value"] = rng.choice([0.0, 10.0])
    by_sizes = opset >= 11 and rng.random() < 0.5
    if opset >= 18:
        attributes["antialias"] = int(mode != "nearest" and rng.random() < 0.3)
    if opset >= 18 and rng.random() < 0.4:
        attributes["axes"] = [axis - len(shape) * rng.randint(0, 1) for axis in axes]
        if by_sizes and max(lengths) < 8 * min(lengths):
            policies = ["stretch", "not_larger", "not_smaller"]
            attributes["keep_aspect_ratio_policy"] = rng.choice(policies)
        before = after = []
    if opset < 9:
        # As an attribute they reach ONNX's shape inference, which floors in another precision.
        scales = [round(scale * 64) / 64 for scale in scales]
    if opset < 10:
        scales = [max(scale, 1.0) for scale in scales]

    roi = None
    if attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        starts = [0] * len(before) + [rng.uniform(-0.3, 0.5) for _ in axes] + [0] * len(after)
        ends = [1] * len(before) + [rng.uniform(0.5, 1.3) for _ in axes] + [1] * len(after)
        roi = tuple(np.float32([*starts, *ends]).tolist())
    types = ["float32"] * 6 + ["float16", "bfloat16", "uint8", "uint8", "int8", "int16"]
    types += ["int32"] * (wide_types or mode == "nearest")
    types += ["bool", *["int64"] * wide_types] if mode == "nearest" else []
    dtype = rng.choice(types)
    if attributes.get("antialias") and dtype == "int8":
        dtype = "uint8"
    return OnnxCase(
        shape,
        attributes,
        None if by_sizes else (*[1.0] * len(before), *scales, *[1.0] * len(after)),
        (*before, *sizes, *after) if by_sizes else None,
        roi,
        dtype,
        opset,
        "Resize" if opset >= 10 else "Upsample",
        _dynamic(rng, range(len(shape)), static),
        runtime_operands=not static and opset >= 9 and rng.random() < 0.25,
    )
