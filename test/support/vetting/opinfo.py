"""PyTorch's own samples of its ops, read from the installed package. Eager is the oracle."""

import logging
import random
import warnings
from functools import cache, partial

import torch
from torch.utils._pytree import tree_leaves

import mlir_resize
from support.models import Function
from support.vetting.trials import Trial

FAMILIES = {
    "norms": """batch_norm instance_norm group_norm layer_norm rms_norm local_response_norm
        normalize""",
    "pools": """avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d
        max_unpool1d max_unpool2d max_unpool3d adaptive_avg_pool1d adaptive_avg_pool2d
        adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d""",
    "pads": "pad",
    "others": """add sub rsub mul div neg abs floor ceil round exp expm1 erf tanh log log1p sqrt
        rsqrt sin cos reciprocal pow maximum minimum clamp where masked_fill eq ne lt le gt ge
        logical_not logical_and logical_or relu relu6 leaky_relu elu gelu silu mish sigmoid
        hardsigmoid hardswish hardtanh softplus prelu softmax log_softmax sum mean var amax amin
        argmax argmin max min cumsum matmul mm bmm addmm linear embedding index_select gather flip
        roll repeat expand permute transpose t reshape view flatten squeeze unsqueeze select
        cat stack clone pixel_shuffle pixel_unshuffle split chunk unbind slice_scatter __getitem__
        full_like zeros_like ones_like new_zeros tril scaled_dot_product_attention""",
}
FAMILY_OF = {f"aten.{op}": family for family, ops in FAMILIES.items() for op in ops.split()}
# A pool has up to 1,440 samples, most of which differ only in their lengths.
_MOST = {"others": 3, "norms": 24, "pools": 24, "pads": 24}


@cache
def trials():
    with warnings.catch_warnings(action="ignore"):
        from torch.testing._internal.common_methods_invocations import op_db
    # Export says at length that an example's length of 1 cannot be dynamic.
    logging.getLogger("torch._export").setLevel(logging.ERROR)
    found = []
    for info in op_db:
        op = f"aten.{info.name.removeprefix('nn.functional.')}"
        if op not in FAMILY_OF or info.variant_test_name in ("grad", "without_cudnn", "with_dtype"):
            continue
        torch.manual_seed(0)
        samples = list(enumerate(info.sample_inputs("cpu", torch.float32)))
        samples = [each for each in samples if all(x.numel() for x in _tensors(each[1]))]
        samples = [each for each in samples if not each[1].kwargs.get("dropout_p")]
        count = min(len(samples), _MOST[FAMILY_OF[op]])
        for number, sample in sorted(random.Random(0).sample(samples, count)):
            name = f"{info.name} {info.variant_test_name} #{number}"
            # Every sample runs with dynamic lengths, and every fourth in the other ways too.
            found += [
                Trial(op, name, variant, partial(_prepared, info.op, sample, variant))
                for variant in (("dynamic",) if number % 4 else ("static", "dynamic", "f16"))
            ]
    return found


def _tensors(sample):
    leaves = tree_leaves((sample.input, sample.args, sample.kwargs))
    return [each for each in leaves if torch.is_tensor(each)]


def _prepared(op, sample, variant):
    """The first tensor is the input, and the others are constants."""

    def narrowed(x):
        return x.detach().half() if variant == "f16" and x.is_floating_point() else x.detach()

    tree = torch.utils._pytree.tree_map_only(
        torch.Tensor, narrowed, (sample.input, sample.args, sample.kwargs)
    )
    leaves, spec = torch.utils._pytree.tree_flatten(tree)

    def call(x):
        # A norm in training changes its running statistics, so each call gets copies.
        others = [each.clone() if torch.is_tensor(each) else each for each in leaves[1:]]
        first, args, kwargs = torch.utils._pytree.tree_unflatten([x, *others], spec)
        return tuple(tree_leaves(op(first, *args, **kwargs)))

    x = leaves[0].contiguous()
    try:
        expected = [each.numpy() for each in call(x.clone())]
    except RuntimeError:
        return None
    lengths = [dict.fromkeys(range(x.ndim), torch.export.Dim.AUTO)]
    shapes = {"inputs": tuple(lengths)} if variant == "dynamic" else None
    load = partial(mlir_resize.import_torch, Function(call), x, dynamic_shapes=shapes)
    return load, [x.numpy()], expected
