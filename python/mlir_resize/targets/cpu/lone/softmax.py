"""A softmax along long rows, as at the end of a text reader. IREE's takes several times as long."""

import math
from functools import partial

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, coerce, float_type, int_type, vector_constant
from mlir_resize.builder.vectors import Buffer, filled, reduced
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.language.functions import FUNCTIONS
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch, threads
from mlir_resize.targets.cpu.frame.sums import total
from mlir_resize.targets.cpu.frame.tiles import share
from mlir_resize.targets.cpu.shared import Shared
from mlir_resize.targets.plan import Group, lone_group
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, ceil_div, known, maximum, minimum, select


def plan(node: Node, softmax: records.Softmax, shared: Shared) -> Group:
    x = softmax.input
    is_long = softmax.axis == x.rank - 1 and (x.shape[-1] or 0) >= costs.SHORTEST_SOFTMAX
    if (
        softmax.is_logarithm
        or not is_long
        or 0 in x.shape
        or {x.element, node.output.element} != {"f32"}
    ):
        raise MatchFailure("it is no softmax of f32 along long rows of static length")
    return lone_group(
        [node], "kernel (rows)", [x], partial(along_rows, lanes=shared.machine.lanes())
    )


def along_rows(x: Tensor, lanes: int) -> Tensor:
    """The last axis is static, and at least one vector long."""
    length = known(x.shape[-1])

    def body(workgroup: Workgroup, given: tuple[Quantity, Quantity]) -> None:
        with loop(*share(workgroup.number, *given)) as row:
            source, target = (x.at(row * length) for x in (*workgroup.inputs, workgroup.output))
            _row(source, target, length, lanes)

    count = threads()
    return dispatch([x], x.shape, float_type(), count, (count, math.prod(x.shape[:-1])), body)


def _row(source: Buffer, target: Buffer, length: int, lanes: int) -> None:
    """The last vector overlaps its neighbour. A NaN passes the maximum by, and spoils the sum."""
    largest = Variable(filled(-math.inf, lanes))
    type_, last = largest.value.type, length - lanes
    with loop(0, length, lanes, carrying=[largest]) as offset:
        largest.value = maximum(source.load(minimum(offset, last), lanes), largest.value)
    shift = coerce(reduced("maxnumf", largest.value), type_)

    def power(offset: Quantity) -> Value:
        target.store(offset, result := FUNCTIONS["exp"](source.load(offset, lanes) - shift))
        return result

    sums = total(ceil_div(last, lanes), lambda n: power(n * lanes), lanes)
    is_new = vector_constant(np.arange(lanes), int_type(32)) >= -length % lanes
    end = power(last)
    factor = coerce(1 / reduced("add", sums + select(is_new, end, 0.0)), type_)
    with loop(0, last, lanes) as offset:
        target.store(offset, target.load(offset, lanes) * factor)
    target.store(last, end * factor)
