"""Trials of the ops that no outside test can judge alone: sequences, chance and gradients."""

from functools import cache, partial

import numpy as np
import torch

import mlir_resize
from support.models import expected_of, onnx_text
from support.vetting import opinfo
from support.vetting.further import noise, whole
from support.vetting.runs import Run
from support.vetting.trials import Trial

_JOINED = "y = ConcatFromSequence <axis=1> (t)"
_TWO = "n = Neg(x)  s = SequenceConstruct(x, n)"
_STEP = """<body = step (int64 i, bool on, float[?,6] a) => (bool go, float[?,6] b) {
    b = Mul(a, x)  go = %s }>"""
_SCAN = """body = step (float[6] a, float[6] row) => (float[6] b, float[6] c) {
    b = Add(a, row)  c = Mul(b, row) }, num_scan_inputs=1"""
_GRAPHS = {
    "SequenceConstruct": [f"n = Neg(x)  t = SequenceConstruct(x, n, x)  {_JOINED}"],
    "ConcatFromSequence": [
        f"{_TWO}  z = ConcatFromSequence <axis={axis}, new_axis=1> (s)  y = Flatten(z)"
        for axis in (0, -1)
    ],
    "SequenceAt": [f"{_TWO}  y = SequenceAt(s, {place})" for place in ("one", "last")],
    "SequenceEmpty": [f"s = SequenceEmpty()  t = SequenceInsert(s, x)  {_JOINED}"],
    "SequenceInsert": [
        f"{_TWO}  e = Exp(x)  t = SequenceInsert(s, e{place})  {_JOINED}"
        for place in ("", ", one", ", last")
    ],
    "SequenceErase": [
        f"{_TWO}  t = SequenceErase(s{place})  {_JOINED}" for place in ("", ", zero", ", last")
    ],
    "SequenceLength": [f"{_TWO}  l = SequenceLength(s)  f = Cast <to=1> (l)  y = Mul(x, f)"],
    "SequenceMap": [
        f"""{_TWO}  t = SequenceMap(s) <body = each (float[?,6] a) => (float[?,6] b) {{
            b = Exp(a) }}>  {_JOINED}"""
    ],
    "SplitToSequence": [
        f"s = SplitToSequence <axis=1> (x{parts})  y = SequenceAt(s, {place})"
        for parts in ("", ", four", ", parts")
        for place in ("one", "last")
    ]
    + ["s = SplitToSequence <axis=1, keepdims=0> (x)  z = SequenceAt(s, one)  y = Flatten(z)"],
    "MaxRoiPool": [
        f"""a = Unsqueeze(x, outer)  z = MaxRoiPool <pooled_shape=[2,2]{scale}> (a, regions)
        y = Flatten(z)"""
        for scale in ("", ", spatial_scale=0.5")
    ],
    "Optional": ["o = Optional(x)  y = OptionalGetElement(o)"],
    "OptionalGetElement": ["n = Neg(x)  y = OptionalGetElement(n)"],
    "OptionalHasElement": ["c = OptionalHasElement(x)  n = Neg(x)  y = Where(c, n, x)"],
    "If": [
        f"""m = ReduceSum <keepdims=0> (x)  c = {comparison}(m, bound)
        y = If(c) <then_branch = a () => (float[?,6] p) {{ p = Exp(x) }},
                   else_branch = b () => (float[?,6] q) {{ q = Neg(x) }}>"""
        for comparison in ("Less", "Greater")
    ],
    "Loop": [
        f"y = Loop({count}, {first}, x) {_STEP % condition}"
        for count, first, condition in (
            ("four", "yes", "Identity(on)"),
            ("zero", "yes", "Identity(on)"),
            ("four", "no", "Identity(on)"),
            ("four", "yes", "Less(i, one)"),
            ("four", '""', "Identity(on)"),
            ('""', "yes", "Less(i, one)"),
        )
    ],
    "Scan": [
        f"z, y = Scan(first, x) <{_SCAN}{more}>"
        for more in (
            "",
            *(f", scan_{x}=[1]" for x in ("input_directions", "output_directions", "output_axes")),
        )
    ],
}
_CONSTANTS = {"zero": 0, "one": 1, "four": 4, "last": -1, "parts": whole(1, 2, 3)}
_CONSTANTS |= {"yes": True, "no": False, "bound": np.float32(0), "first": np.ones(6, "f4")}
_CONSTANTS |= {"odds": np.float32([0, np.log(3), *[-99] * 498]), "outer": whole(0, 1)}
_CONSTANTS |= {"regions": np.float32([[0, 0, 0, 5, 2], [0, 1.4, 0.6, 9, 1], [0, 3, 1, 3, 1]])}

_MOMENTS = """m = ReduceMean(r)  d = Sub(r, m)  q = Mul(d, d)  v = ReduceMean(q)  s = Sqrt(v)
    y = Concat <axis=0> (m, s)"""
_DRAWS = {
    "RandomNormal": ("r = RandomNormal <shape=[400,500], mean=2.0, scale=0.5> ()", 2, 0.5),
    "RandomUniform": ("r = RandomUniform <shape=[400,500], low=-2.0, high=1.0> ()", -0.5, 0.866),
    "RandomNormalLike": ("r = RandomNormalLike <mean=2.0, scale=0.5> (x)", 2, 0.5),
    "RandomUniformLike": ("r = RandomUniformLike <low=-2.0, high=1.0> (x)", -0.5, 0.866),
    "Bernoulli": ("r = Bernoulli(x)", 0.3, 0.458),
    "Multinomial": (
        "l = Add(x, odds)  i = Multinomial <sample_size=500> (l)  r = Cast <to=1> (i)",
        0.75,
        0.433,
    ),
}
"""With the mean and the deviation by the standard's text. onnxruntime's Bernoulli gives 1 − p."""
# The mean of 200,000 draws is this close to its expectation, at ten standard deviations.
_BY_CHANCE = 0.025


def _of_onnx(op, number, body, x, printed_to=0, expected=None):
    def prepare(variant):
        rows = "n" if variant == "dynamic" else len(x)
        text = f"g (float[{rows},{x.shape[1]}] x) => (float[?,?] y) {{ {body} }}"
        model = onnx_text(text, **_CONSTANTS)
        return partial(mlir_resize.import_onnx, model), [
            Run([x], expected or expected_of(model, [x]))
        ]

    return [
        Trial(f"onnx.{op}", f"{op} graph #{number}", each, partial(prepare, each), printed_to)
        for each in ("static", "dynamic")
    ]


def _aten_calls():
    """The core ops of PyTorch that have no OpInfo."""
    aten, call = torch.ops.aten, opinfo.Call.of
    x, half = torch.from_numpy(noise(2, 4, 6, 8)), torch.from_numpy(noise(2, 4, 3, 4))
    weights, channels = torch.from_numpy(noise(4, 4, 3, 3)), torch.from_numpy(noise(4))
    for ceils, counts, divisor in ((False, True, None), (True, False, None), (False, True, 3)):
        window = [3, 3], [2, 2], [1, 1], ceils, counts, divisor
        pooled = aten.avg_pool2d(x, *window)
        yield "avg_pool2d_backward", call(aten.avg_pool2d_backward, pooled, x, *window)
    for window in (([2, 2], [2, 2], [0, 0], [1, 1], False), ([3, 3], [2, 1], [1, 0], [1, 2], True)):
        pooled, places = aten.max_pool2d_with_indices(x, *window)
        op = aten.max_pool2d_with_indices_backward
        yield "max_pool2d_with_indices_backward", call(op, pooled, x, *window, places)
    for gradient, step in ((x, 1), (half, 2)):
        options = [4], [step] * 2, [1, 1], [1, 1], False, [0, 0], 1, [True] * 3
        yield (
            "convolution_backward",
            call(aten.convolution_backward, gradient, x, weights, *options),
        )
    for padding, scales in ((-1, False), (2, True)):
        operands = x[0, 0], torch.tensor([0, 2, 2, 4, 1, 2]), 5, padding, scales
        yield "embedding_dense_backward", call(aten.embedding_dense_backward, *operands)
    sizes = 2, 4, 48, 2
    yield "native_group_norm", call(aten.native_group_norm, x, channels, channels, *sizes, 1e-5)
    _, *moments = aten.native_group_norm(x, channels, channels, *sizes, 1e-5)
    operands = x.flip(0), x, *moments, channels, *sizes, [True] * 3
    yield "native_group_norm_backward", call(aten.native_group_norm_backward, *operands)
    _, *moments = aten.native_layer_norm(x, [8], row := x[0, 0, 0], row, 1e-5)
    operands = x.flip(0), x, [8], *moments, row, row, [True] * 3
    yield "native_layer_norm_backward", call(aten.native_layer_norm_backward, *operands)
    operands = x, channels, channels, channels, channels.abs(), 0.1, 1e-3
    yield (
        "_native_batch_norm_legit_no_training",
        call(aten._native_batch_norm_legit_no_training, *operands),
    )
    yield "native_dropout", call(aten.native_dropout, x, 0.3, False)
    yield "copy", call(aten.copy, x, row.double())
    yield "col2im", call(aten.col2im, x.reshape(2, 16, 12), [6, 8], [2, 2], [1, 1], [0, 0], [2, 2])
    yield "_fft_r2c", call(lambda x: torch.view_as_real(torch.fft.rfft(x)), x)
    yield "_fft_c2r", call(lambda x: torch.fft.irfft(torch.complex(x, x * 2)), x)
    yield "_local_scalar_dense", call(lambda x, y: x * y.item(), x, torch.tensor(3))
    yield "empty", call(lambda x: torch.empty(x.shape).fill_(2) + x, x)
    yield "resize_", call(lambda x: x.clone().resize_(5, 7), x)
    for name, function in {
        "sym_size": lambda x: x * x.shape[1],
        "sym_numel": lambda x: x * x.numel(),
        "sym_stride": lambda x: x * x.stride(1),
        "sym_storage_offset": lambda x: x + x[1].storage_offset(),
        "sym_is_contiguous": lambda x: x * int(x.is_contiguous()),
        "randperm": lambda x: torch.randperm(x.shape[3]).sort().values + x,
    }.items():
        yield name, call(function, x)


def _aten_draws():
    def moments(draw, x):
        drawn = draw(x)
        return drawn.mean(), drawn.std()

    x = torch.full((400, 500), 0.3)
    for name, draw in {
        "rand": lambda x: torch.rand(x.shape) + x,
        "randn": lambda x: torch.randn(x.shape) + x,
        "native_dropout": lambda x: torch.ops.aten.native_dropout(x, 0.3, True)[0],
    }.items():
        call = opinfo.Call.of(partial(moments, draw), x)
        for variant in ("static", "dynamic"):
            prepared = opinfo.importing(call, variant), [Run(call.arrays, call.results())]
            yield Trial(
                f"aten.{name}", f"{name} moments", variant, lambda x=prepared: x, _BY_CHANCE
            )


OPS = tuple(f"onnx.{op}" for op in (*_GRAPHS, *_DRAWS))


@cache
def trials():
    found, x, chances = list(_aten_draws()), noise(3, 6), np.full((400, 500), 0.3, "f4")
    for op, bodies in _GRAPHS.items():
        found += [each for n, body in enumerate(bodies) for each in _of_onnx(op, n, body, x)]
    for op, (draw, *moments) in _DRAWS.items():
        expected = [np.float32(moments)[:, None]]
        found += _of_onnx(op, 0, f"{draw}  {_MOMENTS}", chances, _BY_CHANCE, expected)
    for number, (name, call) in enumerate(_aten_calls()):
        found += opinfo.trials_of(f"aten.{name}", f"{name} call {number}", [call], "gradients")
    return found
