"""Plans an attention, and finds the operands of each head. `attend` does the work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlir_resize.builder import tensors
from mlir_resize.builder.control import loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, float_type, index
from mlir_resize.builder.vectors import Buffer
from mlir_resize.graph import records
from mlir_resize.graph.constants import floats
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu.frame.dispatch import Workgroup
from mlir_resize.targets.cpu.frame.tiles import share, unravel
from mlir_resize.targets.cpu.lone import frame
from mlir_resize.targets.cpu.lone.attend import Head, Matrix, Variant, attend
from mlir_resize.targets.cpu.memory import Interval
from mlir_resize.targets.cpu.microkernel import Microkernel
from mlir_resize.targets.cpu.shared import Shared
from mlir_resize.targets.plan import Group, lone_group
from mlir_resize.torch_ir.bridge import RunTimeValues
from resize_core.failure import MatchFailure
from resize_core.quantities import (
    Quantity,
    ceil_div,
    clamp,
    equal,
    is_int,
    known,
    maximum,
    minimum,
    select,
)

_MAX_CHANNELS = 1024


@dataclass(frozen=True)
class _Matrices:
    """Where the matrix of each head lies in one tensor."""

    batch: tuple[Quantity, ...]
    strides: tuple[Quantity, ...]
    """Those of the batch's axes, and then of the rows and of the columns."""
    start: Quantity = 0

    @staticmethod
    def of(
        shape: Sequence[Quantity], order: Sequence[int], batch: Sequence[Quantity]
    ) -> "_Matrices":
        """An axis of the batch that has length 1 broadcasts."""
        strides = [math.prod(shape[axis + 1 :]) for axis in order]
        own = (select(equal(shape[a], 1), 0, n) for a, n in zip(order[:-2], strides, strict=False))
        return _Matrices((*batch,), (*[0] * (len(batch) + 2 - len(order)), *own, *strides[-2:]))

    def at(self, memory: Buffer, head: Quantity) -> Matrix:
        places = zip(unravel(head, self.batch), self.strides, strict=False)
        return Matrix(memory.at(sum((a * b for a, b in places), self.start)), *self.strides[-2:])


def plan(node: Node, record: records.Attention, shared: Shared) -> Group:
    heads, kernel = (record.queries, record.keys, record.values), Microkernel.of(2, shared.machine)
    sides = [[each.edge.lengths[axis] for axis in each.order[-2:]] for each in heads]
    depth, channels = known(sides[0][1]), known(sides[2][1])
    if max(depth, channels) > _MAX_CHANNELS or not frame.is_real(*(x.edge for x in heads)):
        raise MatchFailure("its heads are empty, or too deep")
    shape = (*record.batch, sides[0][0], channels)
    packed = [_packed(each, kernel.width, shared) for each in record.steps]
    variant = Variant(
        kernel,
        (depth, channels),
        record.scale,
        (record.queries.least_magnitude, record.keys.least_magnitude),
        tuple((each.name, each.fill) for each in record.steps),
        tuple(each.edge.shape[-2:-1] in ((), (1,)) for each in record.steps),
        record.zeroes,
    )

    def emit(values: RunTimeValues) -> Tensor:
        values.check(record.checks)
        inputs, lengths = [values.tensor(each.edge) for each in heads], values(shape)
        made = [lengths[axis] for axis in record.order]
        where = [
            _Matrices.of(x.shape, h.order, values(h.batch))
            for x, h in zip(inputs, heads, strict=True)
        ]
        where += [_Matrices.of(made, np.argsort(record.order).tolist(), lengths[:-2])]
        counts, sources = values((sides[0][0], sides[1][0])), []
        for step, found in zip(record.steps, packed, strict=True):
            if found:
                own, start = found[0], index(found[1])
            else:
                inputs.append(_by_keys(values.tensor(step.edge), counts[0], kernel.width))
                own, start = inputs[-1].shape, index(0)
            matrices = _Matrices.of(own, range(len(own)), values(step.batch))
            pitch = select(equal(own[-2], 1), 0, own[-1])
            where.append(replace(matrices, strides=(*matrices.strides[:-2], pitch, 1), start=start))
            sources.append(-1 if found else len(inputs) - 1)

        strides = tuple(tuple(n if is_int(n) else None for n in x.strides[-2:]) for x in where)

        def body(workgroup: Workgroup, count: Quantity, given: _Given) -> None:
            memories = [
                *workgroup.inputs[:3],
                workgroup.output,
                *(workgroup.inputs[n] for n in sources),
            ]
            _walk(replace(variant, strides=strides), shared, workgroup, count, given, memories)

        given = _Given(tuple(where), *counts)
        return frame.run(shared, inputs, made, given, body, variant.room(counts[1]))

    edges = [*(x.edge for x in heads), *(x.edge for x in record.steps)]
    text = f"attention with {depth} channels in a key, and {channels} in a value"
    return lone_group([node], "kernel (attention)", edges, emit, text)


@dataclass(frozen=True)
class _Given:
    where: tuple[_Matrices, ...]
    queries: Quantity
    keys: Quantity


def _walk(
    variant: Variant,
    shared: Shared,
    workgroup: Workgroup,
    workgroups: Quantity,
    given: _Given,
    memories: Sequence[Buffer],
) -> None:
    """The workgroups share out the blocks of queries of all heads."""
    assert workgroup.scratch is not None
    room = workgroup.scratch.at(workgroup.number * variant.room(given.keys))
    blocks, count = ceil_div(given.queries, variant.kernel.width), math.prod(given.where[3].batch)
    first, stop = share(workgroup.number, workgroups, count * blocks)
    with loop(first // maximum(blocks, 1), ceil_div(stop, maximum(blocks, 1))) as number:
        q, k, v, y, *steps = (
            x.at(own, number) for x, own in zip(given.where, memories, strict=True)
        )
        own = Interval(*(clamp(each - number * blocks, 0, blocks) for each in (first, stop)))
        head = Head(q, k, v, y, tuple(steps), given.queries, given.keys)
        shared.library.call(attend, variant, head, own, room)


def _packed(
    step: records.Scoring, width: int, shared: Shared
) -> tuple[tuple[Quantity, ...], int] | None:
    """A constant as `_by_keys` would give it: its shape, and its place among the weights."""
    if (array := floats(step.edge)) is None:
        return None
    array = np.atleast_2d(array).swapaxes(-1, -2)
    array = array.take(np.arange(max(array.shape[-1], width)), -1, mode="clip")
    return array.shape, shared.reserve_once(np.ascontiguousarray(array))


def _by_keys(x: Tensor, queries: Quantity, width: int) -> Tensor:
    """A bias or a mask in f32, with a row for each key. A row has at least one block of queries."""
    shape = (1,) * (2 - len(x.shape)) + x.shape
    is_shared = is_int(shape[-2]) and shape[-2] == 1

    def element(*at: Value) -> Value:
        own = (*at[:-2], 0 if is_shared else minimum(at[-1], shape[-2] - 1), at[-2])
        return x[own[len(own) - len(x.shape) :]].convert("arith.uitofp", float_type())

    columns = width if is_shared else maximum(queries, width)
    return tensors.tabulated((*shape[:-2], shape[-1], columns), float_type(), element)
