"""Random attentions and norms in PyTorch, in the spellings that models use."""

import copy
import io
import math
import re
import warnings

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import nn

import mlir_resize
from resize_tools.tolerance import mismatch
from support import batch
from support.onnx_node import run_onnxruntime

ROUTES = ("export", "torchscript", "dynamo", "dynamo-23")


class Case(nn.Module):
    """`inputs` has each example with its axes that may be dynamic."""

    largest_score = 0

    def __init__(self, rng):
        super().__init__()
        self.numbers, self.told = np.random.default_rng(rng.getrandbits(32)), []
        self.choose = lambda *options: self.told.append(x := rng.choice(options)) or x

    def noise(self, *shape):
        return torch.from_numpy(self.numbers.standard_normal(shape, "f4"))

    def __str__(self):
        return f"{type(self).__name__} {self.told}"


class Attention(Case):
    def __init__(self, rng):
        super().__init__(rng)
        choose = self.choose
        images, self.heads = choose(1, 1, 2, 4), choose(1, 2, 3)
        queries, keys = choose(1, 5, 16, 17, 49, 70), choose(1, 3, 7, 49, 97, 200)
        depth, channels = choose(1, 3, 8, 10, 32, 70), choose(1, 5, 10, 32)
        self.spelling = choose(
            "sdpa", "sdpa", "causal", "eager", "eager", "cosine", "windows", "bmm"
        )
        self.mask = choose(None, "bias", "constant", "bools", "padding", "lowest")
        self.scale, size = choose(None, 0.3), choose(1, 1, 1, 40)
        self.largest_score = 4 * size**2 * depth**0.5 / 3
        sides = (queries, depth, size), (keys, depth, size), (keys, channels, 1)
        self.inputs = [(self.noise(images, n, self.heads * d) * gain, (1,)) for n, d, gain in sides]
        self.register_buffer("table", self.noise(self.heads, queries, keys))
        self.register_buffer("factors", self.noise(self.heads, 1, 1) * 4)
        self.register_buffer(
            "windows", (self.noise(math.gcd(images, 2), queries, keys) > 1) * -100.0
        )
        mask = self.noise(images, 1, 1 if self.mask == "padding" else queries, keys)
        if self.mask != "bias":
            mask = mask > choose(-1, 1.5)
            mask[0, 0, 0] &= choose(True, False)
        self.inputs.append((mask, (3,) if self.mask == "padding" else (2, 3)))
        if self.mask == "constant" or self.spelling == "windows":
            self.inputs = [(x, ()) for x, _ in self.inputs]
        del self.choose

    def forward(self, q, k, v, mask):
        q, k, v = (
            x.view(x.shape[0], x.shape[1], self.heads, x.shape[2] // self.heads).transpose(1, 2)
            for x in (q, k, v)
        )
        mask = {None: None, "constant": self.table}.get(self.mask, mask)
        if self.mask == "lowest":
            mask = (~mask).to(q.dtype) * torch.finfo(torch.float32).min
        if self.spelling in ("sdpa", "causal"):
            is_causal = self.spelling == "causal"
            mask = None if is_causal else mask
            y = F.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal, scale=self.scale)
        else:
            y = self.scores(q, k, mask).softmax(-1) @ v
        return y.transpose(1, 2).flatten(2)

    def scores(self, q, k, mask):
        if self.spelling == "cosine":
            scores = F.normalize(q, dim=-1) @ F.normalize(k, dim=-1).transpose(2, 3) * self.factors
        elif self.spelling == "bmm":
            scores = torch.bmm(q.flatten(0, 1) * 0.25, k.flatten(0, 1).transpose(1, 2))
            scores = scores.view(q.shape[0], self.heads, q.shape[2], k.shape[2])
        else:
            scores = q @ k.transpose(2, 3) / 3
        if self.spelling == "windows":
            groups = scores.view(-1, len(self.windows), *scores.shape[1:])
            scores = (groups + self.windows[:, None]).view(scores.shape)
        if mask is not None and mask.dtype == torch.bool:
            return scores.masked_fill(~mask, -math.inf if self.scale else -1e4)
        return scores if mask is None else scores + mask


class Norm(Case):
    def __init__(self, rng):
        super().__init__(rng)
        choose = self.choose
        self.kind = choose(
            "layer", "layer", "written", "rms", "group", "instance", "first", "softmax"
        )
        channels, groups = choose((2, 1), (6, 2), (8, 4), (33, 3), (60, 6), (200, 8))
        sides = choose((2, 3), (5, 7), (16, 16), (2, 150))
        is_last = self.kind in ("layer", "written", "rms")
        shape = (choose(1, 2), *sides, channels) if is_last else (choose(1, 2), channels, *sides)
        mean, self.then = choose(0, 0, 3, 1000), choose(None, "gelu", "residual", "linear")
        self.axis, axes = choose(1, 2, 3), (1, 2) if is_last else (2, 3)
        self.inputs = [
            (self.noise(*shape) * choose(1, 30) + mean, axes),
            (self.noise(*shape), axes),
        ]
        self.groups, self.outputs = groups, choose(16, 17, 40, 70)
        for name in ("scale", "bias"):
            self.register_buffer(name, self.noise(channels))
        self.register_buffer("weights", self.noise(self.outputs, channels) / channels**0.5)
        self.then = "gelu" if self.then == "linear" and not is_last else self.then
        del self.choose

    def forward(self, x, other):
        y = self.normalised(x)
        if self.then == "linear":
            return F.gelu(F.linear(y, self.weights)) + F.linear(other, self.weights.flip(0))
        return y + other if self.then == "residual" else F.gelu(y) if self.then else y

    def normalised(self, x):
        scale, bias = self.scale, self.bias
        match self.kind:
            case "layer":
                return F.layer_norm(x, scale.shape, scale, bias)
            case "rms":
                return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * scale
            case "group":
                return F.group_norm(x, self.groups, scale, bias)
            case "instance":
                return F.instance_norm(x, weight=scale, bias=bias)
            case "softmax":
                return x.softmax(self.axis)
        axis, along = (1, (-1, 1, 1)) if self.kind == "first" else (-1, (-1,))
        rest = x - x.mean(axis, keepdim=True)
        y = rest / torch.sqrt(rest.pow(2).mean(axis, keepdim=True) + 1e-5)
        return scale.view(along) * y + bias.view(along)


class Together(nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = nn.ModuleList(cases)
        self.eval()

    def forward(self, *inputs):
        left = iter(inputs)
        return tuple(case(*(next(left) for _ in case.inputs)) for case in self.cases)


def exported(model, inputs, axes, route):
    """The model as ONNX, or for the route `export` as a module of ours."""
    shapes = (tuple(dict.fromkeys(each, torch.export.Dim.AUTO) for each in axes),)
    if route == "export":
        return mlir_resize.import_torch(model, *inputs, dynamic_shapes=shapes)
    if route != "torchscript":
        options = {"opset_version": 23 if route == "dynamo-23" else 18, "verbose": False}
        return torch.onnx.export(model, inputs, dynamic_shapes=shapes, **options).model_proto
    names = [f"x{number}" for number in range(len(inputs))]
    named = {x: {axis: f"{x}_{axis}" for axis in own} for x, own in zip(names, axes, strict=True)}
    options = {"input_names": names, "dynamic_axes": named, "opset_version": 17}
    torch.onnx.export(model, inputs, stream := io.BytesIO(), dynamo=False, **options)
    return onnx.load_from_string(stream.getvalue())


def problems(cases, route, dynamic, **options):
    """A result may be off by 2e-5 of its magnitude, and by thrice its framework's own error."""
    model, inputs = Together(cases), tuple(x for each in cases for x, _ in each.inputs)
    axes = [[n for n in own if x.shape[n] > 1] * dynamic for c in cases for x, own in c.inputs]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        made, eager = exported(model, inputs, axes, route), [x.numpy() for x in model(*inputs)]
        exact = copy.deepcopy(model).double()(
            *(x.double() if x.is_floating_point() else x for x in inputs)
        )
    given, theirs = [x.numpy() for x in inputs], eager
    if route != "export":
        given = [given[int(re.search(r"\d+$", each.name)[0])] for each in made.graph.input]
        # onnxruntime's Attention lacks some masks, and takes the lowest float in one for −∞.
        theirs = eager if route == "dynamo-23" else run_onnxruntime(made, given)
        made = mlir_resize.import_onnx(made)
    compiled = batch.compile_guarded(made, "iree-cpu", **options)
    got = results if isinstance(results := compiled(*given), tuple) else [results]

    def problem(case, ours, theirs, exact):
        # Where the frameworks differ on a masked row, or f32 cannot hold a score, theirs counts.
        error = np.abs(theirs - exact.numpy())
        allowed = 2e-5 * np.nanmax(np.abs(theirs), initial=1) + 3 * error[error < 0.02].max(
            initial=0
        )
        # Each score is rounded to f32, which moves its share by as much.
        return mismatch(ours, theirs, allowed + np.finfo("f4").eps * case.largest_score)

    return [
        list(filter(None, [each])) for each in map(problem, cases, got, theirs, exact)
    ], compiled.outcomes
