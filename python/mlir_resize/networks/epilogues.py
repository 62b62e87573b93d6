"""Reads the elementwise ops behind a layer as one formula, and folds what is linear into it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from torch_mlir import ir

from mlir_resize.chains import forward
from mlir_resize.ops import records, table
from mlir_resize.ops.records import Call, Factor, Term
from mlir_resize.targets.cpu.network.layers import Formula
from mlir_resize.torch_ir.types import TensorType, most_refined, uncast
from resize_core.failure import MatchFailure
from resize_core.tables import Array

# Folding rounds a little differently, which a function with jumps would turn into a whole step.
_JUMPS = frozenset(
    ["gt", "ge", "lt", "le", "eq", "ne", "and", "or", "not", "where", "floor", "ceil", "round"]
)
_MAX_OPERANDS = 3

Constants = Callable[[ir.Value], Array | None]


@dataclass(frozen=True, eq=False)
class _Node:
    """A function of other nodes, a constant, another tensor, or else the layer's own value."""

    name: str = ""
    operands: tuple["_Node", ...] = ()
    constant: Array | None = None
    tensor: ir.Value | None = None


@dataclass(frozen=True, eq=False)
class _Line:
    """node · gain + offset, which is emitted only once something that is not linear needs it."""

    node: _Node
    gain: Array
    offset: Array


@dataclass(frozen=True)
class Found:
    ops: tuple[ir.Operation, ...]
    result: ir.Value
    gain: Array
    offset: Array
    """The formula takes the layer's value times `gain` plus `offset`, which its weights absorb."""
    formula: Formula
    tensors: tuple[ir.Value, ...]
    constants: tuple[Array, ...]


class EpilogueReader:
    def __init__(
        self, own: ir.Value, channels: int, fixed: Constants, is_weighted: bool, is_a_pixel: bool
    ) -> None:
        self._channels, self._fixed, self._own = channels, fixed, own
        self._is_weighted, self._is_a_pixel = is_weighted, is_a_pixel
        self._ones, self._zeros = np.ones(channels, np.float32), np.zeros(channels, np.float32)
        self._root = _Node()
        self._values = {uncast(own): self._line(self._root)}
        self._emitted: dict[_Line, _Node] = {}
        self._tensors: dict[ir.Value, _Node] = {}
        self._folded = self._line(self._root)

    def read(self, first: list[ir.Operation], claimed: Collection[ir.Operation]) -> Found:
        """Takes the longest run of ops from `first` on, of which only the last has other users."""
        ops, found = list[ir.Operation](), self._found((), self._own)
        for op, waiting in islice(forward.in_order(first), forward.MAX_OPS):
            if op in claimed or not self._takes(op):
                break
            ops.append(op)
            if not waiting:
                line = self._values[op.result]
                if self._is_weighted and line.node is self._root:
                    gain, offset = self._folded.gain, self._folded.offset
                    self._folded = _Line(
                        self._root, gain * line.gain, offset * line.gain + line.offset
                    )
                    self._values[op.result] = self._line(self._root)
                found = self._found(tuple(ops), op.result)
        return found

    def _takes(self, op: ir.Operation) -> bool:
        record = table.find(op, records.Elementwise) or table.find(op, records.BatchNorm)
        type_ = TensorType.of(op.results[0]) if record else None
        if not (record and type_ and type_.element == "f32" and len(type_.shape or ()) == 4):
            return False
        try:
            with np.errstate(all="ignore"):
                if isinstance(record, records.BatchNorm):
                    found = self._normalised(record)
                else:
                    found = self._term(record.term)
        except MatchFailure:
            return False
        if isinstance(found, _Line):
            self._values[op.result] = found
        return isinstance(found, _Line)

    def _line(self, node: _Node) -> _Line:
        return _Line(node, self._ones, self._zeros)

    def _normalised(self, norm: records.BatchNorm) -> "_Line | Array":
        given = norm.scale, norm.bias, norm.mean, norm.variance
        defaults = self._ones, self._zeros, None, None
        scale, bias, mean, variance = (
            default if value is None else self._fixed(value)
            for value, default in zip(given, defaults, strict=True)
        )
        if scale is None or bias is None or mean is None or variance is None:
            raise MatchFailure("its statistics are no constants")
        gain = scale / np.sqrt(variance + np.float32(norm.epsilon))
        scaled = self._called("mul", [self._term(norm.input), gain])
        return self._called("add", [scaled, bias - mean * gain])

    def _term(self, term: Term) -> "_Line | Array":
        if isinstance(term, Call):
            return self._called(term.name, list(map(self._term, term.operands)))
        if isinstance(term, float):
            return self._ones * np.float32(term)
        value = term.value if isinstance(term, Factor) else term
        if uncast(value) in self._values:
            return self._values[uncast(value)]
        if (array := self._fixed(value)) is not None:
            if (1, 1, 1, 1, *array.shape)[-4:] not in ((1, 1, 1, 1), (1, self._channels, 1, 1)):
                raise MatchFailure("its constant varies over the pixels")
            return self._ones * array.ravel()
        return self._line(self._tensor(most_refined(value)))

    def _tensor(self, value: ir.Value) -> _Node:
        type_, own = TensorType.of(value), TensorType.of(most_refined(self._own))
        if not (type_ and own and type_.shape and own.shape and type_.element == "f32"):
            raise MatchFailure("its other operand is no tensor of f32")
        axes = (0,) if self._is_gate(value) else (0, 2, 3)
        if len(type_.shape) != 4 or type_.shape[1] != self._channels:
            raise MatchFailure("it broadcasts over the channels")
        pairs = [{type_.shape[axis], own.shape[axis]} for axis in axes]
        if any(len(pair) > 1 and (1 in pair or None not in pair) for pair in pairs):
            raise MatchFailure("it broadcasts over the pixels or the batch")
        if len({*self._tensors, value}) > _MAX_OPERANDS:
            raise MatchFailure("it has too many operands")
        return self._tensors.setdefault(value, _Node(tensor=value))

    def _is_gate(self, value: ir.Value) -> bool:
        return not self._is_a_pixel and TensorType.ranked(value).shape[2:] == (1, 1)

    def _called(self, name: str, operands: "list[_Line | Array]") -> _Line:
        if name in _JUMPS or not any(isinstance(each, _Line) for each in operands):
            raise MatchFailure("it has jumps, or is constant")
        if (line := self._linear(name, operands)) is not None:
            return line
        bound = operands[-1]
        if name in ("max", "min") and isinstance(bound, np.ndarray) and not np.isnan(bound).any():
            name = "at_least" if name == "max" else "at_most"
        return self._line(_Node(name, tuple(map(self._node, operands))))

    def _linear(self, name: str, operands: "list[_Line | Array]") -> _Line | None:
        match name, *operands:
            case ("add", _Line() as x, np.ndarray() as c) | (
                "add",
                np.ndarray() as c,
                _Line() as x,
            ):
                line = replace(x, offset=x.offset + c)
            case "sub", _Line() as x, np.ndarray() as c:
                line = replace(x, offset=x.offset - c)
            case "sub", np.ndarray() as c, _Line() as x:
                line = _Line(x.node, -x.gain, c - x.offset)
            case ("mul", _Line() as x, np.ndarray() as c) | (
                "mul",
                np.ndarray() as c,
                _Line() as x,
            ):
                line = _Line(x.node, x.gain * c, x.offset * c)
            case "div", _Line() as x, np.ndarray() as c:
                line = _Line(x.node, x.gain / c, x.offset / c)
            case _:
                return None
        return line if np.isfinite([line.gain, line.offset]).all() else None

    def _node(self, x: "_Line | Array") -> _Node:
        if not isinstance(x, _Line):
            return _Node(constant=x)
        if x not in self._emitted:
            gain, offset = _Node(constant=x.gain), _Node(constant=x.offset)
            self._emitted[x] = {
                (False, False): x.node,
                (True, False): _Node("mul", (x.node, gain)),
                (False, True): _Node("add", (x.node, offset)),
                (True, True): _Node("fma", (x.node, gain, offset)),
            }[bool((x.gain != 1).any()), bool(x.offset.any())]
        return self._emitted[x]

    def _found(self, ops: tuple[ir.Operation, ...], result: ir.Value) -> Found:
        order: dict[_Node, None] = {}

        def visit(node: _Node) -> None:
            if node not in order:
                for operand in node.operands:
                    visit(operand)
                order[node] = None

        visit(self._node(self._values[uncast(result)]))
        tensors = {node: node.tensor for node in order if node.tensor is not None}
        constants = {node: node.constant for node in order if node.constant is not None}
        steps = [node for node in order if node.name]
        numbers = {node: n for n, node in enumerate([self._root, *tensors, *constants, *steps])}
        formula = Formula(
            tuple((node.name, tuple(numbers[x] for x in node.operands)) for node in steps),
            tuple(map(self._is_gate, tensors.values())),
            len(constants),
        )
        folded = self._folded.gain, self._folded.offset
        return Found(ops, result, *folded, formula, (*tensors.values(),), (*constants.values(),))
