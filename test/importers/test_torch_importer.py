"""The PyTorch importer keeps resizes whole, and what export assumed about the inputs."""

import io

import numpy as np
import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.functional import interpolate, pad

import mlir_resize
from mlir_resize.importers.torch_graphs import fx_importer
from support.arrays import random_array
from support.models import (
    ANY_SIZE,
    DYNAMIC_TARGETS,
    TARGETS,
    Function,
    assert_right,
    checked,
    imported,
    tensors,
)


def image(height, width):
    return [random_array((1, 3, height, width), "float32")]


@pytest.mark.parametrize("target", TARGETS)
def test_the_plain_overloads_stay_whole(target):
    def forward(x):
        linear, cubic = (interpolate(x, None, 1.04, mode) for mode in ("bilinear", "bicubic"))
        return linear, cubic, torch.ops.aten._upsample_bilinear2d_aa(x, [4, 7], False, 0.0, -1.0)

    compiled = checked(make_fx(forward)(*tensors(image(9, 11))), image(9, 11), target)
    assert [outcome.op for outcome in compiled.outcomes] == [
        "aten.upsample_bilinear2d",
        "aten.upsample_bicubic2d",
        "aten._upsample_bilinear2d_aa",
    ]


class Centred(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.rand(3, 1, 1), persistent=False)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return interpolate(x.relu_() - self.mean, scale_factor=2.0)


@pytest.mark.parametrize("target", TARGETS)
def test_changed_inputs_and_buffers_are_no_outputs(target):
    checked(Centred(), image(4, 5), target)


def test_keyword_inputs():
    class Scaled(nn.Module):
        def forward(self, x, *, gain, mode):
            return interpolate(x * gain, scale_factor=2.0, mode=mode)

    (x,), gain = tensors(image(4, 5)), torch.rand(3, 1, 1)
    module = mlir_resize.import_torch(Scaled(), x, gain=gain, mode="bicubic")
    got = mlir_resize.compile_module(module)(x.numpy(), gain.numpy())
    np.testing.assert_allclose(got, Scaled()(x, gain=gain, mode="bicubic"), rtol=0, atol=1e-5)


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_a_guard_is_checked_at_run_time(target):
    def forward(x):
        return interpolate(x, (6, 8) if x.shape[2] < x.shape[3] else (8, 6), mode="bilinear")

    options = {"examples": image(9, 12), "dynamic_shapes": ((ANY_SIZE,),)}
    compiled = checked(Function(forward), image(5, 30), target, **options)
    with pytest.raises(mlir_resize.ResizeError, match=r"exported only for .*shape\[2\] <"):
        compiled(*image(30, 5))


def test_padding_to_a_multiple_works_at_any_size():
    model = Function(lambda x: interpolate(pad(x, (0, -x.shape[3] % 8)), scale_factor=0.5))
    options = {"examples": image(10, 13), "dynamic_shapes": ((ANY_SIZE,),)}
    assert_right(checked(model, image(6, 21), **options), model, image(14, 35))


def test_a_declared_range_is_checked():
    model, shapes = nn.Upsample(scale_factor=2), ({2: 4 * torch.export.Dim("rows", max=5)},)
    compiled = checked(model, image(20, 3), examples=image(8, 3), dynamic_shapes=shapes)
    for height, rule in [(10, "% 4 == 0"), (24, "<= 20")]:
        with pytest.raises(mlir_resize.ResizeError, match=rule):
            compiled(*image(height, 3))


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda x: x[..., : torch.sym_int(x.shape[3] ** 0.7)], "of a float that comes of"),
        (lambda x: x if x.sum() > 0 else -x, "cannot import the PyTorch model"),
    ],
)
def test_what_cannot_be_imported_is_an_error(forward, message):
    with pytest.raises(mlir_resize.ResizeError, match=message):
        imported(Function(forward), image(14, 10), dynamic_shapes=((ANY_SIZE,),))


def test_a_scale_from_a_dynamic_length_is_never_the_examples():
    model = Function(lambda x: interpolate(x, None, 16 / x.shape[2], "bilinear", antialias=True))
    with pytest.raises(mlir_resize.ResizeError, match=r"exported only for"):
        checked(model, image(64, 48), examples=image(40, 50), dynamic_shapes=((ANY_SIZE,),))


def test_state_is_refused():
    class Counting(Centred):
        def forward(self, x):
            return super().forward(x) * self.calls

    with pytest.raises(mlir_resize.ResizeError, match="depend on 'calls'"):
        imported(Counting(), image(4, 5))


def test_lengths_that_come_of_floats():
    def forward(x):
        ratio = torch.sym_min(64 / x.shape[2], 64 / x.shape[3])
        height, width = torch.sym_int(x.shape[2] * ratio), torch.sym_int(x.shape[3] * ratio)
        small = interpolate(x, (height, width), mode="bilinear")
        again = interpolate(x, None, 0.7, "bilinear", recompute_scale_factor=True)
        return pad(small, (0, 64 - width, 0, 64 - height), value=0.5), again

    model, options = Function(forward), {"dynamic_shapes": ((ANY_SIZE,),), "allowed": 2e-4}
    compiled = checked(model, image(75, 100), examples=image(90, 160), **options)
    # In doubles, 98 · (64 / 98) is just under 64.
    assert_right(compiled, model, image(30, 98), 2e-4)


def test_one_tensor_as_two_examples():
    model, (x,) = (
        Function(lambda a, b: interpolate(a - 2 * b, scale_factor=2.0)),
        tensors(image(4, 5)),
    )
    compiled = mlir_resize.compile_module(mlir_resize.import_torch(model, x, x))
    assert_right(compiled, model, [x.numpy(), x.numpy() + 1])
    with pytest.raises(mlir_resize.ResizeError, match="one tensor as both"):
        mlir_resize.import_torch(torch.export.export(model, (x, x)))


def test_a_saved_program_keeps_its_guards():
    model = Function(lambda x: interpolate(x if x.shape[2] < x.shape[3] else -x, scale_factor=2.0))
    program = torch.export.export(model, (*tensors(image(5, 9)),), dynamic_shapes=((ANY_SIZE,),))
    torch.export.save(program, file := io.BytesIO())
    file.seek(0)
    compiled = mlir_resize.compile_module(mlir_resize.import_torch(torch.export.load(file)))
    assert_right(compiled, model, image(3, 7))
    with pytest.raises(mlir_resize.ResizeError, match="exported only for"):
        compiled(*image(9, 6))


def test_none_among_the_outputs_is_left_out():
    model = Function(lambda x: {"aux": None, "out": interpolate(x, 8), "more": [None, x + 1]})
    results = mlir_resize.compile_module(imported(model, image(4, 5)))(*image(4, 5))
    assert [each.shape for each in results] == [(1, 3, 8, 8), (1, 3, 4, 5)]


@pytest.mark.parametrize("target", DYNAMIC_TARGETS)
def test_tables_in_f64(target):
    def forward(x):
        angles = torch.arange(x.shape[3], dtype=torch.float64) * 37.3 - 100
        functions = torch.sin, torch.cos, torch.tan, torch.tanh, lambda a: a.abs().log2()
        return torch.stack([function(angles) for function in functions]), interpolate(x, 8)

    checked(Function(forward), image(4, 9), target, (1e-11, 0), dynamic_shapes=((ANY_SIZE,),))


def test_minus_one_in_a_reshape_of_dynamic_lengths():
    def forward(x):
        tokens = interpolate(x, scale_factor=2.0).flatten(2).transpose(1, 2).contiguous()
        return tokens.view(1, tokens.shape[1], -1, 3).transpose(1, 2).softmax(2)

    checked(Function(forward), image(4, 9), dynamic_shapes=((ANY_SIZE,),))


def test_a_length_that_is_the_sum_of_two_others():
    model = Function(lambda a, b, c: torch.cat([interpolate(a, scale_factor=2.0), b], 2) + c)

    def inputs(*lengths):
        return [np.arange(2 * n, dtype="f4").reshape(1, 2, n) for n in lengths]

    shapes = (({2: torch.export.Dim.AUTO},) * 3,)
    compiled = checked(model, inputs(5, 3, 13), examples=inputs(4, 6, 14), dynamic_shapes=shapes)
    with pytest.raises(mlir_resize.ResizeError, match="exported only for"):
        compiled(*inputs(5, 3, 14))


@pytest.mark.filterwarnings("ignore:.*no resize")
def test_each_constant_mask_keeps_its_own_elements():
    """The model meets the fault only by chance, but the tracker meets it every time."""
    tracker = fx_importer()._py_attr_tracker
    assert len({tracker.track(torch.zeros(2)) for _ in range(64)}) == 64
    masks = list(torch.eye(64, dtype=torch.bool))
    model = Function(lambda x: torch.stack([torch.where(each, x, 0) for each in masks]))
    checked(model, [np.arange(1, 65, dtype="f4")], allowed=0)


@pytest.mark.parametrize(
    "guard",
    [
        "torch.sym_max(1, math.trunc(0.5*torch.sym_float({0}))) != 2",
        "torch.sym_min({0}, 64) >= 6",
        "abs(4 - {0}) > 1",
        "torch.sym_not(({0} if {0} < 6 else 0) == 4)",
    ],
)
def test_the_guards_of_each_pytorch_are_read(guard):
    """PyTorch 2.14 spells min and max in its own way. Each guard holds at 8, and fails at 4."""
    model = Function(lambda x: torch.nn.functional.interpolate(x, scale_factor=0.5))
    program = torch.export.export(model, (torch.ones(1, 1, 20, 30),), dynamic_shapes=((ANY_SIZE,),))
    program._guards_code.append(guard.format("L['inputs'][0].size()[2]"))
    compiled = mlir_resize.compile_module(mlir_resize.import_torch(program))
    assert compiled(np.ones((1, 1, 8, 8), "f4")).shape == (1, 1, 4, 4)
    with pytest.raises(mlir_resize.ResizeError, match="exported only for"):
        compiled(np.ones((1, 1, 4, 8), "f4"))
