"""Finds how far a region can reach from a resize, and reads it as one expression.

`ends_after` walks forward to each op at which the region could end. `Reader` then pulls that op's
result back through the region's ops, and on into those that only feed it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.frontends.neighbours import elementwise, moves
from mlir_resize.frontends.neighbours.arguments import (
    attribute,
    axis_in,
    constant,
    element_of,
    family,
    scalar,
)
from mlir_resize.frontends.neighbours.chain import Chain
from mlir_resize.frontends.neighbours.moves import Shaped
from mlir_resize.frontends.neighbours.users import users_of
from mlir_resize.frontends.operands import Operands
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer, uncast
from resize_core.elements import ELEMENTS
from resize_core.expressions import Expression, Number, Resized, Shape, View
from resize_core.failure import MatchFailure
from resize_core.quantities import equal, is_known
from resize_core.region import Concatenation, Region
from resize_core.spec import Check

_MAX_OPS, _MAX_RESIZES = 48, 6
CONCATS = ("onnx.Concat", "aten.cat")
_LISTS = "torch.prim.ListConstruct"
_CONTRACTIONS = ("conv", "matmul", "gemm", "linear", "mm", "addmm", "bmm")


def is_neighbour(op: ir.Operation) -> bool:
    name = family(op)
    return elementwise.is_elementwise(op) or name in (*moves.READERS, *moves.SOFTMAXES, *CONCATS)


def parts_of(concatenation: ir.Operation) -> list[ir.Value]:
    if family(concatenation) == "onnx.Concat":
        return list(concatenation.operands)
    if (items := producer(concatenation.operands[0])) is None or items.name != _LISTS:
        raise MatchFailure("its parts are not listed")
    return list(items.operands)


def ends_after(resize: ir.Operation, note: Callable[[str], None]) -> Iterator[list[ir.Operation]]:
    """Ever longer lists of ops, of which only the last has users outside."""
    inside, waiting, taken = [resize], users_of(resize), 1
    yield list(inside)
    while waiting and len(inside) < _MAX_OPS:
        if any(user.block != resize.block for user in waiting):
            return
        op = next(a for a in waiting if not any(b.is_before_in_block(a) for b in waiting if b != a))
        if op.name == _LISTS and len(joins := users_of(op)) == 1 and joins[0].block == op.block:
            op, waiting = joins[0], [each for each in waiting if each != op]
        if not is_neighbour(op) or family(inside[-1]) in CONCATS:
            blocked = [each for each in (*inside[taken:], *waiting) if is_neighbour(each)]
            if blocked and blocked[0] != op and family(blocked[0]) not in moves.SOFTMAXES:
                note(f"{op_name(blocked[0])}: what it takes has another user, {op_name(op)}")
            return
        inside.append(op)
        waiting = [each for each in waiting if each != op]
        if not waiting and family(op) not in moves.SOFTMAXES:
            taken = len(inside)
            yield list(inside)
        waiting += [each for each in users_of(op) if each not in waiting]


@dataclass
class Reader:
    inside: list[ir.Operation]
    takes: Callable[[ir.Operation], bool]
    """Whether another resize may join."""
    reads_before: bool
    note: Callable[[str], None]
    _sources: list[ir.Value] = field(default_factory=list)
    _checks: list[Check] = field(default_factory=list)
    _done: dict[ir.Operation, Shaped] = field(default_factory=dict)
    _operands: Operands = field(default_factory=Operands)

    def chain(self) -> Chain:
        end = self.inside[-1]
        region, shape = self._joined(end) if family(end) in CONCATS else self._ending_in(end)
        ops = (*(op for op in self._done if op != end), end)
        return Chain(region, shape, tuple(self._sources), ops)

    def _ending_in(self, end: ir.Operation) -> tuple[Region, Shape]:
        x = self._expand(end, is_source=False)
        return Region.of(x.expression, x.shape, tuple(self._checks)), x.merged_shape

    def _joined(self, end: ir.Operation) -> tuple[Region, Shape]:
        is_onnx = family(end) == "onnx.Concat"
        parts = parts_of(end)
        ours = [self._is_inside(part) for part in parts]
        x = self._pull(parts[ours.index(True)], is_source=False).merged()
        axis = axis_in(attribute(end, "axis") if is_onnx else constant(end, 1), len(x.shape))
        views = [self._view(part) for part, mine in zip(parts, ours, strict=True) if not mine]
        for view in views:
            if view.element != element_of(end.result) or len(view.shape) != len(x.shape):
                raise MatchFailure("its parts differ in type or in rank")
            theirs, own = (each[:axis] + each[axis + 1 :] for each in (view.shape, x.shape))
            self._require_equal(theirs, own, end)
        region = Region.of(x.expression, x.shape, tuple(self._checks))
        if sum(ours) > 1 or region.ending or x.expression.element != element_of(end.result):
            raise MatchFailure("a kernel writes one part, of the result's type and with no pad")
        numbers = iter(view.source for view in views)
        ending = Concatenation(axis, tuple(None if mine else next(numbers) for mine in ours))
        length = sum((view.shape[axis] for view in views), x.shape[axis])
        return replace(region, ending=ending), (*x.shape[:axis], length, *x.shape[axis + 1 :])

    def _is_inside(self, value: ir.Value) -> bool:
        op = producer(uncast(value))
        return op is not None and op in self.inside

    def _pull(self, value: ir.Value, is_source: bool) -> Shaped:
        op = producer(uncast(value))
        if op is not None and op in self.inside:
            return self._expand(op, is_source=False)
        if op is not None and (self._only_feeds(op) if is_source else self._ends_a_resize(op)):
            before = list(self._sources), list(self._checks), dict(self._done)
            try:
                x = self._expand(op, is_source)
                return x if is_source and family(op) in moves.VIEWS else x.merged()
            except MatchFailure as failure:
                self._sources, self._checks, self._done = before
                # A reshape that stays outside costs nothing.
                if moves.VIEWS.get(family(op)) is not moves.VIEWS["aten.view"]:
                    self.note(f"{op_name(op)}: {failure}")
        view = self._view(value)
        return Shaped(view, view.shape)

    def _only_feeds(self, op: ir.Operation) -> bool:
        """For an op before a resize. A view is read through even if it has other users."""
        if not self.reads_before or len(self._done) > _MAX_OPS or op.block != self.inside[0].block:
            return False
        if not elementwise.is_elementwise(op):
            return family(op) in moves.VIEWS
        if len(users_of(op)) > 1:
            self.note(f"{op_name(op)}: its result has another user")
        elif _follows_a_contraction(op):
            self.note(f"{op_name(op)}: IREE fuses it into the matrix product before it")
        else:
            return True
        return False

    def _ends_a_resize(self, op: ir.Operation, depth: int = 0) -> bool:
        """For the other operand of an op after a resize."""
        if len(users_of(op)) != 1 or op.block != self.inside[0].block or depth > 4:
            return False
        if frontends.is_resize(op):
            return self.takes(op) and sum(map(frontends.is_resize, self._done)) < _MAX_RESIZES
        makers = (producer(uncast(each)) for each in op.operands)
        return elementwise.is_elementwise(op) and any(
            each is not None and self._ends_a_resize(each, depth + 1) for each in makers
        )

    def _expand(self, op: ir.Operation, is_source: bool) -> Shaped:
        if op not in self._done:
            self._done[op] = self._read(op, is_source)
        return self._done[op]

    def _read(self, op: ir.Operation, is_source: bool) -> Shaped:
        if frontends.is_resize(op):
            resize = frontends.read(op)
            self._checks += resize.checks
            source = self._pull(op.operands[0], is_source=True).merged().expression
            return Shaped(Resized(resize, source), resize.out_shape)
        if elementwise.is_elementwise(op):
            return self._elementwise(op, is_source)
        if family(op) in moves.SOFTMAXES:
            return self._without_softmax(op)
        return moves.READERS[family(op)](op, self._pull(op.operands[0], is_source))

    def _without_softmax(self, op: ir.Operation) -> Shaped:
        x, users = self._pull(op.operands[0], is_source=False).merged(), users_of(op)
        if len(users) == 1 and family(users[0]) in moves.BESTS and moves.gives_index(users[0]):
            axes = {moves.reduced_axis(each, len(x.shape)) for each in (op, users[0])}
            if len(axes) == 1 and x.expression.element == element_of(op.result):
                return x
        raise MatchFailure("a softmax is dropped only where all it feeds is an argmax on its axis")

    def _elementwise(self, op: ir.Operation, is_source: bool) -> Shaped:
        result = self._operands.shape(op.result)
        tensors = [each for each in op.operands if TensorType.of(each)]
        ours = [each for each in tensors if self._is_inside(each)]
        ours += [each for each in tensors if result and self._fills(each, tuple(result))]
        if not ours:
            raise MatchFailure("it broadcasts every operand")
        shape = self._pull(ours[0], is_source).merged().shape

        def pull(value: ir.Value) -> Expression:
            if (number := scalar(value)) is not None:
                is_whole = isinstance(number, int)
                return Number(
                    ELEMENTS["si64" if is_whole else "f64"], number if is_whole else float(number)
                )
            if value == ours[0] or self._fills(value, shape) or self._is_inside(value):
                x = self._pull(value, is_source).merged()
                self._require_equal(x.shape, shape, op)
                return x.expression
            return self._broadcast(value, shape, op)

        return Shaped(elementwise.read(op, pull), shape)

    def _fills(self, value: ir.Value, shape: Shape) -> bool:
        own = self._operands.shape(value)
        if own is None or len(own) != len(shape):
            return False
        return all(_is_one(b) or not _is_one(a) for a, b in zip(own, shape, strict=True))

    def _broadcast(self, value: ir.Value, shape: Shape, op: ir.Operation) -> View:
        view = self._view(value)
        if (extra := len(shape) - len(view.shape)) < 0:
            raise MatchFailure("it broadcasts the resize")
        kept = [d for d, length in enumerate(view.shape) if not _is_one(length)]
        own, wanted = tuple(view.shape[d] for d in kept), tuple(shape[d + extra] for d in kept)
        self._require_equal(own, wanted, op)
        axes = [(axis - extra,) if axis - extra in kept else () for axis in range(len(shape))]
        return replace(view, axes=tuple(axes))

    def _require_equal(self, shape: Shape, wanted: Shape, op: ir.Operation) -> None:
        """As in torch-mlir, a dynamic length is not broadcast."""
        if len(shape) != len(wanted):
            raise MatchFailure("it broadcasts the resize")
        for a, b in zip(shape, wanted, strict=True):
            if _is_one(a) != _is_one(b) or (is_known(a, b) and not equal(a, b)):
                raise MatchFailure("it broadcasts the resize")
            if not is_known(holds := equal(a, b)):
                self._checks.append(Check(holds, f"{op_name(op)}: its operands differ in shape"))

    def _view(self, value: ir.Value) -> View:
        value = most_refined(value)
        element, shape = element_of(value), self._operands.shape(value)
        if shape is None or element.bits > 32 or element.name == "ui32":
            raise MatchFailure(f"a kernel cannot read {value.type}")
        if value not in self._sources:
            self._sources.append(value)
        return View.whole(element, self._sources.index(value), tuple(shape))


def _is_one(length: object) -> bool:
    return isinstance(length, int) and length == 1


def _follows_a_contraction(op: ir.Operation, depth: int = 0) -> bool:
    if not elementwise.is_elementwise(op):
        return family(op).partition(".")[2].lower().startswith(_CONTRACTIONS)
    makers = [maker for each in op.operands if (maker := producer(uncast(each))) is not None]
    return depth < 6 and any(_follows_a_contraction(maker, depth + 1) for maker in makers)
