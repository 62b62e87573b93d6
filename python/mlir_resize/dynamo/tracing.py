"""Keeps PyTorch from decomposing resizes while AOTAutograd traces."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch._decomp.decompositions import upsample_compute_output_size
from torch._subclasses.fake_impls import op_implementations_dict

from mlir_resize.read.resizes.aten.upsample import OVERLOADS

_KEYS = torch._C.DispatchKey.Autograd, torch._C.DispatchKey.CompositeImplicitAutograd


@contextmanager
def resizes_kept_whole() -> Iterator[None]:
    """Tracing prefers rules that are written in Python, which make gathers of most resizes.

    For a while, each `.vec` overload only calls its plain one, and that has no such rule.
    """
    names = [name.split(".")[1] for name, (_, variant) in OVERLOADS.items() if not variant]
    packets = [getattr(torch.ops.aten, name) for name in names]
    saved = {op: dict(op.py_kernels) for each in packets for op in (each.default, each.vec)}
    gradients = [getattr(torch.ops.aten, f"{name}_backward").default for name in names]
    shapes = {op: _gradient_shape for op in gradients if op not in op_implementations_dict}
    try:
        op_implementations_dict.update(shapes)
        for each in packets:
            _set_rules(
                each.default, {k: v for k, v in saved[each.default].items() if k not in _KEYS}
            )
            _set_rules(
                each.vec, saved[each.vec] | dict.fromkeys(_KEYS, partial(_by_size, each.default))
            )
        yield
    finally:
        for op in shapes:
            del op_implementations_dict[op]
        for op, rules in saved.items():
            _set_rules(op, rules)


def _gradient_shape(
    mode: Any, _op: Any, gradient: Any, _: Any, lengths: Any, *__: Any, **___: Any
) -> Any:
    """PyTorch's own rules for these ops, in C++, take no symbolic lengths."""
    layout = torch._prims_common.suggest_memory_format(gradient)
    with mode:
        return torch.empty(
            lengths, dtype=gradient.dtype, device=gradient.device, memory_format=layout
        )


def _set_rules(op: Any, rules: dict[Any, Any]) -> None:
    op.py_kernels.clear()
    op.py_kernels.update(rules)
    op._dispatch_cache.clear()


def _by_size(plain: Any, x: Any, size: Any, *rest: Any) -> Any:
    """Unlike PyTorch's own function in C++, this one leaves a symbolic length symbolic."""
    *aligned, scales = rest
    lengths = upsample_compute_output_size(x.shape, size, scales)
    return plain(x, lengths, *aligned, *(scales or [None] * len(lengths)))


def with_scales_alone(node: Any) -> tuple[Any, tuple[Any, ...]]:
    """The target and arguments of `node`, as `.vec` again if its size follows from its scales.

    A kernel for dynamic lengths is faster if it knows that.
    """
    target, arguments = node.target, node.args
    mode, variant = OVERLOADS.get(str(target).removesuffix(".default"), (None, None))
    if mode is None or variant:
        return target, arguments
    x, size, *rest = arguments
    aligned, scales = rest[: not mode.is_nearest], rest[not mode.is_nearest :]
    if len(scales) < mode.dimensions or not all(
        isinstance(each, float) and each > 0 for each in scales
    ):
        return target, arguments
    lengths = [each.meta["val"] if isinstance(each, torch.fx.Node) else each for each in size]
    if str(lengths) != str(upsample_compute_output_size(x.meta["val"].shape, None, scales)):
        return target, arguments
    return target.overloadpacket.vec, (x, None, *aligned, scales)
