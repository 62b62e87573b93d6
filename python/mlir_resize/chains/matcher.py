"""Reads a chain as one expression.

It pulls the result of the chain's last op back through the ops that `walk` has found, and on into
those that only feed them. What cannot be read there stays outside, as a tensor in memory.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.chains import elementwise, sums, views
from mlir_resize.chains.chain import Chain, is_root
from mlir_resize.chains.traced import Traced, checks_that_equal, is_one
from mlir_resize.chains.tracer import Tracer, broadcast
from mlir_resize.chains.users import users_of
from mlir_resize.chains.views import Shaped
from mlir_resize.chains.walk import MAX_OPS
from mlir_resize.frontends.operands import Operands
from mlir_resize.language.expressions import (
    Apply,
    Convolved,
    Expression,
    Number,
    Resized,
    Sampled,
    Shape,
    View,
    leaves,
)
from mlir_resize.language.region import Concatenation, Region
from mlir_resize.language.strides import regrouped
from mlir_resize.ops import convolutions, records, table
from mlir_resize.ops.operand import element_of
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer, uncast
from resize_core.failure import MatchFailure
from resize_core.spec import Resize, RunTimeCheck

_MAX_RESIZES = 6
_MATRIX_PRODUCTS = (
    "matmul",
    "gemm",
    "linear",
    "mm",
    "addmm",
    "bmm",
    "convolution",
    "convtranspose",
    "conv_",
    "conv1d",
    "conv2d",
    "conv3d",
)


@dataclass
class Reader:
    inside: list[ir.Operation]
    takes: Callable[[ir.Operation], bool]
    """Whether another resize may join."""
    reads_before: bool
    note: Callable[[str], None]
    read_resize: Callable[[ir.Operation], Resize]
    _sources: list[ir.Value] = field(default_factory=list)
    _done: dict[ir.Operation, Traced] = field(default_factory=dict)
    _operands: Operands = field(default_factory=Operands)

    def chain(self) -> Chain:
        end = self.inside[-1]
        concat = table.find(end, records.Concat)
        chain = self._joined(end, concat) if concat else self._ending_at(end)
        if any(op not in chain.ops for op in self.inside):
            raise MatchFailure("an op before it has a result that nothing uses")
        # A root that is read from memory as well would have to stay, beside its own kernel.
        own = [
            op for op in chain.ops if is_root(op) and (op in self.inside or op in chain.replaced)
        ]
        if own and any(_is_made_from(each, own) for each in chain.sources):
            raise MatchFailure("it uses the result of a resize, convolution or sampler twice")
        if len(chain.region.terms) > 1 and any(leaves(chain.region.body, Convolved)):
            raise MatchFailure("it takes two parts of one convolution")
        return chain

    def _ending_at(self, end: ir.Operation) -> Chain:
        found = self._expand(end, is_source=False)
        region = Region.of(found.x.expression, found.x.shape, found.checks)
        return Chain(region, found.x.merged_shape, tuple(self._sources), found.ops)

    def _joined(self, end: ir.Operation, concat: records.Concat) -> Chain:
        axis, parts = concat.axis, [x for x in concat.parts if not _is_empty(x, concat.axis)]
        concat, ours = replace(concat, parts=tuple(parts)), list(map(self._is_inside, parts))
        if sum(ours) != 1:
            raise MatchFailure("a kernel writes one part of a concatenation")
        found = self._pull(concat.parts[ours.index(True)], is_source=False)
        x, checks = found.x.merged(), list(found.checks)
        others = [self._view(part) for part in concat.parts if not self._is_inside(part)]
        for view in others:
            if view.element != element_of(end.result) or len(view.shape) != len(x.shape):
                raise MatchFailure("its parts differ in type or in rank")
            theirs, own = (each[:axis] + each[axis + 1 :] for each in (view.shape, x.shape))
            checks += checks_that_equal(theirs, own, end)
        region = Region.of(x.expression, x.shape, tuple(checks))
        if region.ending or x.expression.element != element_of(end.result):
            raise MatchFailure("a kernel writes its part in the result's type, and with no pad")
        numbers = iter(view.source for view in others)
        ending = Concatenation(axis, tuple(None if mine else next(numbers) for mine in ours))
        length = sum((view.shape[axis] for view in others), x.shape[axis])
        shape = (*x.shape[:axis], length, *x.shape[axis + 1 :])
        return Chain(replace(region, ending=ending), shape, tuple(self._sources), (*found.ops, end))

    def _is_inside(self, value: ir.Value) -> bool:
        op = producer(uncast(value))
        return op is not None and op in self.inside

    def _pull(self, value: ir.Value, is_source: bool) -> Traced:
        """`is_source` says that the value is on its way into a resize."""
        op = producer(uncast(value))
        if op is not None and op in self.inside:
            return self._expand(op, is_source=False)
        if op is not None and (self._only_feeds(op) if is_source else self._ends_a_resize(op)):
            try:
                found = self._expand(op, is_source)
                is_view = is_source and table.find(op, records.Elementwise) is None
                return found if is_view else replace(found, x=found.x.merged())
            except MatchFailure as failure:
                # A reshape that stays outside costs nothing.
                if table.find(op, records.Reshape) is None:
                    self.note(f"{op_name(op)}: {failure}")
        view = self._view(value)
        return Traced(Shaped(view, view.shape))

    def _only_feeds(self, op: ir.Operation) -> bool:
        """Whether an op before a root may join. A view may, even if it has other users."""
        is_near = len(self._done) <= MAX_OPS and op.block == self.inside[0].block
        if not (self.reads_before and is_near and table.is_listed(op)):
            return False
        try:
            record = table.read(op)
            if not isinstance(record, records.Elementwise):
                return isinstance(record, records.View)
            if len(users_of(op)) > 1:
                raise MatchFailure("its result has another user")
            if _follows_a_matrix_product(op):
                raise MatchFailure("IREE fuses it into the matrix product before it")
        except MatchFailure as failure:
            self.note(f"{op_name(op)}: {failure}")
            return False
        return True

    def _ends_a_resize(self, op: ir.Operation, depth: int = 0) -> bool:
        """Whether the other operand of an op behind a resize comes from a resize that may join."""
        if len(users_of(op)) != 1 or op.block != self.inside[0].block or depth > 4:
            return False
        if frontends.is_resize(op):
            has_room = sum(map(frontends.is_resize, self._done)) < _MAX_RESIZES
            return self.takes(op) and has_room and not table.is_claimed(op)
        return any(self._ends_a_resize(each, depth + 1) for each in _elementwise_makers(op))

    def _expand(self, op: ir.Operation, is_source: bool) -> Traced:
        if op not in self._done:
            self._done[op] = self._read(op, is_source)
        return self._done[op]

    def _read(self, op: ir.Operation, is_source: bool) -> Traced:
        if frontends.is_resize(op):
            resize, source = self.read_resize(op), self._pull(op.operands[0], is_source=True)
            x = Shaped(Resized(resize, source.x.merged().expression), resize.out_shape)
            return Traced.of(x, op, [source], resize.checks)
        record = table.read(op)
        if isinstance(record, records.Elementwise):
            return self._elementwise(op, record, is_source)
        if isinstance(record, records.Convolution):
            return self._convolved(op, record)
        if isinstance(record, records.BatchNorm):
            return self._normalised(op, record)
        if isinstance(record, records.Sampler | records.Sum):
            tracer = Tracer(self._view, self._operands, op.block if self.reads_before else None)
            if isinstance(record, records.Sum):
                return sums.summed(op, record, tracer)
            return tracer.sampler(op, record)
        if isinstance(record, records.Concat | records.Stack | records.Range):
            raise MatchFailure("a kernel ends at a concatenation")
        found = self._pull(record.input, is_source)
        return Traced.of(_moved(found.x, record, op), op, [found])

    def _convolved(self, op: ir.Operation, record: records.Convolution) -> Traced:
        for value in (record.input, record.weights, record.bias):
            if value is not None and (name := element_of(most_refined(value)).name) != "f32":
                raise MatchFailure(f"the kernel is for f32, and this is {name}")
        source = self._pull(record.input, is_source=True)
        x = source.x.merged()
        convolution, checks = convolutions.applied(record, op, x.shape)
        weights = self._view(record.weights).source
        bias = None if record.bias is None else self._view(record.bias).source
        is_fixed = convolutions.is_fixed(record.weights)
        made = Convolved(convolution, x.expression, weights, bias, is_fixed)
        return Traced.of(Shaped(made, convolution.out_shape), op, [source], checks)

    def _normalised(self, op: ir.Operation, record: records.BatchNorm) -> Traced:
        if not self._is_inside(record.input):
            raise MatchFailure("the kernel makes its statistics, and not its input")
        found, checks = self._pull(record.input, is_source=False), list[RunTimeCheck]()
        x, element = found.x.merged(), element_of(op.result)

        def by_channel(value: ir.Value | None, otherwise: float = 0) -> Expression:
            if value is None:
                return Number(element, otherwise)
            view = self._view(value)
            if {view.element.name, x.expression.element.name, element.name} != {"f32"}:
                raise MatchFailure("a kernel has a batch norm only in f32")
            checks.extend(checks_that_equal(view.shape, x.shape[1:2], op))
            return replace(view, axes=tuple((0,) * (axis == 1) for axis in range(len(x.shape))))

        def call(name: str, *operands: Expression) -> Expression:
            return Apply(element, name, operands)

        spread = call(
            "sqrt", call("add", by_channel(record.variance), by_channel(None, record.epsilon))
        )
        gain = call("div", by_channel(record.scale, 1), spread)
        scaled = call("mul", call("sub", x.expression, by_channel(record.mean)), gain)
        result = Shaped(call("add", scaled, by_channel(record.bias)), x.shape)
        return Traced.of(result, op, [found], checks)

    def _elementwise(
        self, op: ir.Operation, record: records.Elementwise, is_source: bool
    ) -> Traced:
        result = self._operands.shape(op.result)
        tensors = [each for each in elementwise.operands_of(record.term) if TensorType.of(each)]
        ours = [each for each in tensors if self._is_inside(each)]
        ours += [each for each in tensors if result and self._fills(each, tuple(result))]
        if not ours:
            raise MatchFailure("it broadcasts every operand")
        parts, checks = [self._pull(ours[0], is_source)], list[RunTimeCheck]()
        shape = parts[0].x.merged().shape
        if result is not None and len(result) != len(shape):
            raise MatchFailure("it broadcasts the resize")

        def pull(value: ir.Value) -> Expression:
            if not (value == ours[0] or self._fills(value, shape) or self._is_inside(value)):
                view = self._view(value)
                spread, needed = broadcast(Shaped(view, view.shape), shape, op)
                checks.extend(needed)
                return spread
            parts.append(self._pull(value, is_source))
            x = parts[-1].x.merged()
            checks.extend(checks_that_equal(x.shape, shape, op))
            return x.expression

        expression = elementwise.Typing(element_of(op.result), pull).of(record.term)
        return Traced.of(Shaped(expression, shape), op, parts, checks)

    def _fills(self, value: ir.Value, shape: Shape) -> bool:
        own = self._operands.shape(value)
        if own is None or len(own) != len(shape):
            return False
        return all(is_one(b) or not is_one(a) for a, b in zip(own, shape, strict=True))

    def _view(self, value: ir.Value, any_width: bool = False) -> View:
        value = most_refined(value)
        element, shape = element_of(value), self._operands.shape(value)
        if shape is None or (not any_width and (element.bits > 32 or element.name == "ui32")):
            raise MatchFailure(f"a kernel cannot read {value.type}")
        if value not in self._sources:
            self._sources.append(value)
        return View.whole(element, self._sources.index(value), tuple(shape))


def _is_made_from(value: ir.Value, makers: list[ir.Operation]) -> bool:
    """The search passes over the ops that come before every one of `makers`."""
    waiting, seen = [value], set()
    while waiting:
        op = producer(value := waiting.pop())
        if op is None or value in seen or op.block != makers[0].block:
            continue
        if op in makers:
            return True
        seen.add(value)
        waiting += op.operands if any(each.is_before_in_block(op) for each in makers) else []
    return False


def _is_empty(value: ir.Value, axis: int) -> bool:
    return TensorType.ranked(most_refined(value)).shape[axis] == 0


def _moved(x: Shaped, record: records.Record, op: ir.Operation) -> Shaped:
    match record:
        case records.Transpose():
            return views.transposed(x, record.order)
        case records.Reshape():
            return _reshaped(x, record, op.result)
        case records.Slice():
            return views.sliced(x, record.bounds)
        case records.Pad():
            return views.padded(x, record)
        case records.Shuffle():
            return views.shuffled(x, record.shuffle)
        case records.Extremum():
            return views.reduced(x, record, op)
        case records.Softmax() if _only_feeds_an_argmax(op, record):
            return x.merged()
    raise MatchFailure("a softmax is dropped only where all it feeds is an argmax on its axis")


def _reshaped(x: Shaped, record: records.Reshape, result: ir.Value) -> Shaped:
    try:
        return views.reshaped(x, record, result)
    except MatchFailure:
        type_ = TensorType.of(result)
        if not (any(leaves(x.expression, Sampled)) and type_ and type_.shape):
            raise
    # A sampler's axes have no tables, and so can be split.
    shape = tuple(length or 0 for length in type_.shape)
    return Shaped(regrouped(x.expression, x.shape, shape), shape)


def _only_feeds_an_argmax(op: ir.Operation, softmax: records.Softmax) -> bool:
    user, *others = users_of(op)
    best = table.find(user, records.Extremum)
    if others or best is None or element_of(softmax.input) != element_of(op.result):
        return False
    return best.axis == softmax.axis and best.gives[views.used_result(user)] == "index"


def _elementwise_makers(op: ir.Operation) -> list[ir.Operation]:
    """The ops that make the operands of `op`, if it is elementwise."""
    record = table.find(op, records.Elementwise)
    makers = (
        [producer(uncast(each)) for each in elementwise.operands_of(record.term)] if record else []
    )
    return [each for each in makers if each is not None]


def _follows_a_matrix_product(op: ir.Operation, depth: int = 0) -> bool:
    name = op_name(op).partition(".")[2].lower()
    if table.is_claimed(op):
        return False
    if name == "conv" or name.startswith(_MATRIX_PRODUCTS):
        return True
    makers = _elementwise_makers(op) if depth < 6 else []
    return any(_follows_a_matrix_product(each, depth + 1) for each in makers)
