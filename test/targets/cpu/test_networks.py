"""Connected convolutions, which run band by band with their channels in blocks."""

import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import mlir_resize
from support import blocks
from support.batch import compile_guarded
from support.models import ANY_SIZE, Function, assert_right, imported, onnx_text

X = np.random.default_rng(0).standard_normal((1, 16, 20, 24), "f4")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def inverted(wide=64):
    depthwise = nn.Conv2d(wide, wide, 3, padding=1, groups=wide)
    layers = nn.Conv2d(16, wide, 1), nn.ReLU6(), depthwise, nn.Hardswish(), nn.Conv2d(wide, 16, 1)
    return Function(lambda f, x: x + f(x), nn.Sequential(*layers))


def dense(count, channels=16):
    return nn.Sequential(
        *(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(count))
    ).eval()


def lowered(model, x=X, dynamic_shapes=None, **options):
    module = imported(model, [x], dynamic_shapes=dynamic_shapes)
    outcomes = mlir_resize.lower(module, **options)
    return str(module), outcomes


@pytest.mark.parametrize(
    ("lanes", "axes", "form"),
    [(4, (), "auto"), (8, (0, 2, 3), "winograd-4x4"), (16, (2, 3), "auto")],
)
def test_random_networks_are_right_and_stay_inside_their_buffers(lanes, axes, form):
    rng = random.Random(lanes)
    steps = list(dict.fromkeys(blocks.STEPS))
    networks = [blocks.Network(rng, f"n{n}", steps[n::3]) for n in range(3)]
    problems, outcomes = blocks.problems(networks, axes, lanes=lanes, guarded=True, form=form)
    assert problems == [[]] * 3
    assert sum("network" in each.form for each in outcomes) > len(outcomes) / 2


def test_a_block_is_one_dispatch_and_right_at_every_size():
    """The sizes give one band or many, a ring that wraps, and fewer rows than threads."""
    model = inverted()
    module = imported(model, [X], dynamic_shapes=((ANY_SIZE,),))
    compiled = compile_guarded(module, "iree-cpu", guarded=True)
    assert {"band by band with 2 more" in each.form for each in compiled.outcomes} == {True}
    for size in ((2, 2), (3, 301), (157, 9), (64, 64)):
        assert_right(compiled, model, [np.resize(X, (1, 16, *size))], 1e-5)


def test_groups_keep_to_their_own_channels_with_a_residual_behind_them():
    layers = nn.Conv2d(16, 64, 1), nn.Conv2d(64, 64, 3, padding=1, groups=2), nn.Conv2d(64, 16, 1)
    model = Function(lambda f, g, h, x: h((g(a := f(x)).relu() + a) * 2), *layers)
    compiled = compile_guarded(
        imported(model, [X], dynamic_shapes=((ANY_SIZE,),)), "iree-cpu", guarded=True
    )
    assert "network, 2 groups" in compiled.outcomes[1].form
    for size in ((2, 2), (61, 45)):
        assert_right(compiled, model, [np.resize(X, (1, 16, *size))], 1e-5)


def test_labels_come_straight_from_a_convolution():
    model = Function(lambda f, x: f(x).argmax(1), nn.Conv2d(16, 19, 1))
    x = X[..., :5, :7].copy()
    x[0, :, 1, 1] = np.nan
    compiled = compile_guarded(imported(model, [x]), "iree-cpu", guarded=True)
    assert compiled.outcomes[0].fused == ("aten.argmax",)
    assert_right(compiled, model, [x], 0)


def test_a_conversion_takes_onnxs_pools_with_uneven_pads_into_a_network():
    """A pipeline has rewritten these pools before it looks for networks."""
    model = onnx_text(
        """main (float[1,16,20,24] x) => (float[1,16,1,1] y) {
        a = Conv (x, w)
        b = MaxPool <kernel_shape = [3, 2], strides = [2, 1], dilations = [1, 1],
                     pads = [0, 1, 2, 0]> (a)
        c = Conv (b, w)
        d = GlobalAveragePool (c)
        y = Conv (d, w) }""",
        w=X[0, :, :16, :1, None] / 4,
    )
    module = imported(model, [X])
    mlir_resize.ConvertResizeToIreeCpu(fuse=True, convolutions=True).run(module)
    assert "Pool" not in str(module)
    assert_right(mlir_resize.compile_module(module), model, [X])


def test_a_shrink_of_dynamic_lengths_ends_a_network():
    text = """main (float[1,16,h,w] x) => (float[1,16,?,?] y) {
        a = Conv (x, w)  b = Conv (a, w)  c = Conv (b, w)  y = Resize (c, , scales) }"""
    model = onnx_text(text, w=X[0, :, :16, :1, None], scales=np.float32([1, 1, 0.75, 2]))
    outcomes = mlir_resize.lower(imported(model, [X]))
    assert ["network" in each.form for each in outcomes] == [True] * 3 + [False]


def test_a_small_deep_map_is_right_when_threads_share_its_channels():
    model, x = dense(1, 272), np.resize(X, (1, 272, 6, 7))
    compiled = compile_guarded(imported(model, [x]), "iree-cpu", guarded=True)
    assert "network, Winograd" in compiled.outcomes[0].form
    assert_right(compiled, model, [x], 2e-5)


@pytest.mark.parametrize(("shapes", "heights"), [(None, [4]), (((ANY_SIZE,),), range(2, 8))])
def test_a_depthwise_layer_is_right_when_threads_share_the_product_behind_it(shapes, heights):
    depthwise = nn.Conv2d(272, 272, 3, padding=1, groups=272)
    model = Function(lambda f, x: f(x), nn.Sequential(depthwise, nn.ReLU(), nn.Conv2d(272, 272, 1)))
    module = imported(model, [np.resize(X, (1, 272, 4, 40))], dynamic_shapes=shapes)
    compiled = compile_guarded(module, "iree-cpu", guarded=True)
    assert {"band by band" in each.form for each in compiled.outcomes} == {True}
    for rows in heights:
        assert_right(compiled, model, [np.resize(X, (1, 272, rows, 40))], 1e-5)


def test_operands_that_differ_at_run_time_are_an_error():
    model = onnx_text(
        """main (float[1, 16, H, W] x) => (float[1, 16, ?, ?] y) {
            a = Conv (x, w)
            b = Conv <strides = [2, 2]> (a, w)
            c = Conv (b, w)
            larger = Resize (c, , twice)
            y = Add (a, larger)
        }""",
        w=X[0, :, :16, :1, None].copy(),
        twice=np.float32([1, 1, 2, 2]),
    )
    compiled = mlir_resize.compile_module(mlir_resize.import_onnx(model))
    assert {"network" in each.form for each in compiled.outcomes} == {True}
    assert_right(compiled, model, [X], 1e-3)
    with pytest.raises(mlir_resize.ResizeError, match="differ in shape"):
        compiled(X[..., :5, :6])


@pytest.mark.quick
def test_layers_that_differ_only_in_their_sizes_share_their_code():
    counts = [
        lowered(nn.Sequential(*map(inverted, widths)))[0].count("func.func private")
        for widths in ((64, 64), (64, 64, 128, 192))
    ]
    assert counts[0] == counts[1] > 0


@pytest.mark.quick
def test_a_split_a_concat_and_a_nearest_resize_leave_no_op_behind():
    def forward(first, second, last, x):
        a, b = first(x).split([16, 16], 1)
        return last(F.interpolate(torch.cat([a, b, second(b)], 1), scale_factor=2.0))

    text, _ = lowered(Function(forward, nn.Conv2d(16, 32, 1), dense(1), nn.Conv2d(48, 16, 3)))
    assert "torch.aten" not in text


@pytest.mark.quick
@pytest.mark.parametrize(
    ("count", "options", "expected"),
    [
        (3, {}, "network, Winograd 2×2"),
        (3, {"form": "winograd-4x4"}, "network, Winograd 4×4"),
        (3, {"form": "direct"}, "network, direct"),
        (2, {}, "sums)"),
        (3, {"fuse": False}, "sums)"),
    ],
)
def test_the_options_and_the_length_decide_the_form(count, options, expected):
    assert {expected in each.form for each in lowered(dense(count), **options)[1]} == {True}


@pytest.mark.quick
def test_every_length_is_checked_before_the_first_dispatch():
    model = Function(lambda f, g, x: g(f(x).transpose(2, 3)), dense(3), dense(3))
    text, _ = lowered(model, dynamic_shapes=((ANY_SIZE,),))
    assert 0 < text.rindex("assert") < text.index('"flow.dispatch"')


@pytest.mark.quick
def test_a_large_convolution_that_stays_irees_gets_a_warning():
    with pytest.warns(mlir_resize.ResizeWarning, match="is left to IREE.*f64"):
        lowered(dense(1, 64).double(), np.resize(X, (1, 64, 32, 32)).astype("f8"))


@pytest.mark.quick
def test_f16_weights_behind_casts_and_decomposed_batch_norms_are_constants():
    layers = [layer for _ in range(3) for layer in (dense(1), nn.BatchNorm2d(16))]
    assert "torch.aten" not in lowered(nn.Sequential(*layers).eval())[0]
    model = onnx_text(
        """main (float16[1, 16, 8, 8] x) => (float16[1, 16, 8, 8] y) {
            narrow = Cast <to = 10> (w)
            a = Conv (x, narrow)
            b = Conv (a, narrow)
            y = Conv (b, narrow)
        }""",
        w=np.ones((16, 16, 1, 1), "f4"),
    )
    outcomes = mlir_resize.lower(mlir_resize.import_onnx(model))
    assert {"network" in each.form for each in outcomes} == {True}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("between", "moves"),
    [(nn.ReLU(), False), (nn.Upsample(scale_factor=2.0, mode="bilinear"), True)],
    ids=["relu", "bilinear"],
)
def test_a_convolution_moves_before_a_doubling_only_where_no_network_would_form(between, moves):
    layers = [nn.Conv2d(16, 64, 1), between, nn.ReLU(), nn.Conv2d(64, 64, 1), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Upsample(scale_factor=2.0), dense(1, 64))
    _, outcomes = lowered(model.eval())
    assert any("shifted_sum" in each.op for each in outcomes) == moves
    assert any("read in place" in each.form for each in outcomes) != moves
