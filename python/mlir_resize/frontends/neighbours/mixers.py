"""Reads the ops that mix channels, and those between a resize and one that commute with both."""

from dataclasses import dataclass, replace

from torch_mlir import ir

from mlir_resize.frontends.neighbours import moves
from mlir_resize.frontends.neighbours.arguments import (
    attribute,
    constant,
    constants,
    family,
    operand,
    scalar,
)
from mlir_resize.frontends.neighbours.users import users_of
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer, uncast
from resize_core.failure import MatchFailure
from resize_core.shifts import Taps

_CONVOLUTIONS = ("onnx.Conv", "aten.convolution", "aten.conv1d", "aten.conv2d", "aten.conv3d")
_LINEAR = ("aten.linear", "aten.matmul", "onnx.MatMul")
NORMS = ("onnx.BatchNormalization", "aten.batch_norm")
_AFFINE = {
    f"{dialect}.{name}"
    for each in ("add", "sub", "mul", "div")
    for dialect, name in (("aten", each), ("onnx", each.capitalize()))
}


@dataclass(frozen=True)
class Mixer:
    """A convolution at stride 1, or a linear layer, which has no taps."""

    op: ir.Operation
    axis: int
    """That of the channels."""
    in_channels: int
    out_channels: int
    taps: tuple[Taps, ...] = ()
    pad: ir.Operation | None = None
    """An op in front of it, whose zeros `taps` include."""

    @property
    def input(self) -> ir.Value:
        return (self.op if self.pad is None else self.pad).operands[0]

    @property
    def is_pointwise(self) -> bool:
        return all(each.is_pointwise for each in self.taps)

    @property
    def bias(self) -> ir.Value | None:
        return operand(self.op, 2)


def is_mixer(op: ir.Operation) -> bool:
    return family(op) in (*_CONVOLUTIONS, *_LINEAR) and len(op.operands) > 1


def read(op: ir.Operation, rank: int) -> Mixer:
    type_ = TensorType.of(most_refined(op.operands[1]))
    shape = [length for length in (type_ and type_.shape) or () if length]
    if (
        not type_
        or len(shape) != len(type_.shape or ())
        or len(shape) != (2 if family(op) in _LINEAR else rank)
    ):
        raise MatchFailure("its weights have no static shape, or not the rank of a layer's")
    if family(op) in _LINEAR:
        inputs, outputs = shape[::-1] if family(op) == "aten.linear" else shape
        return Mixer(op, rank - 1, inputs, outputs)

    count = rank - 2
    if family(op) == "onnx.Conv":
        strides, groups = attribute(op, "strides", [1]), attribute(op, "group", 1)
        dilations, pads = attribute(op, "dilations", [1]), attribute(op, "pads", [0] * 2 * count)
        rule = attribute(op, "auto_pad", "NOTSET")
    else:
        strides, pads, dilations = (constants(op, number) for number in (3, 4, 5))
        groups, rule = constant(op, len(op.operands) - 1), "NOTSET"
        if family(op) == "aten.convolution" and constant(op, 6):
            raise MatchFailure("it is transposed")
        if isinstance(pads[0], str):
            pads, rule = [0], pads[0].upper()
        pads = pads * (2 * count // len(pads))
    if groups != 1:
        raise MatchFailure("it is grouped or depthwise, and has too few multiplications to save")
    if set(strides) != {1}:
        raise MatchFailure("it has a stride")
    taps = []
    for axis, length in enumerate(shape[2:]):
        dilation = dilations[axis % len(dilations)]
        before, after = pads[axis], pads[count + axis]
        if rule.startswith("SAME"):
            total = dilation * (length - 1)
            before = (total + (rule == "SAME_LOWER")) // 2
            after = total - before
        taps.append(Taps(length, dilation, (before, after)))
    return _with_pad(Mixer(op, 1, shape[1], shape[0], tuple(taps)), rank)


def _with_pad(mixer: Mixer, rank: int) -> Mixer:
    """Exporters write uneven padding as an op of its own."""
    pad = producer(uncast(mixer.input))
    if pad is None or family(pad) not in moves.PADS or len(users_of(pad)) > 1:
        return mixer
    pads, fill = moves.padding_of(pad, rank)
    if fill != 0 or any((*pads[0], *pads[1])) or not any(map(any, pads)):
        return mixer
    taps = [
        replace(each, pads=(each.pads[0] + before, each.pads[1] + after))
        for each, (before, after) in zip(mixer.taps, pads[2:], strict=True)
    ]
    return replace(mixer, taps=tuple(taps), pad=pad)


def affine_operand(op: ir.Operation, rank: int, axis: int) -> int | None:
    """If `op` gives a · x + b, with a and b constant but along `axis`: which operand x is."""
    if family(op) in NORMS:
        trains = attribute(op, "training_mode") if op_name(op) == NORMS[0] else constant(op, 5)
        return 0 if axis == 1 and len(op.results) == 1 and not trains else None
    has_options = family(op) == "aten.div" and len(op.operands) != 2
    if family(op) not in _AFFINE or has_options or TensorType.of(op.result) is None:
        return None

    def is_per_channel(value: ir.Value) -> bool:
        type_ = TensorType.of(most_refined(value))
        if type_ is None or scalar(value) is not None:
            return True
        if type_.shape is None or len(type_.shape) > rank or type_.element != "f32":
            return False
        return all(n == 1 or d == axis for d, n in enumerate(type_.shape, rank - len(type_.shape)))

    places = (0,) if family(op).lower().endswith("div") else (0, 1)
    return next((n for n in places if is_per_channel(op.operands[1 - n])), None)
