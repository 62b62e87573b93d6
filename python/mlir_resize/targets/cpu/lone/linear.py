"""A linear layer with constant weights. IREE's copies both operands first at dynamic sizes.

The weights are packed in panels, as a network's are. The rows are read in place, and the activation
and the residual come before the store.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, float_type, index
from mlir_resize.builder.vectors import Buffer, joined
from mlir_resize.graph import records
from mlir_resize.graph.constants import floats
from mlir_resize.graph.nodes import Node
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.epilogues import Reach, Recipe
from mlir_resize.targets.cpu.frame.dispatch import Workgroup
from mlir_resize.targets.cpu.frame.tiles import share
from mlir_resize.targets.cpu.lone import frame
from mlir_resize.targets.cpu.lone.frame import Operands
from mlir_resize.targets.cpu.memory import Interval, in_tiles
from mlir_resize.targets.cpu.microkernel import Microkernel
from mlir_resize.targets.cpu.shared import Shared
from mlir_resize.targets.plan import Group, lone_group
from mlir_resize.torch_ir.bridge import RunTimeValues
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, ceil_div, equal, is_int, known, minimum, select
from resize_core.spec import checks_of


@dataclass(frozen=True)
class Variant:
    kernel: Microkernel
    unrolled: int
    recipe: Recipe


@dataclass(frozen=True)
class Product:
    source: Buffer
    panels: Buffer
    target: Buffer
    inputs: Quantity
    outputs: Quantity
    kept: Quantity
    """So many panels stay in the L2 cache while all the rows pass them."""


def plan(node: Node, record: records.Linear, shared: Shared) -> Group:
    x, weights, lanes = record.input, floats(record.weights), shared.machine.lanes()
    if weights is None or weights.ndim != 2 or not (frame.is_real(x) and x.shape):
        raise MatchFailure("it is no product with a constant matrix in f32")
    matrix = weights.T if record.outputs_first else weights
    inputs, outputs = matrix.shape
    bias = np.zeros(1, np.float32) if record.bias is None else floats(record.bias)
    if outputs < lanes or not inputs or node.output.element != "f32":
        raise MatchFailure("it gives too few outputs, or another type")
    if bias is None or bias.ndim > x.rank or bias.shape[-1:] not in ((), (bias.size,)):
        raise MatchFailure("its bias is no constant for each output")
    node.output.refine(shape := (*x.lengths[:-1], outputs))
    epilogue = frame.epilogue_of(node, outputs, Reach(x.rank - 1, folds=True))
    checks = frame.checks_of_operands(epilogue, shape)
    checks += checks_of(equal(x.lengths[-1], inputs), node.name, "its rows have another length")
    kernel = Microkernel.of(outputs // lanes, shared.machine)
    panels = np.empty((ceil_div(outputs, kernel.width), 1 + inputs, kernel.width), np.float32)
    with np.errstate(all="ignore"):
        bias = bias.ravel() * epilogue.gain + epilogue.offset
        kernel.pack(lambda own: matrix[:, own] * epilogue.gain[own], bias, panels)
    places = shared.reserve_once(panels), frame.constants_of(epilogue, shared)
    kept = max(costs.BAND_FLOATS // known(kernel.panel_size(inputs)), 1)

    def emit(values: RunTimeValues) -> Tensor:
        values.check(checks)
        tensors = [values.tensor(each) for each in (x, *epilogue.tensors)]
        rows = math.prod(tensors[0].shape[:-1])
        own = replace(kernel, rows=1) if is_int(rows) and rows < kernel.rows else kernel
        variant = Variant(own, math.gcd(inputs, costs.UNROLLED_CHANNELS), epilogue.recipe)

        def body(workgroup: Workgroup, count: Quantity, given: tuple[Quantity, ...]) -> None:
            (source, *others, weights), (rows, first, second) = workgroup.inputs, given
            product = Product(source, weights.at(first), workgroup.output, inputs, outputs, kept)
            operands = Operands(tuple(others), weights.at(second), outputs)
            shared.library.call(linear, variant, product, rows, (workgroup.number, count), operands)

        given = rows, *map(index, places)
        return frame.run(shared, tensors, (*tensors[0].shape[:-1], outputs), given, body)

    return lone_group([node, *epilogue.nodes], "kernel (linear)", [x, *epilogue.tensors], emit)


def linear(
    variant: Variant,
    product: Product,
    rows: Quantity,
    part: tuple[Quantity, Quantity],
    operands: Operands,
) -> None:
    """`part` is the number of the workgroup, and how many there are."""
    kernel, (number, workgroups) = variant.kernel, part
    count, size = ceil_div(product.outputs, kernel.width), kernel.panel_size(product.inputs)
    # A long recipe would spill the sums, so it takes them row by row from the stack.
    spare = (
        Buffer.on_stack(kernel.rows * kernel.width, float_type())
        if variant.recipe.is_long
        else None
    )

    def tile(own: Interval, first: Quantity, height: int) -> None:
        source = product.source.at((top + first) * product.inputs)
        with loop(own.start, own.stop) as which:
            panel, column = (
                product.panels.at(which * size),
                kernel.first_output(which, product.outputs),
            )
            corner = (top + first) * product.outputs + column
            for row in range(height):
                product.target.prefetch(corner + row * product.outputs, kernel.width, to_write=True)
            # The first tiles fetch a part each of the panel that takes this one's place.
            lane = minimum(first // height, kernel.vectors - 1) * kernel.lanes
            ahead = panel.at(product.kept * size + lane)
            sums = _sums(variant, height, source, product.inputs, panel, ahead)

            def store(row: Quantity, x: Value) -> None:
                offset = corner + row * product.outputs
                element, channel = (partial(_load, n, kernel.width) for n in (offset, column))
                product.target.store(offset, operands.finished(variant.recipe, x, element, channel))

            for row, totals in enumerate(sums):
                x = joined([each.value for each in totals])
                spare.store(row * kernel.width, x) if spare else store(row, x)
            if spare:
                with loop(0, height) as place:
                    store(place, spare.load(place * kernel.width, kernel.width))

    # Each thread fetches all of what is not shared out, so that should be the smaller operand.
    parts = select(rows < product.outputs, minimum(workgroups, count), 1)
    top, bottom = (minimum(n, rows) for n in share(number // parts, workgroups // parts, rows))
    first, stop = share(number % parts, parts, count)
    with loop(first, stop, product.kept) as first:
        own = Interval(first, minimum(first + product.kept, stop))
        in_tiles(bottom - top, kernel.rows, partial(tile, own))


def _load(offset: Quantity, lanes: int, memory: Buffer) -> Value:
    return memory.load(offset, lanes)


def _sums(
    variant: Variant, height: int, source: Buffer, inputs: Quantity, panel: Buffer, ahead: Buffer
) -> list[list[Variable]]:
    kernel = replace(variant.kernel, rows=height)
    sums, rows = kernel.start(panel), [source.at(row * inputs) for row in range(height)]

    def add(place: Quantity) -> None:
        if height > 1:
            ahead.prefetch(place * kernel.width, kernel.lanes, to_write=False)
        kernel.step(sums, panel.at((place + 1) * kernel.width), lambda n: rows[n].scalar(place))

    with loop(0, inputs, variant.unrolled, [each for row in sums for each in row]) as first:
        for place in range(variant.unrolled):
            add(first + place)
    return sums
