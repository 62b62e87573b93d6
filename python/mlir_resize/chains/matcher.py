"""Reads a list of ops as one chain, and checks that a kernel can stand for all of them."""

from dataclasses import replace

from torch_mlir import ir

from mlir_resize.chains.chain import Chain
from mlir_resize.chains.traced import checks_that_equal
from mlir_resize.chains.walker import FusionScope, Note, Walker
from mlir_resize.language.expressions import Convolved, leaves
from mlir_resize.language.region import Concatenation, Region
from mlir_resize.ops import records, table
from mlir_resize.ops.operand import element_of
from mlir_resize.torch_ir.types import TensorType, most_refined, producer
from resize_core.failure import MatchFailure


def read_chain(inside: list[ir.Operation], scope: FusionScope, note: Note) -> Chain:
    walker, end = Walker(inside, scope, note), inside[-1]
    if concat := table.find(end, records.Concat):
        chain = _joined(walker, end, concat)
    else:
        found = walker.read(end)
        region = Region.of(found.x.expression, found.x.shape, found.checks)
        chain = Chain(region, found.x.merged_shape, tuple(walker.sources), found.ops)
    if any(op not in chain.ops for op in inside):
        raise MatchFailure("an op before it has a result that nothing uses")
    # A root that is read from memory as well would have to stay, beside its own kernel.
    own = [op for op in filter(scope.is_root, chain.ops) if op in inside or op in chain.replaced]
    if own and any(_is_made_from(each, own) for each in chain.sources):
        raise MatchFailure("it uses the result of a resize, convolution or sampler twice")
    if len(chain.region.terms) > 1 and any(leaves(chain.region.body, Convolved)):
        raise MatchFailure("it takes two parts of one convolution")
    return chain


def _joined(walker: Walker, end: ir.Operation, concat: records.Concat) -> Chain:
    axis = concat.axis
    parts = [x for x in concat.parts if TensorType.ranked(most_refined(x)).shape[axis] != 0]
    if sum(ours := list(map(walker.is_inside, parts))) != 1:
        raise MatchFailure("a kernel writes one part of a concatenation")
    found = walker.pull(parts[ours.index(True)])
    x, checks = found.x.merged(), list(found.checks)
    others = [walker.view(part) for part in parts if not walker.is_inside(part)]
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
    return Chain(replace(region, ending=ending), shape, tuple(walker.sources), (*found.ops, end))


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
