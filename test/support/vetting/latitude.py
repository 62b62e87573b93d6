"""Where a framework leaves a result open. docs/semantics.md says what we give there."""

from dataclasses import replace

import numpy as np

_UNORDERED = "MaxPool GlobalMaxPool Hardmax TopK LSTM GRU RNN"
"""ONNX gives NaN no place among the numbers, and its runtime's answer depends on NaN's position."""
_TO_INTEGERS = "DynamicQuantizeLinear"
"""No integer stands for NaN, of which an infinite range makes every level."""
_SAMPLING = "DeformConv"
"""onnxruntime multiplies a neighbour by a weight of 0, and so takes on its NaN."""
_MIXING = """DFT STFT Det LogSoftmax adaptive_avg_pool1d adaptive_avg_pool2d
    adaptive_avg_pool3d native_layer_norm native_group_norm native_layer_norm_backward _fft_r2c"""
"""Whether infinity stays or becomes NaN depends on the order of their sums and on weights of 0."""
_MOST_SORTED_STABLY = 1000


def with_latitude(op, run):
    """The run as it is to be judged, or `None` if nothing is promised for it."""
    name, is_infinite = op.partition(".")[2], run.name in ("inf", "-inf")
    if name in _UNORDERED.split() and (run.name == "nan" or (is_infinite and name.isupper())):
        return None
    if name in (_TO_INTEGERS, _SAMPLING) and (is_infinite or run.name == "nan"):
        return None
    if op == "aten.topk" or (op == "aten.sort" and run.inputs[0].size > _MOST_SORTED_STABLY):
        return _with_any_of_equals(run)
    if name == "_fft_r2c" and run.name == "nan":
        # Every frequency is NaN, but PyTorch's library picks which of its two parts shows it.
        whole = [np.where(np.isnan(x).any(-1, keepdims=True), np.nan, x) for x in run.expected]
        return replace(run, other_opinions=lambda: [whole])
    if not (is_infinite and name in _MIXING.split()):
        return run
    # Each frequency sums the whole signal, though a fast transform may pass an infinity by.
    together = (-2, -1) if name == "_fft_r2c" else ()
    opinions = [
        [
            np.where(np.isfinite(x).all(together, keepdims=True), x, x.dtype.type(other))
            for x in run.expected
        ]
        for other in (np.nan, np.inf, -np.inf)
    ]
    return replace(run, other_opinions=lambda: opinions)


def _with_any_of_equals(run):
    """PyTorch's topk and its long sorts order equals freely, so only the values count then."""
    has_equals = np.unique(run.inputs[0]).size < run.inputs[0].size
    return replace(run, count=1) if has_equals else run
