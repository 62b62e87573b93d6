"""The `torch.compile` backend does what eager PyTorch does, and gives IREE only what gains."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d, dropout, interpolate

import mlir_resize
from mlir_resize import dynamo
from resize_tools.bench.workloads.networks import UNet

# A part that fell back to PyTorch would pass every comparison.
pytestmark = pytest.mark.filterwarnings("error::mlir_resize.ResizeWarning")


@pytest.fixture(autouse=True)
def models(monkeypatch):
    """Each part that was compiled."""
    made = []

    def recorded(*arguments, **options):
        made.append(mlir_resize.compile_module(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(dynamo, "compile_module", recorded)
    torch.compiler.reset()
    torch.manual_seed(0)
    return made


def compiled(function, **options):
    return torch.compile(function, backend="mlir_resize", **options)


def larger(x):
    return interpolate(x, scale_factor=2.0)


def outcomes(models):
    return [outcome for model in models for outcome in model.outcomes]


def assert_close(got, expected, share=1e-4):
    torch.testing.assert_close(got, expected, rtol=0, atol=share * expected.abs().max().item())


def gradients(function, x):
    return torch.autograd.grad(function(x).square().sum(), x)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "rank", "options"),
    [
        ("nearest", 3, {}),
        ("nearest-exact", 2, {}),
        ("linear", 1, {"align_corners": True}),
        ("bilinear", 2, {}),
        ("bicubic", 2, {"antialias": True}),
        ("trilinear", 3, {}),
        ("area", 2, {}),
    ],
)
def test_every_mode_trains_at_a_second_size(mode, rank, options, models):
    def forward(x):
        return interpolate(x, scale_factor=2.0, mode=mode, **options)

    ours = compiled(forward)
    for lengths in ((6, 10, 4), (9, 7, 5), (5, 8, 6)):
        x = torch.randn(2, 3, *lengths[:rank], requires_grad=True)
        assert_close(gradients(ours, x), gradients(forward, x))
    assert models


def test_random_ops_keep_their_order_around_several_parts(models):
    def forward(a, b):
        first = dropout(larger(a), 0.5)
        return first, larger(dropout(b, 0.5)), larger(a + 1) + torch.rand_like(first)

    inputs = torch.randn(2, 2, 3, 4, 4)
    ours, eager = ((torch.manual_seed(1), f(*inputs))[1] for f in (compiled(forward), forward))
    assert all(map(torch.equal, ours, eager))
    assert len(outcomes(models)) == 3


@pytest.mark.parametrize("shape", [(2, 4, 6, 5), (2, 1, 6, 5), (1, 3, 1, 1)])
def test_a_result_has_eagers_strides_and_is_no_view(shape):
    def forward(x):
        return larger(x).to(memory_format=torch.channels_last)

    x = torch.randn(shape).contiguous(memory_format=torch.channels_last).requires_grad_()
    ours, eager = compiled(forward)(x), forward(x)
    assert ours.stride() == eager.stride()
    assert_close(*(torch.autograd.grad(y.relu_().sum(), x)[0] for y in (ours, eager)))


def test_a_part_that_passes_a_limit_runs_in_pytorch():
    ours = compiled(larger, dynamic=True)
    ours(torch.zeros(1, 1, 9))
    x = torch.rand(1, 1, 2**24 + 2)
    with pytest.warns(mlir_resize.ResizeWarning, match="runs in PyTorch for these inputs"):
        assert torch.equal(ours(x), larger(x))


def test_the_backend_follows_pytorchs_threads(models, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    compiled(larger)(torch.ones(1, 2, 4, 4))
    assert [model._threads for model in models] == [3]


def test_randomness_is_pytorchs(models):
    def forward(x):
        return larger(dropout(x, 0.5, True))

    x = torch.ones(1, 2, 4, 4, requires_grad=True)
    ours, eager = ((torch.manual_seed(1), f(x))[1] for f in (compiled(forward), forward))
    assert torch.equal(ours, eager)
    ours.sum().backward()
    assert torch.equal(x.grad != 0, ours[..., ::2, ::2] != 0)
    assert [each.op for each in outcomes(models)] == [
        "aten.upsample_nearest2d.vec",
        "aten.upsample_nearest2d_backward",
    ]


def test_buffers_and_inputs_change_as_in_eager():
    layers = (
        nn.ReLU(inplace=True),
        nn.Conv2d(4, 8, 3),
        nn.BatchNorm2d(8),
        nn.Upsample(scale_factor=2.0),
    )
    network, x = nn.Sequential(*layers), torch.randn(1, 4, 5, 16)
    twin, y = copy.deepcopy(network), x.clone()
    assert_close(compiled(network)(x), twin(y))
    assert torch.equal(x, y)
    assert_close(network[2].running_mean, twin[2].running_mean)


def test_views_stay_views():
    def forward(x):
        y = larger(x)
        return x[:, :1], y, y[..., 1:].transpose(1, 2)

    x = torch.zeros(1, 2, 4, 4)
    of_input, whole, of_result = compiled(forward)(x)
    assert of_result.stride() == forward(x)[2].stride()
    of_input.add_(1), of_result.add_(1)
    assert (x.sum(), whole.sum()) == (16, 2 * 8 * 7)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8])
def test_channels_last_stays_and_is_read_in_place(models, dtype):
    x = (torch.rand(2, 4, 5, 16) * 99).to(dtype, memory_format=torch.channels_last)
    got = compiled(larger, mode="reduce-overhead")(x)
    assert (got.stride(), got.tolist()) == (larger(x).stride(), larger(x).tolist())
    assert outcomes(models)[0].fused == ("aten.permute", "aten.permute")


def test_symbolic_lengths_across_a_graph_break(models):
    def forward(x):
        y, height = larger(x), x.shape[2] * 3
        torch._dynamo.graph_break()
        return interpolate(y, (height, int(x.shape[3] * 0.75)), mode="bilinear")

    function = compiled(forward, dynamic=True)
    for shape in [(2, 3, 9, 14), (4, 3, 21, 8), (2, 3, 5, 33)]:
        assert_close(function(x := torch.randn(shape)), forward(x))
    assert ["?" in each.description for each in outcomes(models)] == [True, True]


def test_other_ops_stay_pytorchs(models):
    def forward(x):
        return larger(torch.linalg.svdvals(x)[None]).relu().cumsum(3)

    assert_close(compiled(forward)(x := torch.randn(1, 4, 5, 16)), forward(x))
    assert [each.fused for each in outcomes(models)] == [("aten.unsqueeze", "aten.relu")]


def test_parts_that_do_not_compile_run_eagerly_with_one_warning(monkeypatch):
    def forward(x):
        return larger(larger(x).cumsum(3))

    def refuse(*_, **__):
        raise mlir_resize.ResizeError("not today")

    monkeypatch.setattr(dynamo, "compile_module", refuse)
    with pytest.warns(mlir_resize.ResizeWarning, match="runs in PyTorch.*not today") as caught:
        assert torch.equal(compiled(forward)(x := torch.randn(1, 2, 3, 4)), forward(x))
    assert [each.category for each in caught].count(mlir_resize.ResizeWarning) == 1


def test_a_double_backward_raises_as_with_pytorchs_own_backends():
    x = torch.randn(1, 1, 3, 4, requires_grad=True)
    (gradient,) = torch.autograd.grad(
        compiled(lambda x: larger(x).square())(x).sum(), x, create_graph=True
    )
    with pytest.raises(RuntimeError, match="double backward"):
        gradient.sum().backward()


def test_a_convolution_moves_with_weights_that_change(models):
    def forward(x, weights):
        return conv2d(larger(x), weights, padding=1)

    function, x, weights = compiled(forward), torch.randn(1, 64, 24, 24), torch.randn(32, 64, 3, 3)
    for _ in range(2):
        assert_close(function(x, weights), forward(x, weights))
        weights.normal_()
    assert "at the low resolution" in str([each.fused for each in outcomes(models)])


def test_a_convolution_moves_over_a_concatenation(models):
    def forward(x, skip, weights):
        return conv2d(torch.cat([skip, larger(x)], 1), weights, padding=1)

    inputs = torch.randn(1, 64, 24, 24), torch.randn(1, 8, 48, 48), torch.randn(32, 72, 3, 3)
    assert_close(compiled(forward)(*inputs), forward(*inputs))
    assert "at the low resolution" in str([each.fused for each in outcomes(models)])


@pytest.mark.parametrize(("channels", "permutes"), [(64, 1), (2, 2)], ids=["large", "small"])
def test_large_weights_are_not_copied_to_suit_a_channels_last_result(models, channels, permutes):
    def forward(x, weights):
        return conv2d(interpolate(x, (6, 8), mode="bilinear"), weights, padding=1)

    x = torch.randn(1, channels, 9, 16).contiguous(memory_format=torch.channels_last)
    weights = torch.randn(channels, channels, 3, 3)
    got, expected = compiled(forward)(x, weights), forward(x, weights)
    assert_close(got, expected)
    assert got.stride() == expected.stride()
    assert outcomes(models)[0].fused.count("aten.permute") == permutes


def test_a_training_step_gives_eagers_gradients(models):
    network, x = UNet(4), torch.randn(2, 3, 16, 24)
    ours, eager = (
        torch.autograd.grad(f(x).square().mean(), list(network.parameters()))
        for f in (compiled(network), network)
    )
    for pair in zip(ours, eager, strict=True):
        assert_close(*pair)
    assert sum("backward" in each.op for each in outcomes(models)) == 2


@pytest.mark.slow
def test_pytorchs_own_samples_forward_and_backward(models):
    from torch.testing._internal.common_methods_invocations import op_db

    infos = [each for each in op_db if each.name == "nn.functional.interpolate"]
    samples = [
        s for each in infos for s in each.sample_inputs("cpu", torch.float32, requires_grad=True)
    ]

    def forward(*inputs):
        return [interpolate(x, *s.args, **s.kwargs) for x, s in zip(inputs, samples, strict=True)]

    inputs = [each.input for each in samples]
    ours, eager = compiled(forward, fullgraph=True)(*inputs), forward(*inputs)
    seeds = list(map(torch.randn_like, eager))
    gradients = (torch.autograd.grad(each, inputs, seeds) for each in (ours, eager))
    for pair in (*zip(ours, eager, strict=True), *zip(*gradients, strict=True)):
        assert_close(*pair, share=1e-5)
    assert len(infos) >= 7
    # Area mode in one dimension is traced as a pool in two, and a pool to 1×1 as a mean.
    assert len(outcomes(models)) >= 2 * sum(each.kwargs["mode"] != "area" for each in samples)
