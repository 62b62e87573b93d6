"""Finds the way from resizes to a convolution, and checks that the algebra holds along it."""

import math
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.frontends import shifted_sum
from mlir_resize.frontends.neighbours import elementwise, mixers, moves
from mlir_resize.frontends.neighbours.arguments import attribute, constant, family
from mlir_resize.frontends.neighbours.matcher import CONCATS, parts_of
from mlir_resize.frontends.neighbours.mixers import Mixer
from mlir_resize.frontends.neighbours.users import users_of
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer, uncast
from resize_core.failure import MatchFailure
from resize_core.spec import Resize
from resize_core.steps import split_into_steps

_MAX_BETWEEN = 12
_QUANTISERS = ("onnx.QuantizeLinear", "onnx.DequantizeLinear")

Affines = tuple[tuple[ir.Operation, int], ...]
"""Ops that scale and shift each channel, in order, each with the number of its main operand."""


@dataclass(frozen=True)
class Part:
    """Some of a convolution's input channels."""

    value: ir.Value
    resize: ir.Operation | None = None
    """The enlargement that `value` comes of, if it can move."""
    affines: Affines = ()


@dataclass(frozen=True)
class Route:
    mixer: Mixer
    parts: tuple[Part, ...]
    affines: Affines = ()
    """Between the parts, joined, and the mixer."""
    order: tuple[int, ...] | None = None
    """That of a transpose in front of the mixer."""
    glue: tuple[ir.Operation, ...] = ()
    """The transpose or the concatenation."""
    shrinks: bool = False
    """The one part is a resize that follows the mixer."""


def growth(resize: Resize) -> float:
    return math.prod(step.growth for step in split_into_steps(resize))


def mixer_near(resize: ir.Operation) -> ir.Operation | None:
    """The convolution that it would be worth moving, if nothing stood in the way."""
    try:
        if growth(frontends.read(resize)) < 1:
            maker = producer(uncast(resize.operands[0]))
            return maker if maker is not None and mixers.is_mixer(maker) else None
    except MatchFailure:
        return None
    frontier = [resize]
    for _ in range(_MAX_BETWEEN):
        users = [user for op in frontier for user in users_of(op) if user.block == resize.block]
        if (found := next(filter(mixers.is_mixer, users), None)) is not None:
            return found
        frontier = list(dict.fromkeys(filter(_may_lie_between, users)))
    return None


def _may_lie_between(op: ir.Operation) -> bool:
    names = [*CONCATS, *moves.TRANSPOSES, *moves.PADS, *mixers.NORMS, *_QUANTISERS]
    names.append("prim.ListConstruct")
    return family(op) in names or elementwise.is_elementwise(op)


def find(resize: ir.Operation, mixer_op: ir.Operation) -> Route:
    spec = frontends.read(resize)
    mixer, rank = mixers.read(mixer_op, len(spec.axes)), len(spec.axes)
    if growth(spec) < 1:
        _check(resize, mixer.axis)
        if not mixer.is_pointwise or len(users_of(mixer_op)) > 1:
            raise MatchFailure("it is wider than 1×1, or its result has another user")
        return Route(mixer, (Part(resize.result, resize),), shrinks=True)

    value, affines = _before_affines(mixer.input, rank, mixer.axis)
    maker = producer(uncast(value))
    if maker is not None and family(maker) in CONCATS and mixer.taps:
        axis = attribute(maker, "axis") if family(maker) == "onnx.Concat" else constant(maker, 1)
        if axis % rank != mixer.axis:
            raise MatchFailure("the concatenation is not of channels")
        _check_only_user(maker)
        parts = [_part(each, rank, mixer.axis, resize) for each in parts_of(maker)]
        route = Route(mixer, tuple(parts), affines, glue=(maker,))
    elif maker is not None and family(maker) in moves.TRANSPOSES and mixer.is_pointwise:
        _check_only_user(maker)
        order = moves.order_of(maker, rank)
        part = _part(maker.operands[0], rank, order[mixer.axis], resize)
        route = Route(mixer, (part,), affines, order, (maker,))
    else:
        route = Route(mixer, (_part(value, rank, mixer.axis, resize),), affines)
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
        if (number := mixers.affine_operand(op, rank, axis)) is None:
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
    uses = [each for each in op.result.uses if each.owner.name == "torch.prim.ListConstruct"]
    if len(users_of(op)) > 1 or len(uses) > 1:
        raise MatchFailure("the enlarged tensor has another user, and would be made anyway")


def _check(op: ir.Operation, axis: int) -> Resize:
    resize = frontends.read(op)
    if resize.element.name != "f32":
        raise MatchFailure(f"{resize.element.name} would be rounded in other places")
    if axis in resize.resized_axes:
        raise MatchFailure("the channels are resized")
    if resize.cropped_axes or any(each.transposed for each in resize.resized_axes.values()):
        raise MatchFailure("an extrapolated crop or a gradient does not keep a constant")
    if attribute(op, "keep_aspect_ratio_policy", "stretch") != "stretch":
        raise MatchFailure("the number of channels may take part in the aspect ratio")
    if op_name(op) == shifted_sum.NAME:
        raise MatchFailure("the resize holds another convolution already")
    for step in split_into_steps(resize):
        if step.table and step.table.has_empty_rows:
            raise MatchFailure("some outputs of the resize have no taps")
    return resize
