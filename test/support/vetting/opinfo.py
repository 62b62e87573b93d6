"""PyTorch's own reference inputs of its ops, read from the installed package. Eager is the oracle.

Every tensor is an input of the model, so samples that differ only in lengths share a dynamic one.
"""

import inspect
import logging
import re
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import mlir_resize
from support.models import Function
from support.vetting import values
from support.vetting.latitude import with_latitude
from support.vetting.runs import Run
from support.vetting.trials import Trial

FAMILIES = {
    "norms": """batch_norm instance_norm group_norm layer_norm rms_norm local_response_norm
        normalize native_batch_norm _native_batch_norm_legit native_layer_norm""",
    "pools": """avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d
        max_unpool1d max_unpool2d max_unpool3d adaptive_avg_pool1d adaptive_avg_pool2d
        adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d""",
    "pads": "pad",
    "arithmetic": """add sub rsub mul div neg abs floor ceil round trunc sign exp expm1 erf tanh log
        log1p log2 log10 sqrt rsqrt sin cos tan asin acos atan atan2 sinh cosh asinh acosh atanh
        reciprocal pow fmod remainder floor_divide maximum minimum clamp eq ne lt le gt ge isinf
        isnan logical_not logical_and logical_or logical_xor bitwise_not bitwise_and bitwise_or
        bitwise_xor""",
    "activations": """relu relu6 leaky_relu elu gelu silu mish sigmoid hardsigmoid hardswish
        hardtanh softplus prelu""",
    "reductions": """softmax log_softmax sum mean var prod any all amax amin argmax argmin max min
        cumsum logsumexp sort topk""",
    "losses": "mse_loss l1_loss cross_entropy nll_loss",
    "matrix products": "matmul mm bmm addmm linear scaled_dot_product_attention cdist pdist",
    "indexing": """where masked_fill embedding embedding_bag index_select gather select __getitem__
        index_put scatter scatter_add scatter_reduce slice_scatter select_scatter masked_scatter
        diagonal tril nonzero""",
    "shapes": """flip roll repeat expand permute transpose t reshape view flatten squeeze unsqueeze
        cat stack clone pixel_shuffle pixel_unshuffle split split_with_sizes chunk unbind as_strided
        fill full_like zeros_like ones_like new_zeros""",
}
FAMILY_OF = {f"aten.{op}": family for family, ops in FAMILIES.items() for op in ops.split()}
_ELEMENTWISE, _SUMMING = ("arithmetic", "activations"), ("norms", "reductions", "losses", "pools")
_TURNED_DOWN = RuntimeError, IndexError, ValueError, TypeError, AssertionError
_REPEATS = "grad", "without_cudnn", "with_dtype", "partial_views"
"""These variants of an op have its samples again, or views that no input of a model can be."""


@dataclass(frozen=True)
class Call:
    op: object
    leaves: tuple
    spec: object

    @staticmethod
    def of(op, *arguments, **keywords):
        leaves, spec = tree_flatten((arguments, keywords))
        plain = (x.detach().contiguous() if torch.is_tensor(x) else x for x in leaves)
        return Call(op, tuple(plain), spec)

    @property
    def arrays(self):
        return [each.numpy() for each in self.leaves if torch.is_tensor(each)]

    def signature(self, pooled):
        """Export takes a length of 1 for fixed, and sets conditions on the axes of a pool."""

        def lengths(x):
            outer = [n == 1 and not pooled for n in x.shape[: x.ndim - pooled]]
            return outer, x.shape[x.ndim - pooled :]

        return repr([(x.dtype, lengths(x)) if torch.is_tensor(x) else x for x in self.leaves])

    def with_tensors(self, tensors):
        given = iter(tensors)
        return replace(
            self, leaves=tuple(next(given, x) if torch.is_tensor(x) else x for x in self.leaves)
        )

    def with_arrays(self, arrays):
        return self.with_tensors(torch.from_numpy(each.copy()) for each in arrays)

    def in_type(self, dtype):
        return self.with_arrays(x.astype(dtype) if values.is_float(x) else x for x in self.arrays)

    def __call__(self, *tensors):
        # A norm in training changes its running statistics, so each call gets copies.
        copies = self.with_tensors([tensors[0], *(each.clone() for each in tensors[1:])])
        arguments, keywords = tree_unflatten(list(copies.leaves), self.spec)
        return tuple(tree_leaves(self.op(*arguments, **keywords)))

    def results(self):
        return [each.numpy() for each in self(*(torch.from_numpy(x.copy()) for x in self.arrays))]


def _in_f64(call):
    """Eager rounds too, and its kernels for f32 and f64 do not treat infinity alike."""
    with suppress(Exception):
        yield call.in_type("f8").results()


def _hard_calls(call, family, is_dynamic, is_first):
    if (arrays := call.arrays)[0].size > 1e4:
        return
    yield from values.hard_inputs(arrays, family in _ELEMENTWISE)
    for number, x in enumerate(arrays) if family in ("indexing", "losses") else ():
        for far in values.past_the_length(x) if number and x.dtype.name == "int64" else ():
            yield "past the length", [*arrays[:number], far, *arrays[number + 1 :]]
    if is_dynamic and is_first and family in _SUMMING and 1 not in arrays[0].shape:
        alike = [x.shape == arrays[0].shape and values.is_float(x) for x in arrays]
        # Some of PyTorch's kernels read past weights that are shorter than the channels.
        shapes = values.long_shapes(arrays[0].shape)
        for shape in [x for x in shapes if all(alike) or x[1] == arrays[0].shape[1]][:2]:
            pages = (values.page(shape, arrays[0].dtype) * (n + 1) for n in range(len(arrays)))
            yield (
                f"long {shape}",
                [next(pages) if y else x for x, y in zip(arrays, alike, strict=True)],
            )


def _runs(calls, op, family, variant, is_first):
    hard = _hard_calls(calls[0], family, variant == "dynamic", is_first)
    for name, arrays in [*(("as given", each.arrays) for each in calls), *hard]:
        call = calls[0].with_arrays(arrays)
        try:
            expected = call.results()
        except _TURNED_DOWN as error:
            if name == "past the length" and "out of" in str(error):
                yield Run(arrays, None, name)
            continue
        by_element = family in _ELEMENTWISE and name in ("edges", "as given")
        yield with_latitude(op, Run(arrays, expected, name, partial(_in_f64, call), by_element))


def _prepared(calls, op, family, variant, is_first):
    calls = [each.in_type("f2") for each in calls] if variant == "f16" else calls
    try:
        calls[0].results()
    except _TURNED_DOWN:
        return None
    return importing(calls[0], variant), _runs(calls, op, family, variant, is_first)


def importing(call, variant):
    examples = [torch.from_numpy(each.copy()) for each in call.arrays]
    lengths = tuple(dict.fromkeys(range(x.ndim), torch.export.Dim.AUTO) for x in examples)
    shapes = {"inputs": lengths} if variant == "dynamic" else None
    return partial(mlir_resize.import_torch, Function(call), *examples, dynamic_shapes=shapes)


def _with_defaults(call):
    """The call without the arguments that the op lets a caller leave out."""
    arguments, keywords = tree_unflatten(list(call.leaves), call.spec)
    with suppress(ValueError, TypeError):
        bound = inspect.signature(call.op).bind(*arguments, **keywords)
        parameters = bound.signature.parameters
        needed = [
            x
            for k, x in bound.arguments.items()
            if parameters[k].default is inspect.Parameter.empty
        ]
        yield Call.of(call.op, *needed)


def _with_amounts_past_the_length(call):
    """The oracle turns down the numbers that are axes, and not amounts."""
    for number, leaf in enumerate(call.leaves):
        for far in (leaf * 7 + 9, leaf * -7 - 9) if type(leaf) is int else ():
            yield replace(call, leaves=(*call.leaves[:number], far, *call.leaves[number + 1 :]))


def _is_fair(call):
    """Dropout has no one right result, and a model's inputs are real numbers and not empty."""
    tensors = [each for each in call.leaves if torch.is_tensor(each)]
    is_real = not any(isinstance(x, complex) or x is torch.complex64 for x in call.leaves)
    _, keywords = tree_unflatten(list(call.leaves), call.spec)
    is_plain = all(x.numel() and not x.is_complex() and x.dtype != torch.bfloat16 for x in tensors)
    return tensors and is_real and is_plain and not keywords.get("dropout_p")


def trials_of(op, name, calls, family):
    groups, pooled = defaultdict(list), int(op[-2]) if re.search(r"(max|avg)_pool\dd$", op) else 0
    for call in sorted(calls, key=lambda each: each.arrays[0].shape.count(1)):
        groups[call.signature(pooled)].append(call)
    is_long = [each for each in groups.values() if each[0].arrays[0].ndim > 1]
    for number, group in enumerate(groups.values()):
        # Every sample runs with dynamic lengths, and some in the other ways too.
        variants = ["dynamic", *["static"] * (number % 6 == 0), *["f16"] * (number % 12 == 1)]
        for variant in variants:
            shape = [x.shape for x in group[0].arrays]
            own = [x for x in group if variant == "dynamic" or [y.shape for y in x.arrays] == shape]
            is_first = any(group is each for each in is_long[:4])
            yield Trial(
                op,
                f"{name} #{number}",
                variant,
                partial(_prepared, own, op, family, variant, is_first),
            )


@cache
def trials():
    with warnings.catch_warnings(action="ignore"):
        from torch.testing._internal.common_methods_invocations import op_db
    # Export says at length that an example's length of 1 cannot be dynamic.
    logging.getLogger("torch._export").setLevel(logging.ERROR)
    found = []
    for info in op_db:
        op = f"aten.{info.name.removeprefix('nn.functional.')}"
        if op not in FAMILY_OF or info.variant_test_name in _REPEATS:
            continue
        torch.manual_seed(0)
        dtype = torch.float32 if torch.float32 in info.dtypes else torch.int32
        samples = info.reference_inputs("cpu", dtype)
        calls = list(
            filter(_is_fair, (Call.of(info.op, x.input, *x.args, **x.kwargs) for x in samples))
        )
        largest = max(calls, key=lambda each: (min(each.arrays[0].ndim, 3), len(each.leaves)))
        calls += _with_defaults(largest)
        if FAMILY_OF[op] in ("shapes", "indexing"):
            calls += _with_amounts_past_the_length(largest)
        name = f"{info.name} {info.variant_test_name}".strip()
        found += trials_of(op, name, calls, FAMILY_OF[op])
    return found
