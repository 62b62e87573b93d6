"""A linear layer with constant weights. IREE's copies both operands first at dynamic sizes.

The weights are packed in groups of outputs, as a network's are. The rows are read in place.
"""

import math
from functools import partial

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import float_type
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch, threads
from mlir_resize.targets.cpu.frame.tiles import share
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.network.forms import sums_for
from mlir_resize.targets.cpu.network.routines.memory import Range, in_tiles
from mlir_resize.targets.cpu.network.routines.product import accumulate
from resize_core.quantities import Quantity, ceil_div, is_int, known, minimum, select
from resize_core.tables import Array


def along_rows(x: Tensor, panels: Tensor, outputs: int, machine: Machine) -> Tensor:
    """`panels` holds what `packed` gave. There is at least one vector of outputs."""
    inputs, lanes = known(x.shape[-1]), machine.lanes()
    tile_rows, vectors = sums_for(outputs // lanes, machine)
    width, rows = vectors * lanes, math.prod(x.shape[:-1])
    groups = ceil_div(outputs, width)
    panel_size = (1 + inputs) * width
    kept = max(costs.BAND_FLOATS // panel_size, 1)

    def tile(workgroup: Workgroup, own: Range, top: Quantity, first: Quantity, size: int) -> None:
        source = workgroup.inputs[0].at((top + first) * inputs)
        with loop(own.start, own.stop) as group:
            panel = workgroup.inputs[1].at(group * panel_size)
            target = workgroup.output.at(minimum(group * width, outputs - width))
            targets = [target.at((top + first + row) * outputs) for row in range(size)]
            for each in targets:
                each.prefetch(0, width, to_write=True)
            # The first tiles fetch a part each of the panel that takes this one's place.
            ahead = panel.at(kept * panel_size + minimum(first // size, vectors - 1) * lanes)
            sums = _sums(source, panel, ahead, (size, inputs, vectors), lanes)
            for each, totals in zip(targets, sums, strict=True):
                for n, total in enumerate(totals):
                    each.store(n * lanes, total.value)

    def body(workgroup: Workgroup, given: tuple[Quantity, Quantity]) -> None:
        (workgroups, rows), number = given, workgroup.number
        # Each thread fetches all of what is not shared out, so that should be the smaller operand.
        parts = select(rows < outputs, minimum(workgroups, groups), 1)
        top, bottom = (minimum(n, rows) for n in share(number // parts, workgroups // parts, rows))
        first, stop = share(number % parts, parts, groups)
        # Some panels stay in the L2 cache while all the rows pass them.
        with loop(first, stop, kept) as start:
            own = Range(start, minimum(start + kept, stop))
            size = 1 if is_int(rows) and rows < tile_rows else tile_rows
            in_tiles(bottom - top, size, partial(tile, workgroup, own, top))

    count = threads()
    return dispatch([x, panels], (*x.shape[:-1], outputs), float_type(), count, (count, rows), body)


def packed(weights: Array, bias: Array, machine: Machine) -> Array:
    """Cuts weights of [inputs, outputs] into a panel for each group, which starts with its bias.

    The last group overlaps its neighbour.
    """
    (inputs, outputs), lanes = weights.shape, machine.lanes()
    width = sums_for(outputs // lanes, machine)[1] * lanes
    panels = np.empty((ceil_div(outputs, width), 1 + inputs, width), np.float32)
    for group, panel in enumerate(panels):
        own = slice(first := min(group * width, outputs - width), first + width)
        panel[0], panel[1:] = bias[own], weights[:, own]
    return panels.ravel()


def _sums(
    source: Buffer, panel: Buffer, ahead: Buffer, shape: tuple[int, int, int], lanes: int
) -> list[list[Variable]]:
    """The microkernel. `shape` has its rows, their length, and the vectors of outputs."""
    rows, inputs, vectors = shape
    sums = [[Variable(panel.load(n * lanes, lanes)) for n in range(vectors)] for _ in range(rows)]

    def add(place: Quantity) -> None:
        factors = [panel.load(((place + 1) * vectors + n) * lanes, lanes) for n in range(vectors)]
        if rows > 1:
            ahead.prefetch(place * vectors * lanes, lanes, to_write=False)
        accumulate(sums, factors, lambda row: source.scalar(row * inputs + place))

    step = math.gcd(inputs, costs.UNROLLED_CHANNELS)
    with loop(0, inputs, step, carrying=[each for row in sums for each in row]) as first:
        for place in range(step):
            add(first + place)
    return sums
