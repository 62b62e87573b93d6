"""Reads Conv and ConvTranspose in all their spellings, and applies a record to an expression."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.read.operand import Operand
from resize_core.convolutions import Convolution, ConvolutionAxis
from resize_core.failure import MAX_ELEMENTS, MAX_LENGTH, MatchFailure
from resize_core.quantities import Quantity, equal, is_int, maximum
from resize_core.spec import RunTimeCheck, checks_of

_Taps = Sequence[ConvolutionAxis]
_SAME = ("SAME_UPPER", "SAME_LOWER")


def read(
    tensors: tuple[Operand, Operand, Operand],
    strides: Sequence[int],
    pads: Sequence[int] | str,
    dilations: Sequence[int],
    groups: int,
    output_padding: Sequence[int] | None = None,
    output_shape: Sequence[int] = (),
) -> records.Convolution:
    """`pads` lists those before each axis and then those after, or is ONNX's name of a rule.

    A convolution is transposed if it has an `output_padding`, even an empty one.
    """
    x, weights, bias = tensors
    if not 3 <= len(weights.static_shape) == x.rank <= 5:
        raise MatchFailure("its weights have not the rank of its input, from 3 to 5")
    if isinstance(pads, str) and pads not in ("VALID", *_SAME):
        raise MatchFailure(f'its padding is "{pads}"')
    whole, per_group, *counts = weights.static_shape
    strides, dilations = (_per_axis(each, len(counts), 1) for each in (strides, dilations))
    amounts = _per_axis(() if isinstance(pads, str) else pads, 2 * len(counts), 0)
    pairs = zip(amounts, amounts[len(counts) :], strict=False)
    taps = tuple(map(ConvolutionAxis, counts, dilations, pairs, strides))
    inputs, outputs = per_group * groups, whole
    if output_padding is not None:
        inputs, outputs = outputs, inputs
        taps = tuple(_transposed(x, taps, pads, output_padding, output_shape))
    elif pads in _SAME:
        taps = tuple(_with_same_pads(x, taps, pads == "SAME_LOWER"))
    if groups < 1 or whole % groups or x.shape[1] not in (None, inputs):
        raise MatchFailure("its weights, its groups and the channels of its input do not agree")
    if bias and bias.shape != (outputs,):
        raise MatchFailure("its bias has not one number for each output channel")
    return records.Convolution(x.edge, weights.edge, bias.optional, inputs, outputs, taps, groups)


def _with_same_pads(x: Operand, taps: _Taps, is_lower: bool) -> Iterator[ConvolutionAxis]:
    for axis, each in enumerate(taps):
        length = _static_length(x, axis) if each.stride > 1 else 1
        total = max(each.reach - 1 - (length - 1) % each.stride, 0)
        before = (total + is_lower) // 2
        yield replace(each, pads=(before, total - before))


def _transposed(
    x: Operand, taps: _Taps, rule: object, extras: Sequence[int], output_shape: Sequence[int]
) -> Iterator[ConvolutionAxis]:
    """Where ONNX's text leaves room, as with negative pads, this follows onnxruntime."""
    if len(output_shape) not in (0, len(taps), x.rank):
        raise MatchFailure("its `output_shape` has not one length for each spatial axis")
    for axis, (each, extra) in enumerate(zip(taps, _per_axis(extras, len(taps), 0), strict=True)):
        before, after = each.pads
        if output_shape or rule in _SAME:
            total = max(each.reach + extra - each.stride, 0)
            if output_shape:
                whole = (_static_length(x, axis) - 1) * each.stride + each.reach + extra
                total = whole - output_shape[axis - len(taps)]
            before = (max(total, 0) + (rule != "SAME_UPPER")) // 2
            after = total - before
        yield replace(each, pads=(before, after - extra), transposed=True)


def _per_axis(items: Sequence[int], count: int, least: int) -> list[int]:
    """No item stands for the least value, and a single one for itself on every axis."""
    items = list(items or [least])
    if len(items) not in (1, count) or not least <= min(items) <= max(items) <= MAX_LENGTH:
        raise MatchFailure(
            f"it needs {count} numbers from {least} to {MAX_LENGTH}, but has {items}"
        )
    return items * (count // len(items))


def _static_length(x: Operand, axis: int) -> int:
    if (length := x.shape[2 + axis]) is None:
        raise MatchFailure("its pads depend on a length that is known only at run time")
    return length


def out_shape(record: records.Convolution, result: Edge) -> tuple[int | None, ...]:
    """The result's shape as far as it is static, which has to agree with that of `result`."""
    batch, _, *lengths = record.input.shape
    pairs = list(zip(record.taps, lengths, strict=True))
    if any(n is not None and n < each.shortest for each, n in pairs):
        raise MatchFailure("its input is too short to leave an output")
    shape = (batch, record.out_channels, *(n and each.out_length(n) for each, n in pairs))
    declared = result.shape or shape
    if len(declared) != len(shape) or any(
        None not in pair and pair[0] != pair[1] for pair in zip(shape, declared, strict=True)
    ):
        raise MatchFailure(f"its result type {result.value.type} contradicts its attributes")
    return shape


def applied(
    record: records.Convolution, node: Node, shape: Sequence[Quantity]
) -> tuple[Convolution, list[RunTimeCheck]]:
    """The convolution for an input of `shape`, and what is left to check at run time."""
    out_shape(record, node.output)
    batch, channels, *lengths = shape
    pairs = list(zip(record.taps, lengths, strict=True))
    rules = [(equal(channels, record.in_channels), "its input has the wrong number of channels")]
    rules += [(n >= each.shortest, "its input is too short") for each, n in pairs]
    checks = [each for holds, rule in rules for each in checks_of(holds, node.name, rule)]
    # Assertions can be compiled out, so a run-time length is made harmless as well.
    result = [each.out_length(maximum(n, each.shortest)) for each, n in pairs]
    if not 0 < math.prod(filter(is_int, (batch, record.out_channels, *result))) <= MAX_ELEMENTS:
        raise MatchFailure(f"its result is empty, or has over {MAX_ELEMENTS} elements")
    convolution = Convolution(
        tuple(shape),
        (batch, record.out_channels, *result),
        record.taps,
        record.groups,
        record.in_channels // record.groups,
        record.out_channels // record.groups,
        tuple(each.pads[0] * each.transposed for each in record.taps),
    )
    return convolution, checks


def is_right_upstream(node: Node) -> bool:
    """torch-mlir gives a ConvTranspose with an `output_shape` the wrong pads."""
    return "torch.onnx.output_shape" not in node.op.attributes
