"""The order of a tensor's axes in memory, as traced and as it suits whoever reads the tensor."""

from typing import Any

import torch

Order = tuple[int, ...] | None
"""A tensor's axes from the outermost in memory on, or `None` if that is their own order."""

_CHANNELS_LAST: dict[Order, Any] = {
    (0, 2, 3, 1): torch.channels_last,
    (0, 2, 3, 4, 1): torch.channels_last_3d,
}


def order_of(node: Any) -> Order:
    if not isinstance(node.meta["val"], torch.Tensor):
        return None
    # The example's own strides decide. Another order at run time only costs a copy.
    if (example := _example(node)).is_contiguous():
        return None
    order = tuple(sorted(range(example.ndim), key=lambda axis: -example.stride(axis)))
    return order if example.permute(order).is_contiguous() else None


def exact_order_of(node: Any) -> Order:
    """The order of a result's axes. Even the stride of an axis of length 1 steers later layouts."""
    if isinstance(node.meta["val"], torch.Tensor):
        example = _example(node)
        for order in (tuple(range(example.ndim)), *_CHANNELS_LAST):
            if order and len(order) == example.ndim:
                moved = example.permute(order)
                if moved.stride() == moved.new_empty(moved.shape).stride():
                    return order if order in _CHANNELS_LAST else None
    return order_of(node)


def is_dense(node: Any) -> bool:
    if not isinstance(getattr(node, "meta", {}).get("val"), torch.Tensor):
        return False
    return bool(order_of(node) or _example(node).is_contiguous())


def _example(node: Any) -> Any:
    value = node.meta["val"]
    hints = [
        [n if isinstance(n, int) else n.node.hint or 2 for n in each]
        for each in (value.shape, value.stride())
    ]
    return torch.empty_strided(*hints, device="meta")


def spare_weight_copies(graph: Any, ours: set[Any]) -> None:
    """Spares PyTorch's copy, in every call, of the weights of a channels-last convolution.

    Where the result is smaller than the weights, our part writes the input channels first, and the
    result is copied instead. So the ops after it still find the strides that they were traced with.
    """
    for node in [node for node in graph.nodes if node in ours]:
        readers = [user for user in node.users if user not in ours]
        if readers and all(_copies_large_weights(each, node) for each in readers):
            node.meta["val"] = node.meta["val"].new_empty(node.meta["val"].shape)
            for each in readers:
                _restore_order(graph, each)


def _copies_large_weights(op: Any, x: Any) -> bool:
    if op.target is not torch.ops.aten.convolution.default or op.args[0] is not x:
        return False
    weights = op.args[1]
    is_mixed = {order_of(x), order_of(op)} <= _CHANNELS_LAST.keys() and not order_of(weights)
    # Weights of one tap are in both orders at once.
    has_taps = _example(weights)[0, 0].numel() > 1
    return bool(is_mixed and has_taps and _example(weights).numel() > _example(op).numel())


def _restore_order(graph: Any, node: Any) -> None:
    with graph.inserting_after(node):
        format_ = {"memory_format": _CHANNELS_LAST[order_of(node)]}
        restored = graph.call_function(torch.ops.aten.contiguous.default, (node,), format_)
    restored.meta["val"] = node.meta["val"]
    node.replace_all_uses_with(restored, lambda user: user is not restored)
