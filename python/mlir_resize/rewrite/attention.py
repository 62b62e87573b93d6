"""Recognises attention: a softmax between two matrix products, with whatever exporters add.

Before the products there may be transposes, scales, and the norms of a cosine attention. Behind the
first there may be biases and masks. A reshape may regroup the batch anywhere.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, Literal

from mlir_resize.graph import records
from mlir_resize.graph.constants import floats
from mlir_resize.graph.nodes import Edge, Graph, Node, Role
from mlir_resize.graph.records import Call, Heads, Scoring, Term
from mlir_resize.rewrite.terms import Trail, number
from resize_core.failure import MatchFailure
from resize_core.quantities import Condition, Quantity, any_of, equal, is_int, select
from resize_core.spec import RunTimeCheck, checks_of

_MAX_STEPS = 8
# A clip without an upper bound arrives with the largest float.
_NO_BOUND = 3e38
Batch = tuple[Quantity, ...]


def recognise(graph: Graph) -> None:
    for node, softmax in graph.find(records.Softmax):
        try:
            last, record, nodes = _Match(node, softmax).whole()
        except MatchFailure as failure:
            if _leads_to_a_product(node):
                node.declined = (*node.declined, f"attention: {failure}")
            continue
        heads = record.queries, record.keys, record.values
        last.reread(record, [*(x.edge for x in heads), *(x.edge for x in record.steps)])
        last.role = Role.OTHER
        graph.absorb(last, [each for each in dict.fromkeys(nodes) if each is not last])


def _leads_to_a_product(node: Node, steps: int = 4) -> bool:
    def is_near(reader: Node) -> bool:
        return isinstance(reader.record, records.Linear) or _leads_to_a_product(reader, steps - 1)

    return steps > 0 and any(map(is_near, node.readers))


class _Match:
    def __init__(self, node: Node, softmax: records.Softmax) -> None:
        self._node, self._softmax, self._trail = node, softmax, Trail()
        self._checks: list[RunTimeCheck] = []
        self._steps: list[Scoring] = []
        self._scale = 1.0

    def whole(self) -> tuple[Node, records.Attention, list[Node]]:
        """The last node, what it then stands for, and the nodes before it."""
        softmax, trail = self._softmax, self._trail
        if softmax.is_logarithm or not 0 < softmax.axis == softmax.input.rank - 1:
            raise MatchFailure("it is no plain softmax along the last axis of a matrix")
        product, between = self._back_to_the_product(softmax.input)
        batch = _broadcast(product.input.lengths[:-2], product.weights.lengths[:-2])
        queries = self._heads(product.input, batch, may_scale=True)
        keys = self._heads(product.weights, batch, not product.outputs_first, may_scale=True)
        self._sides = _side(queries, -2), _side(keys, -2)
        self._check(equal(_side(queries, -1), _side(keys, -1)), "its queries and keys differ")
        for node in between:
            batch = self._scored(node, batch)
        trail.nodes.append(self._node)
        weights, zeroes = self._without_nan(self._node.output)
        weights, batch = self._on(weights, batch)
        weights, batch = self._on(self._without_blank_rows(weights, batch), batch)
        if not ((last := weights.only_reader) and (second := last.find(records.Linear))):
            raise MatchFailure("its result goes elsewhere than into one matrix product")
        if second.input is not weights or second.bias or second.weights is weights:
            raise MatchFailure("it is not the first operand of the product behind it")
        values = self._heads(second.weights, batch, second.outputs_first)
        self._check(equal(_side(values, -2), self._sides[1]), "its keys and values differ")
        if not all(is_int(_side(each, -1)) and _side(each, -1) for each in (queries, values)):
            raise MatchFailure("the channels of a head are dynamic")
        trail.nodes.append(last)
        self._sides = self._sides[0], _side(values, -1)
        last, batch, order = self._written(last, batch)
        scoring = self._scale, tuple(self._steps), zeroes
        record = records.Attention(queries, keys, values, *scoring, batch, order, (*self._checks,))
        return last, record, trail.nodes

    def _check(self, holds: Condition, rule: str) -> None:
        self._checks += checks_of(holds, "an attention", rule)

    def _back_to_the_product(self, edge: Edge) -> tuple[records.Linear, list[Node]]:
        if (found := _path_from_a_product(edge, _MAX_STEPS)) is None:
            raise MatchFailure("no product leads to it alone through scales, biases and masks")
        first, *between = found
        product = first.read(records.Linear)
        if product.bias or min(product.input.rank, product.weights.rank) < 2:
            raise MatchFailure("the product before it has a bias, or takes a vector")
        self._trail.nodes += found
        self._scores = first.output
        return product, between

    def _heads(
        self, edge: Edge, batch: Batch, is_turned: bool = False, may_scale: bool = False
    ) -> Heads:
        if edge.element != "f32" or not 2 <= edge.rank <= len(batch) + 2:
            raise MatchFailure("an operand of its products is not of f32, or has another rank")
        trail, last = self._trail, edge.rank - 1
        order = (*range(last - 1), *((last, last - 1) if is_turned else (last - 1, last)))
        heads = Heads(edge, order, batch)
        while (earlier := self._before(heads, may_scale)) is not None:
            trail.nodes += [heads.edge.maker] if heads.edge.maker else []
            heads = earlier
        self._check_broadcast([heads.edge.lengths[axis] for axis in heads.order[:-2]], heads.batch)
        return heads

    def _before(self, heads: Heads, may_scale: bool) -> Heads | None:
        """The same heads, in terms of the input of the op that makes them."""
        edge, order, trail = heads.edge, heads.order, Trail()
        if not edge.maker or edge.maker.is_claimed:
            return None
        match edge.maker.record:
            case records.Transpose(x, own):
                return replace(heads, edge=x, order=tuple(own[axis] for axis in order))
            case records.Expand(x) if x.rank == edge.rank:
                if all(x.shape[axis] == edge.shape[axis] for axis in order[-2:]):
                    return replace(heads, edge=x)
            case records.Reshape(x) as view if order[:-2] == tuple(range(edge.rank - 2)):
                pairs = zip_longest(edge.shape[-3::-1], heads.batch[::-1], fillvalue=1)
                is_whole = all(own != 1 or (is_int(n) and n == 1) for own, n in pairs)
                if is_whole and self._keeps_sides(view, edge, x.lengths[-2:]):
                    self._check(equal(math.prod(x.lengths[:-2]), math.prod(heads.batch)), _REGROUPS)
                    sides = (axis + x.rank - edge.rank for axis in order[-2:])
                    order = (*range(x.rank - 2), *sides)
                    return replace(heads, edge=x, order=order, batch=x.lengths[:-2])
            case records.Elementwise(Edge() as x) if x.element == "f32":
                return replace(heads, edge=x)
            case records.Elementwise(term) if may_scale and heads.least_magnitude is None:
                found = _scaled(term) or _to_unit_length(trail, term, order[-1])
                if not found and (pair := _with_a_late_factor(term, edge)):
                    self._steps.append(Scoring("mul", pair[1], heads.batch))
                    return replace(heads, edge=pair[0])
                if found and found[0].element == "f32" and found[0].shape == edge.shape:
                    self._trail.nodes += trail.nodes
                    if trail.nodes:
                        return replace(heads, edge=found[0], least_magnitude=found[1])
                    self._scale *= found[1]
                    return replace(heads, edge=found[0])
        return None

    def _keeps_sides(self, view: records.Reshape, result: Edge, sides: Batch) -> bool:
        """Whether a reshape leaves the last two axes alone. This may take a check at run time."""
        x = view.input
        if min(x.rank, result.rank) < 2 or x.shape[-2:] != result.shape[-2:]:
            return False
        if x.shape.count(None) <= 1:
            return None not in x.shape[-2:] or _static(x.shape[:-2]) == _static(result.shape[:-2])
        if len(view.sizes) != result.rank:
            return view.only_unit_axes and 1 not in x.shape[-2:]
        pairs = [(a, b) for a, b in zip(view.sizes[-2:], sides, strict=True) if not is_int(b)]
        if any(is_int(size) for size, _ in pairs) and None in result.shape[:-2]:
            return False
        for size, side in pairs:
            self._check(is_int(size) or equal(size, side), _REGROUPS)
        return True

    def _regrouped(self, node: Node, batch: Batch) -> Batch | None:
        """The batch behind a node that changes nothing else."""
        record, result = node.record, node.output
        if node.is_claimed or result.element != "f32":
            return None
        if isinstance(record, records.Elementwise) and isinstance(record.term, Edge):
            return batch
        if isinstance(record, records.Expand) and record.input.shape == result.shape:
            return batch
        if not isinstance(record, records.Reshape) or result.shape[:-2].count(None) > 1:
            return None
        if not self._keeps_sides(record, result, self._sides):
            return None
        known = math.prod(filter(None, result.shape[:-2]))
        found = tuple(math.prod(batch) // known if n is None else n for n in result.shape[:-2])
        self._check(equal(math.prod(found), math.prod(batch)), _REGROUPS)
        return found

    def _scored(self, node: Node, batch: Batch) -> Batch:
        """Notes one step between the first product and the softmax."""
        scores, self._scores = self._scores, node.output
        if (regrouped := self._regrouped(node, batch)) is not None:
            return regrouped
        term = record.term if (record := node.find(records.Elementwise)) else None
        if term and not self._steps and (found := _scaled(term)):
            self._scale *= found[1]
            return batch
        if (step := _scoring(term, scores, batch)) is None or step.edge.rank > len(batch) + 2:
            raise MatchFailure(f"{node.name} stands before it, and is no scale, bias or mask")
        self._check_broadcast(step.edge.lengths, (*batch, *self._sides))
        self._steps.append(step)
        return batch

    def _check_broadcast(self, own: Sequence[Quantity], whole: Batch) -> None:
        for length, wanted in zip(own[::-1], whole[::-1], strict=False):
            self._check(any_of(equal(length, 1), equal(length, wanted)), "its operands differ")

    def _without_nan(self, shares: Edge) -> tuple[Edge, Literal["", "masked", "nan"]]:
        """ONNX's exporters put 0 in the place of every NaN behind a masked softmax."""
        for node in shares.readers if len(shares.readers) == 2 else ():
            trail = Trail()
            test, zero, kept = trail.operands(node.output, "where") or (0.0, 1.0, 0.0)
            record = trail.record(test, records.Elementwise)
            is_nan = record and record.term == Call("ne", (shares, shares))
            if is_nan and kept is shares and number(zero) == 0:
                self._trail.nodes += trail.nodes
                return node.output, "nan"
        return shares, "masked" if self._softmax.spares_masked_rows else ""

    def _without_blank_rows(self, shares: Edge, batch: Batch) -> Edge:
        """The body of ONNX's Attention works out from the mask which rows are to be zeros."""
        node = shares.only_reader
        record = node.find(records.Elementwise) if node else None
        step = _scoring(record.term, shares, batch) if record else None
        if not (
            node and step and (step.name, step.fill, step.edge.shape[-1:]) == ("drop", 0, (1,))
        ):
            return shares
        self._check_broadcast(step.edge.lengths, (*batch, *self._sides))
        self._steps.append(replace(step, name="blank"))
        self._trail.nodes.append(node)
        return node.output

    def _on(self, edge: Edge, batch: Batch) -> tuple[Edge, Batch]:
        while (node := edge.only_reader) and node.outputs and node.block == self._node.block:
            if (regrouped := self._regrouped(node, batch)) is None:
                break
            self._trail.nodes.append(node)
            edge, batch = node.output, regrouped
        return edge, batch

    def _written(self, product: Node, batch: Batch) -> tuple[Node, Batch, tuple[int, ...]]:
        """Goes on to the transpose that joins the heads, if there is one."""
        edge, batch = self._on(product.output, batch)
        node = edge.only_reader
        if node and (turn := node.find(records.Transpose)) and node.block == product.block:
            return node, batch, turn.order
        return edge.maker or product, batch, tuple(range(len(batch) + 2))


_REGROUPS = "a reshape in it changes more than the batch"


def _side(heads: Heads, place: int) -> Quantity:
    return heads.edge.lengths[heads.order[place]]


def _static(lengths: Sequence[Quantity | None]) -> int | None:
    """Their product, if it is known."""
    known = [each for each in lengths if is_int(each)]
    return math.prod(known) if len(known) == len(lengths) else None


def _broadcast(a: Batch, b: Batch) -> Batch:
    a, b = ((1,) * (max(len(a), len(b)) - len(each)) + each for each in (a, b))

    def longer(x: Quantity, y: Quantity) -> Quantity:
        return y if is_int(y) and y != 1 else x if is_int(y) else select(equal(x, 1), y, x)

    return tuple(map(longer, a, b))


def _path_from_a_product(edge: Edge, steps: int) -> list[Node] | None:
    """The product and the nodes behind it, of which each has the next as its only reader."""
    if not ((node := edge.maker) and edge.only_reader) or node.is_claimed or edge.is_fixed:
        return None
    if isinstance(node.record, records.Linear):
        return [node] if edge.element == "f32" else None
    passes = isinstance(node.record, records.Elementwise | records.Reshape | records.Expand)
    for each in node.inputs if steps and passes else ():
        if each.rank > 1 and (path := _path_from_a_product(each, steps - 1)):
            return [*path, node]
    return None


def _scaled(term: Term) -> tuple[Edge, float] | None:
    """The operand and the factor, if the term is a tensor times a finite constant."""
    if not isinstance(term, Call) or term.name not in ("mul", "div"):
        return None
    first, second = (x.edge if isinstance(x, records.Factor) else x for x in term.operands)
    for x, other in [(first, second), (second, first)][: 1 + (term.name == "mul")]:
        if isinstance(x, Edge) and (factor := number(other)) and 1e-12 < abs(factor) < 1e12:
            return x, factor if term.name == "mul" else 1 / factor
    return None


def _with_a_late_factor(term: Term, result: Edge) -> tuple[Edge, Edge] | None:
    """A tensor and a single number that is not known yet, if the term is their product."""
    match term:
        case Call("mul", (Edge() as x, Edge() as factor)) if set(factor.shape) <= {1}:
            is_real = x.element == factor.element == "f32" and factor.has_rank
            return (x, factor) if is_real and x.shape == result.shape and factor.rank < 2 else None
    return None


def _scoring(term: "Term | None", scores: Edge, batch: Batch) -> Scoring | None:
    if not isinstance(term, Call):
        return None
    operands = [x.edge if isinstance(x, records.Factor) else x for x in term.operands]
    name: Any = term.name
    if name == "where" and scores in operands[1:]:
        mask, *sides = operands
        fill = number(sides[sides[0] is scores])
        if isinstance(mask, Edge) and mask.element == "i1" and mask.has_rank and fill is not None:
            return Scoring("keep" if sides[0] is scores else "drop", mask, batch, fill)
    elif name in ("add", "sub", "mul", "div") and operands.count(scores) == 1:
        other = operands[operands[0] is scores]
        if isinstance(other, Edge) and (operands[0] is scores or name in ("add", "mul")):
            is_real = (other.element == "f32" and other.has_rank) or floats(other) is not None
            return Scoring(name, other, batch) if is_real else None
    return None


def _to_unit_length(trail: Trail, term: Term, axis: int) -> tuple[Edge, float] | None:
    """The operand and the least divisor, if the term is x / max(‖x‖, least) along this axis."""
    x, divisor = trail.operands(term, "div") or (0.0, 0.0)
    if expand := trail.record(divisor, records.Expand):
        divisor = expand.input
    if (clip := trail.beside_a_number(divisor, "min")) and clip[1] > _NO_BOUND:
        divisor = clip[0]
    if not ((clip := trail.beside_a_number(divisor, "max")) and isinstance(x, Edge)):
        return None
    if root := trail.operands(clip[0], "sqrt"):
        total = trail.record(root[0], records.Sum)
        is_it = total and total.keeps_axes and trail.operands(total.input, "mul") == (x, x)
        axes = total.axes if total and is_it else ()
    else:
        found = trail.record(clip[0], records.Magnitude)
        axes = found.axes if found and trail.plain(found.input) is x else ()
    return (x, clip[1]) if axes == (axis,) else None
