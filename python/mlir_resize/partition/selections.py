"""Lowers the ops that pick elements by their values, through the three selections of a target.

The number of results may depend on the data. It is read back once, and is then an ordinary dynamic
length for the ops behind.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from torch_mlir import ir

from mlir_resize.builder import tensors
from mlir_resize.builder.tensors import Tensor, tabulated
from mlir_resize.builder.value import Value, constant, float_type, int_type
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Graph, Node, Record, Role, element_of
from mlir_resize.language.functions import negated
from mlir_resize.outcome import Outcome
from mlir_resize.targets.cpu import selection as kernels
from mlir_resize.targets.cpu.frame.tiles import unravel
from mlir_resize.targets.linalg import selection as portable
from mlir_resize.targets.plan import Group, emitting
from mlir_resize.targets.selection import Selector
from mlir_resize.torch_ir.bridge import RunTimeValues, to_torch
from resize_core.failure import MatchFailure
from resize_core.quantities import (
    Condition,
    Quantity,
    all_of,
    clamp,
    equal,
    is_known,
    maximum,
    minimum,
)
from resize_core.spec import RunTimeCheck, checks_of

_SELECTORS: dict[str, tuple[Selector, str]] = {
    "iree-cpu": (kernels, "kernel (selection)"),
    "linalg": (portable, "sorts and scans"),
}
_NO_FORM = "TOSA has no ops that pick by value; cut the model before it, or use another target"
_LONGEST = 2**31 - 1

Rules = Iterator[tuple[Condition, str]]


def planned(graph: Graph, target: str) -> Iterator[Group | Outcome]:
    for node in (each for each in graph.nodes if each.role is Role.SELECTION):
        try:
            record = node.read(Record)
            if target not in _SELECTORS:
                raise MatchFailure(_NO_FORM)
            if not all(
                element_of(each) and each.has_rank for each in node.inputs if each.is_tensor
            ):
                raise MatchFailure("an operand has no rank; give it a shape")
            rules, emit = _OPS[type(record)]
            checks = [x for holds, rule in rules(record) for x in checks_of(holds, node.name, rule)]
        except MatchFailure as failure:
            yield replace(node.outcome(), reason=str(failure))
            continue
        (selector, form), node.is_claimed = _SELECTORS[target], True
        make = partial(_emit, node, checks, partial(emit, selector, record))
        yield Group((node,), node.inputs, make, (replace(node.outcome(), form=form),))


def _emit(
    node: Node, checks: Sequence[RunTimeCheck], make: Callable[[RunTimeValues], list[Tensor]]
) -> dict[Edge, ir.Value]:
    with emitting(node) as values:
        values.check(checks)
        return {x: to_torch(y, x.element) for x, y in zip(node.outputs, make(values), strict=True)}


def _is_short(lengths: Sequence[Quantity]) -> tuple[Condition, str]:
    return math.prod(lengths) < _LONGEST, f"it may pick among at most {_LONGEST} elements"


def _top_rules(top: records.TopK) -> Rules:
    length = (top.input.lengths or (1,))[top.axis]
    yield (
        all_of(top.count >= 0, top.count <= length),
        "`k` must be from 0 to the length of its axis",
    )
    yield _is_short([length])


def _top(selector: Selector, top: records.TopK, values: RunTimeValues) -> list[Tensor]:
    x, axis = values.tensor(top.input), top.axis
    if not x.shape:
        return [x, tensors.zeros((), int_type(64))]
    others, count = x.shape_with(axis), clamp(values(top.count), 0, x.shape[axis])
    count = values(top.count) if is_known(top.count) else count
    rows = x
    if axis < len(others):
        loops = [*range(axis), len(others), *range(axis, len(others))]
        rows = tensors.generic(
            tensors.empty((*others, x.shape[axis]), x.element), [(x, loops)], lambda _, item: item
        )
    rows = (
        tensors.collapsed(rows, [len(others), 1])
        if others
        else tensors.expanded(x, [(1, *x.shape)])
    )
    best, shape = (
        selector.top(rows, element_of(top.input), count, top.largest),
        x.shape_with(axis, count),
    )

    def place(*at: Value) -> Value:
        row: Quantity = 0
        for number, length in zip(at[:axis] + at[axis + 1 :], others, strict=True):
            row = row * length + number
        return best[row, at[axis]]

    def picked(*at: Value) -> Value:
        return x[(*at[:axis], place(*at).to_index(), *at[axis + 1 :])]

    return [tabulated(shape, x.element, picked), tabulated(shape, int_type(64), place)]


def _places(
    selector: Selector, edge: Edge, values: RunTimeValues, length: Quantity | None = None
) -> Tensor:
    """The places at which the flattened tensor, or its first so many elements, is not zero."""
    x, element = values.tensor(edge), element_of(edge)
    x = tensors.reshaped(x, (math.prod(x.shape),))
    x = x if length is None else tensors.sliced(x, 0, 0, length)

    def is_set(item: Value) -> Value:
        if not element.is_float:
            return negated(Value.apply("equal", item, constant(0, item.type)))
        # Workers take a subnormal number for zero, and LLVM turns a plain test of the bits into
        # such a comparison. With the bits of 1 added, only a zero is equal to 1.
        whole, one = int_type(element.bits), constant(1, item.type)
        size = item.convert("arith.bitcast", whole) & (2 ** (element.bits - 1) - 1)
        moved = (size + one.convert("arith.bitcast", whole)).convert("arith.bitcast", item.type)
        return negated(Value.apply("equal", moved, one))

    return selector.places(tensors.mapped(x, int_type(1), is_set))


def _coordinates(place: Value, lengths: Sequence[Quantity]) -> list[Quantity]:
    inner = tuple(maximum(each, 1) for each in lengths[1:])
    return [place.to_index() // math.prod(inner), *unravel(place.to_index(), inner)][: len(lengths)]


def _nonzero(selector: Selector, record: records.NonZero, values: RunTimeValues) -> list[Tensor]:
    found, lengths = _places(selector, record.input, values), values(record.input.lengths)
    # ONNX takes a scalar for a vector.
    lengths = lengths or (() if record.by_rows else (1,))
    step = 1 if record.by_rows else -1

    def coordinate(*at: Value) -> Quantity:
        number, axis = at[::step]
        own = _coordinates(found[(number,)], lengths)
        return sum(
            (each * Value.apply("select", equal(axis, n), 1, 0) for n, each in enumerate(own)), 0
        )

    return [tabulated((*found.shape, len(lengths))[::step], int_type(64), coordinate)]


def _compress_rules(record: records.Compress) -> Rules:
    own = record.input.lengths[record.axes.start : record.axes.stop]
    if record.is_exact:
        yield (
            all_of(*map(equal, own, record.mask.lengths)),
            "its mask must have the shape of its axes",
        )
    yield _is_short(record.mask.lengths)


def _compress(selector: Selector, record: records.Compress, values: RunTimeValues) -> list[Tensor]:
    x, (first, stop) = values.tensor(record.input), (record.axes.start, record.axes.stop)
    own = x.shape[first:stop]
    length = minimum(math.prod(own), values(math.prod(record.mask.lengths)))
    found = _places(selector, record.mask, values, None if record.is_exact else length)

    def picked(*at: Value) -> Value:
        return x[(*at[:first], *_coordinates(found[(at[first],)], own), *at[first + 1 :])]

    return [tabulated((*x.shape[:first], *found.shape, *x.shape[stop:]), x.element, picked)]


def _suppression_rules(record: records.Suppression) -> Rules:
    (*batch, count, numbers), scores = record.boxes.lengths, record.scores.lengths
    if not all(
        element_of(x).is_float and element_of(x).bits <= 32 for x in (record.boxes, record.scores)
    ):
        raise MatchFailure("it takes floats of up to 32 bits; cast its boxes and scores to f32")
    fits = all_of(equal(numbers, 4), equal(count, scores[-1]), *map(equal, batch, scores))
    yield fits, "it needs four numbers for each box, and a score for each box and class"
    yield (
        all_of(record.rule.threshold >= 0, record.rule.threshold <= 1),
        "its `iou_threshold` must be from 0 to 1",
    )
    yield _is_short(scores)


def _suppression(
    selector: Selector, record: records.Suppression, values: RunTimeValues
) -> list[Tensor]:
    boxes, scores = (
        tensors.mapped(
            values.tensor(each), float_type(), lambda x: x.convert("arith.extf", float_type())
        )
        for each in (record.boxes, record.scores)
    )
    rule = values(record.rule)
    rule = replace(rule, most=minimum(rule.most, scores.shape[-1]))
    if len(scores.shape) == 3:
        return [selector.suppress(boxes, scores, rule)]
    boxes = tensors.expanded(boxes, [(1, boxes.shape[0]), boxes.shape[1:]])
    rows = selector.suppress(boxes, tensors.expanded(scores, [(1, 1, *scores.shape)]), rule)
    return [tabulated(rows.shape[:1], int_type(64), lambda number: rows[number, 2])]


_OPS: dict[type, tuple[Callable[[Any], Rules], Callable[..., list[Tensor]]]] = {
    records.TopK: (_top_rules, _top),
    records.NonZero: (lambda record: iter([_is_short(record.input.lengths)]), _nonzero),
    records.Compress: (_compress_rules, _compress),
    records.Suppression: (_suppression_rules, _suppression),
}
