"""Reads a list of nodes as one chain, and checks that a kernel can stand for all of them."""

from dataclasses import replace

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Node, element_of
from mlir_resize.language.expressions import Convolved, leaves
from mlir_resize.language.region import Concatenation, Region
from mlir_resize.partition.chains.chain import Chain
from mlir_resize.partition.chains.forward import Note
from mlir_resize.partition.chains.traced import checks_that_equal
from mlir_resize.partition.chains.walker import FusionScope, Walker
from resize_core.failure import MatchFailure


def read_chain(inside: list[Node], scope: FusionScope, note: Note) -> Chain:
    walker, end = Walker(inside, scope, note), inside[-1]
    if concat := end.find(records.Concat):
        chain = _joined(walker, end, concat)
    else:
        found = walker.read(end)
        region = Region.of(found.x.expression, found.x.shape, found.checks)
        chain = Chain(region, found.x.merged_shape, tuple(walker.sources), found.nodes)
    if any(node not in chain.nodes for node in inside):
        raise MatchFailure("an op before it has a result that nothing uses")
    # A root that is read from memory as well would have to stay, beside its own kernel.
    own = [x for x in chain.nodes if x.is_root and (x in inside or x in chain.replaced)]
    if own and any(_is_made_from(each, own) for each in chain.sources):
        raise MatchFailure("it uses the result of a resize, convolution or sampler twice")
    if len(chain.region.terms) > 1 and any(leaves(chain.region.body, Convolved)):
        raise MatchFailure("it takes two parts of one convolution")
    return chain


def _joined(walker: Walker, end: Node, concat: records.Concat) -> Chain:
    axis = concat.axis
    parts = [x for x in concat.parts if x.shape[axis : axis + 1] != (0,)]
    if sum(ours := list(map(walker.is_inside, parts))) != 1:
        raise MatchFailure("a kernel writes one part of a concatenation")
    found = walker.pull(parts[ours.index(True)])
    x, checks = found.x.merged(), list(found.checks)
    others = [walker.view(part) for part in parts if not walker.is_inside(part)]
    for view in others:
        if view.element != element_of(end.output) or len(view.shape) != len(x.shape):
            raise MatchFailure("its parts differ in type or in rank")
        theirs, own = (each[:axis] + each[axis + 1 :] for each in (view.shape, x.shape))
        checks += checks_that_equal(theirs, own, end)
    region = Region.of(x.expression, x.shape, tuple(checks))
    if region.ending or x.expression.element != element_of(end.output):
        raise MatchFailure("a kernel writes its part in the result's type, and with no pad")
    numbers = iter(view.source for view in others)
    ending = Concatenation(axis, tuple(None if mine else next(numbers) for mine in ours))
    length = sum((view.shape[axis] for view in others), x.shape[axis])
    shape = (*x.shape[:axis], length, *x.shape[axis + 1 :])
    return Chain(replace(region, ending=ending), shape, tuple(walker.sources), (*found.nodes, end))


def _is_made_from(edge: Edge, makers: list[Node]) -> bool:
    """The search passes over the nodes that come before every one of `makers`."""
    waiting, seen, first = [edge], set(), min(each.place for each in makers)
    while waiting:
        if (node := waiting.pop().maker) in makers:
            return True
        if node and node not in seen and node.place > first:
            seen.add(node)
            waiting += node.inputs
    return False
