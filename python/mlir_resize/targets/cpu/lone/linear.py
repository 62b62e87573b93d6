"""A linear layer with constant weights. IREE's copies both operands first at dynamic sizes.

The weights are packed in panels, as a network's are. The rows are read in place.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import float_type, index
from mlir_resize.builder.vectors import Buffer
from mlir_resize.graph import records
from mlir_resize.graph.constants import floats
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch
from mlir_resize.targets.cpu.frame.tiles import share
from mlir_resize.targets.cpu.memory import Interval, in_tiles
from mlir_resize.targets.cpu.microkernel import Microkernel
from mlir_resize.targets.cpu.shared import Shared
from mlir_resize.targets.plan import Group, lone_group
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, ceil_div, is_int, known, minimum, select
from resize_core.tables import Array


def plan(node: Node, record: records.Linear, shared: Shared) -> Group:
    x, weights, lanes = record.input, floats(record.weights), shared.machine.lanes()
    if weights is None or weights.ndim != 2 or {x.element, node.output.element} != {"f32"}:
        raise MatchFailure("it is no product with a constant matrix in f32")
    matrix = weights.T if record.outputs_first else weights
    inputs, outputs = matrix.shape
    if x.shape[-1:] != (inputs,) or 0 in x.shape or outputs < lanes:
        raise MatchFailure("its rows are empty, of another length, or give too few outputs")
    nodes, bias = [node], np.zeros(1, np.float32) if record.bias is None else floats(record.bias)
    if record.bias is None and (reader := node.only_reader) and reader.block == node.block:
        added = _added_to(node.output, reader)
        nodes, bias = (
            ([node, reader], added) if _is_a_row(added, outputs, x.rank) else (nodes, bias)
        )
    if bias is None or not _is_a_row(bias, outputs, x.rank):
        raise MatchFailure("its bias is no constant for each output")
    kernel = Microkernel.of(outputs // lanes, shared.machine)
    panels = np.empty((ceil_div(outputs, kernel.width), 1 + inputs, kernel.width), np.float32)
    kernel.pack(lambda own: matrix[:, own], np.broadcast_to(bias.ravel(), outputs), panels)
    emit = partial(_along_rows, kernel, shared, shared.reserve_once(panels), outputs)
    return lone_group(nodes, "kernel (linear)", [x], emit)


def _added_to(edge: Edge, reader: Node) -> Array | None:
    """ONNX's MatMul has no bias, so exporters write an Add behind it."""
    match reader.find(records.Elementwise):
        case records.Elementwise(records.Call("add", (Edge() as a, Edge() as b))):
            return floats(b if a is edge else a) if reader.output.element == "f32" else None
    return None


def _is_a_row(bias: Array | None, outputs: int, rank: int) -> bool:
    if bias is None or bias.ndim > rank:
        return False
    return bias.size == 1 or bias.shape[-1] == bias.size == outputs


def _along_rows(kernel: Microkernel, shared: Shared, place: int, outputs: int, x: Tensor) -> Tensor:
    inputs, lanes, width = known(x.shape[-1]), kernel.lanes, kernel.width
    count, size = ceil_div(outputs, width), known(kernel.panel_size(inputs))
    kept = max(costs.BAND_FLOATS // size, 1)

    def body(workgroup: Workgroup, given: tuple[Quantity, Quantity, Quantity]) -> None:
        (workgroups, rows, start), number = given, workgroup.number

        def tile(own: Interval, first: Quantity, height: int) -> None:
            source = workgroup.inputs[0].at((top + first) * inputs)
            with loop(own.start, own.stop) as which:
                panel = workgroup.inputs[1].at(start + which * size)
                target = workgroup.output.at(kernel.first_output(which, outputs))
                targets = [target.at((top + first + row) * outputs) for row in range(height)]
                for each in targets:
                    each.prefetch(0, width, to_write=True)
                # The first tiles fetch a part each of the panel that takes this one's place.
                ahead = panel.at(kept * size + minimum(first // height, kernel.vectors - 1) * lanes)
                sums = _sums(replace(kernel, rows=height), source, inputs, panel, ahead)
                for each, totals in zip(targets, sums, strict=True):
                    for n, total in enumerate(totals):
                        each.store(n * lanes, total.value)

        # Each thread fetches all of what is not shared out, so that should be the smaller operand.
        parts = select(rows < outputs, minimum(workgroups, count), 1)
        top, bottom = (minimum(n, rows) for n in share(number // parts, workgroups // parts, rows))
        first, stop = share(number % parts, parts, count)
        # Some panels stay in the L2 cache while all the rows pass them.
        with loop(first, stop, kept) as first:
            height = 1 if is_int(rows) and rows < kernel.rows else kernel.rows
            in_tiles(
                bottom - top, height, partial(tile, Interval(first, minimum(first + kept, stop)))
            )

    given, shape = (shared.threads, math.prod(x.shape[:-1]), index(place)), (*x.shape[:-1], outputs)
    return dispatch([x, shared.weights], shape, float_type(), shared.threads, given, body)


def _sums(
    kernel: Microkernel, source: Buffer, inputs: int, panel: Buffer, ahead: Buffer
) -> list[list[Variable]]:
    sums, step = kernel.start(panel), math.gcd(inputs, costs.UNROLLED_CHANNELS)

    def add(place: Quantity) -> None:
        if kernel.rows > 1:
            ahead.prefetch(place * kernel.width, kernel.lanes, to_write=False)
        line = panel.at((place + 1) * kernel.width)
        kernel.step(sums, line, lambda row: source.scalar(row * inputs + place))

    with loop(0, inputs, step, carrying=[each for row in sums for each in row]) as first:
        for place in range(step):
            add(first + place)
    return sums
