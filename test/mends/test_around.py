"""Faults that users met in the ops around a resize, each with other members of its kind."""

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed
from torch.nn import functional

import mlir_resize
from resize_tools.tolerance import mismatch
from support.models import (
    ANY_SIZE,
    DYNAMIC_TARGETS,
    Function,
    assert_right,
    checked,
    imported,
    onnx_text,
    slow_but_the_default,
)
from support.torchvision import deform_conv2d, deformable_case
from support.vetting.further import noise, whole

pytestmark = pytest.mark.filterwarnings("ignore:.*no resize")

STATIC, DYNAMIC = "2,4,6,8", "n,4,h,w"


def side_by_side(lengths, *nodes, element="float", opset=19, **constants):
    """A model of one input, in which each of `nodes` gives an output `y` of rank 4."""
    body = "\n".join(node.replace("$", str(number)) for number, node in enumerate(nodes))
    outputs = ", ".join(f"{element}[?,?,?,?] y{number}" for number in range(len(nodes)))
    return onnx_text(f"g ({element}[{lengths}] x) => ({outputs}) {{ {body} }}", opset, **constants)


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_norms_of_dynamic_size(target):
    model = side_by_side(
        DYNAMIC,
        "y$ = InstanceNormalization(x, s, b)",
        "y$ = GroupNormalization <num_groups=2> (x, s, b)",
        "y$ = MeanVarianceNormalization(x)",
        "y$ = LpNormalization <axis=1> (x)",
        opset=22,
        s=noise(4),
        b=noise(4),
    )
    checked(model, [noise(2, 4, 6, 8) + 1], target)


@pytest.mark.parametrize("lengths", [STATIC, DYNAMIC])
@pytest.mark.parametrize("target", slow_but_the_default(DYNAMIC_TARGETS))
def test_same_pools_read_the_right_windows(lengths, target):
    nodes = [
        f'y$ = {op} <auto_pad="SAME_{side}", kernel_shape=[{size},{size}], strides=[{s},{s}]> (x)'
        for op in ("MaxPool", "AveragePool")
        for side, size, s in (("UPPER", 3, 2), ("LOWER", 3, 2), ("UPPER", 2, 1))
    ]
    checked(side_by_side(lengths, *nodes, opset=11), [noise(2, 4, 6, 8)], target)


def test_a_padded_window_of_the_inputs_size_is_no_global_pool():
    pool = "y$ = MaxPool <kernel_shape=[6,8], strides=[6,8], pads=[2,2,2,2]> (x)"
    checked(side_by_side(STATIC, pool), [noise(2, 4, 6, 8)])


@pytest.mark.parametrize(("lengths", "target"), [(STATIC, "tosa"), (DYNAMIC, "iree-cpu")])
def test_a_window_far_larger_than_its_map_is_not_padded_to(lengths, target):
    nodes = [
        f"y$ = AveragePool <kernel_shape={size}, strides={size}, ceil_mode=1, {more}> (x)"
        for size, more in [
            ([1280, 1280], "count_include_pad=1"),
            ([2, 1280], "pads=[1,2,0,1]"),
            ([1280, 3], "pads=[3,0,1,1], count_include_pad=1"),
        ]
    ]
    model, x = side_by_side(lengths, *nodes), noise(2, 4, 6, 8)
    module = mlir_resize.import_onnx(model)
    compiled = mlir_resize.compile_module(module, target)
    assert_right(compiled, model, [x])
    assert "avg_pool2d" not in str(module) and "1280x1280" not in str(module)


def test_a_pool_with_one_window_along_one_axis_leaves_rows_unread():
    nodes = [
        f"y$ = {op} <kernel_shape={size}, strides={strides}, pads={pads}> (x)"
        for op in ("MaxPool", "AveragePool")
        for size, strides, pads in [([7, 3], [2, 2], [1] * 4), ([3, 6], [2, 3], [0] * 4)]
    ]
    checked(side_by_side(STATIC, *nodes), [noise(2, 4, 6, 8)])


def test_centre_crops_and_pads_of_dynamic_size():
    nodes = [f"y$ = CenterCropPad <axes=[2,3]> (x, {name})" for name in "abc"]
    model = side_by_side(DYNAMIC, *nodes, a=whole(4, 4), b=whole(9, 3), c=whole(7, 11))
    checked(model, [noise(2, 4, 6, 8)], allowed=0)


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_narrow_floats_sum_in_f32(target):
    model = side_by_side(
        "1,2,256,256",
        "y$ = GlobalAveragePool(x)",
        "y$ = AveragePool <kernel_shape=[200,200], strides=[50,50]> (x)",
        "y$ = ReduceMean <axes=[2,3]> (x)",
        element="float16",
        opset=17,
    )
    checked(model, [np.float16(noise(1, 2, 256, 256) + 3)], target, allowed=2e-3)
    means = Function(lambda x: (x.mean((2, 3)), functional.avg_pool2d(x, 200, 50)))
    checked(means, [np.float16(noise(1, 2, 256, 256) + 3)], target, allowed=2e-3)


@pytest.mark.parametrize("lengths", [STATIC, DYNAMIC])
def test_every_mode_of_pad_before_a_convolution(lengths):
    modes = "wrap", "reflect", "edge"
    nodes = [f'a$ = Pad <mode="{mode}"> (x, p) y$ = Conv(a$, w)' for mode in modes]
    model = side_by_side(lengths, *nodes, p=whole(0, 0, 1, 2, 0, 0, 1, 0), w=noise(3, 4, 3, 3))
    checked(model, [noise(2, 4, 6, 8)], allowed=1e-4)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_a_layer_pads_in_any_mode_at_dynamic_sizes(mode):
    model = Function(lambda f, x: f(x), torch.nn.Conv2d(4, 4, 3, padding=1, padding_mode=mode))
    options = {"examples": [noise(2, 4, 9, 5)], "dynamic_shapes": {"inputs": (ANY_SIZE,)}}
    checked(model, [noise(2, 4, 6, 8)], **options)


def test_same_padding_with_output_padding_gives_stride_times_the_input():
    nodes = [
        f'y$ = ConvTranspose <auto_pad="SAME_{side}", strides=[2,3], output_padding={more}> (x, w)'
        for side, more in (("UPPER", [1, 1]), ("LOWER", [0, 2]))
    ]
    checked(side_by_side(STATIC, *nodes, w=noise(4, 3, 3, 3)), [noise(2, 4, 6, 8)], allowed=1e-4)


def test_pytorchs_quantisers_compile_for_the_default_target():
    ops, grid = torch.ops.quantized_decomposed, (0.05, 3, -128, 127, torch.int8)
    by_channel = torch.tensor([0.5, 0.25, 0.125, 1]), torch.tensor([0, 1, 2, 130]), 1, 0, 255

    def forward(x):
        levels = ops.quantize_per_channel(x, *by_channel, torch.uint8)
        rounded = ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *grid), *grid)
        enlarged = functional.interpolate(rounded, scale_factor=2.0, mode="bilinear")
        return enlarged, levels, ops.dequantize_per_channel(levels, *by_channel, torch.uint8)

    checked(Function(forward), [noise(1, 4, 6, 8)])


def test_a_fill_that_f32_rounds_needs_no_flag_taken_away():
    def forward(x):
        return functional.pad(x, (1, 1), value=0.1), functional.pad(x, (0, 2), value=np.nan)

    checked(Function(forward), [noise(3, 4)], allowed=0)


@pytest.mark.parametrize("options", ["pads=[0,0,1,1], strides=[2,2]", 'auto_pad="SAME_LOWER"'])
def test_an_integer_convolution_may_have_uneven_pads(options):
    text = f"g (uint8[1,3,6,8] x) => (int32[?,?,?,?] y) {{ y = ConvInteger <{options}> (x,w,a,b) }}"
    zeros = {"a": np.uint8(130), "b": np.uint8(120)}
    model = onnx_text(text, 17, w=noise(4, 3, 3, 2, dtype=np.uint8), **zeros)
    checked(model, [noise(1, 3, 6, 8, dtype=np.uint8)], allowed=0)


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_space_and_depth_take_any_size(target):
    nodes = [f'y$ = DepthToSpace <blocksize=2, mode="{mode}"> (x)' for mode in ("DCR", "CRD")]
    model = side_by_side(DYNAMIC, *nodes, "y$ = SpaceToDepth <blocksize=2> (x)")
    compiled = checked(model, [noise(2, 4, 6, 8)], target, allowed=0)
    with pytest.raises(
        mlir_resize.ResizeError, match="y2: SpaceToDepth needs sides that its block"
    ):
        compiled(noise(2, 4, 5, 8))


@pytest.mark.slow
@pytest.mark.parametrize("lengths", [STATIC, DYNAMIC])
@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_a_deformable_convolution_makes_its_own_offsets_and_mask(lengths, target):
    window = "pads=[1,1,1,1]"
    ahead = f"o$ = Conv <{window}> (x, a) m$ = Conv <{window}> (x, b)"
    model = side_by_side(
        lengths,
        f"{ahead} y$ = DeformConv <{window}> (x, w, o$)",
        f"{ahead} y$ = DeformConv <{window}, group=2> (x, v, o$, , m$)",
        a=noise(18, 4, 3, 3) / 4,
        b=noise(9, 4, 3, 3) / 6,
        w=noise(5, 4, 3, 3),
        v=noise(6, 2, 3, 3),
    )
    checked(model, [noise(2, 4, 6, 8)], target, allowed=2e-4)


@pytest.mark.parametrize(("has_mask", "offset_groups"), [(True, 2), (False, 1)])
@pytest.mark.parametrize("target", slow_but_the_default(DYNAMIC_TARGETS))
def test_torchvisions_deformable_convolution(has_mask, offset_groups, target):
    inputs, expected = deformable_case(has_mask, offset_groups)
    compiled = mlir_resize.compile_module(imported(Function(deform_conv2d), inputs), target)
    assert mismatch(compiled(*inputs), expected, 1e-4) is None


@pytest.mark.parametrize("lengths", [STATIC, DYNAMIC])
@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_max_unpool_undoes_a_pool(lengths, target):
    window = "kernel_shape=[2,2], strides=[2,2]"
    model = side_by_side(
        lengths,
        f"a, i = MaxPool <{window}> (x) y$ = MaxUnpool <{window}> (a, i)",
        f"s = Shape(x) y$ = MaxUnpool <{window}> (a, i, s)",
    )
    checked(model, [noise(2, 4, 6, 8)], target, allowed=0)


def test_an_index_outside_an_unpooled_result_is_an_error():
    text = """g (float[1,1,2] x, int64[1,1,2] i) => (float[1,1,4] y) {
      y = MaxUnpool <kernel_shape=[2], strides=[2]> (x, i) }"""
    compiled = mlir_resize.compile_module(imported(onnx_text(text), []))
    with pytest.raises(
        mlir_resize.ResizeError, match="y: an index of MaxUnpool or max_unpool lies outside"
    ):
        compiled(noise(1, 1, 2), whole(0, 4).reshape(1, 1, 2))


@pytest.mark.parametrize("batches", ["a,b", "a,3"])
def test_a_product_whose_batches_are_static_on_one_side(batches):
    text = f"""g (float[2,3,4,4] x, float[{batches},4,4] z) => (float[2,3,4,4] y, float[2,3,4,4] w)
      {{ r = Relu(z) y = MatMul(x, r) w = MatMul(r, x) }}"""
    compiled = checked(onnx_text(text), [noise(2, 3, 4, 4), noise(2, 3, 4, 4)[::-1].copy()])
    with pytest.raises(mlir_resize.ResizeError, match="expected 2 but have 1"):
        compiled(noise(2, 3, 4, 4), noise(1, 3, 4, 4))


def test_a_dynamic_length_of_one_is_never_read_past():
    text = "g (float[a,3] x, float[b,3] z) => (float[?,3] y) { r = Relu(z) y = Add(x, r) }"
    compiled = checked(onnx_text(text), [noise(2, 3), noise(2, 3)])
    with pytest.raises(mlir_resize.ResizeError, match=r"y: onnx.Add broadcasts no dynamic length"):
        compiled(noise(2, 3), noise(1, 3))
