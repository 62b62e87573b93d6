"""Finds the way from resizes to a convolution, and checks that the algebra holds along it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.chains.elementwise import operands_of
from mlir_resize.chains.users import users_of
from mlir_resize.frontends import channels, shifted_sum
from mlir_resize.frontends.operands import scalar
from mlir_resize.ops import records, table
from mlir_resize.ops.operand import Operand
from mlir_resize.roots.convolution import is_convolution
from mlir_resize.torch_ir.types import (
    LIST,
    TensorType,
    family,
    most_refined,
    op_name,
    producer,
    uncast,
)
from resize_core.convolutions import ConvolutionAxis
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int, is_settled
from resize_core.spec import Resize
from resize_core.steps import split_into_steps
from resize_core.tables import build_table

_MAX_BETWEEN = 12
_MAY_LIE_BETWEEN = records.Elementwise | records.BatchNorm | records.Quantiser
_MAY_LIE_BETWEEN |= records.Concat | records.Transpose | records.Pad

Affines = tuple[tuple[ir.Operation, int], ...]
"""Ops that scale and shift each channel, in order, each with the number of its main operand."""


@dataclass(frozen=True)
class Layer:
    """An op that mixes channels: a convolution at stride 1, or a linear layer."""

    op: ir.Operation
    record: records.Convolution | records.Linear
    input: ir.Value
    in_channels: int
    out_channels: int
    axis: int
    """The axis of the channels."""
    taps: tuple[ConvolutionAxis, ...] = ()
    pad: ir.Operation | None = None
    """An op in front of it, whose zeros `taps` include."""

    @property
    def is_pointwise(self) -> bool:
        return all(each.is_pointwise for each in self.taps)


@dataclass(frozen=True)
class Part:
    """Some of a convolution's input channels."""

    value: ir.Value
    resize: ir.Operation | None = None
    """The enlargement that `value` comes of, if it can move."""
    affines: Affines = ()


@dataclass(frozen=True)
class Route:
    layer: Layer
    parts: tuple[Part, ...]
    affines: Affines = ()
    """The scalings and shifts between the joined parts and the layer."""
    order: tuple[int, ...] | None = None
    """The order of a transpose in front of the layer, if there is one."""
    glue: tuple[ir.Operation, ...] = ()
    """The transpose or the concatenation."""
    shrinks: bool = False
    """The one part is a resize that follows the layer."""


def growth(resize: Resize) -> float:
    return math.prod(step.growth for step in split_into_steps(resize))


def repeats(op: ir.Operation, taps: Sequence[ConvolutionAxis]) -> list[int] | None:
    """If a resize of dynamic lengths only repeats pixels, so that `taps` can take it in: how often.

    The factors are powers of two, with which a coordinate is exact at every length.
    """
    resize, factors = frontends.read(op), []
    if all(map(is_int, resize.out_shape[2:])) or 0 in resize.resized_axes or channels.has_sizes(op):
        return None
    for axis, each in enumerate(taps, start=2):
        factor = 1
        if sampled := resize.resized_axes.get(axis):
            if not (sampled.sampling.window.picks and is_settled(sampled.sampling)):
                return None
            if (step := sampled.sampling.coordinates.step) not in (1 / 2, 1 / 4, 1 / 8):
                return None
            factor = round(1 / (step or 1))
            trial = build_table(replace(sampled, in_length=3, out_length=3 * factor))
            if (trial.first != np.arange(3 * factor) // factor).any():
                return None
        # A gap between the taps would become a zero weight, which would spread a NaN.
        if (each.count > 1 and each.dilation > factor) or max(each.pads) >= each.reach:
            return None
        factors.append(factor)
    return factors


def layer_near(resize: ir.Operation) -> ir.Operation | None:
    """The convolution that it would be worth moving, if nothing stood in the way."""
    before = producer(uncast(resize.operands[0])) if len(resize.operands) else None
    before, after = before if before is not None and _is_layer(before) else None, None
    frontier = [resize]
    for _ in range(_MAX_BETWEEN):
        users = [user for op in frontier for user in users_of(op) if user.block == resize.block]
        if (after := next(filter(_is_layer, users), None)) is not None:
            break
        frontier = list(dict.fromkeys(filter(_may_lie_between, users)))
    if before is None and after is None:
        return None
    try:
        return before if growth(frontends.read(resize)) < 1 else after
    except MatchFailure:
        return None


def _is_layer(op: ir.Operation) -> bool:
    """Whether the op mixes channels. An unreadable one counts, so that its outcome says why."""
    name = family(op_name(op)).partition(".")[2].lower()
    return is_convolution(op) or name in ("linear", "matmul")


def _may_lie_between(op: ir.Operation) -> bool:
    return op.name == LIST or isinstance(table.read_if_known(op), _MAY_LIE_BETWEEN)


def _layer(op: ir.Operation, rank: int) -> Layer:
    record = table.read(op)
    if isinstance(record, records.Linear):
        if len(shape := Operand("weights", record.weights).static_shape) != 2:
            raise MatchFailure("its weights are no matrix")
        inputs, outputs = shape[::-1] if record.outputs_first else shape
        return Layer(op, record, record.input, inputs, outputs, rank - 1)
    if not isinstance(record, records.Convolution) or len(record.taps) + 2 != rank:
        raise MatchFailure("it is no convolution of the resize's rank")
    if any(each.stride > 1 or each.transposed for each in record.taps):
        raise MatchFailure("it has a stride, or is transposed")
    if record.groups != 1:
        raise MatchFailure("it is grouped or depthwise, and has too few multiplications to save")
    counts = record.in_channels, record.out_channels
    return _with_pad(Layer(op, record, record.input, *counts, 1, record.taps))


def _with_pad(layer: Layer) -> Layer:
    """Exporters write uneven padding as an op of its own."""
    op = producer(uncast(layer.input))
    if op is None or (pad := table.find(op, records.Pad)) is None or len(users_of(op)) > 1:
        return layer
    amounts = [amount for pair in pad.pads for amount in pair]
    if pad.fill != 0 or any(amounts[:4]) or min(amounts) < 0 or not any(amounts):
        return layer
    taps = [
        replace(each, pads=(each.pads[0] + before, each.pads[1] + after))
        for each, (before, after) in zip(layer.taps, pad.pads[2:], strict=True)
    ]
    return replace(layer, input=pad.input, taps=tuple(taps), pad=op)


def find(resize: ir.Operation, layer_op: ir.Operation) -> Route:
    spec = frontends.read(resize)
    layer, rank = _layer(layer_op, len(spec.axes)), len(spec.axes)
    if growth(spec) < 1:
        _check(resize, layer.axis)
        if not layer.is_pointwise or len(users_of(layer_op)) > 1:
            raise MatchFailure("it is wider than 1×1, or its result has another user")
        return Route(layer, (Part(resize.result, resize),), shrinks=True)

    value, affines = _before_affines(layer.input, rank, layer.axis)
    maker = producer(uncast(value))
    if layer.taps and (concat := table.find(maker, records.Concat)):
        if concat.axis != layer.axis:
            raise MatchFailure("the concatenation is not of channels")
        _check_only_user(maker)
        parts = [_part(each, rank, layer.axis, resize) for each in concat.parts]
        route = Route(layer, tuple(parts), affines, glue=(maker,))
    elif layer.is_pointwise and (transpose := table.find(maker, records.Transpose)):
        _check_only_user(maker)
        part = _part(transpose.input, rank, transpose.order[layer.axis], resize)
        route = Route(layer, (part,), affines, transpose.order, (maker,))
    else:
        route = Route(layer, (_part(value, rank, layer.axis, resize),), affines)
    if not any(part.resize is not None and part.resize == resize for part in route.parts):
        blocker = users_of(resize)[0] if len(route.parts) > 1 or maker is None else maker
        raise MatchFailure(f"{op_name(blocker)} stands in between, and does not commute with it")
    return route


def _part(value: ir.Value, rank: int, axis: int, subject: ir.Operation) -> Part:
    """What rules out `subject` is raised. Another resize just stays where it is."""
    is_subject = False
    try:
        source, affines = _before_affines(value, rank, axis)
        op = producer(uncast(source))
        if op is None or not frontends.is_resize(op) or op.block != subject.block:
            return Part(value)
        is_subject = op == subject
        _check_only_user(op)
        return Part(value, op, affines) if growth(_check(op, axis)) > 1 else Part(value)
    except MatchFailure:
        if is_subject:
            raise
        return Part(value)


def _before_affines(value: ir.Value, rank: int, axis: int) -> tuple[ir.Value, Affines]:
    affines: Affines = ()
    while (op := producer(uncast(value))) is not None and len(affines) < _MAX_BETWEEN:
        if (number := _affine_operand(op, rank, axis)) is None:
            break
        own, result = TensorType.of(most_refined(op.operands[number])), TensorType.of(op.result)
        if not (own and result and own.shape and own.element == "f32" and len(own.shape) == rank):
            break
        if own.shape[axis] is None or (
            result.shape and result.shape[axis] not in (None, own.shape[axis])
        ):
            break
        _check_only_user(op)
        value, affines = op.operands[number], ((op, number), *affines)
    return value, affines


def _check_only_user(op: ir.Operation) -> None:
    uses = [each for each in op.result.uses if each.owner.name == LIST]
    if len(users_of(op)) > 1 or len(uses) > 1:
        raise MatchFailure("the enlarged tensor has another user, and would be made anyway")


def _check(op: ir.Operation, axis: int) -> Resize:
    resize = frontends.read(op)
    if resize.element.name != "f32":
        raise MatchFailure(f"{resize.element.name} would be rounded in other places")
    channels.check_may_change(op, axis)
    if resize.is_empty:
        raise MatchFailure("the resize is empty")
    if resize.cropped_axes or any(each.transposed for each in resize.resized_axes.values()):
        raise MatchFailure("an extrapolated crop or a gradient does not keep a constant")
    if op_name(op) == shifted_sum.NAME:
        raise MatchFailure("the resize holds another convolution already")
    for step in split_into_steps(resize):
        if step.table and step.table.has_empty_rows:
            raise MatchFailure("some outputs of the resize have no taps")
    return resize


def _affine_operand(op: ir.Operation, rank: int, axis: int) -> int | None:
    """If `op` gives a · x + b, with a and b constant but along `axis`: which operand x is."""
    if table.find(op, records.BatchNorm):
        return 0 if axis == 1 else None
    if (record := table.find(op, records.Elementwise)) is None:
        return None

    def is_per_channel(value: ir.Value) -> bool:
        type_ = TensorType.of(most_refined(value))
        if type_ is None or (scalar(value) is not None and type_.shape == ()):
            return True
        if type_.shape is None or len(type_.shape) > rank or type_.element != "f32":
            return False
        lengths = enumerate(type_.shape, rank - len(type_.shape))
        return all(n == 1 or (d == axis and n is not None) for d, n in lengths)

    varying = [each for each in operands_of(record.term) if not is_per_channel(each)]
    is_arithmetic = isinstance(record.term, records.Call)
    if len(varying) == 1 and is_arithmetic and _is_affine(record.term, varying[0]):
        return list(op.operands).index(varying[0])
    return None


def _is_affine(term: records.Term, x: ir.Value) -> bool:
    """`x` occurs once in the whole term."""
    if not isinstance(term, records.Call):
        return x in operands_of(term)
    if term.name not in ("add", "sub", "mul", "div"):
        return False
    return any(_is_affine(each, x) for each in term.operands[: 1 if term.name == "div" else 2])
