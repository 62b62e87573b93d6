"""Layer, RMS, group and instance norms, with the elementwise ops behind them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mlir_resize.builder.control import loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, index
from mlir_resize.builder.vectors import Buffer
from mlir_resize.graph import records
from mlir_resize.graph.constants import floats
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.language.approximations import at_least
from mlir_resize.language.functions import FUNCTIONS
from mlir_resize.targets.cpu.epilogues import Epilogue, EpilogueReader, Reach, Recipe, Start
from mlir_resize.targets.cpu.frame.dispatch import Workgroup
from mlir_resize.targets.cpu.lone import frame
from mlir_resize.targets.cpu.lone.frame import Operands
from mlir_resize.targets.cpu.lone.lines import Line, Lines, Row, Walk, in_all_lanes
from mlir_resize.targets.cpu.memory import Spot
from mlir_resize.targets.cpu.shared import Shared
from mlir_resize.targets.plan import Group, lone_group
from mlir_resize.torch_ir.bridge import RunTimeValues
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, cast
from resize_core.tables import Array


@dataclass(frozen=True)
class Variant:
    walk: Walk
    centres: bool
    epsilon: float
    recipe: Recipe
    has_planes: bool
    """Whether a line is the whole planes of some channels. If not, its elements are channels."""


def plan(node: Node, norm: records.Norm, shared: Shared) -> Group:
    x, axes = norm.input, norm.axes
    if not frame.is_real(x, node.output) or any(each.readers for each in node.outputs[1:]):
        raise MatchFailure("it is not of f32, or its moments are read too")
    has_planes = (
        axes.stop == x.rank and (bool(norm.groups) or len(axes) > 1) and axes.start in (1, 2)
    )
    axis = 1 if has_planes else axes.start
    channels = x.shape[axis] if has_planes or len(axes) == 1 else None
    node.output.refine(x.shape)
    epilogue = _epilogue(node, norm, axis, channels)
    place, checks = (
        frame.constants_of(epilogue, shared),
        frame.checks_of_operands(epilogue, x.lengths),
    )

    def emit(values: RunTimeValues) -> Tensor:
        values.check(checks)
        tensor = values.tensor(x)
        lines, planes = Lines.of(tensor.shape, axes), tensor.shape[1] if axes.start == 1 else 1
        if groups := norm.groups:
            lines, planes = Lines(lines.outer * groups, lines.length // groups, 1), planes // groups
        walk = lines.kind(shared.machine.lanes())
        variant = Variant(walk, norm.centres, norm.epsilon, epilogue.recipe, has_planes)

        def body(
            workgroup: Workgroup, count: Quantity, given: tuple[Lines, Quantity, Value]
        ) -> None:
            own = replace(given[0], number=workgroup.number, workgroups=count)
            source, *others, weights = workgroup.inputs
            operands = Operands(tuple(others), weights.at(given[2]), channels or 1)
            shared.library.call(
                normalise, variant, own, given[1], source, workgroup.output, operands
            )

        inputs = [tensor, *map(values.tensor, epilogue.tensors)]
        given = lines, planes if has_planes else 1, index(place)
        return frame.run(shared, inputs, tensor.shape, given, body)

    text = f"{'a' if norm.centres else 'an RMS'} norm over the axes {list(axes)}"
    return lone_group([node, *epilogue.nodes], "kernel (norm)", [x, *epilogue.tensors], emit, text)


def _epilogue(node: Node, norm: records.Norm, axis: int, channels: int | None) -> Epilogue:
    if channels is None and not (norm.scale or norm.bias):
        return EpilogueReader(node.output, 1, Reach()).read([], ())

    def along(edge: Edge | None, default: float) -> Array:
        array = np.full(1, default, np.float32) if edge is None else floats(edge)
        is_along = bool(norm.groups) or (len(norm.axes) == 1 and axis == norm.axes.start)
        if array is None or not channels or array.shape not in ((1,), (channels * is_along,)):
            raise MatchFailure("its scale or its bias is no constant for each channel")
        return np.broadcast_to(array, channels)

    start = Start(along(norm.scale, 1), along(norm.bias, 0))
    return frame.epilogue_of(node, len(start.gain), Reach(axis), start)


def normalise(
    variant: Variant,
    lines: Lines,
    planes: Quantity,
    source: Buffer,
    target: Buffer,
    operands: Operands,
) -> None:
    """`planes` is the number of channels in a line, if it has whole ones."""
    lanes = variant.walk.lanes

    def of_a_line(line: Line) -> None:
        standardised = _standardiser(variant, line, source)

        def store(spot: Spot, channel: Quantity | None) -> None:
            def constant(row: Buffer) -> Value:
                if channel is None and variant.walk.is_last:
                    return replace(spot, offset=spot.place).load(row)
                return in_all_lanes(row.scalar(spot.place if channel is None else channel), lanes)

            own = standardised(spot.load(source))
            spot.store(target, operands.finished(variant.recipe, own, spot.load, constant))

        if not (variant.has_planes and variant.recipe.constants):
            line.each(lambda spot: store(spot, None))
            return
        with loop(0, planes) as plane:
            size, channel = (
                line.length // planes,
                (line.number * planes + plane) % operands.channels,
            )
            Row(0, line.first + plane * size, size, lanes).each(lambda spot: store(spot, channel))

    lines.each(variant.walk, of_a_line)


def _standardiser(variant: Variant, line: Line, source: Buffer) -> Callable[[Value], Value]:
    """The second pass also sums what the mean has missed, which counts where the mean is large."""
    share = in_all_lanes(1 / cast(line.length, np.float32), line.lanes)
    if not variant.centres:
        (squares,) = line.sums(lambda spot: [(x := spot.load(source)) * x], 1)
        factor = 1 / FUNCTIONS["sqrt"](squares * share + variant.epsilon)
        return lambda x: x * factor
    mean = line.sums(lambda spot: [spot.load(source)], 1)[0] * share
    sums = line.sums(lambda spot: [d := spot.load(source) - mean, d * d], 2)
    missed, squares = (each * share for each in sums)
    factor = 1 / FUNCTIONS["sqrt"](at_least(squares - missed * missed, 0) + variant.epsilon)
    return lambda x: (x - mean - missed) * factor
