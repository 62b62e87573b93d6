"""Reads Conv and ConvTranspose in all their spellings, and applies a record to an expression."""

from collections.abc import Sequence
from dataclasses import replace

from torch_mlir import ir

from mlir_resize.ops import records
from mlir_resize.ops.operand import Operand
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer
from resize_core.convolutions import Convolution, ConvolutionAxis
from resize_core.failure import MAX_ELEMENTS, MAX_LENGTH, MatchFailure
from resize_core.quantities import Quantity, equal, is_known, maximum
from resize_core.spec import RunTimeCheck

_PADDING_RULES = ("VALID", "SAME_UPPER", "SAME_LOWER")
_MAX_ANCESTORS = 200


def ordinary(
    x: Operand,
    weights: Operand,
    bias: Operand,
    strides: Sequence[int],
    pads: Sequence[int] | str,
    dilations: Sequence[int],
    groups: int,
) -> records.Convolution:
    """`pads` lists those before each axis and then those after, or is ONNX's name of a rule."""
    taps = _axes(x, weights, strides, pads, dilations)
    for axis, each in enumerate(taps if pads in _PADDING_RULES[1:] else ()):
        length = _static_length(x, axis) if each.stride > 1 else 1
        total = max(each.reach - 1 - (length - 1) % each.stride, 0)
        before = (total + (pads == "SAME_LOWER")) // 2
        taps[axis] = replace(each, pads=(before, total - before))
    outputs, inputs, *_ = weights.static_shape
    return _record(x, weights, bias, inputs * groups, outputs, taps, groups)


def transposed(
    x: Operand,
    weights: Operand,
    bias: Operand,
    strides: Sequence[int],
    pads: Sequence[int] | str,
    dilations: Sequence[int],
    groups: int,
    output_padding: Sequence[int],
    output_shape: Sequence[int] = (),
) -> records.Convolution:
    """Where ONNX's text leaves room, as with negative pads, this follows onnxruntime."""
    taps = _axes(x, weights, strides, pads, dilations)
    extras = _per_axis(output_padding, len(taps), 0)
    if len(output_shape) not in (0, len(taps), x.rank):
        raise MatchFailure("its `output_shape` has not one length for each spatial axis")
    for axis, (each, extra) in enumerate(zip(taps, extras, strict=True)):
        before, after = each.pads
        if output_shape or pads in _PADDING_RULES[1:]:
            total = max(each.reach + extra - each.stride, 0)
            if output_shape:
                whole = (_static_length(x, axis) - 1) * each.stride + each.reach + extra
                total = whole - output_shape[axis - len(taps)]
            before = (max(total, 0) + (pads != "SAME_UPPER")) // 2
            after = total - before
        taps[axis] = replace(each, pads=(before, after - extra), transposed=True)
    inputs, outputs, *_ = weights.static_shape
    return _record(x, weights, bias, inputs, outputs * groups, taps, groups)


def _axes(
    x: Operand,
    weights: Operand,
    strides: Sequence[int],
    pads: Sequence[int] | str,
    dilations: Sequence[int],
) -> list[ConvolutionAxis]:
    if not 3 <= len(weights.static_shape) == x.rank <= 5:
        raise MatchFailure("its weights have not the rank of its input, from 3 to 5")
    if isinstance(pads, str) and pads not in _PADDING_RULES:
        raise MatchFailure(f'its padding is "{pads}"')
    counts = weights.static_shape[2:]
    strides, dilations = (_per_axis(each, len(counts), 1) for each in (strides, dilations))
    amounts = _per_axis(() if isinstance(pads, str) else pads, 2 * len(counts), 0)
    pairs = zip(amounts, amounts[len(counts) :], strict=False)
    return list(map(ConvolutionAxis, counts, dilations, pairs, strides))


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


def _record(
    x: Operand,
    weights: Operand,
    bias: Operand,
    inputs: int,
    outputs: int,
    taps: Sequence[ConvolutionAxis],
    groups: int,
) -> records.Convolution:
    if groups < 1 or inputs % groups or outputs % groups or x.shape[1] not in (None, inputs):
        raise MatchFailure("its weights, its groups and the channels of its input do not agree")
    if bias and bias.shape != (outputs,):
        raise MatchFailure("its bias has not one number for each output channel")
    return records.Convolution(
        x.value, weights.value, bias.optional, inputs, outputs, tuple(taps), groups
    )


def out_shape(record: records.Convolution, result: ir.Value) -> tuple[int | None, ...]:
    """The result's shape as far as it is static, which has to agree with the type of `result`."""
    batch, _, *lengths = TensorType.ranked(most_refined(record.input)).shape
    pairs = list(zip(record.taps, lengths, strict=True))
    if any(n is not None and n < each.shortest for each, n in pairs):
        raise MatchFailure("its input is too short to leave an output")
    shape = (batch, record.out_channels, *(n and each.out_length(n) for each, n in pairs))
    declared = (TensorType.of(result) or TensorType(None, "")).shape or shape
    if len(declared) != len(shape) or any(
        None not in pair and pair[0] != pair[1] for pair in zip(shape, declared, strict=True)
    ):
        raise MatchFailure(f"its result type {result.type} contradicts its attributes")
    return shape


def applied(
    record: records.Convolution, op: ir.Operation, shape: Sequence[Quantity]
) -> tuple[Convolution, list[RunTimeCheck]]:
    """The convolution for an input of `shape`, and what is left to check at run time."""
    out_shape(record, op.result)
    batch, channels, *lengths = shape
    pairs = list(zip(record.taps, lengths, strict=True))
    rules = [(equal(channels, record.in_channels), "its input has the wrong number of channels")]
    rules += [(n >= each.shortest, "its input is too short") for each, n in pairs]
    if any(is_known(holds) and not holds for holds, _ in rules):
        raise MatchFailure("its input does not fit its weights")
    checks = [
        RunTimeCheck(holds, f"{op_name(op)}: {m}") for holds, m in rules if not is_known(holds)
    ]
    # Assertions can be compiled out, so a run-time length is made harmless as well.
    result = [each.out_length(maximum(n, each.shortest)) for each, n in pairs]
    count = record.out_channels
    for length in (batch, *result):
        count *= length if isinstance(length, int) else 1
    if not 0 < count <= MAX_ELEMENTS:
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


def is_fixed(value: ir.Value) -> bool:
    """Whether a value is the same in every call, so that IREE rearranges it only once."""
    waiting, seen = [value], 0
    while waiting and seen < _MAX_ANCESTORS:
        if (op := producer(waiting.pop())) is None:
            return False
        waiting, seen = [*waiting, *op.operands], seen + 1
    return not waiting
